"""The stored format: a NumPy `.npz` archive of a JSON header and plain arrays, never pickle."""

import inspect
import io
import json
import os
import sys
import zipfile
from abc import ABC, abstractmethod
from copy import deepcopy
from functools import cache
from typing import IO, Any, Self

import numpy as np

from aucplug.errors import StateFileError
from aucplug.kernels.jit import Array
from aucplug.state.files import replacing

FORMAT_VERSION = 2
_CLASSES: dict[str, type["Stored"]] = {}


@cache
def setting_defaults(kind: type) -> dict[str, Any]:
    """The constructor's parameters and their defaults."""
    return {name: p.default for name, p in inspect.signature(kind).parameters.items()}


class Stored(ABC):
    """Something that saves, loads and pickles as its settings and its state.

    The settings are the constructor's parameters, each kept in an attribute of the same name.
    Settings and state are trees of dicts, lists, JSON scalars, bytes, arrays and `Stored` objects.
    """

    # The first version to hold this class's present fields. A file gets the highest in it.
    format_version = 1

    def __init_subclass__(cls) -> None:
        _CLASSES[cls._stored_name()] = cls

    @classmethod
    def _stored_name(cls) -> str:
        # A user's class is filed with its module, so that it never stands in for one of ours.
        ours = cls.__module__.startswith("aucplug.")
        return cls.__name__ if ours else f"{cls.__module__}.{cls.__qualname__}"

    @property
    def settings(self) -> dict[str, Any]:
        """The constructor's arguments."""
        try:
            return {name: getattr(self, name) for name in setting_defaults(type(self))}
        except AttributeError as error:
            raise TypeError(
                f"{type(self).__name__} does not keep its parameter {error.name!r}; name every "
                "parameter of its constructor, and keep each in an attribute of that name"
            ) from error

    @abstractmethod
    def snapshot(self) -> dict[str, Any]:
        """Everything but the settings."""

    @abstractmethod
    def restore(self, stored: dict[str, Any]) -> None:
        """Take a snapshot into this new object. Raise ValueError if it is inconsistent."""

    def __reduce__(self) -> tuple[Any, ...]:
        # Our classes go by name, so that a pickle does not depend on the module that holds them.
        kind = type(self).__name__ if self._stored_name() == type(self).__name__ else type(self)
        return unpickle, (kind, self.settings, self.snapshot())

    def __copy__(self) -> Self:
        return self.__deepcopy__({})

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        settings, stored = deepcopy((self.settings, self.snapshot()), memo)
        return unpickle(type(self), settings, stored)  # type: ignore[no-any-return]

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write to `path` atomically: an interrupted save leaves the old file as it was."""
        with replacing(path) as file:
            _write(self, file)

    def to_bytes(self) -> bytes:
        """What `save` would write, for `aucplug.from_bytes` in another process."""
        buffer = io.BytesIO()
        _write(self, buffer)
        return buffer.getvalue()


def unpickle(kind: type[Stored] | str, settings: dict[str, Any], stored: dict[str, Any]) -> Any:
    """What pickles of metrics call, to rebuild one from its class, settings and snapshot."""
    rebuilt = (_CLASSES[kind] if isinstance(kind, str) else kind)(**settings)
    rebuilt.restore(stored)
    return rebuilt


unpickle.__module__ = "aucplug"


def _write(stored: Stored, file: IO[bytes]) -> None:
    arrays: dict[str, Any] = {}
    versions = set()

    def plain(value: Any) -> Any:
        if isinstance(value, Stored):
            versions.add(value.format_version)
            name = value._stored_name()
            return {"$class": name, "settings": value.settings, "state": value.snapshot()}
        if isinstance(value, np.ndarray) and not value.dtype.hasobject:
            name = f"array{len(arrays)}"
            arrays[name] = np.ascontiguousarray(value)
            return {"$array": name}
        if isinstance(value, bytes):
            return {"$bytes": value.hex()}
        if isinstance(value, np.number | np.bool_):
            return value.item()
        raise TypeError(f"a {type(value).__name__} cannot be stored")

    content = json.dumps(stored, default=plain)
    header = f'{{"version": {max(versions)}, "content": {content}}}'
    np.savez(file, aucplug=np.frombuffer(header.encode(), np.uint8), **arrays)


def _read_array(archive: zipfile.ZipFile, name: str, file_size: int) -> Array:
    # Not np.load: that allocates whatever size a damaged header claims before checking it.
    member = archive.getinfo(f"{name}.npy")
    if member.compress_type != zipfile.ZIP_STORED or member.compress_size > file_size:
        raise ValueError(f"{name} is compressed or cut short")
    content = archive.read(member)  # verifies the checksum
    stream = io.BytesIO(content)
    np.lib.format.read_magic(stream)
    shape, _, dtype = np.lib.format.read_array_header_1_0(stream)
    return np.frombuffer(content, dtype, offset=stream.tell()).reshape(shape)


def _class_named(name: str) -> type[Stored]:
    # When a script's class comes back from a worker, cloudpickle makes an empty one of its name.
    latest = _CLASSES[name]
    in_use = getattr(sys.modules.get(latest.__module__), latest.__qualname__, None)
    return in_use if inspect.isclass(in_use) and issubclass(in_use, Stored) else latest


def _read(file: IO[bytes], source: str) -> Any:
    size = file.seek(0, os.SEEK_END)

    def revive(value: dict[str, Any]) -> Any:
        if "$array" in value:
            return _read_array(archive, value["$array"], size)
        if "$bytes" in value:
            return bytes.fromhex(value["$bytes"])
        if "$class" not in value:
            return value
        if value["$class"] not in _CLASSES:
            raise StateFileError(
                f"{source} holds a {value['$class']}, which is unknown here; "
                "read a file from --save-state with `aucplug merge FILE --json`; for any other, "
                "upgrade aucplug or import the module that defines it"
            )
        return unpickle(_class_named(value["$class"]), value["settings"], value["state"])

    try:
        with zipfile.ZipFile(file) as archive:
            header = _read_array(archive, "aucplug", size).tobytes()
            version = json.loads(header)["version"]
            if version > FORMAT_VERSION:
                raise StateFileError(
                    f"{source} has format version {version}, newer than this release reads "
                    f"({FORMAT_VERSION}); upgrade aucplug"
                )
            content = json.loads(header, object_hook=revive)["content"]
        if version not in range(1, FORMAT_VERSION + 1) or not isinstance(content, Stored):
            raise ValueError("it holds no metric of a known version")
        return content
    except (StateFileError, MemoryError, ImportError):
        raise
    except Exception as error:  # damage surfaces as nearly any error of zipfile, NumPy or json
        raise StateFileError(f"{source} is damaged or is not an aucplug state ({error})") from error


def load(path: str | os.PathLike[str]) -> Any:
    """Read what `save` wrote. Runs no code from the file.

    Raises
    ------
    StateFileError
        If the file is damaged, is not a saved state, or comes from a newer release.
    """
    with open(path, "rb") as file:
        return _read(file, os.fspath(path))


def from_bytes(data: bytes) -> Any:
    """Read what `to_bytes` gave."""
    return _read(io.BytesIO(data), "the data")
