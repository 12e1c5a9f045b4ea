"""Show what a corpus covers, and which of its series would mislead a benchmark."""

from __future__ import annotations

import argparse
from dataclasses import replace
from itertools import islice
from typing import TYPE_CHECKING, Any

from pytest_tsbad._cli.data import KIND_NAMES, add_data_arguments, open_data
from pytest_tsbad._cli.outputs import user_path

if TYPE_CHECKING:
    from collections.abc import Container, Mapping

    from pytest_tsbad.corpus import Corpus
    from pytest_tsbad.corpus._audit import Share

SHOWN = 10


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("path", type=user_path, help="a corpus's folder or zip, or your own data")
    parser.add_argument("--corpus", dest="kind", choices=KIND_NAMES, help="the same as --kind")
    parser.add_argument("--all", action="store_true", help=f"list over {SHOWN} files a finding")
    parser.add_argument(
        "--difficulty", action="store_true", help="add each series' measures of difficulty"
    )
    add_data_arguments(parser)


def run(args: argparse.Namespace) -> int:
    from pytest_tsbad.corpus._audit import (
        MISSING,
        NO_TIMES,
        ONE_SIDED,
        UNREADABLE,
        WRONG_FIRST,
        audit,
    )

    corpus = open_data(args.path, args)
    result = audit(corpus)
    print(f"{corpus.title}: {corpus.coverage}")
    unread = result.findings[UNREADABLE] | result.findings[ONE_SIDED]
    any_read = len(unread) < len(corpus.series)
    if any_read:
        _print_shares("dataset", result.by_dataset)
        _print_shares("dimensions", result.by_dims)
    for_own_data, for_official = (ONE_SIDED, NO_TIMES), (MISSING, WRONG_FIRST)
    for check, found in result.findings.items():
        # "none" would claim that something was looked at.
        applies = any_read and check not in (for_own_data if corpus.kind else for_official)
        if not found and not applies:
            continue
        print(f"\n{check}: {len(found) or 'none'}")
        for name, detail in islice(found.items(), None if args.all else SHOWN):
            print(f"  {detail}" if check == UNREADABLE else f"  {name}  {detail}".rstrip())
        if len(found) > SHOWN and not args.all:
            print(f"  and {len(found) - SHOWN} more, which --all lists")
    if args.difficulty:
        _print_difficulty(corpus, skip=unread)
    return 1 if result.findings[UNREADABLE] or not any_read else 0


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
    from pytest_tsbad._report.blocks import Table
    from pytest_tsbad._report.terminal import table_lines

    print("", *table_lines(Table(rows[0], rows[1:])), sep="\n")
