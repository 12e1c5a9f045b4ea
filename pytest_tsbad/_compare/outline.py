"""What `tsbad compare` says: the conclusion first, then the figures behind it."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping

import pandas as pd

from pytest_tsbad._base.errors import some
from pytest_tsbad._compare.comparison import CHANCE, Comparison
from pytest_tsbad._compare.diagram import diagram
from pytest_tsbad._compare.significance import ALPHA, Paired, paired, ranking
from pytest_tsbad._compare.tables import as_text, cell, dataset_table, metric_table, scope
from pytest_tsbad._gate.model import Verdict
from pytest_tsbad._report.blocks import Block, Heading, Picture, Problem, Table
from pytest_tsbad.metrics import METRICS

FILES_NAMED = 5  # of those that won most, and of those that lost most


def outline(
    comparisons: Mapping[str, Comparison],
    unmatched: list[str],
    gate: Mapping[str, Verdict],
    *,
    pictures: bool,
) -> Iterator[Block]:
    """`gate` has the verdict on each baseline against the first, which no statistic overrules."""
    if unmatched:
        yield f"left out: {len(unmatched)} test(s) that some files lack: {some(unmatched)}"
    for title, comparison in comparisons.items():
        yield Heading(2, title)
        yield scope(comparison)
        for name, verdict in gate.items():
            yield f"The gate's verdict on {name} against {comparison.names[0]}: {verdict.outcome}."
            yield from map(Problem, verdict.problems)
        if len(comparison.names) == 2:
            yield from _two(comparison, concludes=not gate)
        else:
            yield from _many(comparison, pictures)
            yield from _titled(*dataset_table(comparison))
        if len(comparison.metrics) > 1:
            yield from _titled(*metric_table(comparison))
        yield from _won_and_lost(comparison)
        if not math.isnan(chance := comparison.overall("mean")[CHANCE]):
            yield f"chance: random scores get a mean of {cell(comparison.metric, chance)}"
        yield from comparison.notes


def _titled(title: str, table: pd.DataFrame) -> list[Block]:
    return [Heading(3, title), as_text(table)]


def _two(comparison: Comparison, concludes: bool) -> Iterator[Block]:
    metric, (first, second) = comparison.metric, comparison.names
    gains, test = comparison.gains(first, second), paired(comparison)
    if not gains.any():
        yield "They tie on every file."
    elif concludes:
        yield _conclusion(first, second, test)
    interval = "no interval from one file"
    if test.interval:
        low, high = (_signed(metric, end, 4) for end in test.interval)
        interval = f"{1 - ALPHA:.0%} interval {low} to {high}"
    wins, ties, losses = _tally(gains)
    yield (
        f"{second} wins {wins}, ties {ties} and loses {losses}. Mean difference "
        f"{_signed(metric, test.difference, 4)}, {interval}; Wilcoxon signed-rank p = {test.p:.2g}."
    )

    def row(title: str, averages: pd.Series[float], gains: pd.Series[float]) -> list[str]:
        change = _change(metric, averages[first], averages[second])
        return [title, str(len(gains)), *change, *_tally(gains)]

    table = comparison.by_dataset
    datasets = comparison.compared.groupby("file")["dataset"].first()
    yield Table(
        ["dataset", "files", first, second, "difference", "wins", "ties", "losses"],
        [row(name, table[name], gains[datasets == name]) for name in table.columns],
        [row(how, comparison.overall(how), gains) for how in ("weighted", "mean")],
    )


def _conclusion(first: str, second: str, test: Paired) -> str:
    """A difference is claimed only where the interval and the test agree."""
    if test.by_mean == test.by_ranks != 0:
        return f"{second} is {'better' if test.by_mean > 0 else 'worse'} than {first}."
    reason = ": the interval and the test disagree" if test.by_mean or test.by_ranks else ""
    return f"No clear difference between {first} and {second}{reason}."


def _many(comparison: Comparison, pictures: bool) -> Iterator[Block]:
    ranked = ranking(comparison)
    best, *others = ranked.ranks
    behind = [name for name in others if ranked.differ(best, name)]
    if behind:
        yield f"{best} ranks first, clearly ahead of {len(behind)} of the {len(others)} others."
    else:
        yield f"No clear difference between the {len(ranked.ranks)} methods."
    yield (
        f"Friedman p = {ranked.p:.2g}; Nemenyi critical difference "
        f"{ranked.critical_difference:.2f} ranks at the {ALPHA:.0%} level."
    )
    if pictures:
        yield Picture("Critical-difference diagram", diagram(comparison, "svg"))

    reference, rows = comparison.names[0], []
    averages = comparison.overall("mean"), comparison.overall("weighted")
    for name, rank in ranked.ranks.items():
        versus = ["-"] * 4
        if name != reference:
            side = "better" if rank < ranked.ranks[reference] else "worse"
            verdict = side if ranked.differ(name, reference) else "unclear"
            versus = [*_tally(comparison.gains(reference, name)), verdict]
        means = [cell(comparison.metric, average[name]) for average in averages]
        rows.append([name, f"{rank:.2f}", *means, *versus])
    against = ["wins", "ties", "losses", f"against {reference}"]
    yield Table(["method", "mean rank", "mean", "weighted", *against], rows)


def _won_and_lost(comparison: Comparison) -> Iterator[Block]:
    """The second of two methods against the first; of more, the first against its best rival."""
    reference, subject, *others = comparison.names
    if others:
        subject = reference
        reference = next(name for name in comparison.best_first if name != subject)
    gains = comparison.gains(reference, subject)
    before, after = comparison.values[reference], comparison.values[subject]
    for verb, moves in ("won", gains), ("lost", -gains):
        files = moves[moves > 0].sort_values(ascending=False, kind="stable").index[:FILES_NAMED]
        if rows := [[f, *_change(comparison.metric, before[f], after[f])] for f in files]:
            yield Heading(3, f"Where {subject} {verb} most against {reference}")
            yield Table(["file", reference, subject, "difference"], rows)


def _tally(gains: pd.Series[float]) -> list[str]:
    """Wins, ties and losses."""
    return [str(files.sum()) for files in (gains > 0, gains == 0, gains < 0)]


def _change(metric: str, before: float, after: float) -> list[str]:
    return [cell(metric, before), cell(metric, after), _signed(metric, after - before)]


def _signed(metric: str, value: float, digits: int = 3) -> str:
    if math.isnan(value):
        return "-"
    sign = "-" if round(float(value), digits) < 0 else "+"
    return sign + METRICS[metric].show(abs(value), digits)
