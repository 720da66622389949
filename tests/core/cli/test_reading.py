"""Files as people save them give the clean file's result, or one line that names the cause."""

import csv
import datetime
import gzip
import lzma
import re
import threading
import uuid
from decimal import Decimal
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
from sklearn.metrics import roc_auc_score

from aucplug.cli import text as text_files
from aucplug.cli import values
from tests.core.cli.files import FORMATS, ROLES, assert_right, csv_text, part, write


@pytest.fixture
def columns(columns):
    return part(columns, slice(80))


@pytest.mark.parametrize("suffix", [*FORMATS, "arrow"])
@pytest.mark.parametrize("codec", ["", ".gz", ".zst"])
def test_each_format(cli, columns, suffix, codec):
    columns["g"] = [f"user {user}" for user in columns["g"]]
    assert_right(cli.json(f"score {write(f'p.{suffix}{codec}', columns)} {ROLES}"), columns)


def insert(text, line, extra):
    lines = text.splitlines(keepends=True)
    return "".join([*lines[:line], extra, *lines[line:]])


def as_booleans(text):
    return re.sub("^0,", "false,", re.sub("^1,", "TRUE,", text, flags=re.M), flags=re.M)


SAVED_FORMS = {
    "semicolons": lambda text: text.replace(",", ";"),
    "bars": lambda text: text.replace(",", "|"),
    "spaces": lambda text: text.replace(",", " "),
    "padded": lambda text: text.replace(",", " , "),
    "decimal commas": lambda text: text.replace(",", ";").replace(".", ","),
    "quoted decimal commas": lambda text: re.sub(r"(-?\d+)\.(\d+)", r'"\1,\2"', text),
    "all quoted": lambda text: "\ufeff" + re.sub(r"([^,\n]+)", r'"\1"', text),
    "booleans": as_booleans,
    "float labels": lambda text: re.sub(r"^([01]),", r"\1.0,", text, flags=re.M),
    "minus one": lambda text: re.sub("^0,", "-1,", text, flags=re.M),
    "minus sign": lambda text: text.replace("-", "\N{MINUS SIGN}"),
    "header case": lambda text: text.replace("y,s,t,g", " Y,S ,T, G"),
    "title": lambda text: "Scores s for y and g, as of 2024\n\n" + text,
    "quotes in a title": lambda text: '"Two\nlines"\n"Q3" report\n' + text,
    "padded title": lambda text: "Export,,,,,\n,,,,,\n" + text,
    "separator line": lambda text: "sep=;\r\n" + text.replace(",", ";").replace("\n", "\r\n"),
    "empty rows": lambda text: "\n" + insert(text, 9, "\n,,,,,\n  \n,,\n") + "\n\n",
    "repeated header": lambda text: insert(text, 9, "\ufeffy,s,t,g,w,day\n"),
    "trailing separators": lambda text: text.replace("\n", ",\n"),
    "carriage returns": lambda text: text.replace("\n", "\r"),
    "mixed line endings": lambda text: text.replace("\n", "\r\n", 30),
    "no last line ending": str.rstrip,
}


@pytest.mark.parametrize("form", SAVED_FORMS)
def test_saved_forms(cli, columns, form):
    Path("p.csv").write_bytes(SAVED_FORMS[form](csv_text(columns)).encode())
    assert_right(cli.json(f"score p.csv {ROLES}"), columns)


