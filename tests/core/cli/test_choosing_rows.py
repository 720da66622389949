"""Folders, pipes, joins and conditions give the rows that the user meant, each once."""

import gzip
import io
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyarrow.parquet import encryption

from aucplug.cli import files
from tests import oracle
from tests.core.cli.files import FORMATS, ROLES, assert_right, chosen, csv_text, part, write


@pytest.mark.parametrize("named", ["out", "out/*", "out/**", "out/day=2 out/day=10"])
@pytest.mark.parametrize("suffix", ["csv.gz", "jsonl", "parquet"])
def test_a_folder_as_spark_writes_it(cli, columns, named, suffix):
    days = np.array(columns.pop("day"))
    for day, place in ((2, "a%2Fb"), (10, "__HIVE_DEFAULT_PARTITION__")):
        folder = f"out/day={day}/place={place}"
        write(f"{folder}/part-0.{suffix}", chosen(columns, days == day))
        Path(folder, f".part-0.{suffix}.crc").write_bytes(b"crc\0\xff")
        Path(folder, "part-1.json").touch()
    write(f"out/day=2/_temporary/0/part-0.{suffix}", columns)
    Path("out/_SUCCESS").touch()
    result = cli.json(f"score {named} {ROLES} --by day --by place")
    assert_right(result, columns)
    assert_right(result["by"]["day"]["2"], chosen(columns, days == 2))
    assert_right(result["by"]["place"]["(missing)"], chosen(columns, days == 10))
    assert result["by"]["place"]["a/b"] == result["by"]["day"]["2"]
    assert_right(cli.json(f"score {named} {ROLES} --where day>3"), chosen(columns, days > 3))


@pytest.mark.parametrize("log", ["_delta_log/0.json", ".hoodie/0", "metadata/v1.metadata.json"])
def test_a_table_with_a_log_is_not_read_as_a_folder(cli, columns, log):
    current = write("table/day=1/part-0.parquet", columns)
    write(f"table/{log}", {"remove": ["part-1.parquet"]})
    for named in ("table", "table/*", "table/day=1", "table/*/*.parquet"):
        assert "deleted and older rows" in cli.error(f"score {named} {ROLES}")
    assert_right(cli.json(f"score {current} {ROLES}"), columns)


@pytest.mark.parametrize("empty", ["day2.csv", "part-1.snappy.parquet"])
def test_a_file_that_failed_to_be_written_is_not_skipped(cli, columns, empty):
    write("out/day1.csv", columns)
    Path("out", empty).touch()
    for named in ("out", "out/*"):
        assert f"{empty}: the file is empty" in cli.error(f"score {named} {ROLES}")


TYPED_WRITERS = {
    "parquet": pq.ParquetWriter,
    "plain parquet": partial(pq.ParquetWriter, compression="none", write_page_index=True),
    "arrow": pa.ipc.new_file,
    "arrow stream": pa.ipc.new_stream,
}


def typed_bytes(writer, table):
    with TYPED_WRITERS[writer](sink := io.BytesIO(), table.schema) as file:
        for batch in table.to_batches(50):
            file.write_batch(batch)
    return sink.getvalue()


@pytest.mark.parametrize("writer", TYPED_WRITERS)
@pytest.mark.parametrize("sizes", [(240, 240), (240, 9), (9, 240), (240, 0), (0, 240), (9, 9, 9)])
def test_typed_files_end_to_end_are_not_read_as_one(cli, columns, monkeypatch, writer, sizes):
    monkeypatch.setattr(files, "_BLOCK", 7)  # so that every seam straddles blocks
    parts = [typed_bytes(writer, pa.table(columns)[:size]) for size in sizes]
    Path("joined").write_bytes(b"".join(parts))
    Path("joined.gz").write_bytes(b"".join(map(gzip.compress, parts)))
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(b"".join(parts))))
    for name in ("joined", "joined.gz", "-"):
        assert f"{name}: it is several files end to end" in cli.error(f"score {name} {ROLES}")


