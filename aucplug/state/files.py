"""Write a file whole or not at all."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import IO


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[IO[bytes]]:
    """A binary file that takes the place of `path` only if the block ends without an error."""
    target = os.path.realpath(path)
    folder = os.path.dirname(target)
    partial = os.path.join(folder, f".aucplug-{os.urandom(8).hex()}.partial")
    if not os.path.isdir(folder):
        raise FileNotFoundError(f"cannot save {os.fspath(path)}: {folder} is not a folder")
    if os.path.exists(target) and not os.path.isfile(target):
        raise OSError(f"cannot save {os.fspath(path)}: it exists, and is not a regular file")
    try:
        with open(partial, "xb") as file:
            with suppress(FileNotFoundError):
                shutil.copymode(target, partial)  # states hold user ids: keep a file private
            yield file
            file.flush()
            os.fsync(file.fileno())
        os.replace(partial, target)
    finally:
        with suppress(FileNotFoundError):
            os.remove(partial)