@pytest.mark.parametrize("encoding", ["utf-16", "cp1252", "gbk"])
@pytest.mark.parametrize("suffix", ["csv", "jsonl"])
def test_other_encodings_are_named_then_read(cli, columns, encoding, suffix):
    columns["g"] = [f"é{user}" for user in columns["g"]]
    path = Path(write(f"p.{suffix}", columns))
    path.write_text(path.read_text("utf-8").replace("\\u00e9", "é"), encoding)
    assert "--encoding" in cli.error(f"score {path} {ROLES}")
    assert_right(cli.json(f"score {path} {ROLES} --encoding {encoding}"), columns)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("y,s\n1,.5\n\n0,\n", "line 4, column 's': a value is missing"),
        ("T\ny,s\n1,.5\n0,n/a\n", "line 4, column 's': 'n/a' is not a number"),
        ("y,s\n1,.5\n0,NaN\n", "line 3, column 's': the score is NaN"),
        ("y,s\n1,.5\n,.2\n", "line 3, column 'y': a value is missing"),
        ("y,s,note\n1,.5,\n,,total\n", "line 3, column 'y': a value is missing"),
        ("y,s\n1,.5\n2,.2\n", "line 3, column 'y': 2 is not a label"),
        ("y,s\n0,.5\n-1,.2\n", "line 3, column 'y': -1 is a third label"),
        ("y,s\nyes,.5\nno,.2\n", "pass --pos-label"),
        ("y,s\n1,0,5\n0,0,2\n0,0,3\n", "line 2, '1,0,5': it has 3 cells and the header 2"),
        ("y,s,x\n1,.5,a\n0,.2\n", "line 3, '0,.2': it has 2 cells and the header 3"),
        ("y,s\n1,.5\n# 0,.2\n", "line 3, column 'y'"),
        ('y,s,x\n1,.5,"a\n0,.2,b\n', "line 2: a quote is not closed"),
        ('y\ts\tq\n1\t.5\t"a\n0\t.7\tb\n1\t.6\tc"\n0\t.2\td\n', "line 2: a quote is not closed"),
        ('y,s,x\n1,.5,"a\nb, c"\n0,,5" tv\n', "line 4, column 's': a value is missing"),
        ('y,s,x\n1,.5,"a\nb', "line 2: a quote is not closed"),
        ('y,s,q,x\n1,.5,"a,x\n0,.7,b",x\n0,.2,c,x\n', "line 2: a quote is not closed"),
        ("y,s,x\n  \n1,.5,a\n,\n,,\n0,,b\n \n", "line 6, column 's': a value is missing"),
        ("0,.4\ny,s\n1,.5\n0,.2\n", "line 1 looks like a row"),
        ("y,p\n0,.4\nx,y,s\na,1,.5\nb,0,.2\n", "line 2 looks like a row"),
        ("y;s\n1;0,5\n0;0.2\n", "line 2, column 's': '0,5' has ',' where the decimal mark is '.'"),
        ("y;s\n1;1,234\n0;987\n", "line 2, column 's': '1,234' is ambiguous"),
        ("y;s\n1;1.234\n0;987\n", "line 2, column 's': '1.234' is ambiguous"),
        ("y,s\n1,9007199254740993\n0,9007199254740992\n", "line 2, column 's': 9007199254740993"),
        ("y,s\n1,2e999\n0,1e999\n", "too large for float64"),
        ("y,s,s\n1,.5,.4\n", "'s' is ambiguous"),
        ("Title\ny;prob;user\n1;.5;a\n", "no column 's'; the columns are 'y', 'prob', 'user'"),
        ("Title\n\nclick,p\n1,.5\n", "no column 's'; the columns are 'click', 'p'"),
        ("y,s,x\n1,0,5,\n0,0,2,\n", "line 2, '1,0,5,': it has 4 cells and the header 3"),
        ('y,s,x\n1,.5,"a\nb"\n\n0,.2,c,d,e,f\n', "line 5, '0,.2,c,d,e,f': it has 6 cells"),
        ('y,s,x\n1,.5,a\n0,.2,"b" c\n', "line 3: a quote is not closed at the end of its cell"),
        ('x,y,s\n"a,1,.5\nb",0,.2\nc,1,.3\n', "line 2: a quote is not closed"),
        ('y,s\n1,.5\n0,.4\n"1,.3\n0,.2\n', "line 4: a quote is not closed"),
        ("1,.5\n0,.2\n", "if the file has no header, name its columns with --columns"),
        ('[{"y": 1, "s": 0.5}]', "it is a JSON array"),
        ('{"y": 1, "s": 0.5}\n\n{"y": 1, "y": 0, "s": 0.5}\n', "line 3 is not one whole JSON"),
        pytest.param('{"y": 1, "s": ' + "[" * 10**5 + "]" * 10**5 + "}", "nesting", id="deep"),
        ("ORC\0\0\0", "this format is not read (ORC)"),
        ("", "the file is empty"),
        ("PK\x03\x04", "this format is not read"),
        ("PAR1 and no more", "Parquet"),
        ('{"y": 1, "s": 0.5}\n{"y": 0, "s"\n', "line 2 is not one whole JSON object"),
        ('{"y": 1, "s": 0.5}\n{"y": 0,\n"s": 0.2}\n', "line 2 is not one whole JSON object"),
        ('{"y": 1, "s": 0.5}, {"y": 0, "s": 0.2}\n\n', "line 1 is not one whole JSON object"),
        ('{"y": 1, "s": 0.5}\n{"y": 0, "s": [[1\n2]]}\n', "line 2 is not one whole JSON object"),
        ('{"y": 1, "s": 0.5}\n \n[0, 0.2]\n', "line 3 is not one whole JSON object"),
        ('{"y": 1, "s": 0.5}\n\n{}\n', "line 3, column 'y': a value is missing"),
        ('{"y": 1, "p": 0.5}\n', "no column 's'; the columns are 'y', 'p'"),
    ],
)
def test_faults_name_the_file_and_the_cause(cli, text, cause):
    Path("bad").write_text(text)
    message = cli.error("score bad --label y --score s")
    assert "error: bad: " in message
    assert cause in message