@pytest.mark.parametrize("writer", TYPED_WRITERS)
def test_ids_that_spell_a_formats_mark_are_no_seam(cli, columns, writer):
    columns["g"] = [["PAR1", "ARROW1"][user % 2] for user in columns["g"]]
    Path("p").write_bytes(typed_bytes(writer, pa.table(columns)))
    assert_right(cli.json(f"score p {ROLES}"), columns)


def test_a_page_that_ends_in_the_mark_twice_is_no_seam(cli, columns):
    table = pa.table({"site": ["PAR1"] * len(columns["y"])} | columns)
    packed = {"site": "DELTA_LENGTH_BYTE_ARRAY"}
    pq.write_table(table, "p", compression="none", use_dictionary=False, column_encoding=packed)
    assert b"PAR1PAR1\x15" in Path("p").read_bytes()
    assert_right(cli.json(f"score p {ROLES}"), columns)


class KeysInTheClear(encryption.KmsClient):
    def wrap_key(self, key, _):
        return key.hex()

    def unwrap_key(self, key, _):
        return bytes.fromhex(key)


def test_parquet_may_have_encrypted_columns_that_are_not_asked_for(cli, columns):
    hidden = encryption.EncryptionConfiguration(
        "footer", column_keys={"key": ["email"]}, plaintext_footer=True
    )
    keys = encryption.CryptoFactory(lambda _: KeysInTheClear())
    properties = keys.file_encryption_properties(encryption.KmsConnectionConfig(), hidden)
    table = pa.table(columns | {"email": columns["g"]})
    pq.write_table(table, "p", encryption_properties=properties)
    assert_right(cli.json(f"score p {ROLES}"), columns)


def test_quotes_as_spark_escapes_them(cli):
    cells = [r'"say \"hi\""', r'"{\"a\":1,\"b\":2}"', "c:\\dir\\", r'"a,\\"', r"a\\b", r"a\b"]
    Path("p.csv").write_text("t,y,s\n" + "".join(f"{t},1,2\n{t},0,1\n" for t in cells))
    line = "score p.csv --label y --score s --by t"
    message = cli.error(line)
    assert "line 2: " in message
    slices = cli.json(line, message.split()[-1])["by"]["t"]
    assert [one["rows"] for one in slices.values()] == [2] * len(cells)
    assert {'say "hi"', '{"a":1,"b":2}', "c:\\dir\\"} < slices.keys()


@pytest.mark.parametrize(("name", "absent"), [("p.jsonl", float("nan")), ("p.csv", r"\\N")])
def test_null_ids_of_python_and_snowflake_are_not_one_user(cli, columns, name, absent):
    write(name, columns | {"g": [*columns["g"][:-2], absent, absent]})
    assert "column 'g': a value is missing" in cli.error(f"score {name} {ROLES}")
    kept = cli.json(f"score {name} {ROLES} --where", "g is not null")
    assert_right(kept, part(columns, slice(-2)))


def test_reversing_ties_no_small_probabilities(cli):
    Path("p.csv").write_text("y,s\n1,1e-30\n0,1e-20\n")
    line = "score p.csv --label y --score s --reverse s --metric auc"
    assert "line 2, column 's': '1e-30' would tie" in cli.error(f"{line} --metric log_loss")
    assert cli.json(line)["scores"]["s"]["auc"] == 1


def test_joined_files_of_one_name_go_by_their_paths(cli, columns):
    for name in "stw":
        write(f"{name}/p.csv", {"row": range(240), "y": columns["y"], "s": columns[name]})
    line = "score s/p.csv --label y --join t/p.csv --join w/p.csv --on row --score t/p.csv.s"
    cure = cli.error(line, "--score", "p.s").split()[-1]
    scores = cli.json(line, "--score", cure)["scores"]
    expected = [oracle.auc(columns["y"], columns[name]) for name in "tw"]
    assert [entry["auc"] for entry in scores.values()] == pytest.approx(expected)


