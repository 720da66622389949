"""The `aucplug` command: from files of predictions to a table, an exit status or a report."""

import atexit
import gc
import os
import signal
import sys
from collections.abc import Sequence
from types import SimpleNamespace

from aucplug.cli.options import parse
from aucplug.cli.output import say
from aucplug.errors import needs_extra

_GATE_FAILED, _ERROR, _INTERRUPTED, _PIPE_CLOSED = 1, 2, 130, 141


def _hide_unused(name: str, *_: object) -> None:
    if name in ("pandas", "scipy"):  # Numba and Arrow import them just because they are there
        raise ModuleNotFoundError(f"No module named {name!r}", name=name)


def main(argv: Sequence[str] | None = None) -> int:
    """Run `argv`, or this process's arguments. Returns 0, 1 for a failed gate, 2 for an error."""
    if argv is None:  # start-up is most of a run, so a process of our own skips what it can
        sys.meta_path.insert(0, SimpleNamespace(find_spec=_hide_unused))
        gc.set_threshold(1_000_000)
        atexit.register(gc.freeze)  # spares the exit a pass over all of Numba's objects
        signal.signal(signal.SIGTERM, signal.default_int_handler)  # so temporary copies go
    try:
        options = parse(argv)
        with needs_extra("cli"):
            from aucplug.cli import commands

            failures = getattr(commands, options.command)(options)
    except KeyboardInterrupt:
        return _INTERRUPTED
    except BrokenPipeError:  # as under `| head`; Python would try to flush again at exit
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return _PIPE_CLOSED
    except Exception as error:  # a traceback would exit with 1, and pass for a failed gate
        expected = isinstance(error, ValueError | OSError | ImportError)
        say(f"error: {error}" if expected else f"error: {type(error).__name__}: {error}")
        return _INTERRUPTED if str(error) == "Query interrupted" else _ERROR  # DuckDB took Ctrl-C
    for failure in failures:
        say(f"gate failed: {failure}")
    return _GATE_FAILED if failures else 0