@pytest.mark.parametrize(("mark", "auc"), [("point", 1.0), ("comma", 0.0)])
def test_a_stated_decimal_mark_settles_thousands(cli, mark, auc):
    Path("p.csv").write_text("y;s\n1;1,234\n0;987\n")
    assert (
        cli.json(f"score p.csv --label y --score s --decimal {mark}")["scores"]["s"]["auc"] == auc
    )


@pytest.mark.parametrize(
    "suffix", ["csv.gz", "jsonl.gz", "csv.zst", "parquet.gz", "parquet", "arrow"]
)
def test_a_file_cut_short_is_refused(cli, suffix):
    columns = {"y": [0, 1] * 10_000, "s": list(range(20_000))}
    path = Path(write(f"p.{suffix}", columns))
    path.write_bytes(path.read_bytes()[:-2000])
    assert f"error: {path}: " in cli.error(f"score {path} --label y --score s")


def test_a_changed_digit_inside_gzip_is_refused(cli):
    stored = gzip.compress(b"y,s\n" + b"1,0.5\n0,0.2\n" * 5000, compresslevel=0)
    Path("p.csv.gz").write_bytes(stored.replace(b"0.2", b"0.9", 1))
    assert "p.csv.gz: zlib inflate failed" in cli.error("score p.csv.gz --label y --score s")


@pytest.mark.parametrize(
    ("suffix", "place"), [("csv", "line 9002"), ("jsonl", "line 9001"), ("parquet", "row 9001")]
)
def test_a_late_fault_is_placed_across_batches(cli, monkeypatch, suffix, place):
    monkeypatch.setattr(values, "BATCH_ROWS", 4096)
    write(f"p.{suffix}", {"y": [0, 1] * 5000, "s": [0.5] * 9000 + [float("nan")] * 1000})
    assert f"{place}, column 's'" in cli.error(f"score p.{suffix} --label y --score s")


@pytest.mark.parametrize(
    ("row", "cause"), [("1,2,3", "it has 3 cells"), ('1,"2" x', "a quote is not closed")]
)
def test_a_fault_met_while_reading_ahead_is_placed(cli, monkeypatch, row, cause):
    """The search for its line may be long, so belongs on the one thread that Ctrl-C stops."""
    monkeypatch.setattr(values, "BATCH_ROWS", 4096)
    monkeypatch.setattr(text_files, "_BLOCK", 1 << 14)
    searchers, refuse, before = set(), text_files.Csv.refuse, threading.active_count()

    def watched(self, record):
        searchers.add(threading.current_thread())
        refuse(self, record)

    monkeypatch.setattr(text_files.Csv, "refuse", watched)
    sound = "1,0.5\n\n0,0.2\n" * 100_000
    Path("p.csv").write_text(f"y,s\n{sound}{row}\n{sound}")
    message = cli.error("score p.csv --label y --score s")
    assert re.search(f"p.csv: line 300002.*{cause}", message)
    assert (searchers, threading.active_count()) == ({threading.current_thread()}, before)


def test_a_late_change_of_form_loses_and_repeats_no_row(cli, monkeypatch):
    """Whole numbers, then fractions and other line endings, beyond any sample or first batch."""
    monkeypatch.setattr(values, "BATCH_ROWS", 4096)
    monkeypatch.setattr(text_files, "_BLOCK", 4096)
    rng = np.random.default_rng(0)
    y = rng.integers(0, 2, 15_000)
    s = [*rng.integers(0, 99, len(y) - 1000).tolist(), *rng.random(1000).tolist()]
    rows = csv_text({"y": y.tolist(), "s": s, "pad": ["x" * 16] * len(y)})
    Path("p.csv").write_bytes(rows[:-500].encode() + rows[-500:].replace("\n", "\r\n").encode())
    result = cli.json("score p.csv --label y --score s --no-intervals")
    assert result["rows"] == len(y)
    assert result["scores"]["s"]["auc"] == pytest.approx(roc_auc_score(y, s), abs=1e-12)