@pytest.mark.parametrize("suffix", ["csv", "jsonl.zst", "parquet", "stream"])
def test_a_pipe_leaves_nothing_behind(cli, columns, monkeypatch, tmp_path, suffix):
    if suffix == "stream":
        with pa.ipc.new_stream("p.stream", pa.table(columns).schema) as writer:
            writer.write_table(pa.table(columns), 100)
    else:
        write(f"p.{suffix}", columns)
    monkeypatch.setattr(
        sys, "stdin", io.TextIOWrapper(io.BytesIO(Path(f"p.{suffix}").read_bytes()))
    )
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    assert_right(cli.json(f"score - {ROLES}"), columns)
    assert [path.name for path in tmp_path.iterdir()] == [f"p.{suffix}"]


@pytest.mark.parametrize("separator", ",\t")
def test_columns_stand_in_for_a_header(cli, columns, separator):
    Path("p").write_text(csv_text(columns, separator).split("\n", 1)[1])
    assert "--columns" in cli.error(f"score p {ROLES}")
    assert_right(cli.json(f"score p {ROLES} --columns y,s,t,g,w,day"), columns)
    assert "line 1, " in cli.error(f"score p {ROLES} --columns y,s,t,g")


@pytest.mark.parametrize("suffix", FORMATS)
@pytest.mark.parametrize(
    ("condition", "keep"),
    [
        ("day >= 3", lambda row: row["day"] >= 3),  # as text, 10 is less than 3
        ("t > s and not flag", lambda row: row["t"] > row["s"] and not row["flag"]),
        ("zip = '007'", lambda row: row["zip"] == "007"),
        (
            "zip like '0%' or \"the date\" >= '2024-01-10'",
            lambda row: row["zip"] != "7" or row["day"] > 9,
        ),
        (f"big = {2**53 + 1}", lambda row: row["big"] > 2**53),
        ("gap is not null", lambda row: row["day"] == 2),
        ("gap >= 0", lambda row: row["day"] == 2),  # in SQL, NaN is above every number
    ],
)
def test_where(cli, columns, suffix, condition, keep):
    columns |= {
        "flag": [g % 3 == 0 for g in columns["g"]],
        "zip": [["007", "7"][g % 2] for g in columns["g"]],
        "the date": [f"2024-01-{day:02}" for day in columns["day"]],
        "big": [2**53 + g % 2 for g in columns["g"]],
        "gap": [1.0 if day == 2 else float("nan") for day in columns["day"]],
    }
    kept = [
        keep(dict(zip(columns, row, strict=True))) for row in zip(*columns.values(), strict=True)
    ]
    result = cli.json(f"score {write(f'p.{suffix}', columns)} {ROLES} --where", condition)
    assert_right(result, chosen(columns, kept))
    assert f"--where leaves {sum(kept)} of 240 rows" in result["notes"]


def test_where_is_the_cure_for_a_missing_value(cli):
    Path("p.csv").write_text("y,s\n1,3\n0,\n0,NaN\n0,1\n7,2\n")
    line = "score p.csv --label y --score s --where"
    assert "line 6, column 'y'" in cli.error(line, "s is not null")
    assert cli.json(line, "s is not null and y < 2")["rows"] == 2


@pytest.mark.parametrize(
    ("condition", "cause"),
    [
        ("nope > 1", "no column 'nope'"),
        ("s >", "is no column or SQL condition"),
        ("s + 1", "is not true or false"),
        ("s > 99", "leaves 0 of 2 rows"),
        ("x > 1", "line 3, column 'x': 'n/a' is not a number"),
        ("s > avg(s) over ()", "each row by its own"),
        ("y in (select y from 'p.csv')", "each row by its own"),
    ],
)
def test_faulty_conditions(cli, condition, cause):
    Path("p.csv").write_text("y,s,x\n1,3,5\n0,1,n/a\n")
    assert cause in cli.error("score p.csv --label y --score s --where", condition)


