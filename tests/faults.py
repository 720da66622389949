"""Interrupt a call at each of its steps in turn."""

import itertools
import sys


def failing_at_each_step(make, call):
    """Yield one `make()` for each function that `call` enters in aucplug, or returns from.

    `call` was interrupted there, in turn by Ctrl-C and by a lack of memory.
    """
    call(make())  # compiles any kernels
    for step in itertools.count():
        subject, left = make(), iter(range(step, -1, -1))
        failure = (KeyboardInterrupt, MemoryError)[step % 2]

        def trace(frame, event, _, left=left, failure=failure):
            module = frame.f_globals.get("__name__", "")
            if not module.startswith("aucplug.") or frame.f_code.co_flags & 0x20:  # a generator
                return None
            frame.f_trace_lines = False
            if event in ("call", "return") and next(left, None) == 0:
                raise failure
            return trace

        outer = sys.gettrace()
        sys.settrace(trace)
        try:
            call(subject)
        except failure:
            pass
        else:
            return
        finally:
            sys.settrace(outer)
        yield subject
