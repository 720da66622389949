"""The `aucplug` command: from files of predictions to a table, an exit status or a report."""

import gc
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext

from aucplug.cli.arguments import parse
from aucplug.cli.output import say
from aucplug.errors import needs_extra

__all__ = ["main"]

_GATE_FAILED, _ERROR, _INTERRUPTED, _PIPE_CLOSED = 1, 2, 130, 141


class _HideUnused:
    """Numba imports SciPy, and Arrow pandas, just because they are there. Neither is used."""

    @staticmethod
    def find_spec(name: str, path: object = None, target: object = None) -> None:
        if name in ("pandas", "scipy"):
            raise ModuleNotFoundError(f"No module named {name!r}", name=name)


@contextmanager
def _lean_process() -> Iterator[None]:
    """Start-up is most of a run, so a process of our own skips what it can."""
    sys.meta_path.insert(0, _HideUnused)
    gc.set_threshold(1_000_000)
    try:
        yield
    finally:
        sys.meta_path.remove(_HideUnused)
        gc.freeze()  # spares the exit a pass over all of Numba's objects


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command line.

    Parameters
    ----------
    argv : sequence of str, optional
        The arguments; by default, those of this process.

    Returns
    -------
    int
        The exit status: 0 for success, 1 for a failed gate, 2 for an error.
    """
    try:
        options = parse(argv)
        with _lean_process() if argv is None else nullcontext(), needs_extra("cli"):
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
        return _ERROR
    for failure in failures:
        say(f"gate failed: {failure}")
    return _GATE_FAILED if failures else 0