@pytest.mark.parametrize("suffix", FORMATS)
def test_scores_keep_every_digit(cli, suffix):
    write(f"p.{suffix}", {"y": [1, 0, 1, 0], "s": [1 + 2**-52, 1.0, float("inf"), -1e308]})
    write("narrow.parquet", {"y": [0], "s": np.float32([1.0])})
    result = cli.json(f"score narrow.parquet p.{suffix} --label y --score s")
    assert result["scores"]["s"]["auc"] == 1.0


@pytest.mark.parametrize("suffix", FORMATS)
def test_ids_stay_text(cli, suffix):
    users = ["#7", "007", "7", "7.5", "NA", "1e+05", str(2**70), str(2**70 + 1)]
    columns = {"g": users * 2, "y": [1] * 8 + [0] * 8, "s": [*range(8), *[3.5] * 8]}
    result = cli.json(f"score {write(f'p.{suffix}', columns)} {ROLES}")
    assert (result["groups_used"], result["rows"]) == (8, 16)


@pytest.mark.parametrize("seed", range(12))
def test_any_ids_survive_any_dialect(cli, monkeypatch, seed):
    monkeypatch.setattr(text_files, "_BLOCK", 128 + seed)  # buffers end inside cells too
    rng = np.random.default_rng(seed)
    letters = [*"07ab#,;|\"'\\\n\t é東"]
    users = ["<" + "".join(rng.choice(letters, rng.integers(4))) + ">" for _ in range(12)]
    columns = {
        "y": rng.integers(0, 2, 90).tolist(),
        "s": (rng.normal(size=90) * 10.0 ** rng.integers(-30, 30)).tolist(),
        "g": rng.choice(users, 90).tolist(),
    }
    names = rng.permutation(list(columns)).tolist()
    with open("p.csv", "w", encoding="utf-8", newline="") as file:
        ending, quoting = ["\n", "\r\n"][seed % 2], [csv.QUOTE_MINIMAL, csv.QUOTE_ALL][seed // 6]
        writer = csv.writer(
            file, delimiter=",;\t"[seed % 3], lineterminator=ending, quoting=quoting
        )
        writer.writerows([names, *zip(*(columns[name] for name in names), strict=True)])
    assert_right(cli.json(f"score p.csv {ROLES}"), columns)


@pytest.mark.parametrize("separator", ",;\t| ")
@pytest.mark.parametrize("block", [70, 71, 72, 1 << 22])
def test_a_line_inside_quotes_is_no_empty_row(cli, monkeypatch, columns, separator, block):
    monkeypatch.setattr(text_files, "_BLOCK", block)
    insides = ["", " ", ",", ";;", "\t", '"', '",', "|\n|", "\xa0", separator * 3]
    columns = {name: columns[name] for name in "ysg"} | {"size": ['5"'] * 80}
    columns["g"] = [f"a\n{insides[user % 10]}\nb" for user in columns["g"]]
    quoted = ['"' + user.replace('"', '""') + '"' for user in columns["g"]]
    text = csv_text(columns | {"g": quoted}, separator)
    empty_row = separator * 3 + "\n"
    Path("p.csv").write_text(text.replace('5"\n', '5"\n' + empty_row), "utf-8")
    assert_right(cli.json(f"score p.csv {ROLES}"), columns)


def test_globs_join_formats_with_columns_in_any_order(cli, columns):
    Path("day=1").mkdir()
    for index, suffix in enumerate(FORMATS):
        names = np.random.default_rng(index).permutation(list(columns))
        write(f"day=1/p.{suffix}", part({n: columns[n] for n in names}, slice(index, None, 4)))
    assert_right(cli.json(f"score **/p.* {ROLES}"), columns)


@pytest.mark.parametrize(
    "typed",
    [
        lambda ids: pa.array(ids, pa.uint64()),
        lambda ids: pa.array(ids, pa.float64()),
        lambda ids: pa.array(map(str, ids)).dictionary_encode(),
        lambda ids: pa.array([Decimal(n) for n in ids]),
        lambda ids: pa.array([datetime.date(2024, 1, 1) + datetime.timedelta(n) for n in ids]),
        lambda ids: pa.array([uuid.UUID(int=n).bytes for n in ids], pa.uuid()),
    ],
)
def test_typed_ids_meet_their_text(cli, columns, typed):
    ids = typed(columns["g"])
    texts = [int(value) if isinstance(value, float) else value for value in ids.to_pylist()]
    write("a.parquet", part(columns | {"g": ids}, slice(40)))
    write("b.csv", part(columns | {"g": texts}, slice(40, None)))
    assert_right(cli.json(f"score a.parquet b.csv {ROLES}"), columns)


def test_other_parquet_types(cli, columns):
    typed = {
        "y": [bool(label) for label in columns["y"]],
        "s": [Decimal(str(score)) for score in columns["s"]],
        "g": [bytes([255, user]) for user in columns["g"]],
    }
    assert_right(cli.json(f"score {write('p.parquet', typed)} {ROLES}"), columns)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"g": [1.0, 2.0**60]}, "row 2, column 'g': the id holds"),
        ({"g": ["a", None]}, "row 2, column 'g': a value is missing"),
        ({"s": [0, 2**60 + 1]}, "row 2, column 's': the score holds"),
        ({"s": [[0.1, 0.9], [0.8, 0.2]]}, "column 's': it holds list"),
        ({"s": [datetime.date(2024, 1, 1)] * 2}, "row 1, column 's': '2024-01-01' is not a number"),
        ({"w": [1, -1]}, "row 2, column 'w': the weight is negative"),
    ],
)
def test_parquet_faults(cli, change, cause):
    write("p.parquet", {"y": [1, 0], "s": [0.5, 0.2], "g": [1, 1], "w": [1, 1]} | change)
    assert cause in cli.error(f"score p.parquet {ROLES} --weight w")


