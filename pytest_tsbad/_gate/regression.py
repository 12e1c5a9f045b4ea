"""The baseline's part of a verdict: judging a run by it, or deciding whether to replace it."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from pytest_tsbad._base.errors import listed, some
from pytest_tsbad._engine.cost import CostChange, compare_costs, describe_costs
from pytest_tsbad._engine.result import FileResult
from pytest_tsbad._gate.average import counts
from pytest_tsbad._gate.baseline import Baseline, stored
from pytest_tsbad._gate.floor import honest
from pytest_tsbad._gate.limits import Change, Limits, Tolerance
from pytest_tsbad._gate.model import Evaluation, Gate, Plan, Verdict
from pytest_tsbad._gate.sensitivity import sees_nothing, sensitivity
from pytest_tsbad.metrics import METRICS

Files = Mapping[str, FileResult]

SAVE = "run the same pytest command with --tsb-ad-save-baseline"
ACCEPT = "run the same pytest command with --tsb-ad-accept"
WORSE = "detection got worse than its baseline"
BLIND = "the baseline can catch nothing: the detector is too noisy, or too poor"
UNMETERED = (
    "max_slowdown and max_memory need the detector's cost, in the baseline and in this run. "
    "tsb_ad.evaluate() measures it, and tsb_ad.record() cannot"
)


def file_regression(plan: Plan, name: str, result: FileResult) -> str | None:
    """Why one file fails its baseline."""
    gate = plan.gate
    if gate is None or plan.saving or gate.unusable(plan.setup):
        return None
    if cause := gate.misfit(name, result):
        return _stale(cause)
    if leak := _new_look_ahead(gate.limits.baseline, name, result):
        return _unless_intended([leak])
    worse = [change for change in gate.limits.file_changes(name, result) if change.worse]
    return _unless_intended([listed(WORSE, worse)]) if worse else None


def judge_baseline(evaluation: Evaluation, gate: Gate, verdict: Verdict) -> None:
    plan = evaluation.plan
    if cause := gate.unusable(plan.setup):
        if gate.problem:
            verdict.problems.append(f"{cause}\nRestore it. To replace it unseen, {ACCEPT}")
        elif gate.baseline and not _shared_metrics(plan, gate):
            verdict.problems.append(f"{cause}\nTo replace it unseen, {ACCEPT}")
        else:
            verdict.problems.append(_stale(cause))
        return
    for gone in _lacking(plan, gate):
        advice = f"Run on the whole corpus. If they are gone for good, {ACCEPT}"
        verdict.problems.append(f"{gone}\n{advice}")
    misfits = {name: gate.misfit(name, result) for name, result in sorted(evaluation.files.items())}
    if causes := [cause for cause in misfits.values() if cause]:
        verdict.problems.append(_stale(listed("the baseline does not fit the corpus", causes)))
    fitting = {name: evaluation.files[name] for name, cause in misfits.items() if not cause}
    if faults := _compare(replace(evaluation, files=fitting), gate.limits, verdict):
        verdict.problems.append(_unless_intended(faults))
    elif _unmetered(gate, [*fitting.values(), *gate.limits.baseline.files.values()]):
        verdict.problems.append(_stale(UNMETERED))
    elif sees_nothing(gate.limits):
        verdict.problems.append(BLIND)
    elif any(change.better for change in verdict.changes):
        verdict.notes.append(f"some figures clearly improved. To keep the gain, {SAVE}")


def with_kept_files(evaluation: Evaluation, gate: Gate, verdict: Verdict) -> Evaluation:
    """A save of some files keeps the baseline's other files. This adds them to its results."""
    plan, missing = evaluation.plan, evaluation.missing
    if not missing or not (gate.baseline or gate.problem):
        return evaluation
    cause = gate.unusable(plan.setup)
    if not cause:
        old = gate.limits.baseline
        if gate.same_seeds and set(old.metrics) == set(plan.protocol.measured):
            kept = {name: old.files[name] for name in missing if name in old.files}
            return replace(evaluation, files=kept | evaluation.files)
        cause = f"the baseline {gate.path} has other seeds or metrics"
    verdict.problems.append(f"{cause}\nSo a part of it cannot be replaced: select every file")
    return evaluation


