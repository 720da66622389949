"""Results as tables or strict JSON, and messages of one line."""

import json
import math
import sys
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from aucplug.names import visible
from aucplug.table import aligned

_NOT_METRICS = ("baseline", "_stderr", "_interval", "_bounds", "_comparison")
_COUNTS = ("rows", "positives", "groups_used", "groups_skipped")
_MOST_NOTES = 5  # on the slices of one column


def say(message: str) -> None:
    with suppress(OSError):  # a full log or a closed pipe must not pass for a failed gate
        print(f"aucplug: {visible(message)}", file=sys.stderr)


def print_text(text: str) -> None:
    text, encoding = "\n".join(map(visible, text.split("\n"))), sys.stdout.encoding or "utf-8"
    print(text.encode(encoding, "backslashreplace").decode(encoding), flush=True)


def _number(*ends: float, form: str = ".4f") -> str:
    return "n/a" if math.isnan(ends[0]) else " to ".join(format(end, form) for end in ends)


def _rows(section: dict[str, Any], interval: str) -> Iterator[list[tuple[str, str]]]:
    """Rows of values and of comparisons, as cells under headings. Many metrics get a row each."""
    counts = [(name.replace("_", " "), f"{section[name]:,}") for name in _COUNTS if name in section]
    for name, entry in section["scores"].items():
        keys, cells = [key for key in entry if not key.endswith(_NOT_METRICS)], []
        for key in keys:
            metric, tall = ("metric", key.upper()), len(keys) > 2
            cells += [("value" if tall else key.upper(), _number(entry[key]))]
            for part, heading, form in (("interval", interval, ".4f"), ("bounds", "bounds", ".6f")):
                ends = entry.get(f"{key}_{part}", [math.nan])
                cells += [(heading, _number(*ends, form=form))] * any(part in k for k in entry)
            if tall or key == keys[-1]:
                yield [("score", name), *[metric] * tall, *cells, *counts]
                cells = []
            if test := entry.get(f"{key}_comparison"):
                row = [("comparison", f"{name} vs {entry['baseline']}"), metric]
                row += [("difference", _number(test["difference"], form="+.5f"))]
                if "verdict" in test:
                    row += [(interval, _number(test["low"], test["high"], form="+.5f"))]
                    p_value = "<0.0001" if test["p_value"] < 1e-4 else _number(test["p_value"])
                    row += [("p", p_value), ("verdict", test["verdict"])]
                yield row


def _tables(result: dict[str, Any]) -> Iterator[str]:
    interval = f"{100 * result.get('level', 0):g}% interval"
    for column, sections in [(None, {"": result}), *result.get("by", {}).items()]:
        tables: dict[str, list[Any]] = {"score": [], "comparison": []}
        for value, section in sections.items():
            for row in _rows(section, interval):
                tables[row[0][0]].append(row if column is None else [(column, value), *row])
        for rows in filter(None, tables.values()):
            lines = [[*map(visible, line)] for row in rows for line in zip(*row, strict=True)]
            left = 1 + (column is not None) + ("metric" in lines[0])
            yield aligned([lines[0], *lines[1::2]], left)
    names = (f"{key}: {result[key]}" for key in ("label", "pos_label", "reversed") if key in result)
    yield from filter(None, [visible("; ".join(names))])


def show(result: dict[str, Any], as_json: bool) -> None:
    """Print the result, and its notes on standard error."""
    strict = as_json and json.loads(json.dumps(result), parse_constant=lambda _: None)
    print_text(json.dumps(strict, indent=2) if as_json else "\n\n".join(_tables(result)))
    notes = [*result["notes"]]
    for column, sections in result.get("by", {}).items():
        own = [f"{column} = {name}: {n}" for name, one in sections.items() for n in one["notes"]]
        more = f"--json gives {len(own) - _MOST_NOTES:,} more notes on slices of {column}"
        notes += own if len(own) <= _MOST_NOTES else [*own[:_MOST_NOTES], more]
    for note in notes:
        say(f"note: {note}")