@pytest.mark.parametrize("suffix", FORMATS)
def test_names_stay_text(cli, columns, suffix):
    names = {"y": "是否 点击", "s": "p'); select 1 --\x1b[2J", "g": "a.b/c~0[*]"}
    path = f"it's [1]*.{suffix}"
    write(path, {name: columns[role] for role, name in names.items()})
    write(f"it's 1 decoy.{suffix}", part(columns, slice(3)))
    arguments = [path, "--label", names["y"], "--score", names["s"], "--group", names["g"]]
    assert_right(cli.json("score --no-intervals", *arguments), columns)
    assert "p'); select 1 --\\x1b[2J" in cli("score", *arguments).out


def test_only_local_files_are_read_and_each_once(cli, columns):
    write("p.csv", columns)
    assert "no such file" in cli.error(f"score p.csv q*.csv {ROLES}")
    assert "named twice" in cli.error(f"score . p.csv {ROLES}")
    assert "only local files" in cli.error(f"score s3://bucket/p.csv {ROLES}")
    assert "named twice" in cli.error(f"score p.csv ./*.csv {ROLES}")


@pytest.mark.parametrize("suffix", FORMATS)
@pytest.mark.parametrize("absent", ["", r"\N"])
def test_rows_with_no_id_are_not_pooled_into_one_group(cli, suffix, absent):
    write(f"p.{suffix}", {"y": [1, 0, 1], "s": [3, 2, 1], "g": ["a", absent, absent]})
    assert "column 'g': a value is missing" in cli.error(f"score p.{suffix} {ROLES}")
    assert [*cli.json(f"score p.{suffix} --label y --score s --by g")["by"]["g"]] == [
        "(missing)",
        "a",
    ]


@pytest.mark.parametrize("suffix", ["csv", "jsonl"])
@pytest.mark.parametrize("rounded", ["1.23457E+11", 1.2345678901234568e18])
def test_ids_that_were_rounded_are_refused(cli, suffix, rounded):
    write(f"p.{suffix}", {"y": [1, 0, 1], "s": [3, 2, 1], "g": [5, rounded, rounded]})
    assert "was rounded" in cli.error(f"score p.{suffix} {ROLES}")


@pytest.mark.parametrize("blank", ["", " \t", "\f", "\xa0", "\u3000"])
def test_blank_json_lines_are_not_rows(cli, columns, blank):
    path = Path(write("p.jsonl", columns))
    path.write_text(insert(path.read_text(), 9, blank + "\n"), "utf-8")
    assert_right(cli.json(f"score {path} {ROLES}"), columns)


