"""From results to the verdict. pytest and every `tsbad` command call `judge`, once."""

from pytest_tsbad._base.errors import listed, some
from pytest_tsbad._engine.result import FileResult
from pytest_tsbad._gate.alerts import meaningless, threshold_notes
from pytest_tsbad._gate.floor import Floor, check_floor
from pytest_tsbad._gate.model import (
    DESELECTED,
    STOPPED,
    Evaluation,
    Plan,
    Results,
    RunVerdict,
    Status,
    Verdict,
)
from pytest_tsbad._gate.regression import (
    file_regression,
    judge_baseline,
    judge_save,
    with_kept_files,
)
from pytest_tsbad.metrics import METRICS


def judge(results: Results) -> RunVerdict:
    verdicts = {test_id: _judge_test(test) for test_id, test in results.tests.items()}
    problems = [*results.problems, *_nothing_judged(results)]
    statuses = {verdict.status for verdict in verdicts.values()}
    status: Status = "passed" if "passed" in statuses else "measured"
    if problems or "failed" in statuses:
        status = "failed"
    elif "not judged" in statuses or not statuses:
        status = "not judged"
    for verdict in verdicts.values():
        if verdict.new_baseline and status == "failed":
            verdict.new_baseline, verdict.status = None, "failed"
            verdict.problems.append("the baseline was not saved: other tests failed in this run")
    return RunVerdict(results, verdicts, problems, status)


def _nothing_judged(results: Results) -> list[str]:
    """Green means judged: of the gated tests that a run asked for, at least one has to run."""
    gated = {test_id: test for test_id, test in results.tests.items() if test.plan.gated}
    causes = dict(results.not_run)
    causes |= {name: f"skipped: {test.skipped}" for name, test in gated.items() if test.skipped}
    if not causes or gated.keys() - causes.keys():
        return []
    title = "tests with a floor or a baseline were asked for, and none was judged"
    return [listed(title, [f"{name}: {cause}" for name, cause in sorted(causes.items())])]


def file_problem(plan: Plan, name: str, result: FileResult) -> str | None:
    """Why one file's item fails. What is wrong with a whole baseline, `judge` says once."""
    return _forbidden_look_ahead(plan, name, result) or file_regression(plan, name, result)


def _judge_test(evaluation: Evaluation) -> Verdict:
    if evaluation.skipped is not None:
        return Verdict("not judged", notes=[f"skipped: {evaluation.skipped}"])
    plan, verdict = evaluation.plan, Verdict()
    _judge_coverage(evaluation, verdict)
    _judge_look_ahead(evaluation, verdict)
    if plan.gate and plan.saving and not evaluation.withheld and not verdict.problems:
        # With the files that stay, so that saving a few at a time gets round no floor.
        whole = with_kept_files(evaluation, plan.gate, verdict)
        _judge_floors(whole, verdict)
        _judge_alerts(whole, verdict)
        judge_save(whole, evaluation.files, plan.gate, verdict)
    else:
        _judge_floors(evaluation, verdict)
        _judge_alerts(evaluation, verdict)
        if plan.gate and not plan.saving:
            judge_baseline(evaluation, plan.gate, verdict)
    verdict.notes += threshold_notes(evaluation.files, plan.protocol)

    if verdict.problems:
        verdict.status = "failed"
    elif not plan.gated:
        verdict.status = "measured"
    elif evaluation.withheld:
        verdict.status = "not judged"
    return verdict


