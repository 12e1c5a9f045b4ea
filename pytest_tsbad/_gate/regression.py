"""Judging a run by its baseline, and saying what to do next."""

from collections.abc import Sequence

from pytest_tsbad._base.errors import listed, some
from pytest_tsbad._gate.baseline import Entry
from pytest_tsbad._gate.cost import lacking_cost
from pytest_tsbad._gate.findings import Finding, note
from pytest_tsbad._gate.fit import misfit
from pytest_tsbad._gate.model import Evaluation, Gate, Plan, Verdict
from pytest_tsbad._gate.outcome import WORSE, judge_change, judge_leak
from pytest_tsbad._gate.sensitivity import sees_nothing
from pytest_tsbad._gate.tolerance import honest

SAVE = "run the same pytest command with --tsb-ad-save-baseline"
ACCEPT = "run the same pytest command with --tsb-ad-accept"
TO_RECORD = f"To record a new baseline, {SAVE}"
IF_INTENDED = f'If that is intended, {ACCEPT} --tsb-ad-reason="..."'
BLIND = Finding("blind", "the baseline can catch nothing: the detector is too noisy, or too poor")
NEVER_ACCEPTED = ("leak", "collapse")


def file_regression(plan: Plan, name: str, new: Entry) -> Finding | None:
    """Why one file fails the run, whatever the others do. A mere loss may be a trade-off."""
    if plan.gate is None or plan.saving or misfit(plan):
        return None
    if cause := misfit(plan, name, new):
        return cause.advising(TO_RECORD)
    worse = [change for change in plan.gate.limits.file_changes(name, new) if change.worse]
    if any(change.broke or not plan.gate.tolerance.trade_offs for change in worse):
        return Finding("regression", listed(WORSE, worse)).advising(IF_INTENDED)
    return None


def judge_baseline(evaluation: Evaluation, gate: Gate, verdict: Verdict) -> None:
    plan, findings = evaluation.plan, verdict.findings
    if cause := misfit(plan):
        if gate.renamed:
            findings.append(cause)
        elif gate.problem:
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
    own = Verdict() if evaluation.withheld == "shard" else verdict
    faults = judge_change(plan, gate.limits, fitting, passed, own, whole=whole)
    faults[:0] = judge_leak(plan, gate.limits.baseline.files, fitting, own)
    if own is not verdict:  # the other shards' files may make up for its losses
        verdict.headline, verdict.changes = own.headline, own.changes
        if not any(file_regression(plan, name, new) for name, new in fitting.items()):
            return
    if faults:
        findings += with_advice(faults, gate)
    elif cause := lacking_cost(gate.limits.baseline.files, fitting, gate.tolerance):
        findings.append(cause.advising(TO_RECORD))
    elif sees_nothing(gate.limits):
        findings.append(BLIND)
    elif verdict.outcome in ("better", "trade-off"):
        findings.append(note("improved", f"To guard the gains, {SAVE}"))


def with_advice(faults: Sequence[Finding], gate: Gate) -> list[Finding]:
    """The gravest fault says what to do. The others would only give a command that fails."""
    first, *others = sorted(faults, key=lambda fault: fault.code not in NEVER_ACCEPTED)
    if first.code == "leak":
        advice = "If it may look ahead, mark the test with @pytest.mark.tsb_ad(causal=False)"
    elif first.code == "collapse":
        advice = f"No option accepts that. To start again, delete {gate.path} and save"
    else:
        advice = IF_INTENDED
    return [first.advising(advice), *others]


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
