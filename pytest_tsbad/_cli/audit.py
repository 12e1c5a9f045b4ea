"""Show what a corpus covers, and which of its series would mislead a benchmark."""

from __future__ import annotations

import argparse
from dataclasses import replace
from itertools import islice
from typing import TYPE_CHECKING, Any

from pytest_tsbad._cli.outputs import user_path
from pytest_tsbad._errors import TsbadError
from pytest_tsbad.corpus import KINDS, Corpus, Kind, csv_corpus, guess_kind, open_corpus

if TYPE_CHECKING:
    from collections.abc import Container, Mapping

    from pytest_tsbad.corpus._audit import Share

SHOWN = 10


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("path", type=user_path, help="a corpus's folder or zip")
    parser.add_argument(
        "--corpus", choices=[*KINDS, "csv"], help="which it is, if its names do not tell"
    )
    parser.add_argument("--all", action="store_true", help=f"list over {SHOWN} files a finding")
    parser.add_argument(
        "--difficulty", action="store_true", help="add each series' measures of difficulty"
    )
    own = parser.add_argument_group("a team's own CSVs, as for csv_series")
    own.add_argument("--label", help="the label column (default: label)")
    own.add_argument("--time", action="append", help="a time column; may be repeated")
    own.add_argument("--ignore", action="append", help="a column to leave out; may be repeated")
    own.add_argument("--train", type=rows_or_fraction, help="the train split (default: 0.2)")
    own.add_argument("--missing", choices=["drop", "fill"], help="what to do about empty cells")


def rows_or_fraction(text: str) -> float:
    return int(text) if text.isdigit() else float(text)


def run(args: argparse.Namespace) -> int:
    from pytest_tsbad.corpus._audit import MISSING, UNREADABLE, audit

    corpus, kind = _open(args)
    result = audit(corpus, kind)
    print(f"{corpus.title}: {corpus.coverage}")
    _print_shares("dataset", result.by_dataset)
    _print_shares("dimensions", result.by_dims)
    for check, found in result.findings.items():
        if check == MISSING and kind is None:
            continue
        print(f"\n{check}: {len(found) or 'none'}")
        for name, detail in islice(found.items(), None if args.all else SHOWN):
            print(f"  {detail}" if check == UNREADABLE else f"  {name}  {detail}".rstrip())
        if len(found) > SHOWN and not args.all:
            print(f"  and {len(found) - SHOWN} more, which --all lists")
    if args.difficulty:
        _print_difficulty(corpus, skip=result.findings[UNREADABLE])
    return 1 if result.findings[UNREADABLE] else 0


def _open(args: argparse.Namespace) -> tuple[Corpus, Kind | None]:
    options = {
        name: getattr(args, name) for name in ("label", "time", "ignore", "train", "missing")
    }
    own = {name: value for name, value in options.items() if value is not None}
    if own and args.corpus in KINDS:
        raise TsbadError(f"--{next(iter(own))} is for a team's own CSVs, not for {args.corpus}")
    if own or args.corpus == "csv":
        return csv_corpus(args.path, **own), None
    kind = KINDS[args.corpus] if args.corpus else guess_kind(args.path)
    return open_corpus(kind, args.path), kind


def _print_shares(heading: str, shares: Mapping[Any, Share]) -> None:
    rows = [[heading, "files", "rows", "positives"]]
    for key, share in shares.items():
        files = f"{share.files}" if share.official is None else f"{share.files} of {share.official}"
        rows.append([str(key), files, f"{share.rows:,}", f"{share.positives:,}"])
    _print_table(rows)


def _print_difficulty(corpus: Corpus, skip: Container[str]) -> None:
    from pytest_tsbad.transforms import difficulty

    rows = [["series", "relative contrast", "clusteredness", "adjacency"]]
    for series in corpus.series:
        if series.name not in skip:
            found = difficulty(replace(series))  # a copy, so that the corpus does not keep the data
            measures = found.relative_contrast, found.clusteredness, found.adjacency
            rows.append([series.name, *("-" if x is None else f"{x:.2f}" for x in measures)])
    _print_table(rows)


def _print_table(rows: list[list[str]]) -> None:
    from pytest_tsbad._report.tables import Table
    from pytest_tsbad._report.terminal import table_lines

    print("", *table_lines(Table(rows[0], rows[1:])), sep="\n")
