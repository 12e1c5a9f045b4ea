"""What `tsbad compare` says: the conclusion first, then the figures behind it."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache, partial

from pytest_tsbad._base.choices import Average
from pytest_tsbad._base.errors import some
from pytest_tsbad._compare.comparison import (
    ALPHA,
    Comparison,
    Paired,
    gains,
    paired,
    ranking,
    tally,
)
from pytest_tsbad._compare.diagram import diagram
from pytest_tsbad._report.blocks import Block, Heading, Picture, Table
from pytest_tsbad.metrics import METRICS

FILES_NAMED = 5  # of those that won most, and of those that lost most


@dataclass(frozen=True)
class Column:
    """A column of a table of methods, as numbers, for every format to lay out."""

    heading: str
    metric: str
    values: dict[str, float | None]  # by method, with the comparison's best first
    chance: float | None


@lru_cache(maxsize=1)  # each format asks
def by_datasets(comparison: Comparison) -> list[Column]:
    """The comparison's metric over all files, and then in each dataset."""
    groups = [("all", comparison.files), *comparison.datasets.items()]
    return [_column(comparison, name, comparison.metric, files) for name, files in groups]


@lru_cache(maxsize=1)
def by_metrics(comparison: Comparison) -> list[Column]:
    return [
        _column(comparison, METRICS[name].title, name, comparison.counted(name))
        for name in comparison.metrics
    ]


def _column(comparison: Comparison, heading: str, metric: str, files: list[str]) -> Column:
    values = {name: comparison.average(name, metric, files) for name in comparison.best_first}
    return Column(heading, metric, values, comparison.average(None, metric, files))


def method_tables(comparison: Comparison) -> Iterator[tuple[str, list[Column]]]:
    """The two tables of a paper, each with its title."""
    weighted = comparison.setup.protocol.average == "weighted"
    average = "weighted mean" if weighted else "mean"
    title = METRICS[comparison.metric].title
    yield f"{title} by dataset ({average})", by_datasets(comparison)
    main, *others = columns = by_metrics(comparison)
    # The paper's methods have one metric only, and would fill the table with dashes.
    names = [name for name in main.values if any(c.values[name] is not None for c in others)]
    if names:
        columns = [replace(c, values={name: c.values[name] for name in names}) for c in columns]
    which = ", for the methods that have several" * (0 < len(names) < len(main.values))
    yield f"Each metric ({average}), sorted by {title}{which}", columns


def as_table(columns: Sequence[Column]) -> Table:
    rows = [
        [name, *(_cell(c.metric, c.values[name]) for c in columns)] for name in columns[0].values
    ]
    chance = ["chance", *(_cell(column.metric, column.chance) for column in columns)]
    totals = [] if columns[0].chance is None else [chance]
    return Table(["method", *(column.heading for column in columns)], rows, totals)


def scope(comparison: Comparison) -> str:
    """What was compared, for a heading or a caption."""
    setup = f"{comparison.setup.corpus}, {comparison.setup}".removeprefix(", ")
    rules = {method.window_rule or "not stated" for method in comparison.methods.values()}
    first_rule = f"window rule {comparison.setup.protocol.window_rule}"
    setup = setup.replace(first_rule, f"window rule {' / '.join(sorted(rules))}")
    return (
        f"{METRICS[comparison.metric].title}{' (lower is better)' * (comparison.sign < 0)} "
        f"on {len(comparison.files):,} file(s) in common; {setup}. "
        f"That covers {comparison.coverage}."
    )


def outline(
    comparisons: Mapping[str, Comparison], unmatched: list[str], *, pictures: bool
) -> Iterator[Block]:
    if unmatched:
        yield f"left out: {len(unmatched)} test(s) that some files lack: {some(unmatched)}"
    for title, comparison in comparisons.items():
        yield Heading(2, title)
        yield scope(comparison)
        two = len(comparison.methods) == 2
        yield from _two(comparison) if two else _many(comparison, pictures)
        # Two methods have had their datasets side by side, and one metric is no second table.
        datasets, metrics = method_tables(comparison)
        for heading, columns in [datasets] * (not two) + [metrics] * (len(metrics[1]) > 1):
            yield Heading(3, heading)
            yield as_table(columns)
        yield from _won_and_lost(comparison)
        if (chance := comparison.average(None, how="mean")) is not None:
            yield f"chance: random scores get a mean of {_cell(comparison.metric, chance)}"
        yield from comparison.notes


