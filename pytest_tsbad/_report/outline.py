"""What a report of one run says, and in which order: the verdict first."""

from collections.abc import Iterable, Iterator, Mapping

from pytest_tsbad._report.blocks import Block, Heading, Plot, Problem
from pytest_tsbad._report.tables import Table, caption, dataset_table, figures, left_out
from pytest_tsbad._results.average import shortfall
from pytest_tsbad._results.comparison import main_metric
from pytest_tsbad._results.gate import Change
from pytest_tsbad._results.model import Evaluation, Results
from pytest_tsbad._results.verdict import Verdict, judge, overall
from pytest_tsbad.metrics import METRICS

MOST_PLOTTED = 5  # of the most regressed files, and again of the worst
MOST_CHANGES = 4  # of datasets, and again of files
GRAVITY = ("failed", "not judged", "passed", "measured")


def outline(results: Results, *, detailed: bool) -> Iterator[Block]:
    """Without `detailed`, a summary whose length does not grow with the number of files."""
    verdicts = {test_id: judge(evaluation) for test_id, evaluation in results.tests.items()}
    statuses = [verdict.status for verdict in verdicts.values()]
    counts = [f"{statuses.count(status)} {status}" for status in GRAVITY if status in statuses]
    yield Heading(1, "Anomaly detection", overall(results))
    shard = "; shard {} of {}".format(*results.shard) if results.shard else ""
    yield f"Tests: {', '.join(counts) or 'none ran'}. Seed {results.seed}{shard}."
    yield from map(Problem, results.problems)
    yield from results.notes

    for test_id in sorted(verdicts, key=lambda name: (GRAVITY.index(verdicts[name].status), name)):
        evaluation, verdict = results.tests[test_id], verdicts[test_id]
        yield Heading(2, test_id, verdict.status)
        yield caption(evaluation)
        yield from map(Problem, verdict.problems)
        yield from verdict.notes
        if detailed:
            yield from _details(evaluation, verdict)
        elif evaluation.files:
            yield dataset_table(evaluation)
            if count := len(left_out(evaluation)):
                yield f"{count} file(s) left out, with too few positives or no negatives"


def _details(evaluation: Evaluation, verdict: Verdict) -> Iterator[Block]:
    worse = [change for change in verdict.changes if change.worse]
    regressed = _largest(change for change in worse if change.level == "file")
    if worse:
        datasets = _largest(change for change in worse if change.level == "dataset")
        whole = [change for change in verdict.changes if change.level == "aggregate"]
        yield Heading(3, "Largest drops")
        largest = [
            *list(datasets.values())[:MOST_CHANGES],
            *list(regressed.values())[:MOST_CHANGES],
        ]
        yield _change_table(largest, whole)
    drops = {
        name: f"{METRICS[change.metric].title} {change.before:.3f} → {change.after:.3f}"
        for name, change in regressed.items()
    }
    yield from _plots("Most regressed files", evaluation, drops)
    if evaluation.files:
        yield Heading(3, "Datasets")
        yield dataset_table(evaluation)
        yield from _plots("Worst files", evaluation, _worst(evaluation))
    if evaluation.files or evaluation.failures:
        yield Heading(3, "Files")
        yield _file_table(evaluation, verdict)
        yield from left_out(evaluation)


def _largest(changes: Iterable[Change]) -> dict[str, Change]:
    """Each name's largest drop, from changes that come largest first."""
    largest: dict[str, Change] = {}
    for change in changes:
        largest.setdefault(change.name, change)
    return largest


def _outcome(change: Change) -> str:
    return "worse" if change.worse else "better" if change.better else ""


def _change_table(parts: list[Change], whole: list[Change]) -> Table:
    def row(change: Change) -> list[str]:
        values = [f"{value:.3f}" for value in (change.before, change.after, change.limit)]
        moved = f"{change.after - change.before:+.3f}"
        return [change.name, METRICS[change.metric].title, *values, moved, _outcome(change)]

    headings = ["dataset or file", "metric", "before", "after", "limit", "change", "result"]
    return Table(headings, list(map(row, parts)), list(map(row, whole)))


def _worst(evaluation: Evaluation) -> dict[str, str]:
    """A caption for each file that counts, worst first."""
    metric = main_metric(evaluation.plan)
    files = {name: file for name, file in sorted(evaluation.files.items()) if not file.left_out}
    order = sorted(files, key=lambda name: -shortfall(metric, files[name].metrics[metric], 0))
    return {
        name: f"{METRICS[metric].title} {files[name].metrics[metric]:.3f}, "
        f"chance {files[name].chance[metric]:.3f}"
        for name in order
    }


def _plots(title: str, evaluation: Evaluation, captions: Mapping[str, str]) -> Iterator[Block]:
    if names := [name for name in captions if name in evaluation.traces][:MOST_PLOTTED]:
        yield Heading(3, title)
        yield from (Plot(name, captions[name], evaluation.traces[name]) for name in names)


def _file_table(evaluation: Evaluation, verdict: Verdict) -> Table:
    metrics = evaluation.plan.protocol.measured
    changes = [change for change in verdict.changes if change.level == "file"]
    # Each line overrides the one before it with something graver.
    outcomes = {name: "left out" for name, file in evaluation.files.items() if file.left_out}
    outcomes |= {change.name: "better" for change in changes if change.better}
    outcomes |= dict.fromkeys(evaluation.failures, "failed")
    outcomes |= {change.name: "worse" for change in changes if change.worse}

    def row(name: str) -> list[str]:
        cells = ["-"] * (len(metrics) + 4)
        if file := evaluation.files.get(name):
            sizes = [f"{size:,}" for size in (file.rows, file.dims, file.positives)]
            seconds = "-" if file.seconds is None else f"{file.seconds:.3f}"
            shown = figures(file.metrics, metrics)
            if "pa_f1" in file.metrics:  # alone, it would flatter a coin flip
                shown[metrics.index("pa_f1")] += f" (chance {file.chance['pa_f1']:.3f})"
            cells = [*sizes, *shown, seconds]
        return [name, *cells, outcomes.get(name, "")]

    titles = [METRICS[metric].title for metric in metrics]
    return Table(
        ["file", "rows", "dims", "positives", *titles, "seconds", "result"],
        [row(name) for name in sorted({*evaluation.files, *evaluation.failures})],
    )
