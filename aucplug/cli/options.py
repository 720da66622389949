"""The commands' options, and what they say is to be scored."""

import argparse
import codecs
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NoReturn

import aucplug as ap
from aucplug.errors import InputError
from aucplug.state.rows import Rows
from aucplug.views.group_means import WEIGHTINGS

SPELLINGS: dict[str, Any] = (
    {"auc": ap.AUC, "gauc": ap.GAUC, "xauc": ap.XAUC, "grouped_xauc": ap.GroupedXAUC}
    | {"average_precision": ap.AveragePrecision, "ks": ap.KS, "gini": ap.Gini}
    | {"partial_auc@": partial(ap.PartialAUC, 0), "top_auc@": ap.TopAUC}
    | {"recall_at_fpr@": ap.RecallAtFPR, "recall_at_precision@": ap.RecallAtPrecision}
    | {"log_loss": ap.LogLoss, "normalized_entropy": ap.NormalizedEntropy}
    | {"calibration_ratio": ap.CalibrationRatio, "ndcg@": ap.NDCG, "mrr": ap.MRR, "mrr@": ap.MRR}
    | {"recall@": ap.RecallAtK, "precision@": ap.PrecisionAtK, "hit_rate@": ap.HitRate}
)
_SPELLED = f"{', '.join(SPELLINGS)}, with a number after any @"
_BUCKETED = {"auc": ap.BucketedAUC, "gauc": ap.BucketedGAUC}


@dataclass
class Roles:
    """The fields are named as the options are."""

    label: str
    score: list[str]
    group: list[str]
    weight: str | None
    by: list[str]
    pos_label: Any
    weighting: str
    cluster: str | None = None
    metric: list[str] = field(default_factory=list)
    reverse: list[str] = field(default_factory=list)
    logits: bool = False

    def __post_init__(self) -> None:
        self.metric = self.metric or [*_BUCKETED][: 1 + bool(self.group)]
        for option in ("score", "group", "by", "metric", "reverse"):
            if len(set(names := getattr(self, option))) < len(names):
                raise InputError(f"--{option} is given the same name twice")
        for name in set(self.reverse) - set(self.score):
            raise InputError(f"--reverse {name} is none of the columns of --score")

    def built(self, key: str, bucketed: bool = False) -> Any:
        name, at, number = key.partition("@")
        if (kind := (SPELLINGS | _BUCKETED if bucketed else SPELLINGS).get(name + at)) is None:
            raise InputError(f"--metric {key}: choose from {_SPELLED}")
        try:
            metric = kind(int(number) if number.isdecimal() else float(number)) if at else kind()
        except ValueError as error:
            raise InputError(f"--metric {key}: {error}") from None
        if metric.needs_groups and not self.group:
            raise InputError(f"--metric {key} needs --group")
        if bucketed and isinstance(metric.empty_state(), Rows):
            raise InputError(f"--metric {key} needs all the rows; leave out --bucketed")
        if metric.settings.get("weighting") == "impressions":  # top-k metrics count groups alike
            return metric.fresh(weighting=self.weighting)
        return metric if metric.score_scale == "any" else metric.fresh(from_logits=self.logits)


class _Once(argparse.Action):
    """Stores a value. argparse would let a second one replace the first in silence."""

    def __call__(self, parser: Any, options: Any, value: Any, flag: str | None = None) -> None:
        if self.dest in vars(options).setdefault("given", []):
            parser.error(f"{flag} is given twice, and takes one value")
        vars(options).update({self.dest: value, "given": [*options.given, self.dest]})


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}; see {self.prog} --help")


def fraction(text: str) -> float:
    if not 0 <= float(text) <= 1:
        raise argparse.ArgumentTypeError(f"{text} is not between 0 and 1, such as 0.95")
    return float(text)


def _add_input(add: Any) -> None:
    add("files", nargs="+", metavar="FILE", help="Parquet, Arrow, CSV or JSON Lines; folders; -")
    add("--label", required=True, metavar="COLUMN", help="or a condition, such as 'rating >= 4'")
    many = partial(add, action="append", default=[], metavar="COLUMN")
    many("--score", required=True, help="repeat it to compare each further score with the first")
    many("--reverse", help="a score for which low means positive")
    many("--metric", metavar="NAME", help=_SPELLED)
    many("--group", help="the user or query, for GAUC; repeat it for a composite key")
    many("--by", help="also give each slice of this column, or of A,B crossed; may be repeated")
    many("--join", metavar="FILE", help="brings in more columns for the same rows")
    many("--on", help="the key of each row, for --join; repeat it for a composite key")
    add("--where", metavar="CONDITION", help="score only the rows for which this SQL is true")
    add("--cluster", metavar="COLUMN", help="the unit of sampling, if coarser than the groups")
    add("--weight", metavar="COLUMN", help="each row's weight")
    add("--weighting", choices=WEIGHTINGS, default="impressions", help="of the groups in GAUC")
    add("--pos-label", metavar="VALUE", help="the positive label, unless 1 or true")
    add("--logits", action="store_true", help="the scores are logits, for metrics of probabilities")
    add("--columns", type=lambda text: text.split(","), default=[], help="for CSV with no header")
    add("--backslash-quotes", action="store_true", help='CSV cells hold \\", as Spark writes them')
    add("--decimal", choices=["point", "comma"], help="the decimal mark, where text is ambiguous")
    add("--encoding", type=lambda name: codecs.lookup(name).name, default="utf-8", help="of text")


def parse(argv: Sequence[str] | None) -> argparse.Namespace:
    parser = _Parser(prog="aucplug", description="Metrics and verdicts from files of predictions.")
    parser.add_argument("--version", action="version", version=f"aucplug {ap.__version__}")
    commands = parser.add_subparsers(dest="command", required=True)

    def command(name: str, purpose: str) -> Any:
        statuses = "Exit status: 0 for success, 1 for a failed gate, 2 for an error."
        own = commands.add_parser(name, help=purpose, description=purpose, epilog=statuses)
        own.register("action", None, _Once)
        own.add_argument("--level", type=fraction, default=0.95, help="of intervals (0.95)")
        return own

    score = command("score", "Print metrics, with intervals and comparisons.").add_argument
    _add_input(score)
    score("--bucketed", action="store_true", help="stream the rows; bounds replace intervals")
    merge = command("merge", "Print what score would for all the rows of states.").add_argument
    merge("files", nargs="+", metavar="STATE", help="from --save-state or Metric.save")
    for add in (score, merge):
        add("--json", action="store_true", help="print JSON instead of a table")
        add("--no-intervals", dest="intervals", action="store_false", help="values alone, sooner")
        add("--save-state", metavar="PATH", help="also write a state for aucplug merge")
        add("--min-auc", type=fraction, help="exit with 1 unless every AUC is at least this")
        add("--min-gauc", type=fraction, help="the same for GAUC")
        add("--max-drop", type=fraction, help="exit with 1 if a score may be this much worse")
    report = command("report", "Write a self-contained HTML page with a verdict, plots and checks.")
    _add_input(add := report.add_argument)
    add("-o", "--output", required=True, metavar="PATH", help="the page to write")
    add("--title", help="the page's heading")
    add("--deciding-set", metavar="SET", help="the set or file whose rows alone give the verdict")
    add = report.add_mutually_exclusive_group().add_argument
    add("--sets", metavar="COLUMN", help="names each row's set, such as valid or test")
    add("--set-per-file", action="store_true", help="take each file as a set")
    return parser.parse_args(argv)
