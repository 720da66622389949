"""The commands' arguments."""

import argparse
import codecs
from collections.abc import Sequence
from typing import NoReturn

import aucplug
from aucplug.errors import InputError
from aucplug.views.group_means import WEIGHTINGS


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}; see {self.prog} --help")


def fraction(text: str) -> float:
    if not 0 <= float(text) <= 1:
        raise argparse.ArgumentTypeError(f"{text} is not between 0 and 1")
    return float(text)


def level(text: str) -> float:
    if not 0 < float(text) < 1:
        raise argparse.ArgumentTypeError(f"{text} is not a level such as 0.95")
    return float(text)


def encoding(text: str) -> str:
    try:
        return codecs.lookup(text).name
    except LookupError as error:
        raise argparse.ArgumentTypeError(str(error)) from None


def _add_input(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("files", nargs="+", metavar="FILE", help="Parquet, CSV, TSV or JSON Lines; gzip; globs")
    add("--label", required=True, metavar="COLUMN", help="0/1, -1/1 or true/false")
    for name, purpose in {
        "--score": "repeat it to compare each further score with the first",
        "--group": "the user or query, for GAUC; repeat it for a composite key",
        "--by": "also give each slice of this column; may be repeated",
    }.items():
        required = name == "--score"
        add(name, action="append", default=[], required=required, metavar="COLUMN", help=purpose)
    add("--weight", metavar="COLUMN", help="each row's weight")
    add("--weighting", choices=WEIGHTINGS, default="impressions", help="of the groups in GAUC")
    add("--pos-label", metavar="VALUE", help="the positive label, for any other pair of labels")
    add("--decimal", choices=["point", "comma"], help="the decimal mark, where text is ambiguous")
    add("--encoding", type=encoding, default="utf-8", help="of text files, such as cp1252 or gbk")


def _add_result(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--json", action="store_true", help="print JSON instead of a table")
    add("--no-intervals", dest="intervals", action="store_false", help="values alone, sooner")
    add("--save-state", metavar="PATH", help="also write a state for aucplug merge")
    for name in ("AUC", "GAUC"):
        purpose = f"exit with 1 unless every score's {name} is at least this"
        add(f"--min-{name.lower()}", type=fraction, metavar="VALUE", help=purpose)


def parse(argv: Sequence[str] | None) -> argparse.Namespace:
    parser = _Parser(prog="aucplug", description="AUC and GAUC from files of predictions.")
    parser.add_argument("--version", action="version", version=f"aucplug {aucplug.__version__}")
    commands = parser.add_subparsers(dest="command", required=True)
    score, merge, report = (
        commands.add_parser(
            name,
            help=purpose,
            description=f"{purpose[0].upper()}{purpose[1:]}.",
            epilog="Exit status: 0 for success, 1 for a failed gate, 2 for an error.",
        )
        for name, purpose in {
            "score": "print AUC and GAUC, with intervals and comparisons",
            "merge": "combine saved states, and print what score would for all their rows",
            "report": "write a self-contained HTML page with a verdict, plots and checks",
        }.items()
    )

    _add_input(score)
    score.add_argument(
        "--bucketed", action="store_true", help="stream the rows; bounds replace intervals"
    )
    _add_result(score)

    merge.add_argument("files", nargs="+", metavar="STATE", help="from --save-state or Metric.save")
    _add_result(merge)

    _add_input(report)
    report.add_argument("-o", "--output", required=True, metavar="PATH", help="the page to write")
    report.add_argument("--title", help="the page's heading")
    sets = report.add_mutually_exclusive_group()
    sets.add_argument(
        "--sets", metavar="COLUMN", help="names each row's set, such as valid or test"
    )
    sets.add_argument("--set-per-file", action="store_true", help="take each file as a set")

    for command in (score, merge, report):
        command.add_argument("--level", type=level, default=0.95, help="of intervals (0.95)")
    return parser.parse_args(argv)
