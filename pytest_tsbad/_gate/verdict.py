"""From results to the verdict. pytest and every `tsbad` command call `judge`, once."""

from collections.abc import Iterator, Mapping

from pytest_tsbad._base.errors import listed, some
from pytest_tsbad._engine.result import FileResult
from pytest_tsbad._gate.alerts import meaningless, threshold_notes
from pytest_tsbad._gate.baseline import Entry, File
from pytest_tsbad._gate.explain import what_else_changed, worst_seed
from pytest_tsbad._gate.findings import Finding, note
from pytest_tsbad._gate.floor import Floor, check_floor
from pytest_tsbad._gate.model import Evaluation, Plan, Results, RunVerdict, Verdict
from pytest_tsbad._gate.outcome import one_look_ahead
from pytest_tsbad._gate.regression import file_regression, judge_baseline
from pytest_tsbad._gate.save import judge_save, kept_entries
from pytest_tsbad.metrics import METRICS

WITHHELD = {
    "deselected": "the aggregate item was deselected",
    "shard": "`tsbad merge` judges all shards together",
    "stopped": "the run stopped early",
}


def judge(results: Results) -> RunVerdict:
    tests = {test_id: _judge_test(test, results) for test_id, test in results.tests.items()}
    run = RunVerdict(results, tests, findings=[*results.findings, *_nothing_judged(results)])
    statuses = {verdict.status for verdict in tests.values()}
    if run.problems or "failed" in statuses:
        run.status = "failed"
    elif "not judged" in statuses or not statuses:
        run.status = "not judged"
    elif "passed" not in statuses:
        run.status = "measured"
    for verdict in tests.values():
        if verdict.new_baseline and run.status == "failed":
            verdict.new_baseline, verdict.status = None, "failed"
            text = "the baseline was not saved: other tests failed in this run"
            verdict.findings.append(Finding("not-saved", text))
    return run


def _nothing_judged(results: Results) -> Iterator[Finding]:
    """Green means judged: of the gated tests that a run asked for, at least one has to run."""
    gated = {test_id: test for test_id, test in results.tests.items() if test.plan.gated}
    causes = dict(results.not_run)
    for name, test in gated.items():
        if test.skipped is not None:
            causes[name] = f"skipped: {test.skipped}"
    if causes and not gated.keys() - causes.keys():
        title = "tests with a floor or a baseline were asked for, and none was judged"
        lines = [f"{name}: {cause}" for name, cause in sorted(causes.items())]
        yield Finding("nothing-judged", listed(title, lines))


def file_problem(plan: Plan, name: str, result: FileResult) -> Finding | None:
    """Why one file's item fails. What is wrong with a whole baseline, `judge` says once."""
    leak = _forbidden_look_ahead(plan, name, result)
    return leak or file_regression(plan, name, Entry.of(result, plan.files[name]))


def _judge_test(evaluation: Evaluation, run: Results) -> Verdict:
    if evaluation.skipped is not None:
        skipped = note("not-judged", f"skipped: {evaluation.skipped}")
        return Verdict("not judged", findings=[skipped])
    if evaluation.withheld == "replay":
        text = f"a replay under seed {run.seed}: it judges no floor and no baseline"
        return Verdict("not judged", findings=[note("replay", text)])
    plan, gate = evaluation.plan, evaluation.plan.gate
    files: dict[str, File] = {
        name: file for name, file in evaluation.files.items() if name not in evaluation.failures
    }
    verdict = Verdict(findings=[*_coverage(evaluation, files), *_look_ahead(evaluation)])
    packages = run.stamp.packages if run.stamp else {}
    if gate and plan.saving and not evaluation.withheld and not verdict.problems:
        # With the files that stay, so that saving a few at a time gets round no floor.
        kept = kept_entries(evaluation, gate, verdict)
        verdict.findings += _floors_and_alerts(evaluation, {**kept, **files})
        judge_save(evaluation, kept, gate, verdict, packages)
    else:
        verdict.findings += _floors_and_alerts(evaluation, files)
        if gate and not plan.saving:
            judge_baseline(evaluation, gate, verdict)
    if gate and gate.baseline:
        failed = bool(verdict.problems)
        verdict.findings += what_else_changed(
            gate.baseline, evaluation.detector, packages, failed=failed
        )
        losses = [one for one in verdict.moved("file", worse=True) if one.name in evaluation.files]
        if failed and losses:
            name = losses[0].name
            arguments = (
                [evaluation.nodeids[name], *run.corpus_options]
                if name in evaluation.nodeids
                else []
            )
            verdict.findings.append(
                worst_seed(gate, losses[0], evaluation.entries[name], arguments)
            )
    verdict.findings += threshold_notes(evaluation.files, plan.protocol)

    if verdict.problems:
        verdict.status = "failed"
    elif not plan.gated:
        verdict.status = "measured"
    elif evaluation.withheld:
        verdict.status = "not judged"
    return verdict


