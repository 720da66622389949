"""Dictionaries of text or bytes ids, so that each row keeps only a number."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from aucplug.kernels.interning import PADDING, intern
from aucplug.kernels.jit import Array
from aucplug.kernels.ordering import take
from aucplug.kernels.threads import over_rows, spans


@dataclass(frozen=True)
class Dictionary:
    """Distinct strings: number `i` is `data[offsets[i]:offsets[i + 1]]`, as UTF-8 if `is_text`."""

    data: Array
    offsets: Array
    is_text: bool

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def copy(self) -> "Dictionary":
        return Dictionary(self.data.copy(), self.offsets.copy(), self.is_text)

    def decode(self, codes: Array) -> Array:
        """The Python strings that `codes` stand for."""
        data = self.data.tobytes()
        words: list[Any] = [data[start:stop] for start, stop in pairwise(self.offsets.tolist())]
        if self.is_text:
            words = [word.decode("utf-8", "surrogatepass") for word in words]
        return np.array(words, dtype=object)[codes]

    def pruned(self, codes: Array) -> tuple[Array, "Dictionary"]:
        """`codes` renumbered into a dictionary of just their own words."""
        starts, stops = self.offsets[codes], self.offsets[1:][codes]
        room = min(int((stops - starts).sum()), len(self.data))
        codes, data, offsets = intern(self.data, starts, stops, room)
        return codes, Dictionary(data, offsets, self.is_text)

    def to_state(self, codes: Array) -> dict[str, Any]:
        """Plain arrays for `codes`. Unused words, such as users filtered out, are left behind."""
        used = np.zeros(len(self), np.bool_)
        used[codes] = True
        codes, known = (codes, self) if used.all() else self.pruned(codes)
        data, offsets = known.data[:-PADDING], known.offsets
        return {"values": codes, "data": data, "offsets": offsets, "is_text": self.is_text}


def from_state(state: dict[str, Any]) -> tuple[Array, Dictionary]:
    """The reverse of `Dictionary.to_state`. Checks all that the kernels take on trust."""
    data, offsets = state["data"].view(np.uint8), state["offsets"].astype(np.int64, casting="safe")
    values = state["values"].astype(np.int64, casting="safe")
    lengths = np.diff(offsets)
    if offsets[0] or data.shape != (offsets[-1],) or (lengths < 0).any() or (values < 0).any():
        raise ValueError("the dictionary of ids is inconsistent")
    if state["is_text"]:
        str(data, "utf-8", "surrogatepass")  # raises now, not when the ids are first shown
    codes, known = encode(data, offsets, bool(state["is_text"]))
    return codes[values], known


def encode_serially(data: Array, offsets: Array, is_text: bool) -> tuple[Array, Dictionary]:
    first, last = int(offsets[0]), int(offsets[-1])
    if last + PADDING > len(data):
        padded = np.zeros(last - first + PADDING + 1, np.uint8)
        padded[: last - first] = data[first:last]
        data, offsets = padded, offsets - first
    offsets = offsets.astype(np.int64, copy=False)
    codes, data, offsets = intern(data, offsets[:-1], offsets[1:], last - first)
    return codes, Dictionary(data, offsets, is_text)


def encode(data: Any, offsets: Array, is_text: bool) -> tuple[Array, Dictionary]:
    """Number the strings that `offsets` cut from the buffer `data`."""
    data = np.frombuffer(data, np.uint8)
    return join(
        over_rows(
            lambda part: encode_serially(data, offsets[part.start : part.stop + 1], is_text),
            len(offsets) - 1,
        )
    )


def encode_records(records: Array) -> tuple[Array, Array]:
    """Number the fixed-width items (or rows) of an array, and give back the distinct ones."""
    records = np.ascontiguousarray(records)
    width = records.nbytes // len(records)
    offsets = np.arange(len(records) + 1) * width
    codes, words = encode(records.reshape(-1).view(np.uint8), offsets, False)
    return codes, words.data[:-PADDING].view(records.dtype).reshape(-1, *records.shape[1:])


def offsets_of(lengths: Array) -> Array:
    offsets = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=offsets[1:])
    return offsets


def end_to_end(parts: Sequence[tuple[Array, Array]]) -> tuple[Array, Array]:
    """Several buffers of strings, each with its offsets, as one such pair."""
    if len(parts) == 1:
        return parts[0]
    used = [data[offsets[0] : offsets[-1]] for data, offsets in parts]
    lengths = np.concatenate([np.diff(offsets) for _, offsets in parts])
    return np.concatenate([*used, np.zeros(PADDING, np.uint8)]), offsets_of(lengths)


def encode_objects(strings: Any, is_text: bool) -> tuple[Array, Dictionary]:
    """Number Python strings, or bytes. Raises TypeError if anything else is among them."""
    pieces, lengths = [], np.empty(len(strings), np.int64)
    # A few thousand objects at a time stay in the cache for all the passes over them.
    for part in spans(len(strings), len(strings) // 4096 + 1):
        some = strings[part].tolist() if isinstance(strings, np.ndarray) else strings[part]
        pieces.append("".join(some).encode("utf-8", "surrogatepass") if is_text else b"".join(some))
        lengths[part] = np.fromiter(map(len, some), np.int64, len(some))
    data, offsets = b"".join(pieces), offsets_of(lengths)
    if offsets[-1] != len(data):
        # The lengths counted characters; each starts at a byte that is not 10xxxxxx.
        starts = np.flatnonzero(np.frombuffer(data, np.uint8) & 0xC0 != 0x80)
        offsets = np.append(starts, len(data))[offsets]
    return encode(data, offsets, is_text)


def join(parts: Sequence[tuple[Array, Dictionary]]) -> tuple[Array, Dictionary]:
    """Concatenate columns that each have their own dictionary, under one dictionary."""
    if len(parts) == 1:
        return parts[0]
    dictionaries = [words for _, words in parts]
    data, offsets = end_to_end([(words.data, words.offsets) for words in dictionaries])
    renumbered, joined = encode_serially(data, offsets, dictionaries[0].is_text)
    firsts = np.cumsum([0, *map(len, dictionaries)])
    # The first dictionary keeps its numbers, since words are numbered in order of appearance.
    later = [take(renumbered[firsts[i] :], parts[i][0]) for i in range(1, len(parts))]
    return np.concatenate([parts[0][0], *later]), joined
