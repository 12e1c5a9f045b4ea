"""What a report of one run says, and in which order. Each format then draws these blocks."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import chain, zip_longest

from pytest_tsbad._base.choices import Average
from pytest_tsbad._base.errors import counted, some
from pytest_tsbad._engine.result import FileResult
from pytest_tsbad._gate.alerts import with_alerts
from pytest_tsbad._gate.average import averages, chance_averages, shortfall
from pytest_tsbad._gate.baseline import Entry
from pytest_tsbad._gate.limits import Change
from pytest_tsbad._gate.model import Evaluation, RunVerdict, Status, Verdict
from pytest_tsbad._report.blocks import Block, Heading, Headline, Plot, Problem, Table
from pytest_tsbad.metrics import METRICS

GRAVITY: tuple[Status, ...] = ("failed", "not judged", "passed", "measured")
MOST_PLOTTED = 5  # of the most regressed files, and again of the worst
# A terminal shows what pytest's -v and -vv ask for, and Markdown the same as -v.
QUIET, TABLES, EVERY_FILE, PAGE = range(4)
# The rows of losses and of gains, by level, so that a red test fits in 30 lines. -v has more.
MOST_ROWS = {"file": (5, 1), "dataset": (1, 0)}
MOST_MISSED = (2, 8, 500, 500)  # by verbosity
MOST_LEFT_OUT = 8
# Notes that wait for -v, since they only say that all is well.
ALL_IS_WELL = ("floor-held", "no-look-ahead")
# The same for a test that its baseline checks: these were said at the save, and have not changed.
AS_AT_THE_SAVE = (
    "look-ahead",
    "cost",
    "chance-passes",
    "chance-may-pass",
    "few-train-rows",
    "scores-are-alarms",
)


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
    yield from sections(verdict, PAGE if detailed else TABLES)


def diff_outline(verdicts: Mapping[str, Verdict], ref: str) -> Iterator[Block]:
    """For `tsbad diff`: the verdict on each baseline that has changed."""
    statuses = [verdict.status for verdict in verdicts.values()]
    yield Heading(1, f"Baselines against {ref}", "failed" if "failed" in statuses else "passed")
    if not verdicts:
        yield "no baseline has changed"
    for path, verdict in sorted(verdicts.items(), key=lambda item: GRAVITY.index(item[1].status)):
        yield Heading(2, path, verdict.status)
        yield from map(Problem, verdict.problems)
        if verdict.headline:
            yield Headline(f"verdict: {verdict.outcome}; {verdict.headline}")
        yield from verdict.notes
        if changes := _change_table(verdict, "", TABLES):
            yield changes


def sections(verdict: RunVerdict, verbosity: int) -> Iterator[Block]:
    """A section for each test, failed ones first."""
    tests, verbosity = verdict.tests, max(verbosity, QUIET)
    for test_id in sorted(tests, key=lambda name: (GRAVITY.index(tests[name].status), name)):
        evaluation, judged = verdict.results.tests[test_id], tests[test_id]
        if verbosity == QUIET and judged.status == "passed":
            held = [finding.text for finding in judged.findings if finding.code == "floor-held"]
            plan, ran = evaluation.plan, len(evaluation.files)
            covered = plan.coverage if ran == len(plan.files) else counted(ran, "file")
            remark = "; ".join([covered, *held])
            yield Heading(2, test_id, "passed", judged.headline or remark)
            yield from _notes(evaluation, judged, QUIET)
            if judged.outcome in ("trade-off", "regression"):
                yield from filter(None, [_change_table(judged, plan.main_metric, QUIET)])
        else:
            yield Heading(2, test_id, judged.status)
            yield from section(evaluation, judged, verbosity)
    for name, cause in sorted(verdict.results.not_run.items()):
        yield Heading(2, name, "not judged")
        yield cause


def section(evaluation: Evaluation, verdict: Verdict, verbosity: int) -> Iterator[Block]:
    """It leads with what failed, and the command that comes next."""
    plan = evaluation.plan
    yield from map(Problem, verdict.problems)
    if verdict.headline:
        yield Headline(verdict.headline)
    yield f"{plan.setup.corpus}, {plan.coverage}; {plan.setup}"
    if changes := _change_table(verdict, plan.main_metric, verbosity):
        if verbosity == PAGE:
            yield Heading(3, "Losses and gains")
        yield changes
    if evaluation.files and verbosity != PAGE and (verbosity > QUIET or not verdict.headline):
        yield _dataset_table(evaluation)
    yield from _notes(evaluation, verdict, verbosity)
    varies = verdict.changes and any(entry.varies for entry in evaluation.entries.values())
    if varies and verbosity > QUIET:
        yield "before and after are means over the seeds; all other figures are the first seed's"
    yield from _alerts(evaluation, verbosity)
    if verbosity == PAGE:
        yield from _details(evaluation, verdict)
    elif verbosity == EVERY_FILE and (evaluation.files or evaluation.failures):
        yield _file_table(evaluation, verdict)
        yield from _left_out(evaluation)
    elif verbosity == TABLES or not plan.gated:
        thin = _left_out(evaluation)
        yield from thin[:MOST_LEFT_OUT]
        if len(thin) > MOST_LEFT_OUT:
            yield f"left out: {len(thin) - MOST_LEFT_OUT} more files"


def _notes(evaluation: Evaluation, verdict: Verdict, verbosity: int) -> Iterator[str]:
    hidden: list[str] = []
    if verbosity == QUIET and verdict.status in ("passed", "failed"):
        hidden += ALL_IS_WELL
        if evaluation.plan.gate and not verdict.new_baseline:
            hidden += AS_AT_THE_SAVE
    for finding in verdict.findings:
        if not finding.fails and finding.code not in hidden:
            yield from finding.text.splitlines()


def _alerts(evaluation: Evaluation, verbosity: int) -> Iterator[Block]:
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
        f"caught {caught:,} of {counted(incidents, 'incident')}, "
        f"and flagged {flagged:,} of {normal:,} normal rows"
    )
    if caught == incidents:
        return
    if "time_to_alert" in evaluation.plan.protocol.measured:
        yield "in time_to_alert, a missed incident counts as the whole time of its series"
    missed = [[name, *span] for name, one in alerts.items() for span in one.missed]
    rows = missed[: MOST_MISSED[verbosity]]
    if more := incidents - caught - len(rows):
        rows.append([f"and {more:,} more", "", ""])
    if verbosity == PAGE:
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


def _change_table(verdict: Verdict, main_metric: str, verbosity: int) -> Table | None:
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
    for level, most in MOST_ROWS.items():
        for worse, shown in zip((True, False), most, strict=True):
            moved = verdict.moved(level, worse=worse)
            if verbosity > QUIET:
                shown = 3 * shown + 3 if verbosity == TABLES else len(moved)
            rows += map(row, moved[:shown])
            if len(moved) > shown and (worse or verbosity > QUIET):
                result = "worse" if worse else "better"
                rows.append(
                    [f"and {counted(len(moved) - shown, f'more {level}')}", *[""] * 5, result]
                )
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
        members = [file for file in files if _counted_for(file)]
        sizes = [f"{len(members):,}", f"{sum(file.data.positives for file in members):,}"]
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