def _coverage(evaluation: Evaluation, files: Mapping[str, File]) -> Iterator[Finding]:
    plan, missing, withheld = evaluation.plan, evaluation.missing, evaluation.withheld
    expected = len(plan.quick or plan.files)
    if evaluation.failures:
        failures = [f"{name}: {why}" for name, why in sorted(evaluation.failures.items())]
        title = f"{len(failures)} of {expected} files did not pass with a score"
        yield Finding("files-failed", listed(title, failures))
    if causes := [f"{name}: {why}" for name, why in plan.one_sided.items()]:
        title = f"{len(causes)} series not judged"
        yield note("series-not-judged", listed(title, causes, most=len(causes)))
    if plan.quick:
        yield note("quick", f"a quick run: it judges {expected} of {len(plan.files)} files")
    if missing and plan.gated and not withheld and not plan.saving:
        title = "the aggregate is selected, but -k or --deselect left out these files"
        advice = 'Select them too, or leave the aggregate out with -k "... and not aggregate"'
        yield Finding("files-deselected", listed(title, missing)).advising(advice)
    if withheld and plan.gated:
        causes = []
        if missing:
            verb = "ran" if withheld == "stopped" else "were selected"
            causes.append(f"only {expected - len(missing)} of {expected} files {verb}")
        if not missing or withheld != "deselected":
            causes.append(WITHHELD[withheld])
        if len(_floors_at_hand(evaluation, files)) < len(plan.floors):
            yield note("not-judged", f"floors not judged: {'; '.join(causes)}")
        if plan.gate:
            what = "baseline not saved" if plan.saving else "baseline's aggregate not judged"
            yield note("not-judged", f"{what}: {'; '.join(causes)}")


def _floors_at_hand(evaluation: Evaluation, files: Mapping[str, File]) -> list[Floor]:
    """Those that the files are enough for."""
    plan = evaluation.plan
    complete = plan.complete_datasets(files).keys()
    whole = not evaluation.withheld and files.keys() >= plan.files.keys()
    return [f for f in plan.floors if (complete >= set(f.datasets) if f.datasets else whole)]


def _floors_and_alerts(evaluation: Evaluation, files: Mapping[str, File]) -> Iterator[Finding]:
    plan, floors = evaluation.plan, _floors_at_hand(evaluation, files)
    for floor in floors:
        yield from check_floor(floor, plan.by_dataset(files), plan.floors)
    if plan.quick and len(floors) < len(plan.floors):
        yield note("not-judged", "floors not judged: they need every file")

    # The floors and the baseline on a threshold's metrics fail if the alerts mean nothing.
    gates = [(floor.datasets, floor.metric) for floor in floors]
    if plan.gate and not (evaluation.withheld or evaluation.failures):
        gates += [((), metric) for metric in plan.gate.tolerance.metrics]
    scopes: dict[tuple[str, ...], dict[str, None]] = {}
    for datasets, metric in gates:
        if METRICS[metric].needs_threshold:
            scopes.setdefault(datasets, {})[metric] = None
    for datasets, gated in scopes.items():
        own = {name: file for name, file in files.items() if plan.files[name] in datasets}
        # On healthy series it is right to flag nothing, so the others have to tell.
        healthy = not any(file.data.positives for file in own.values())
        if cause := meaningless(files if healthy else own, gated):
            place = f" on {', '.join(datasets)}" if datasets else ""
            yield Finding("alerts-meaningless", f"{', '.join(gated)}{place} cannot pass: {cause}")


def _forbidden_look_ahead(plan: Plan, name: str, result: FileResult) -> Finding | None:
    found = result.look_ahead
    if not plan.causal or found is None or found.kind == "none":
        return None
    text = f"no score may depend on later rows, but on {name}: {found}: {found.explanation}"
    return Finding("forbidden-look-ahead", text)


def _look_ahead(evaluation: Evaluation) -> Iterator[Finding]:
    plan = evaluation.plan
    tried = {name: evaluation.files[name] for name in plan.probed if name in evaluation.files}
    leaks = [leak for name in tried if (leak := _forbidden_look_ahead(plan, name, tried[name]))]
    found = one_look_ahead(tried.values())
    if leaks:
        yield leaks[0]
    elif found and found.kind == "unknown":
        yield note("look-ahead", f"{found}: {found.explanation}")
    elif found:
        yield note("look-ahead" if found.found else "no-look-ahead", f"the detector {found}")
    elif plan.probed and evaluation.files:
        yield note("not-judged", f"look-ahead not judged: it is tried on {some(plan.probed)}")
