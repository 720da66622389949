"""Which local files to read, and which may be written."""

import glob
import os
from collections.abc import Sequence

from aucplug.errors import InputError


def find_files(patterns: Sequence[str]) -> list[str]:
    """The files named, each once. A name that exists is never taken as a glob."""
    found: dict[str, str] = {}
    for pattern in patterns:
        exists = os.path.exists(pattern)
        paths = [pattern] if exists else sorted(glob.glob(pattern, recursive=True))
        if not paths:
            cure = "; only local files are read" if "://" in pattern else ""
            raise InputError(f"{pattern}: no such file{cure}")
        for path in paths:
            if os.path.isdir(path):
                inside = os.path.join(path, "*.parquet")
                raise InputError(f"{path} is a folder; name its files, as in '{inside}'")
            if not os.path.isfile(path):
                raise InputError(f"{path} is not a regular file; save a pipe's output first")
            if (real := os.path.realpath(path)) in found:
                raise InputError(f"{path} is named twice, so its rows would count double")
            found[real] = path
    return list(found.values())


def check_output(path: str, inputs: Sequence[str], signatures: tuple[bytes, ...]) -> None:
    """Before any work, refuse a path that cannot be written or that holds something else.

    Only an earlier output, known by its first bytes, is replaced: `-o *.csv` must lose nothing.
    """
    if not os.path.exists(path):
        if not path or not os.path.isdir(os.path.dirname(os.path.realpath(path))):
            raise InputError(f"cannot write {path!r}: its folder does not exist")
        return
    if any(os.path.samefile(path, other) for other in inputs):
        raise InputError(f"{path} is also an input, and would be overwritten; choose another name")
    if not os.path.isfile(path):
        raise InputError(f"cannot write {path}: it is not a regular file")
    with open(path, "rb") as file:
        start = file.read(64).lower()
    if start and not any(signature in start for signature in signatures):
        raise InputError(
            f"{path} holds another kind of file, which would be lost; "
            "remove it or choose another name"
        )
