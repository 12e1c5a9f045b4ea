"""What a report of one run says, and in which order. Each format then draws these blocks."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import chain, zip_longest

from pytest_tsbad._base.choices import Average
from pytest_tsbad._base.errors import some
from pytest_tsbad._engine.result import FileResult
from pytest_tsbad._gate.alerts import with_alerts
from pytest_tsbad._gate.average import averages, chance_averages, shortfall
from pytest_tsbad._gate.baseline import Entry
from pytest_tsbad._gate.limits import Change
from pytest_tsbad._gate.model import Evaluation, RunVerdict, Verdict
from pytest_tsbad._report.blocks import Block, Heading, Headline, Plot, Problem, Table
from pytest_tsbad.metrics import METRICS

GRAVITY = ("failed", "not judged", "passed", "measured")
MOST_PLOTTED = 5  # of the most regressed files, and again of the worst
# Of the rows of losses, and again of gains, so that a regression fits one screen.
MOST_FILES, MOST_DATASETS = 8, 3
MOST_MISSED, MOST_MISSED_ON_PAGE = 8, 500


def outline(verdict: RunVerdict, *, detailed: bool) -> Iterator[Block]:
    """A whole page. Without `detailed`, its length does not grow with the number of files."""
    results = verdict.results
    statuses = [test.status for test in verdict.tests.values()]
    statuses += ["not judged"] * len(results.not_run)
    tally = [f"{statuses.count(status)} {status}" for status in GRAVITY if status in statuses]
    yield Heading(1, "Anomaly detection", verdict.status)
    shard = "; shard {} of {}".format(*results.shard) if results.shard else ""
    yield f"Tests: {', '.join(tally) or 'none ran'}. Seed {results.seed}{shard}."
    yield from map(Problem, verdict.problems)
    yield from verdict.notes
    yield from sections(verdict, detailed=detailed)


def sections(verdict: RunVerdict, *, detailed: bool) -> Iterator[Block]:
    """A section for each test, failed ones first."""
    tests = verdict.tests
    for test_id in sorted(tests, key=lambda name: (GRAVITY.index(tests[name].status), name)):
        yield Heading(2, test_id, tests[test_id].status)
        yield from section(verdict.results.tests[test_id], tests[test_id], detailed=detailed)
    for name, cause in sorted(verdict.results.not_run.items()):
        yield Heading(2, name, "not judged")
        yield cause


def section(evaluation: Evaluation, verdict: Verdict, *, detailed: bool) -> Iterator[Block]:
    plan = evaluation.plan
    if verdict.headline:
        yield Headline(verdict.headline)
    yield f"{plan.setup.corpus}, {plan.coverage}; {plan.setup}"
    yield from map(Problem, verdict.problems)
    changes = _change_table(verdict, plan.main_metric)
    if changes:
        if detailed:
            yield Heading(3, "Losses and gains")
        yield changes
    elif evaluation.files and not detailed:
        yield _dataset_table(evaluation)
    yield from verdict.notes
    if verdict.changes and any(entry.varies for entry in evaluation.entries.values()):
        yield "before and after are means over the seeds; all other figures are the first seed's"
    yield from _alerts(evaluation, detailed=detailed)
    if detailed:
        yield from _details(evaluation, verdict)
    elif thin := _left_out(evaluation):
        yield from thin[:MOST_FILES]
        if len(thin) > MOST_FILES:
            yield f"left out: {len(thin) - MOST_FILES} more files"


def _alerts(evaluation: Evaluation, *, detailed: bool) -> Iterator[Block]:
    """What the threshold flagged in all, and the incidents that it missed."""
    alerts = with_alerts(evaluation.files)
    if not alerts:
        return
    incidents = sum(one.incidents for one in alerts.values())
    caught = sum(one.caught for one in alerts.values())
    flagged = sum(one.false_alarms for one in alerts.values())
    facts = [evaluation.files[name].data for name in alerts]
    normal = sum(data.rows - data.positives for data in facts)
    yield (
        f"caught {caught:,} of {incidents:,} incident(s), "
        f"and flagged {flagged:,} of {normal:,} normal rows"
    )
    if caught == incidents:
        return
    if "time_to_alert" in evaluation.plan.protocol.measured:
        yield "in time_to_alert, a missed incident counts as the whole time of its series"
    missed = [[name, *span] for name, one in alerts.items() for span in one.missed]
    rows = missed[: MOST_MISSED_ON_PAGE if detailed else MOST_MISSED]
    if more := incidents - caught - len(rows):
        rows.append([f"and {more:,} more", "", ""])
    if detailed:
        yield Heading(3, "Missed incidents")
    yield Table(["missed in", "from", "to"], rows)


def _details(evaluation: Evaluation, verdict: Verdict) -> Iterator[Block]:
    drops = {
        change.name: "{} {} → {}".format(
            METRICS[change.metric].title,
            *map(METRICS[change.metric].show, (change.before, change.after)),
        )
        for change in verdict.moved("file", worse=True)
    }
    gate = evaluation.plan.gate
    before = gate.baseline.files if gate and gate.baseline else {}
    yield from _plots("Most regressed files", evaluation, drops, before)
    if evaluation.files:
        yield Heading(3, "Datasets")
        yield _dataset_table(evaluation)
        yield from _plots("Worst files", evaluation, _worst(evaluation), {})
    if evaluation.files or evaluation.failures:
        yield Heading(3, "Files")
        yield _file_table(evaluation, verdict)
        yield from _left_out(evaluation)


def _change_table(verdict: Verdict, main_metric: str) -> Table | None:
    """The losses, worst first, then the gains, and then the aggregate. None if nothing moved."""

    def row(change: Change) -> list[str]:
        show = METRICS[change.metric].show
        values = map(show, (change.before, change.after, change.limit))
        moved = show(change.after - change.before)
        if change.after >= change.before:
            moved = f"+{moved}"
        result = "worse" if change.worse else "better" if change.better else ""
        name = change.name + change.remark
        return [name, METRICS[change.metric].title, *values, moved, result]

    rows: list[list[str]] = []
    for level, most in (("file", MOST_FILES), ("dataset", MOST_DATASETS)):
        for worse in (True, False):
            moved = verdict.moved(level, worse=worse)
            shown = most if worse else most // 2
            rows += map(row, moved[:shown])
            if len(moved) > shown:
                result = "worse" if worse else "better"
                rows.append([f"and {len(moved) - shown} more {level}(s)", *[""] * 5, result])
    whole = [change for change in verdict.changes if change.level == "aggregate"]
    if not rows and not any(change.worse or change.better for change in whole):
        return None
    whole.sort(key=lambda change: change.metric != main_metric)
    headings = ["file or dataset", "metric", "before", "after", "limit", "change", "result"]
    return Table(headings, rows, list(map(row, whole)))


def _dataset_table(evaluation: Evaluation) -> Table:
    """Each dataset, both aggregates, and what random scores get."""
    protocol = evaluation.plan.protocol
    names = protocol.measured

    def row(
        title: str, files: Collection[FileResult], how: Average, chance: bool = False
    ) -> list[str]:
        counted = [file for file in files if _counted_for(file)]
        sizes = [f"{len(counted):,}", f"{sum(file.data.positives for file in counted):,}"]
        figures = chance_averages(files, how) if chance else averages(files, how)
        return [title, *sizes, *_figures(figures, names)]

    groups = evaluation.plan.by_dataset(evaluation.files)
    everything = evaluation.files.values()
    return Table(
        ["dataset", "files", "positives", *(METRICS[name].title for name in names)],
        [row(name, files.values(), protocol.average) for name, files in groups.items()],
        [
            row("weighted", everything, "weighted"),
            row("mean", everything, "mean"),
            row(f"chance ({protocol.average})", everything, protocol.average, chance=True),
        ],
    )


def _file_table(evaluation: Evaluation, verdict: Verdict) -> Table:
    metrics = evaluation.plan.protocol.measured
    # Each line overrides the one before it with something graver.
    outcomes = {
        name: "left out" for name, file in evaluation.files.items() if not _counted_for(file)
    }
    outcomes |= {change.name: "better" for change in verdict.moved("file", worse=False)}
    outcomes |= dict.fromkeys(evaluation.failures, "failed")
    outcomes |= {change.name: "worse" for change in verdict.moved("file", worse=True)}

    def row(name: str) -> list[str]:
        cells = ["-"] * (len(metrics) + 4)
        if file := evaluation.files.get(name):
            sizes = [f"{size:,}" for size in (file.data.rows, file.data.dims, file.data.positives)]
            seconds = "-" if file.seconds is None else f"{file.seconds:.3f}"
            shown = _figures(file.metrics, metrics)
            for column, metric in enumerate(metrics):
                if metric in file.metrics and METRICS[metric].flatters_chance:
                    shown[column] += f" (chance {METRICS[metric].show(file.chance[metric])})"
            cells = [*sizes, *shown, seconds]
        return [name, *cells, outcomes.get(name, "")]

    titles = [METRICS[metric].title for metric in metrics]
    return Table(
        ["file", "rows", "dims", "positives", *titles, "seconds", "result"],
        [row(name) for name in sorted({*evaluation.files, *evaluation.failures})],
    )


def _figures(values: Mapping[str, float], names: Sequence[str]) -> list[str]:
    return [METRICS[name].show(values[name]) if name in values else "-" for name in names]


def _counted_for(file: FileResult) -> tuple[str, ...]:
    return tuple(
        metric for metric in METRICS if metric in file.metrics and file.data.counts(metric)
    )


def _left_out(evaluation: Evaluation) -> list[str]:
    """A line for each group of files that count for some metrics only, and each that for none."""
    partly: dict[tuple[str, ...], list[str]] = {}
    wholly = []
    for name, file in sorted(evaluation.files.items()):
        if not (metrics := _counted_for(file)):
            wholly.append(f"left out: {name} ({file.data.left_out})")
        elif len(metrics) < len(evaluation.plan.protocol.measured):
            partly.setdefault(metrics, []).append(f"{name} ({file.data.left_out})")
    return [f"counted only for {', '.join(m)}: {some(n, 3)}" for m, n in partly.items()] + wholly


def _worst(evaluation: Evaluation) -> dict[str, str]:
    """A caption for each file that counts, worst first.

    The gated metrics of a threshold take turns: a file's false alarms show in no other figure.
    """
    plan, files = evaluation.plan, dict(sorted(evaluation.files.items()))

    def worst_by(metric: str) -> list[tuple[str, str]]:
        values = {
            name: file.metrics[metric] for name, file in files.items() if file.data.counts(metric)
        }
        title, show = METRICS[metric].title, METRICS[metric].show
        return [
            (name, f"{title} {show(values[name])}, chance {show(files[name].chance[metric])}")
            for name in sorted(values, key=lambda name: -shortfall(metric, values[name], 0))
        ]

    gated = [metric for metric in plan.gated_metrics if METRICS[metric].needs_threshold]
    turns = zip_longest(*map(worst_by, dict.fromkeys([plan.main_metric, *gated])))
    captions: dict[str, str] = {}
    for name, caption in filter(None, chain.from_iterable(turns)):
        captions.setdefault(name, caption)
    return captions


def _plots(
    title: str,
    evaluation: Evaluation,
    captions: Mapping[str, str],
    before: Mapping[str, Entry],
) -> list[Block]:
    plots = [
        Plot(name, caption, trace, before[name].scores.sketch if name in before else None)
        for name, caption in captions.items()
        if (trace := evaluation.files[name].trace)
    ]
    return [Heading(3, title), *plots[:MOST_PLOTTED]] if plots else []