def test_json_values_of_mixed_types(cli):
    written = {
        "y": [1, False, "TRUE", 0.0, True, "0"],
        "s": [0.9, "0.8", 0, 1, 2e-1, "1e-1"],
        "g": [7, 7.0, "007", "007", 2**64 + 1, str(2**64 + 1)],
    }
    meant = {"y": [1, 0] * 3, "s": [0.9, 0.8, 0, 1, 0.2, 0.1], "g": [*"aabbcc"]}
    assert_right(cli.json(f"score {write('p.jsonl', written)} {ROLES}"), meant)


@pytest.mark.parametrize(
    ("first", "second", "name"),
    [
        (pa.int8(), pa.float64(), "2"),
        (pa.decimal128(30, 2), pa.int64(), "2"),
        (pa.timestamp("ms"), pa.timestamp("ns"), "1970-01-01 00:00:02"),
    ],
)
def test_a_slice_is_one_whatever_its_type_in_each_file(cli, first, second, name):
    for path, kind in (("a.parquet", first), ("b.parquet", second)):
        values = pa.array([2, 2], pa.timestamp("s") if pa.types.is_timestamp(kind) else None)
        write(path, {"y": [1, 0], "s": [2, 1], "b": values.cast(kind)})
    assert [*cli.json("score *.parquet --label y --score s --by b")["by"]["b"]] == [name]


@pytest.mark.parametrize("suffix", FORMATS)
def test_ids_that_went_through_floats_meet_their_integers(cli, columns, suffix):
    """As when pandas writes one day's ids after a missing value made them floats."""
    write("a.csv", part(columns, slice(40)))
    write(f"b.{suffix}", part(columns | {"g": [*map(float, columns["g"])]}, slice(40, None)))
    assert_right(cli.json(f"score a.csv b.{suffix} {ROLES}"), columns)


@pytest.mark.parametrize("twins", [("007", "7"), ("-0", "0"), ("0x1F", "31"), (2**53, 2**53 + 1)])
def test_ids_that_parse_as_one_number_stay_apart(cli, twins):
    columns = {"y": [1, 0, 1, 0], "s": [4, 3, 2, 1], "g": [twins[0]] * 2 + [twins[1]] * 2}
    assert_right(cli.json(f"score {write('p.csv', columns)} {ROLES}"), columns)


def test_json_slices_keep_strings_as_written(cli):
    write("p.jsonl", {"y": [1, 0] * 2, "s": [2, 1] * 2, "b": [7, 7.0, "17.0", None]})
    slices = cli.json("score p.jsonl --label y --score s --by b")["by"]["b"]
    assert {name: part["rows"] for name, part in slices.items()} == {
        "7": 2,
        "17.0": 1,
        "(missing)": 1,
    }


def test_a_wide_file_with_a_line_break_in_a_cell(cli, columns):
    wide = columns | {f"x{n}": [n] * 80 for n in range(1500)} | {"note": ['"a,\nb"'] * 80}
    assert_right(cli.json(f"score {write('p.csv', wide)} {ROLES}"), columns)


@pytest.mark.parametrize("start", ["y,s\n1,", "y,s\r\n1,2\n1,", '{"y": 1, "s": "'])
def test_a_line_past_the_limit_is_refused(cli, start):
    Path("p").write_bytes(start.encode() + b"1" * 22_000_000)
    assert "a line of over 16 MB" in cli.error("score p --label y --score s")


def test_rows_that_read_as_a_header_of_numbers_are_kept(cli):
    Path("p.csv").write_text("0,1\n0,1\n1,2\n0,3\n")
    assert cli.json("score p.csv --label 0 --score 1")["rows"] == 3
    assert cli.json("score p.csv --label 0 --score 1 --columns 0,1")["rows"] == 4


def test_a_quote_that_is_never_closed_is_refused_wherever_buffers_end(cli, monkeypatch):
    monkeypatch.setattr(text_files, "_BLOCK", 128)
    for rows in range(25, 45):
        Path("p.csv").write_text("y,s\n" + "1,0.5\n" * rows + '0,"0.2\n' + "0,0.1\n" * 9)
        assert f"line {rows + 2}: a quote is not" in cli.error("score p.csv --label y --score s")


def test_xz_is_named(cli, columns):
    Path("p.csv.xz").write_bytes(lzma.compress(csv_text(columns).encode()))
    assert "not read (xz)" in cli.error(f"score p.csv.xz {ROLES}")
