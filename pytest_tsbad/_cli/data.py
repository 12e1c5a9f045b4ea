"""The options by which `tsbad audit`, `evaluate` and `run` are told how to read their data."""

from __future__ import annotations

import argparse
from pathlib import Path
from typing import get_args

from pytest_tsbad import corpus
from pytest_tsbad.corpus._options import Missing, Options

KIND_NAMES = (*corpus.KINDS, "csv")


def add_data_arguments(parser: argparse.ArgumentParser) -> None:
    """Add `--kind` and the options for a team's own data. The command adds the path itself."""
    parser.add_argument(
        "--kind", choices=KIND_NAMES, help="which corpus it is, if its names do not tell"
    )
    add = parser.add_argument_group("your own data, as for csv_series").add_argument
    add("--label", help="the label column (default: label)")
    add(
        "--anomalous",
        action="append",
        metavar="VALUE",
        help="a label that means anomalous; may be repeated",
    )
    add("--events", type=Path, metavar="PATH", help="a table of incidents, in place of labels")
    add("--time", action="append", help="a time column; may be repeated")
    add("--time-format", metavar="FORMAT", help="for strptime, such as '%%d/%%m/%%y %%H:%%M'")
    add("--dayfirst", action=argparse.BooleanOptionalAction, help="how to read 01/03/2026")
    add("--timezone", metavar="ZONE", help="of the times that name none, such as Europe/Berlin")
    add("--by", action="append", help="the column that names each row's series; may be repeated")
    add("--columns", action="append", help="a feature or a pattern of them; may be repeated")
    add("--ignore", action="append", help="a column or pattern to leave out; may be repeated")
    add("--keep", action="append", help="a column that is a feature for sure; may be repeated")
    add("--train", type=_train, help="the train split: rows, a fraction or a time (default: 0.2)")
    add("--missing", choices=get_args(Missing), help="what to do about empty cells")


def _train(text: str) -> float | str:
    try:
        return int(text) if text.isdigit() else float(text)
    except ValueError:
        return text


def open_data(path: Path, args: argparse.Namespace) -> corpus.Corpus:
    given = {name: value for name in Options._fields if (value := getattr(args, name)) is not None}
    return corpus.any_corpus(path, args.kind, given)