def judge_save(whole: Evaluation, ran: Files, gate: Gate, verdict: Verdict) -> None:
    """Put the new baseline into the verdict, unless that has problems or the old one forbids it."""
    plan = whole.plan
    faults = _against_saving(whole, gate, verdict)
    if faults and gate.mode == "accept":
        verdict.notes += [f"accepted: {fault}" for fault in faults]
    elif faults:
        verdict.problems.append(_unless_intended(faults))

    metrics = gate.tolerance.metrics
    counted = [file for file in whole.files.values() if any(counts(file, m) for m in metrics)]
    if not counted:
        verdict.problems.append("no file has enough positives and negatives for a baseline")
    elif all(file.constant for file in counted) and any(file.positives for file in counted):
        verdict.problems.append("every file's scores are constant, so nothing could get worse")
    elif _unmetered(gate, ran.values()):
        verdict.problems.append(UNMETERED)
    elif not verdict.problems:
        files = whole.files | _entries(ran, plan, gate)
        datasets = {name: plan.files[name] for name in files}
        baseline = Baseline(plan.setup, gate.seeds, files, datasets, gate.shared_seeds)
        limits = Limits(baseline, gate.tolerance)
        if not sees_nothing(limits):
            verdict.new_baseline = baseline
            verdict.notes += sensitivity(limits)
            return
        verdict.problems.append(BLIND)
    verdict.problems.insert(0, f"the baseline {gate.path} was not saved")


def _against_saving(evaluation: Evaluation, gate: Gate, verdict: Verdict) -> list[str]:
    """What the old baseline has against a save.

    Its figures count even if the protocol or the data has changed, which might else hide a fault.
    """
    old, plan = gate.baseline, evaluation.plan
    if old is None:
        verdict.notes += _cost_note(evaluation.files)
        return [gate.problem] if gate.problem else []
    faults = _lacking(plan, gate)
    if shared := _shared_metrics(plan, gate):
        known = {
            name: result
            for name, result in evaluation.files.items()
            if name in old.files and (not result.left_out) == (not old.files[name].left_out)
        }
        both = replace(plan, files={name: plan.files[name] for name in known})
        limits = Limits(old, replace(gate.tolerance, metrics=shared))
        faults += _compare(Evaluation(both, known), limits, verdict)
    else:
        faults.append(
            f"the baseline {gate.path} holds none of the metrics, so it cannot judge them"
        )
    return faults


def _entries(files: Files, plan: Plan, gate: Gate) -> dict[str, FileResult]:
    """An unchanged file keeps its entry, so that a baseline's diff shows only what changed."""
    entries = {
        name: stored(replace(result, reruns=result.reruns[: len(gate.seeds) - 1]))
        for name, result in files.items()
    }
    old = {name: entry for name in files if (entry := plan.reusable(name, files[name]))}
    change = _cost_change({name: files[name] for name in old}, old)
    new_costs = change is None or change.large or _over_budget(change, gate.tolerance)
    for name, entry in old.items():
        cost = files[name].cost if new_costs or not entry.cost else entry.cost
        entries[name] = replace(entry, cost=cost, look_ahead=files[name].look_ahead)
    return entries


