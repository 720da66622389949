"""Users' names, made fit to show."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from unicodedata import east_asian_width

_WORD = re.compile(r"[\W_]?(?:[0-9.]{1,12}|[^\W\d_]{1,12}|.)")


def visible(name: object) -> str:
    """`name` with escapes for the characters that no font draws and no file holds."""
    return re.sub("[\0-\x1f\x7f-\x9f\ud800-\udfff]", lambda m: ascii(m[0])[1:-1], str(name))


def _cut(text: str, room: int) -> str:
    width = len(text) + sum(east_asian_width(c) in "WF" for c in re.findall("[^ -~]", text))
    half = max(len(text) * room // max(width, 1) // 2, 2)
    return text if width <= room else f"{text[: half - 1]}…{text[-half:]}"


def _differing(names: list[str], room: int) -> Iterator[str]:
    """Of each name, the words that some other lacks, and if there is room the word before each."""
    split = [_WORD.findall(name) for name in names]
    shared = set(split[0]).intersection(*split)
    for words in split:
        for reach in 2, 1:
            kept = (
                "…" if shared.issuperset(words[index : index + reach]) else word
                for index, word in enumerate(words)
            )
            if len(part := re.sub("…+[_ /-]?", "…", "".join(kept))) <= room:
                break
        yield words[0] + part if part[0] == "…" and len(words[0] + part) <= room else part


def shortened(names: Iterable[object], room: int) -> list[str]:
    """The names in about `room` letters each, and no two the same."""
    texts, alike = [visible(name) for name in names], defaultdict(list)
    for text in dict.fromkeys(texts):
        alike[_cut(text, room)].append(text)
    short: dict[str, str] = {}
    for cut, group in alike.items():
        parts = _differing(group, room) if len(group) > 1 else [cut]
        short |= {t: t if t == cut else _cut(p, room) for t, p in zip(group, parts, strict=True)}
    taken: dict[str, None] = {}
    uses: Counter[str] = Counter()
    for text in texts:
        name = short[text]
        while name in taken:
            uses[short[text]] += 1
            name = f"{short[text]} ({uses[short[text]] + 1})"
        taken[name] = None
    return [*taken]
