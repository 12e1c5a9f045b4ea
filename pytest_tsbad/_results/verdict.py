"""Judging a test's results against its floors and baseline."""

from dataclasses import dataclass, field
from typing import Literal

from pytest_tsbad._errors import some
from pytest_tsbad._results.floor import FloorCheck, check_floor
from pytest_tsbad._results.gate import Change, Gate
from pytest_tsbad._results.model import Evaluation, Plan, Results
from pytest_tsbad.protocol import FileResult

# "measured": the test has no floor and no baseline, so nothing could fail.
Status = Literal["failed", "not judged", "passed", "measured"]

SAVE = "run the same pytest command with --tsb-ad-save-baseline"
MOST_LISTED = 10


@dataclass
class Verdict:
    status: Status = "passed"
    problems: list[str] = field(default_factory=list)  # why it failed; each may span lines
    notes: list[str] = field(default_factory=list)  # what held, and what was not judged
    floors: list[FloorCheck] = field(default_factory=list)
    changes: list[Change] = field(default_factory=list)  # against the baseline, largest drop first


def judge_file(plan: Plan, name: str, result: FileResult) -> str | None:
    """Why one file fails against the baseline. What is wrong with all of it, `judge` says once."""
    if plan.gate is None or plan.gate.unusable(plan.setup):
        return None
    if cause := plan.gate.unknown(name, result):
        return _stale(cause)
    if worse := [change for change in plan.gate.file_changes(name, result) if change.worse]:
        return _listed("detection got worse than its baseline", worse) + _accept()
    return None


def judge(evaluation: Evaluation) -> Verdict:
    if evaluation.skipped is not None:
        return Verdict("not judged", notes=[f"skipped: {evaluation.skipped}"])
    plan, verdict = evaluation.plan, Verdict()
    if evaluation.failures:
        failures = [f"{name}: {why}" for name, why in sorted(evaluation.failures.items())]
        title = f"{len(failures)} of {len(plan.files)} files did not pass with a score"
        verdict.problems.append(_listed(title, failures))

    withheld = evaluation.withheld
    if evaluation.unselected:
        ran = len(plan.files) - len(evaluation.unselected)
        withheld = f"only {ran} of {len(plan.files)} files were selected"
        withheld += f"; {evaluation.withheld}" if evaluation.withheld else ""
    complete = not withheld and not evaluation.failures
    if plan.judged and withheld:
        what = ["floors"] * bool(plan.floors) + ["baseline aggregates"] * bool(plan.gate)
        verdict.notes.append(f"{' and '.join(what)} not judged: {withheld}")

    if complete:
        by_dataset = evaluation.by_dataset
        verdict.floors = [check_floor(floor, by_dataset) for floor in plan.floors]
    for check in verdict.floors:
        (verdict.notes if check.passed else verdict.problems).append(check.message)
        verdict.notes += filter(None, [check.warning])
    if plan.gate:
        _judge_baseline(evaluation, plan.gate, complete, verdict)

    if verdict.problems:
        verdict.status = "failed"
    elif not plan.judged:
        verdict.status = "measured"
    elif not complete:
        verdict.status = "not judged"
    return verdict


def overall(results: Results) -> Status:
    """The gravest of the tests' verdicts."""
    statuses = {judge(evaluation).status for evaluation in results.tests.values()}
    if results.problems or "failed" in statuses:
        return "failed"
    if "not judged" in statuses or not statuses:
        return "not judged"
    return "passed" if "passed" in statuses else "measured"


def _judge_baseline(evaluation: Evaluation, gate: Gate, complete: bool, verdict: Verdict) -> None:
    plan = evaluation.plan
    if cause := gate.unusable(plan.setup):
        verdict.problems.append(_stale(cause))
        return
    assert gate.baseline is not None
    causes = []
    if gone := sorted(gate.baseline.files.keys() - plan.files.keys()):
        causes.append(f"the baseline {gate.path} has files that this run lacks: {some(gone)}")
    for name, result in sorted(evaluation.files.items()):
        if cause := gate.unknown(name, result):
            causes.append(cause)
        else:
            verdict.changes += gate.file_changes(name, result)
    if causes:
        verdict.problems.append(_stale(_listed("the baseline does not fit the corpus", causes)))
    elif complete:
        for dataset, files in evaluation.by_dataset.items():
            verdict.changes += gate.group_changes("dataset", dataset, files)
        whole = gate.group_changes("aggregate", "all files", evaluation.files)
        verdict.changes += whole
        if not whole:
            verdict.problems.append("no file has enough positives and negatives to be judged")

    verdict.changes.sort(key=lambda change: -change.drop)
    worse = [change for change in verdict.changes if change.worse]
    better = [change for change in reversed(verdict.changes) if change.better]
    if worse:
        verdict.problems.append(_regressions(worse))
    elif verdict.changes and not causes:
        blind = sum(change.cannot_fail for change in verdict.changes)
        held = f"{len(verdict.changes)} figures are within the limits of {gate.path}"
        if blind == len(verdict.changes) and complete:
            verdict.problems.append(
                f"the baseline {gate.path} can catch nothing: the detector is so noisy, "
                "or so poor, that every limit is 0 or less"
            )
        else:
            verdict.notes.append(held + f" ({blind} too low or noisy to fail)" * bool(blind))
        if better:
            verdict.notes.append(
                f"{len(better)} of them clearly improved, such as {better[0]}. "
                f"To keep the gain, {SAVE}"
            )


def _regressions(worse: list[Change]) -> str:
    """The largest drops at each level. A name shows its worst metric only."""
    sections = ["detection got worse than its baseline"]
    for level in ("aggregate", "dataset", "file"):
        firsts: dict[str, Change] = {}
        for change in worse:
            if change.level == level:
                firsts.setdefault(change.metric if level == "aggregate" else change.name, change)
        if firsts:
            title = "as a whole" if level == "aggregate" else f"in {len(firsts)} {level}(s)"
            sections.append(_listed(title, list(firsts.values())))
    return "\n".join(sections) + _accept()


def _listed(title: str, entries: list[str] | list[Change]) -> str:
    lines = [f"{title}:", *map(str, entries[:MOST_LISTED])]
    if len(entries) > MOST_LISTED:
        lines.append(f"and {len(entries) - MOST_LISTED} more")
    return "\n  ".join(lines)


def _stale(cause: str) -> str:
    return f"{cause}\nTo record a new baseline, {SAVE}"


def _accept() -> str:
    return f"\nIf that is intended, {SAVE}"
