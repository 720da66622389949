"""Results as tables or strict JSON, and messages of one line."""

import json
import math
import sys
import unicodedata
from collections.abc import Iterator
from typing import Any

_NOT_METRICS = ("baseline", "_stderr", "_interval", "_bounds", "_comparison")
_COUNTS = ("rows", "positives", "groups_used", "groups_skipped")
_UNDEFINED = "n/a"


def printable(text: str) -> str:
    """`text` with line breaks and terminal controls spelled out, so that it stays text."""
    return "".join(
        letter if letter.isprintable() else letter.encode("unicode_escape").decode()
        for letter in text
    )


def say(message: str) -> None:
    print(f"aucplug: {printable(message)}", file=sys.stderr)


def print_lines(lines: list[str]) -> None:
    text, encoding = "\n".join(map(printable, lines)), sys.stdout.encoding or "utf-8"
    print(text.encode(encoding, "backslashreplace").decode(encoding), flush=True)


def _strict(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _strict(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_strict(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def _width(text: str) -> int:
    return sum(
        0 if unicodedata.combining(letter) else 1 + (unicodedata.east_asian_width(letter) in "WF")
        for letter in text
    )


def _table(headings: list[str], rows: list[list[str]], text_columns: int) -> str:
    """The first `text_columns` are set to the left, and the others to the right."""
    lines = [[printable(cell) for cell in row] for row in [headings, *rows]]
    widths = [max(map(_width, column)) for column in zip(*lines, strict=True)]

    def padded(index: int, cell: str) -> str:
        padding = " " * (widths[index] - _width(cell))
        return cell + padding if index < text_columns else padding + cell

    return "\n".join("  ".join(map(padded, range(len(row)), row)).rstrip() for row in lines)


def _number(value: float, form: str = ".4f") -> str:
    return _UNDEFINED if math.isnan(value) else format(value, form)


def _range(ends: list[float], form: str = ".4f") -> str:
    low, high = ends
    return _UNDEFINED if math.isnan(low) else f"{low:{form}} to {high:{form}}"


def _values(section: dict[str, Any], interval: str) -> Iterator[list[tuple[str, str]]]:
    """For each score, its cells under their headings."""
    for name, entry in section["scores"].items():
        cells = [("score", name)]
        for key in (key for key in entry if not key.endswith(_NOT_METRICS)):
            cells.append((key.upper(), _number(entry[key])))
            if f"{key}_interval" in entry:
                cells.append((interval, _range(entry[f"{key}_interval"])))
            if f"{key}_bounds" in entry:
                cells.append(("bounds", _range(entry[f"{key}_bounds"], ".6f")))
        counts = (count for count in _COUNTS if count in section)
        yield cells + [(count.replace("_", " "), f"{section[count]:,}") for count in counts]


def _comparisons(section: dict[str, Any], interval: str) -> Iterator[list[tuple[str, str]]]:
    for name, entry in section["scores"].items():
        for key in ("auc", "gauc"):
            if result := entry.get(f"{key}_comparison"):
                cells = [("comparison", f"{name} vs {entry['baseline']}"), ("metric", key.upper())]
                # Close models differ in the fifth place.
                cells.append(("difference", _number(result["difference"], "+.5f")))
                if "verdict" in result:
                    p_value = result["p_value"]
                    cells += [
                        (interval, _range([result["low"], result["high"]], "+.5f")),
                        ("p", "<0.0001" if p_value < 1e-4 else _number(p_value)),
                        ("verdict", result["verdict"]),
                    ]
                yield cells


def _tables(result: dict[str, Any]) -> Iterator[str]:
    interval = f"{100 * result.get('level', 0):g}% interval"
    for column, sections in [(None, {"": result}), *result.get("by", {}).items()]:
        for rows_of, text_columns in ((_values, 1), (_comparisons, 2)):
            rows = [
                ([] if column is None else [(column, value)]) + cells
                for value, section in sections.items()
                for cells in rows_of(section, interval)
            ]
            if rows:
                headings = [heading for heading, _ in rows[0]]
                body = [[cell for _, cell in row] for row in rows]
                yield _table(headings, body, text_columns + (column is not None))


def show(result: dict[str, Any], as_json: bool) -> None:
    """Print the result, and its notes on standard error."""
    if as_json:
        print(json.dumps(_strict(result), indent=2, allow_nan=False), flush=True)
    else:
        print_lines("\n\n".join(_tables(result)).split("\n"))
    for note in result["notes"]:
        say(f"note: {note}")
    for column, sections in result.get("by", {}).items():
        noted = [(value, note) for value, section in sections.items() for note in section["notes"]]
        for value, note in noted[:5]:
            say(f"note: {column} = {value}: {note}")
        if len(noted) > 5:
            say(f"note: --json gives {len(noted) - 5:,} more notes on slices of {column}")
