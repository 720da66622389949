"""What `score`, `merge` and `report` print, write and exit with."""

import csv
import io
import json
import subprocess
import sys
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pyarrow as pa
import pytest
import tqdm
from sklearn import metrics as sklearn

import aucplug
from aucplug.cli import values
from aucplug.cli.options import SPELLINGS
from tests import oracle
from tests.core.cli.files import part, write

SCORE = "score p.csv --label y --score s"
EVERYTHING = "--label y --score s --score t --group g --weight w --by day"
MODES = ["", "--no-intervals", "--bucketed"]


@pytest.fixture(autouse=True)
def predictions(cli, columns):
    write("p.csv", columns)


def assert_values(section, columns, weighting="impressions"):
    y, g, w = columns["y"], columns["g"], columns["w"]
    both = {u for u, label in zip(g, y, strict=True) if label} & {
        u for u, label in zip(g, y, strict=True) if not label
    }
    counts = [section[key] for key in ("rows", "positives", "groups_used", "groups_skipped")]
    assert counts == [len(y), sum(y), len(both), len(set(g) - both)]
    expected = {
        "auc": [oracle.auc(y, columns[name], w) for name in "st"],
        "gauc": [oracle.gauc(y, columns[name], g, w, weighting) for name in "st"],
    }
    for key, (first, second) in expected.items():
        assert [section["scores"][name][key] for name in "st"] == pytest.approx([first, second])
        difference = section["scores"]["t"][f"{key}_comparison"]["difference"]
        assert difference == pytest.approx(second - first)


def assert_all_values(result, columns, weighting="impressions"):
    assert_values(result, columns, weighting)
    assert list(result["by"]["day"]) == ["2", "10"]
    for day, section in result["by"]["day"].items():
        rows = np.array(columns["day"]) == int(day)
        chosen = {name: np.array(values)[rows].tolist() for name, values in columns.items()}
        assert_values(section, chosen, weighting)


@pytest.mark.parametrize("mode", MODES)
def test_values_overall_and_by_slice(cli, columns, mode):
    result = cli.json(f"score p.csv {EVERYTHING} --weighting positives {mode}")
    assert_all_values(result, columns, "positives")
    assert ("auc_interval" in result["scores"]["s"]) == (mode == "")
    assert ("gauc_bounds" in result["scores"]["s"]) == (mode == "--bucketed")