def _compare(evaluation: Evaluation, limits: Limits, verdict: Verdict) -> list[str]:
    """Put the changes since the baseline into the verdict, and return what fails."""
    files, baseline = dict(sorted(evaluation.files.items())), limits.baseline
    if not files:
        return []
    for name, result in files.items():
        verdict.changes += limits.file_changes(name, result)
    for dataset, group in evaluation.complete_datasets.items():
        verdict.changes += limits.group_changes("dataset", dataset, group)
    complete = not (evaluation.withheld or evaluation.missing or evaluation.failures)
    title = f"these {len(files)} files" if evaluation.plan.quick else "all files"
    whole = limits.group_changes("aggregate", title, files) if complete else []
    verdict.changes = sorted([*verdict.changes, *whole], key=lambda change: -change.drop)

    same = [name for name, result in files.items() if limits.unchanged(name, result)]
    main = [change for change in whole if change.metric == evaluation.plan.main_metric] or whole
    verdict.headline = _headline(verdict, len(files), len(same), main[:1])
    faults = [leak for name in files if (leak := _new_look_ahead(baseline, name, files[name]))][:1]
    if any(change.worse for change in verdict.changes):
        worse = {level: len(verdict.moved(level, worse=True)) for level in ("file", "dataset")}
        places = [f"in {count} {level}(s)" for level, count in worse.items() if count]
        places += ["as a whole"] * any(change.worse for change in whole)
        faults.append(f"{WORSE}: {', '.join(places)}")  # the reports add a table of the figures
    if suspects := max((change.suspects for change in verdict.changes), key=len, default=()):
        title = "each of these files passes, but too many fell under nearly every seed for luck"
        faults.append(f"{title}: {some(suspects)}")

    cost = _cost_change(files, baseline.files)
    # Only for the whole test: a few files take too little time to be judged by.
    if cost and complete and (bounds := _over_budget(cost, limits.tolerance)):
        return [*faults, f"{cost}, which is over {' and '.join(bounds)}"]
    verdict.notes += [str(cost)] if cost else _cost_note(files)
    return faults


def _headline(verdict: Verdict, files: int, unchanged: int, whole: Sequence[Change]) -> str:
    if unchanged == files:
        return f"no score changed in {files} file(s)"
    worse = {change.name for change in verdict.moved("file", worse=True)}
    better = {change.name for change in verdict.moved("file", worse=False)} - worse
    tally = f"{len(worse)} file(s) worse, {len(better)} better"
    if rest := files - unchanged - len(worse) - len(better):
        tally += f", {rest} within noise"
    headline = f"{tally}, {unchanged} unchanged"
    for change in whole:
        show = METRICS[change.metric].show
        headline += f"; {change.metric} {show(change.before, 4)} -> {show(change.after, 4)}"
    return headline


def _new_look_ahead(baseline: Baseline, name: str, result: FileResult) -> str | None:
    before, after = baseline.files[name].look_ahead, result.look_ahead
    if not before or not after or not after.further_than(before):
        return None
    return (
        f"the detector reads later rows, which flatters every metric. On {name} it {after}, "
        f"where the baseline's {before}: {after.explanation}"
    )


def _cost_change(files: Files, before: Files) -> CostChange | None:
    costs = ((before[name].cost, result.cost) for name, result in files.items())
    pairs = [(old, new) for old, new in costs if old and new]
    return compare_costs(pairs) if pairs else None


def _cost_note(files: Files) -> list[str]:
    costs = [result.cost for result in files.values() if result.cost]
    return [describe_costs(costs)] if costs else []


def _over_budget(change: CostChange, tolerance: Tolerance) -> list[str]:
    bounds = {
        "max_slowdown": (change.slowdown, tolerance.max_slowdown or math.inf),
        "max_memory": (change.memory_growth, tolerance.max_memory or math.inf),
    }
    return [f"{name}={bound:g}" for name, (ratio, bound) in bounds.items() if ratio > bound]


def _unmetered(gate: Gate, files: Iterable[FileResult]) -> bool:
    bounded = gate.tolerance.max_slowdown or gate.tolerance.max_memory
    return bool(bounded) and any(file.cost is None for file in files)


def _shared_metrics(plan: Plan, gate: Gate) -> tuple[str, ...]:
    """By which the old baseline judges a save: the gated ones, or else any honest one it holds."""
    held = honest(gate.limits.baseline.metrics)
    gated = tuple(metric for metric in gate.tolerance.metrics if metric in held)
    return gated or tuple(metric for metric in plan.protocol.measured if metric in held)


def _lacking(plan: Plan, gate: Gate) -> list[str]:
    gone = sorted(gate.limits.baseline.files.keys() - plan.files.keys())
    return [f"the baseline {gate.path} has files that this run lacks: {some(gone)}"] if gone else []


def _stale(cause: str) -> str:
    return f"{cause}\nTo record a new baseline, {SAVE}"


def _unless_intended(faults: Sequence[str]) -> str:
    return "\n".join([*faults, f"If that is intended, {ACCEPT}"])