def _judge_coverage(evaluation: Evaluation, verdict: Verdict) -> None:
    plan, missing = evaluation.plan, evaluation.missing
    expected = len(plan.quick or plan.files)
    if evaluation.failures:
        failures = [f"{name}: {why}" for name, why in sorted(evaluation.failures.items())]
        title = f"{len(failures)} of {expected} files did not pass with a score"
        verdict.problems.append(listed(title, failures))
    if plan.quick:
        verdict.notes.append(f"a quick run: it judges {expected} of {len(plan.files)} files")
    if missing and plan.gated and not evaluation.withheld and not plan.saving:
        title = f"the aggregate is selected, but -k or --deselect left out {len(missing)} file(s)"
        advice = 'Select them too, or leave the aggregate out with -k "... and not aggregate"'
        verdict.problems.append(f"{listed(title, missing)}\n{advice}")
    if evaluation.withheld and plan.gated:
        verb = "ran" if evaluation.withheld == STOPPED else "were selected"
        causes = [f"only {expected - len(missing)} of {expected} files {verb}"] * bool(missing)
        if not missing or evaluation.withheld != DESELECTED:
            causes.append(evaluation.withheld)
        if _open_floors(evaluation):
            verdict.notes.append(f"floors not judged: {'; '.join(causes)}")
        if plan.gate:
            what = "baseline not saved" if plan.saving else "baseline's aggregate not judged"
            verdict.notes.append(f"{what}: {'; '.join(causes)}")


def _open_floors(evaluation: Evaluation) -> list[Floor]:
    """The floors that this run cannot judge."""
    plan, complete = evaluation.plan, evaluation.complete_datasets.keys()
    whole = not evaluation.withheld and complete == set(plan.files.values())
    return [f for f in plan.floors if not (complete >= set(f.datasets) if f.datasets else whole)]


def _judge_floors(evaluation: Evaluation, verdict: Verdict) -> None:
    unjudged, by_dataset = _open_floors(evaluation), evaluation.by_dataset
    for floor in evaluation.plan.floors:
        if floor not in unjudged:
            problems, notes = check_floor(floor, by_dataset, evaluation.plan.floors)
            verdict.problems += problems
            verdict.notes += notes
    if unjudged and evaluation.plan.quick:
        verdict.notes.append("floors not judged: they need every file")


def _judge_alerts(evaluation: Evaluation, verdict: Verdict) -> None:
    """Fail the floors and the baseline on a threshold's metrics, if the alerts mean nothing."""
    plan, files, unjudged = evaluation.plan, evaluation.files, _open_floors(evaluation)
    gates = [(floor.datasets, floor.metric) for floor in plan.floors if floor not in unjudged]
    if plan.gate and not (evaluation.withheld or evaluation.failures):
        gates += [((), metric) for metric in plan.gate.tolerance.metrics]
    scopes: dict[tuple[str, ...], dict[str, None]] = {}
    for datasets, metric in gates:
        if METRICS[metric].needs_threshold:
            scopes.setdefault(datasets, {})[metric] = None
    for datasets, gated in scopes.items():
        own = {name: file for name, file in files.items() if plan.files[name] in datasets}
        # On healthy series it is right to flag nothing, so the others have to tell.
        healthy = not any(file.positives for file in own.values())
        if cause := meaningless(files if healthy else own, gated):
            place = f" on {', '.join(datasets)}" * bool(datasets)
            verdict.problems.append(f"{', '.join(gated)}{place} cannot pass: {cause}")


def _forbidden_look_ahead(plan: Plan, name: str, result: FileResult) -> str | None:
    found = result.look_ahead
    if not plan.causal or found is None or found.kind == "none":
        return None
    return f"no score may depend on later rows, but on {name}: {found}: {found.explanation}"


def _judge_look_ahead(evaluation: Evaluation, verdict: Verdict) -> None:
    plan = evaluation.plan
    tried = {name: evaluation.files[name] for name in plan.probed if name in evaluation.files}
    leaks = [leak for name in tried if (leak := _forbidden_look_ahead(plan, name, tried[name]))]
    found = [result.look_ahead for result in tried.values() if result.look_ahead]
    if leaks:
        verdict.problems.append(leaks[0])
    elif found:
        gravity = ("none", "unknown", "rows", "whole")
        worst = max(found, key=lambda one: (gravity.index(one.kind), one.rows))
        verdict.notes.append(
            f"the detector {worst}" if worst.kind != "unknown" else f"{worst}: {worst.explanation}"
        )
    elif plan.probed and evaluation.files:
        verdict.notes.append(f"look-ahead not judged: it is tried on {some(plan.probed)}")