@pytest.mark.parametrize("suffix", FORMATS)
def test_a_label_is_a_column_or_else_a_condition(cli, columns, suffix):
    ratings = [10 if label else 3.5 for label in columns["y"]]
    line = f"score p.{suffix} --score s --group g --no-intervals --label"
    write(f"p.{suffix}", columns | {"rating": ratings})
    assert_right(cli.json(line, "rating >= 4"), columns)
    write(f"p.{suffix}", columns | {"rating": [1] * 240, "rating >= 4": columns["y"]})
    assert_right(cli.json(line, "rating >= 4"), columns)
    write(f"p.{suffix}", columns | {"rating": [*ratings[1:], float("nan")]})
    assert "column 'rating': a value is missing" in cli.error(line, "rating >= 4")


@pytest.mark.parametrize("suffix", FORMATS)
@pytest.mark.parametrize("on", ["--on row", "--on g --on page"])
def test_joins_match_rows_by_key_in_any_order(cli, columns, suffix, on):
    columns |= {"row": [2**53 + n for n in range(240)], "page": [f"{n:03}" for n in range(240)]}
    keys = {name: columns[name] for name in ("row", "g", "page")}
    main = keys | {"y": columns["y"], "s": columns["s"]}
    write("main/a.csv", part(main, slice(100)))
    write("main/b.parquet", part(main, slice(100, None)))
    write(f"new.{suffix}", part(keys | {"s": columns["t"]}, slice(None, None, -1)))
    for start in (0, 1):
        write(f"third/{start}.{suffix}", part(keys | {"w": columns["w"]}, slice(start, None, 2)))
    line = (
        f"score main --label y --score s --score new.s --score w --join new.{suffix} --join third"
    )
    scores = cli.json(f"{line} {on} --no-intervals")["scores"]
    expected = [oracle.auc(columns["y"], columns[name]) for name in "stw"]
    assert [entry["auc"] for entry in scores.values()] == pytest.approx(expected)


@pytest.mark.parametrize(
    ("ours", "theirs", "cause"),
    [
        ("7 8", "8 007", "a.csv: line 2, column 'k': the key '7' is missing from b.csv"),
        ("7 8", "8 7 9", "b.csv: line 4, column 'k': the key '9' is missing from the files"),
        ("7 8", "7 8 8.0", "b.csv: line 3, column 'k': the key '8' is repeated"),
        ("7 7 8", "7 8", "a.csv: line 2, column 'k': the key '7' is repeated"),
        ("7 8", r"7 \N", "b.csv: line 3, column 'k': a key of --on is missing"),
        ("7 8", "", "b.csv holds no rows"),
    ],
)
def test_a_join_drops_and_doubles_no_row(cli, ours, theirs, cause):
    write("a.csv", {"k": ours.split(), "y": [1, 0, 1][: len(ours.split())]})
    write("b.csv", {"k": theirs.split(), "s": range(len(theirs.split()))})
    assert cause in cli.error("score a.csv --label y --score s --join b.csv --on k")


def test_faults_of_a_joined_file_are_placed_in_it(cli):
    Path("a.csv").write_text("k,y,s\n1,1,.5\n2,0,.2\n")
    Path("b.csv").write_text("k,s,t\n2,.1,oops\n1,.3,.3\n")
    line = "score a.csv --label y --join b.csv"
    assert "b.csv: line 2, column 't': 'oops'" in cli.error(f"{line} --on k --score t")
    assert "no column that is used" in cli.error(f"{line} --on k --score s")
    assert "--on" in cli.error(f"{line} --score t")


def test_an_error_that_cannot_be_printed_is_no_failed_gate(cli, monkeypatch):
    with open(write("log", {}), encoding="utf-8") as read_only:
        monkeypatch.setattr(sys, "stderr", read_only)
        assert cli(f"score absent.csv {ROLES}").status == 2
        monkeypatch.undo()
