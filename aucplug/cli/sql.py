"""DuckDB, kept from the network and the user's folder, and the conditions that it evaluates."""

import json
from collections.abc import Iterator
from typing import Any

import duckdb
import pyarrow as pa

from aucplug.cli.files import Cells, Rows
from aucplug.errors import InputError
from aucplug.kernels.threads import thread_count


def connect(name: str = "") -> duckdb.DuckDBPyConnection:
    """Connections of one name share a database, whose buffers go when the last of them does."""
    off = "autoinstall_known_extensions", "autoload_known_extensions", "enable_external_file_cache"
    settings: dict[str, Any] = dict.fromkeys(off, False) | {"threads": thread_count(1 << 40)}
    engine = duckdb.connect(f":memory:{name}", config=settings | {"temp_directory": ""})
    return engine.execute("SET enable_progress_bar = false")


def _operands(node: Any) -> Iterator[Any]:
    """The nearest expressions inside a node of the parse tree."""
    for part in node.values() if isinstance(node, dict) else node:
        if isinstance(part, dict | list):
            yield from [part] if "class" in part else _operands(part)


class Condition:
    """What the user wrote in SQL, which is true, false or null for each row.

    `names` are the columns that it reads, each with whether it takes text as written. It does if it
    casts the column, sets it beside quoted text, or only asks whether it is null.
    """

    def __init__(self, text: str) -> None:
        self._text, self._sql = text, f"({text}\n)"
        self._engine = connect().execute("SET enable_external_access = false")
        parse = self._engine.execute("SELECT json_serialize_sql(?)", [f"SELECT {self._sql}"])
        if (tree := json.loads(parse.fetchall()[0][0]))["error"]:
            raise InputError(f"{text!r} is no column or SQL condition: {tree['error_message']}")
        uses = [*self._uses(tree)]
        self.names = {name: (name, "text") in uses or (name, "") not in uses for name, _ in uses}
        if not 0 < len(self.names) == len({name.lower() for name in self.names}):
            raise InputError(f'{text!r} must name columns, in one case each; quote them with "')

    def _uses(self, node: dict[str, Any]) -> Iterator[tuple[str, str]]:
        if node.get("class") in ("SUBQUERY", "WINDOW", "STAR"):
            raise InputError(f"{self._text!r} must judge each row by its own named columns")
        operands = [*_operands(node)]
        quoted = any(part.get("literal", {}).get("kind") == "STRING" for part in operands)
        as_text, asks_null = quoted or node.get("class") == "CAST", "_NULL" in node.get("type", "")
        for part in operands:
            if part["class"] == "COLUMN_REF":
                yield ".".join(part["column_names"]), "text" if as_text else "null" * asks_null
            yield from self._uses(part)

    def holds(self, rows: Rows) -> Cells:
        uses = self.names.items()
        table = pa.table({n: rows[n].convert(rows[n].numbers.operand, use) for n, use in uses})
        try:
            answers = self._engine.from_arrow(table).select(self._sql).to_arrow_table()[0]
        except duckdb.Error as error:
            raise InputError(f"{self._text!r}: {str(error).splitlines()[0]}") from error
        if answers.type != "bool" or len(answers) != len(table):
            raise InputError(f"{self._text!r} is not true or false for each row")
        return rows[table.column_names[0]]._replace(values=answers.combine_chunks())
