"""What `tsbad compare` says: the conclusion first, then the figures behind it."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

from pytest_tsbad._errors import some
from pytest_tsbad._report.blocks import Block, Heading, Picture, Table
from pytest_tsbad._report.diagram import diagram
from pytest_tsbad._report.terminal import table_lines
from pytest_tsbad._results.average import average, weight
from pytest_tsbad._results.comparison import Comparison
from pytest_tsbad._results.significance import ALPHA, Paired, gains, paired, ranking, tally
from pytest_tsbad.metrics import METRICS
from pytest_tsbad.protocol import Average


def outline(
    comparisons: Mapping[str, Comparison], unmatched: list[str], *, pictures: bool
) -> Iterator[Block]:
    yield Heading(1, "Comparison")
    if unmatched:
        yield f"left out: {len(unmatched)} test(s) that some files lack: {some(unmatched)}"
    for title, comparison in comparisons.items():
        yield Heading(2, title)
        yield (
            f"{METRICS[comparison.metric].title}{' (lower is better)' * (comparison.sign < 0)} "
            f"on {len(comparison.datasets):,} file(s) in common; "
            f"{comparison.setup.corpus}, {comparison.setup}"
        )
        yield from _two(comparison) if len(comparison.values) == 2 else _many(comparison, pictures)
        yield from comparison.notes


def terminal_lines(blocks: Iterable[Block]) -> Iterator[str]:
    for block in blocks:
        match block:
            case str():
                yield block
            case Heading(level, text) if level > 1:
                yield f"== {text}"
            case Table():
                yield from ["", *table_lines(block), ""]


def _two(comparison: Comparison) -> Iterator[Block]:
    first, second = comparison.values
    gained, test = gains(comparison, first, second), paired(comparison)
    wins, ties, losses = tally(gained)
    yield _conclusion(first, second, test) if wins or losses else "They tie on every file."
    interval = "no interval from one file"
    if test.interval:
        interval = f"{1 - ALPHA:.0%} interval {test.interval[0]:+.4f} to {test.interval[1]:+.4f}"
    yield (
        f"{second} wins {wins}, ties {ties} and loses {losses}. Mean difference "
        f"{test.difference:+.4f}, {interval}; Wilcoxon signed-rank p = {test.p:.2g}."
    )

    def row(title: str, files: Sequence[int], how: Average) -> list[str]:
        before, after = (_average(comparison, name, files, how) for name in (first, second))
        values = [f"{before:.3f}", f"{after:.3f}", f"{after - before:+.3f}"]
        return [title, str(len(files)), *values, *map(str, tally([gained[i] for i in files]))]

    by_dataset: dict[str, list[int]] = {}
    for index, dataset in enumerate(comparison.datasets):
        by_dataset.setdefault(dataset, []).append(index)
    usual, everything = comparison.setup.protocol.average, range(len(gained))
    yield Table(
        ["dataset", "files", first, second, "difference", "wins", "ties", "losses"],
        [row(name, by_dataset[name], usual) for name in sorted(by_dataset, key=str.casefold)],
        [row("weighted", everything, "weighted"), row("mean", everything, "mean")],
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

    # Each method is set against our first run, which is the one that the reader asks about.
    reference, files = comparison.ours[0], range(len(comparison.datasets))
    rows = []
    for name, rank in ranked.ranks.items():
        versus = ["-"] * 4
        if name != reference:
            side = "better" if rank < ranked.ranks[reference] else "worse"
            counts = map(str, tally(gains(comparison, reference, name)))
            versus = [*counts, side if ranked.differ(name, reference) else "unclear"]
        mean = _average(comparison, name, files, "mean")
        weighted = _average(comparison, name, files, "weighted")
        rows.append([name, f"{rank:.2f}", f"{mean:.3f}", f"{weighted:.3f}", *versus])
    against = ["wins", "ties", "losses", f"against {reference}"]
    yield Table(["method", "mean rank", "mean", "weighted", *against], rows)


def _average(comparison: Comparison, method: str, files: Sequence[int], how: Average) -> float:
    values, positives = comparison.values[method], comparison.positives
    return average([values[i] for i in files], [weight(positives[i], how) for i in files])