def _two(comparison: Comparison) -> Iterator[Block]:
    first, second = comparison.methods
    gained, test = gains(comparison, first, second), paired(comparison)
    wins, ties, losses = tally(gained)
    yield _conclusion(first, second, test) if wins or losses else "They tie on every file."
    signed = partial(_signed, comparison.metric, digits=4)
    interval = "no interval from one file"
    if test.interval:
        interval = f"{1 - ALPHA:.0%} interval {' to '.join(map(signed, test.interval))}"
    yield (
        f"{second} wins {wins}, ties {ties} and loses {losses}. Mean difference "
        f"{signed(test.difference)}, {interval}; Wilcoxon signed-rank p = {test.p:.2g}."
    )
    gain_of = dict(zip(comparison.files, gained, strict=True))

    def row(title: str, files: list[str], how: Average | None = None) -> list[str]:
        before, after = (comparison.average(name, None, files, how) for name in (first, second))
        counts = tally([gain_of[file] for file in files])
        return [
            title,
            str(len(files)),
            *_change(comparison.metric, before, after),
            *map(str, counts),
        ]

    yield Table(
        ["dataset", "files", first, second, "difference", "wins", "ties", "losses"],
        [row(name, files) for name, files in comparison.datasets.items()],
        [row("weighted", list(gain_of), "weighted"), row("mean", list(gain_of), "mean")],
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

    reference = next(iter(comparison.methods))
    rows = []
    for name, rank in ranked.ranks.items():
        versus = ["-"] * 4
        if name != reference:
            side = "better" if rank < ranked.ranks[reference] else "worse"
            counts = map(str, tally(gains(comparison, reference, name)))
            versus = [*counts, side if ranked.differ(name, reference) else "unclear"]
        means = comparison.average(name, how="mean"), comparison.average(name, how="weighted")
        rows.append([name, f"{rank:.2f}", *(_cell(comparison.metric, m) for m in means), *versus])
    against = ["wins", "ties", "losses", f"against {reference}"]
    yield Table(["method", "mean rank", "mean", "weighted", *against], rows)


def _won_and_lost(comparison: Comparison) -> Iterator[Block]:
    """The second of two methods against the first; of more, the first against its best rival."""
    reference, subject, *others = comparison.methods
    if others:
        subject = reference
        reference = next(name for name in comparison.best_first if name != subject)
    values = comparison.values[reference], comparison.values[subject]
    files = list(zip(gains(comparison, reference, subject), comparison.files, *values, strict=True))
    for verb, sign in ("won", 1), ("lost", -1):
        moved = sorted((f for f in files if sign * f[0] > 0), key=lambda f: -abs(f[0]))
        if moved:
            yield Heading(3, f"Where {subject} {verb} most against {reference}")
            rows = [
                [name, *_change(comparison.metric, *pair)] for _, name, *pair in moved[:FILES_NAMED]
            ]
            yield Table(["file", reference, subject, "difference"], rows)


def _change(metric: str, before: float | None, after: float | None) -> list[str]:
    difference = "-" if before is None or after is None else _signed(metric, after - before)
    return [_cell(metric, before), _cell(metric, after), difference]


def _signed(metric: str, value: float, digits: int = 3) -> str:
    return ("-" if round(value, digits) < 0 else "+") + METRICS[metric].show(abs(value), digits)


def _cell(metric: str, value: float | None) -> str:
    return "-" if value is None else METRICS[metric].show(value)


def csv_rows(comparisons: Mapping[str, Comparison]) -> Iterator[dict[str, object]]:
    """Both tables of methods side by side, unrounded, with a row for each method."""
    for title, comparison in comparisons.items():
        figures = {column.metric: column for column in by_metrics(comparison)}
        for column in by_datasets(comparison)[1:]:
            figures[f"{column.metric} on {column.heading}"] = column
        for name in comparison.best_first:
            yield {
                "method": name,
                **{heading: column.values[name] for heading, column in figures.items()},
                "files": len(comparison.files),
                "covers": comparison.coverage,
                "window": f"rule {comparison.methods[name].window_rule or 'not stated'}",
                "comparison": title,
            }