def test_intervals_are_the_librarys(cli, columns):
    columns["c"] = [user // 2 for user in columns["g"]]
    line = f"score {write('p.csv', columns)} {EVERYTHING} --cluster c --level 0.9"
    entry = cli.json(line)["scores"]["t"]
    roles = {"group_id": "g", "cluster_id": "c", "sample_weight": "w", "level": 0.9}
    metrics = [aucplug.AUC(), aucplug.GAUC()]
    table = aucplug.evaluate(columns, metrics, label="y", score=["s", "t"], **roles)
    for row, key in enumerate(("auc", "gauc"), 2):
        assert entry[f"{key}_interval"] == pytest.approx([table["low"][row], table["high"][row]])
        assert entry[f"{key}_comparison"]["p_value"] == pytest.approx(table["p_value"][row])
        assert entry[f"{key}_comparison"]["verdict"] == "better"
    assert entry["auc_stderr"] != cli.json(f"score p.csv {EVERYTHING}")["scores"]["t"]["auc_stderr"]


def test_the_keys_of_the_json(cli):
    result = cli.json(f"score p.csv {EVERYTHING}")
    section = {"rows", "positives", "groups_used", "groups_skipped", "scores", "notes"}
    assert {*result} == section | {"level", "weighting", "label", "by"}
    assert {*result["by"]["day"]["2"]} == section
    parts = "", "_stderr", "_interval", "_comparison"
    entry = result["scores"]["t"]
    assert {*entry} == {"baseline", *(key + part for key in ("auc", "gauc") for part in parts)}
    assert " ".join(entry["auc_comparison"]) == (
        "difference stderr low high p_value relative_improvement verdict"
    )


@pytest.fixture
def chances(columns):
    """Probabilities with no ties."""
    logits = np.array(columns["s"]) + np.random.default_rng(1).normal(size=240) / 100
    chances = 1 / (1 + np.exp(-logits))
    write("p.csv", columns | {"p": chances.tolist(), "q": (1 - chances).tolist(), "z": logits})
    return chances


def test_metrics_by_name(cli, columns, chances):
    y, g = np.array(columns["y"]), np.array(columns["g"])
    mixed = [g == user for user in set(columns["g"]) if 0 < y[g == user].mean() < 1]
    ranked = [y[rows][np.argsort(-chances[rows])] for rows in mixed]
    expected = {
        "gini": 2 * sklearn.roc_auc_score(y, chances) - 1,
        "average_precision": sklearn.average_precision_score(y, chances),
        "log_loss": sklearn.log_loss(y, chances),
        "normalized_entropy": sklearn.log_loss(y, chances) / sklearn.log_loss(y, [y.mean()] * 240),
        "calibration_ratio": chances.sum() / y.sum(),
        "ndcg@3": np.mean([sklearn.ndcg_score([y[rows]], [chances[rows]], k=3) for rows in mixed]),
        "mrr": np.mean([1 / (labels.argmax() + 1) for labels in ranked]),
        "recall@2": np.mean([labels[:2].sum() / labels.sum() for labels in ranked]),
    }
    line = "score p.csv --label y --group g --no-intervals --metric " + " --metric ".join(expected)
    for score in ("--score p", "--score q --reverse q", "--score z --logits"):
        (entry,) = cli.json(f"{line} {score}")["scores"].values()
        assert entry == pytest.approx(expected)
    assert f"p      NDCG@3              {expected['ndcg@3']:.4f}" in cli(f"{line} --score p").out
    assert "column 'z': the score is outside 0 to 1" in cli.error(f"{line} --score z")


def test_every_spelling_gives_a_value(cli, chances):
    shares = "partial_auc@", "top_auc@", "recall_at_fpr@", "recall_at_precision@"
    keys = [key + ("0.5" if key in shares else "3" * key.endswith("@")) for key in SPELLINGS]
    line = "score p.csv --label y --score p --group g --no-intervals --metric "
    entry = cli.json(line + " --metric ".join(keys))["scores"]["p"]
    assert [*entry] == keys
    assert all(0 < value < 2 for value in entry.values())


def test_graded_labels(cli):
    Path("p.csv").write_text("y,s,g\n0,3,a\n3,2,a\n1,1,a\n")
    line = f"{SCORE} --group g --metric ndcg@2"
    expected = sklearn.ndcg_score([[0, 3, 1]], [[3, 2, 1]], k=2)
    assert cli.json(line)["scores"]["s"]["ndcg@2"] == pytest.approx(expected)
    assert "line 3, column 'y': 3 is not a label" in cli.error(f"{line} --metric auc")


def test_sums_stream_beside_buckets(cli, columns, chances):
    line = "score p.csv --label y --score p --metric log_loss --metric auc --bucketed"
    assert "n/a" in cli(f"{line} --save-state a").out  # the loss has no bounds
    value = cli.json("merge a")["scores"]["p"]["log_loss"]
    assert value == pytest.approx(sklearn.log_loss(columns["y"], chances))


def test_a_reversed_score_is_named_and_cured(cli, columns):
    write("p.csv", columns | {"t": [-score for score in columns["t"]]})
    run = cli(f"{SCORE} --score t --max-drop 1")
    assert (run.status, "scores reversed" in run.out, "pass --reverse," in run.err) == (
        1,
        True,
        True,
    )
    result = cli.json(f"{SCORE} --score t --max-drop 0 --reverse t")
    assert result["scores"]["t"]["auc"] == pytest.approx(oracle.auc(columns["y"], columns["t"]))


@pytest.mark.parametrize("mode", ["", "--bucketed"])
def test_crossed_slices(cli, columns, mode):
    columns |= {"a": ["x, y", "x"] * 120, "b": ["z", "y, z", "", "y, z"] * 60}
    result = cli.json(f"score {write('p.tsv', columns)} --label y --score s --by a,b --by a {mode}")
    rows = {name: section["rows"] for name, section in result["by"]["a,b"].items()}
    assert rows == {"x, y,, z": 120, "x,, y, z": 60, "x,, y, (missing)": 60}
    expected = oracle.auc(columns["y"][::4], columns["s"][::4])
    assert result["by"]["a,b"]["x,, y, z"]["scores"]["s"]["auc"] == pytest.approx(expected)
    assert [*result["by"]["a"]] == ["x", "x, y"]
    write("p.parquet", columns | {"a,b": columns["day"]})
    assert [*cli.json("score p.parquet --label y --score s --by a,b")["by"]["a,b"]] == ["2", "10"]


@pytest.mark.parametrize("metric", ["auc", "log_loss"])
def test_max_drop_follows_the_interval_and_the_direction(cli, columns, metric):
    line = f"score p.csv --label y --logits --metric {metric} --metric calibration_ratio"
    test = cli.json(f"{line} --score t --score s")["scores"]["s"][f"{metric}_comparison"]
    assert test["verdict"] == "worse"
    worst = max(abs(test["low"]), abs(test["high"]))
    for most, status in ((abs(test["difference"]), 1), (worst - 1e-6, 1), (worst + 1e-6, 0)):
        assert cli(f"{line} --score t --score s --max-drop {most}").status == status
    assert cli(f"{line} --score s --score t --max-drop 0 --save-state a").status == 0
    assert cli("merge a --max-drop 0").status == 0


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize(("gate", "scarce"), [("auc", "3 positives"), ("gauc", "2 usable groups")])
def test_a_gate_with_too_little_data_fails(cli, mode, gate, scarce):
    write("p.csv", {"y": [1] * 3 + [0] * 50, "s": range(53, 0, -1), "g": [0, 1] * 26 + [2]})
    run = cli(f"{SCORE} --group g --min-{gate} 0.5 {mode}")
    assert (run.status, f"too little data: {scarce}" in run.err) == (1, True)


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize(("label", "scarce"), [(0, "negatives"), (1, "positives")])
def test_a_gate_counts_no_row_of_zero_weight(cli, mode, label, scarce):
    y = [label, 1 - label] * 20
    write("p.csv", {"y": y, "s": y, "g": [n // 2 for n in range(40)], "w": [1] * 10 + [0, 1] * 15})
    line = f"{SCORE} --group g --weight w --by g {mode}"
    assert cli.json(f"{line} --save-state a")["positives"] == 20
    for command in (line, "merge a"):
        run = cli(f"{command} --min-auc 0.5 --min-gauc 0.5")
        assert (run.status, f"5 {scarce} of 10" in run.err) == (1, True)
        assert "5 usable groups of 10" in run.err
    Path("b").write_bytes(Path("a").read_bytes())
    assert cli("merge a b --min-auc 0.5 --save-state both").status == 0
    assert cli("merge both --min-auc 0.5").status == 0


def test_too_little_data_fails_a_comparison_and_a_metric_from_python(cli):
    rows = {"y": [1] * 3 + [0] * 50, "s": range(53, 0, -1), "t": range(53, 0, -1)}
    aucplug.AUC().update(rows["y"], rows["s"]).save("a")
    write("p.csv", rows)
    for line in (f"{SCORE} --score t --max-drop 1", "merge a --min-auc 0.5"):
        run = cli(line)
        assert (run.status, "too little data" in run.err) == (1, True)


def test_the_table(cli):
    Path("p.csv").write_text(
        "y,s,t,地区\n1,.9,1,東京\n1,.6,1,東京\n0,.7,0,東京\n0,.4,0,\n1,.5,1,\n"
    )
    run = cli(f"{SCORE} --score t --by 地区 --no-intervals")
    assert (run.status, run.err) == (0, "")
    assert run.out.endswith("\n\nlabel: y\n")
    assert run.out.split("\n\n")[:3] == [
        "score     AUC  rows  positives\n"
        "s      0.6667     5          3\n"
        "t      1.0000     5          3",
        "comparison  metric  difference\nt vs s      AUC       +0.33333",
        "地区       score     AUC  rows  positives\n"
        "(missing)  s      1.0000     2          1\n"
        "(missing)  t      1.0000     2          1\n"
        "東京       s      0.5000     3          2\n"
        "東京       t      1.0000     3          2",
    ]


def test_a_composite_group(cli, columns):
    keys = list(zip(columns["g"], columns["day"], strict=True))
    value = cli.json(f"{SCORE} --group g --group day")["scores"]["s"]["gauc"]
    assert value == pytest.approx(oracle.gauc(columns["y"], columns["s"], keys))


@pytest.mark.parametrize(("pair", "name"), [(["no", "yes"], "yes"), ([1, 2], "2.0"), ([1, 0], "0")])
def test_pos_label_in_any_format(cli, columns, pair, name):
    named = columns | {"y": [pair[label] for label in columns["y"]]}
    write("a.csv", part(named, slice(100)))
    write("b.parquet", part(named, slice(100, None)))
    line = "score a.csv b.parquet --label y --score s --pos-label"
    value = cli.json(line, name)["scores"]["s"]["auc"]
    assert value == pytest.approx(oracle.auc(columns["y"], columns["s"]))
    assert "third label" in cli.error(line, "absent")


@pytest.mark.parametrize("mode", MODES)
def test_gates(cli, mode):
    rows = "1,4,4,a{0}\n0,3,1,a{0}\n1,2,4,b{0}\n0,1,1,b{0}\n"
    Path("p.csv").write_text("y,s,t,g\n" + "".join(map(rows.format, range(5))))
    line = f"score p.csv --label y --score t --score s --group g {mode}"
    assert cli(f"{line} --min-auc 0.75 --min-gauc 1").status == 0
    run = cli(f"{line} --min-auc 0.76 --json")
    assert run.status == 1
    assert json.loads(run.out)["scores"]["s"]["auc"] == 0.75
    assert run.err.endswith("aucplug: gate failed: the AUC of s is 0.75, below --min-auc 0.76\n")


@pytest.mark.parametrize("mode", MODES)
def test_an_undefined_value_is_null_and_fails_any_gate(cli, mode):
    Path("p.csv").write_text("y,s,g\n0,4,a\n0,3,a\n")
    result = cli.json(f"{SCORE} --group g {mode}")
    assert (result["scores"]["s"]["auc"], result["scores"]["s"]["gauc"]) == (None, None)
    assert any("no group has both classes" in note for note in result["notes"])
    for gate in ("--min-auc", "--min-gauc"):
        run = cli(f"{SCORE} --group g {mode} {gate} 0")
        assert (run.status, "is undefined, so" in run.err, "n/a" in run.out) == (1, True, True)


def test_a_bucketed_gate_needs_certainty(cli, columns):
    metric = aucplug.BucketedAUC(max_buckets=8).update(columns["y"], columns["s"])
    metric.save("coarse")
    low, high = metric.bounds()
    assert cli(f"merge coarse --min-auc {low}").status == 0
    run = cli(f"merge coarse --min-auc {low + (high - low) / 4}")
    assert (run.status, "may be as low as" in run.err) == (1, True)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("", "required: command"),
        ("score p.csv --label y", "required: --score"),
        (f"{SCORE} --min-gauc 0.5", "it needs --group"),
        (f"{SCORE} --min-auc nan", "between 0 and 1"),
        (f"{SCORE} --level 0", "above 0"),
        (f"{SCORE} --level 95", "such as 0.95"),
        (f"{SCORE} --score s", "the same name twice"),
        (f"{SCORE} --label t", "--label is given twice"),
        (f"{SCORE} --min-auc 0.9 --min-auc 0", "--min-auc is given twice"),
        (f"{SCORE} --metric ndcg", "choose from auc, gauc"),
        (f"{SCORE} --metric ndcg@0 --group g", "--metric ndcg@0: k is 0"),
        (f"{SCORE} --metric mrr", "needs --group"),
        (f"{SCORE} --metric ks --bucketed", "leave out --bucketed"),
        (f"{SCORE} --metric ks --min-auc 0.5", "no AUC for --min-auc"),
        (f"{SCORE} --reverse t", "none of the columns of --score"),
        (f"{SCORE} --max-drop 0.1", "a second --score"),
        (f"{SCORE} --score t --max-drop 0.1 --bucketed", "--max-drop needs"),
        (f"{SCORE} --score t --max-drop 0.1 --no-intervals", "--max-drop needs"),
        (f"{SCORE} --score t --max-drop 0.1 --metric calibration_ratio", "with a direction"),
        (f"{SCORE} --encoding nope", "unknown encoding"),
        (f"{SCORE} --save-state nowhere/state", "its folder does not exist"),
        ("merge p.csv", "not an aucplug state"),
    ],
)
def test_misuse(cli, line, cause):
    assert cause in cli.error(line)


def test_too_many_slices(cli):
    write("p.parquet", {"y": [0, 1] * 6000, "s": range(12_000)})
    message = cli.error("score p.parquet --label y --score s --by s")
    assert "--by s has 12,000 distinct values" in message


@pytest.mark.parametrize("mode", ["", "--bucketed"])
def test_merged_shards_give_the_whole(cli, columns, mode):
    columns["g"][:3], columns["g"][100:106] = ["007"] * 3, [7] * 6
    shards = {"a.csv": slice(90), "b.parquet": slice(90, 200), "c.jsonl": slice(200, None)}
    for name, rows in (shards | {"empty.csv": slice(0)}).items():
        write(name, part(columns, rows))
        assert cli(f"score {name} {EVERYTHING} {mode} --save-state {name}.state").status == 0
    assert cli("merge c.jsonl.state b.parquet.state --save-state two").status == 0
    result = cli.json("merge empty.csv.state two a.csv.state")
    columns["g"] = list(map(str, columns["g"]))
    assert_all_values(result, columns)
    assert ("gauc_interval" in result["scores"]["s"]) == (mode == "")
    assert cli("merge two a.csv.state --min-gauc 0.99").status == 1
    assert "no rows" in cli.error("merge empty.csv.state")


@pytest.mark.parametrize(("name", "mode"), [("exact", ""), ("bucketed", "--bucketed")])
def test_states_of_format_version_1_merge_with_new_ones(cli, columns, name, mode):
    stored = Path(__file__).parent / "stored" / "v1"  # the states hold rows.csv
    kinds = {"y": int, "s": float, "t": float, "g": str, "w": float, "day": int}
    rows = [*csv.DictReader((stored / "rows.csv").read_text("utf-8").splitlines())]
    whole = {
        key: [*map(kind, [*columns[key], *(row[key] for row in rows)])]
        for key, kind in kinds.items()
    }
    cli(f"score p.csv {EVERYTHING} {mode} --save-state new")
    assert_all_values(cli.json("merge new", str(stored / f"{name}.state")), whole)


@pytest.mark.parametrize(("name", "mode"), [("exact", ""), ("bucketed", "--bucketed")])
def test_ids_stored_as_floats_by_version_1_meet_new_ones(cli, name, mode):
    stored = Path(__file__).parent / "stored" / "v1" / f"float_ids_{name}.state"  # 7.0: 1,.9  0,.8
    Path("p.csv").write_text("g,y,s\n7.0,1,.2\n7.0,0,.1\n")
    cli(f"{SCORE} --group g {mode} --save-state new")
    assert cli.json("merge new", str(stored))["scores"]["s"]["gauc"] == 0.75


def test_text_ids_of_many_batches(cli, columns, monkeypatch):
    monkeypatch.setattr(values, "BATCH_ROWS", 16)
    columns["g"][100:] = [f"user {user}" if user % 2 else user for user in columns["g"][100:]]
    result = cli.json(f"score {write('p.csv', columns)} {EVERYTHING}")
    assert_all_values(result, columns | {"g": [*map(str, columns["g"])]})


@pytest.mark.parametrize(
    "option",
    ["--bucketed", "--pos-label 0", "--weight w", "--group g", "--metric ks", "--reverse s"],
)
def test_states_with_other_options_do_not_merge(cli, option):
    cli(f"{SCORE} --save-state a")
    cli(f"{SCORE} --save-state b {option}")
    assert f"b: its {option.split()[0]} is" in cli.error("merge a b")


def test_a_third_label_is_refused_across_states(cli):
    for other in ("no", "maybe"):
        write("p.csv", {"y": ["yes", other], "s": [1, 0]})
        cli(f"{SCORE} --pos-label yes --save-state {other}")
    assert "labels take two values" in cli.error("merge no maybe")


def test_metrics_saved_from_python_merge(cli, columns):
    for name, rows in (("a", slice(100)), ("b", slice(100, None))):
        aucplug.GAUC().update(*(columns[role][rows] for role in "ysg")).save(name)
    expected = oracle.gauc(columns["y"], columns["s"], columns["g"])
    assert cli.json("merge a b")["scores"] == {"score": {"gauc": pytest.approx(expected)}}
    assert "no AUC for --min-auc" in cli.error("merge a b --min-auc 0.5")
    cli(f"{SCORE} --save-state c")
    assert "merge" in cli.error("merge a c")
    assert "merge" in cli.error("merge c a")


def test_outputs_replace_only_earlier_outputs(cli, columns):
    write("other.csv", columns)
    Path("link").symlink_to("p.csv")
    assert [cli(f"{SCORE} --save-state state").status for _ in range(2)] == [0, 0]
    before = {path: path.read_bytes() for path in Path().iterdir()}
    for command in (f"{SCORE} --save-state", "report p.csv --label y --score s -o"):
        assert "is also an input" in cli.error(command, "link")
        assert "would be lost" in cli.error(command, "other.csv")
    assert "is also an input" in cli.error("merge state --save-state ./state")
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_bucketed_keeps_no_rows(cli):
    rng = np.random.default_rng(0)
    sizes = []
    for rows in (300_000, 1_200_000):
        write("p.parquet", {"y": rng.integers(0, 2, rows), "s": rng.random(rows)})
        cli("score p.parquet --label y --score s --bucketed --save-state state")
        sizes.append(Path("state").stat().st_size)
    assert max(sizes) < 65536 * 32 + 10_000


def test_progress_shows_on_a_terminal_only(cli, monkeypatch):
    class Terminal(io.StringIO):
        def isatty(self):
            return True

    line = SCORE
    monkeypatch.setattr(tqdm, "tqdm", lambda *a, bar=tqdm.tqdm, **k: bar(*a, **k | {"delay": 0}))
    assert cli(line).err == ""
    with monkeypatch.context() as patch:
        patch.setattr(sys, "stderr", terminal := Terminal())
        assert cli(line).status == 0
    assert " batches" in terminal.getvalue()


@pytest.mark.parametrize("sets", ["--sets split", "--set-per-file"])
def test_report(cli, columns, sets):
    for name, rows in (("valid_part", slice(120)), ("test_part", slice(120, None))):
        write(f"{name}.csv", part(columns, rows) | {"split": [name] * 120})
    run = cli(f"report {Path.cwd()}/*_part.csv {EVERYTHING} {sets} --title <Launch> -o page.html")
    assert (run.status, "better" in run.out, run.out.endswith("label: y\n")) == (0, True, True)
    page = Path("page.html").read_text(encoding="utf-8")
    value = oracle.gauc(columns["y"], columns["t"], columns["g"], columns["w"])
    for text in (f"{value:.4f}", "valid_part", "test_part", "&lt;Launch&gt;", "better"):
        assert text in page
    assert str(Path.cwd()) not in page


def test_a_report_takes_metrics_and_a_deciding_set_and_prints_warnings(cli, columns):
    write("p.csv", columns | {"leak": columns["y"]})
    line = "report p.csv --label y --score s --score leak --metric average_precision --cluster g"
    run = cli(f"{line} --sets day --deciding-set 2 -o page.html")
    assert "Warning: " in run.out
    rows = np.array(columns["day"]) == 2
    value = sklearn.average_precision_score(*(np.array(columns[name])[rows] for name in "ys"))
    assert f"{value:.4f}" in Path("page.html").read_text(encoding="utf-8")


@pytest.mark.parametrize("raised", [KeyboardInterrupt(), RuntimeError("Query interrupted")])
def test_ctrl_c_has_its_own_status(cli, monkeypatch, raised):
    """DuckDB turns a Ctrl-C that comes during a query into the second of these."""
    monkeypatch.setattr("aucplug.cli.sql.Condition.holds", Mock(side_effect=raised))
    assert cli(f"{SCORE} --where s>0")[:2] == (130, "")


def python(*arguments):
    return subprocess.run([sys.executable, *arguments], capture_output=True, text=True)


def test_as_a_program_it_loads_only_what_it_uses(cli, columns):
    line = f"score {write('p.parquet', columns)} --label y --score s --min-auc 0.99 --json"
    run = python("-X", "importtime", "-m", "aucplug", *line.split())
    assert run.returncode == 1
    value = json.loads(run.stdout)["scores"]["s"]["auc"]
    assert value == pytest.approx(oracle.auc(columns["y"], columns["s"]))
    assert " numba.core" in run.stderr
    for unused in ("pandas.core", "scipy.linalg._", "matplotlib", "tqdm", "duckdb"):
        assert f" {unused}" not in run.stderr


def test_as_a_program_it_needs_neither_pandas_nor_scipy(cli, columns):
    """Both are hidden there. Arrow would give nanoseconds to Python only through pandas."""
    times = pa.array(columns["day"], pa.timestamp("ns", "UTC"))
    line = f"{write('p.parquet', columns | {'day': times})} {EVERYTHING}"
    run = python("-m", "aucplug", *f"score {line} --json".split())
    assert json.loads(run.stdout) == cli.json(f"score {line}")
    run = python("-m", "aucplug", *f"report {line} --sets day -o page.html".split())
    assert run.stdout == cli(f"report {line} --sets day -o same.html").out != ""
    assert Path("page.html").read_bytes() == Path("same.html").read_bytes()


def test_a_missing_dependency_names_the_extra(cli):
    code = "import sys, aucplug.cli; sys.modules['pyarrow'] = None; sys.exit(aucplug.cli.main())"
    run = python("-c", code, *SCORE.split())
    assert (run.returncode, run.stderr.count("\n"), "aucplug[cli]" in run.stderr) == (2, 1, True)
