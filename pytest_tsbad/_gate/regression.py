"""Judging a run by its baseline."""

from collections.abc import Mapping, Sequence

from pytest_tsbad._base.errors import listed, some
from pytest_tsbad._gate.baseline import Entry
from pytest_tsbad._gate.cost import judge_cost, lacking_cost
from pytest_tsbad._gate.findings import Finding, note
from pytest_tsbad._gate.fit import misfit
from pytest_tsbad._gate.floor import honest
from pytest_tsbad._gate.limits import Change, Limits
from pytest_tsbad._gate.model import Evaluation, Gate, Plan, Verdict
from pytest_tsbad._gate.sensitivity import sees_nothing
from pytest_tsbad.metrics import METRICS

SAVE = "run the same pytest command with --tsb-ad-save-baseline"
ACCEPT = "run the same pytest command with --tsb-ad-accept"
TO_RECORD = f"To record a new baseline, {SAVE}"
IF_INTENDED = f"If that is intended, {ACCEPT}"
WORSE = "detection got worse than its baseline"
BLIND = Finding("blind", "the baseline can catch nothing: the detector is too noisy, or too poor")


def file_regression(plan: Plan, name: str, new: Entry) -> Finding | None:
    """Why one file fails its baseline."""
    if plan.gate is None or plan.saving or misfit(plan):
        return None
    if cause := misfit(plan, name, new):
        return cause.advising(TO_RECORD)
    limits = plan.gate.limits
    if leak := _new_look_ahead(name, limits.baseline.files[name], new):
        return leak.advising(IF_INTENDED)
    if worse := [change for change in limits.file_changes(name, new) if change.worse]:
        return Finding("worse", listed(WORSE, worse)).advising(IF_INTENDED)
    return None


def judge_baseline(evaluation: Evaluation, gate: Gate, verdict: Verdict) -> None:
    plan, findings = evaluation.plan, verdict.findings
    if cause := misfit(plan):
        if gate.problem:
            findings.append(cause.advising(f"Restore it. To replace it unseen, {ACCEPT}"))
        elif gate.baseline and not shared_metrics(plan, gate):
            findings.append(cause.advising(f"To replace it unseen, {ACCEPT}"))
        else:
            findings.append(cause.advising(TO_RECORD))
        return
    if gone := files_gone(plan, gate):
        advice = f"Run on the whole corpus. If they are gone for good, {ACCEPT}"
        findings.append(gone.advising(advice))

    fitting, causes = {}, []
    for name, new in evaluation.entries.items():
        if cause := misfit(plan, name, new):
            causes.append(cause)
        else:
            fitting[name] = new
    for code in dict.fromkeys(cause.code for cause in causes):
        texts = [cause.text for cause in causes if cause.code == code]
        text = listed("the baseline does not fit the corpus", texts)
        findings.append(Finding(code, text).advising(TO_RECORD))

    passed = {name: new for name, new in fitting.items() if name not in evaluation.failures}
    whole = not evaluation.withheld and passed.keys() >= set(plan.quick or plan.files)
    if faults := compare(plan, fitting, gate.limits, verdict, passed=passed, whole=whole):
        findings += unless_intended(faults)
    elif cause := lacking_cost(gate.limits.baseline.files, fitting, gate.tolerance):
        findings.append(cause.advising(TO_RECORD))
    elif sees_nothing(gate.limits):
        findings.append(BLIND)
    elif any(change.better for change in verdict.changes):
        text = f"some figures clearly improved. To keep the gain, {SAVE}"
        findings.append(note("improved", text))


def compare(
    plan: Plan,
    files: Mapping[str, Entry],
    limits: Limits,
    verdict: Verdict,
    *,
    passed: Mapping[str, Entry],
    whole: bool,
) -> list[Finding]:
    """Put the changes since the baseline into the verdict, and return what fails.

    A dataset is judged if all its files have `passed`, and the aggregate if they are `whole`.
    """
    if not files:
        return []
    changes = [change for name in files for change in limits.file_changes(name, files[name])]
    for dataset, group in plan.complete_datasets(passed).items():
        changes += limits.group_changes("dataset", dataset, group)
    title = f"these {len(files)} files" if plan.quick else "all files"
    aggregates = limits.group_changes("aggregate", title, files) if whole else []
    verdict.changes = sorted([*changes, *aggregates], key=lambda change: -change.drop)

    unchanged = sum(limits.unchanged(name, new) for name, new in files.items())
    main = [change for change in aggregates if change.metric == plan.main_metric] or aggregates
    verdict.headline = _headline(verdict, len(files), unchanged, main[:1])

    old = limits.baseline.files
    faults = [leak for name in files if (leak := _new_look_ahead(name, old[name], files[name]))][:1]
    if any(change.worse for change in verdict.changes):
        worse = {level: len(verdict.moved(level, worse=True)) for level in ("file", "dataset")}
        places = [f"in {count} {level}(s)" for level, count in worse.items() if count]
        if any(change.worse for change in aggregates):
            places.append("as a whole")
        faults.append(Finding("worse", f"{WORSE}: {', '.join(places)}"))  # a table follows it
    if suspects := max((change.suspects for change in verdict.changes), key=len, default=()):
        text = "each of these files passes, but too many fell under nearly every seed for luck"
        faults.append(Finding("many-fell", f"{text}: {some(suspects)}"))
    for finding in judge_cost(old, files, limits.tolerance, whole=whole):
        if finding.fails:
            faults.append(finding)
        else:
            verdict.findings.append(finding)
    return faults


def _headline(verdict: Verdict, files: int, unchanged: int, whole: Sequence[Change]) -> str:
    if unchanged == files:
        return f"no score changed in {files} file(s)"
    worse, better = (len(verdict.moved("file", worse=worse)) for worse in (True, False))
    tally = f"{worse} file(s) worse, {better} better"
    if rest := files - unchanged - worse - better:
        tally += f", {rest} within noise"
    headline = f"{tally}, {unchanged} unchanged"
    for change in whole:
        show = METRICS[change.metric].show
        headline += f"; {change.metric} {show(change.before, 4)} -> {show(change.after, 4)}"
    return headline


def _new_look_ahead(name: str, old: Entry, new: Entry) -> Finding | None:
    before, after = old.look_ahead, new.look_ahead
    if not before or not after or not after.further_than(before):
        return None
    return Finding(
        "new-look-ahead",
        f"the detector reads later rows, which flatters every metric. On {name} it {after}, "
        f"where the baseline's {before}: {after.explanation}",
    )


def shared_metrics(plan: Plan, gate: Gate) -> tuple[str, ...]:
    """By which the old baseline judges a save: the gated ones, or else any honest one it holds."""
    held = honest(gate.limits.baseline.metrics)
    gated = tuple(metric for metric in gate.tolerance.metrics if metric in held)
    return gated or tuple(metric for metric in plan.protocol.measured if metric in held)


def files_gone(plan: Plan, gate: Gate) -> Finding | None:
    if gone := sorted(gate.limits.baseline.files.keys() - plan.files.keys()):
        text = f"the baseline {gate.path} has files that this run lacks: {some(gone)}"
        return Finding("files-gone", text)
    return None


def unless_intended(faults: Sequence[Finding]) -> list[Finding]:
    """The advice stands once, below them all."""
    return [*faults[:-1], faults[-1].advising(IF_INTENDED)]
