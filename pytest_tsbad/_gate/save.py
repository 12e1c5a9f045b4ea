"""Deciding whether a run may replace its baseline, and with what."""

from collections.abc import Mapping
from dataclasses import replace

from pytest_tsbad._gate.baseline import Baseline, Entry
from pytest_tsbad._gate.cost import costs_to_store, judge_cost, lacking_cost
from pytest_tsbad._gate.findings import Finding, note
from pytest_tsbad._gate.fit import misfit
from pytest_tsbad._gate.limits import Limits
from pytest_tsbad._gate.model import Evaluation, Gate, Plan, Verdict
from pytest_tsbad._gate.regression import (
    BLIND,
    compare,
    files_gone,
    shared_metrics,
    unless_intended,
)
from pytest_tsbad._gate.reruns import reusable_entry
from pytest_tsbad._gate.sensitivity import sees_nothing, sensitivity

Entries = Mapping[str, Entry]


def kept_entries(evaluation: Evaluation, gate: Gate, verdict: Verdict) -> dict[str, Entry]:
    """A save of some files keeps the baseline's other files."""
    plan, missing = evaluation.plan, evaluation.missing
    if not missing or not (gate.baseline or gate.problem):
        return {}
    cause = misfit(plan)
    if not cause:
        old = gate.limits.baseline
        if gate.same_seeds and set(old.metrics) == set(plan.protocol.measured):
            return {name: old.files[name] for name in missing if name in old.files}
        cause = Finding("other-seeds", f"the baseline {gate.path} has other seeds or metrics")
    verdict.findings.append(cause.advising("So a part of it cannot be replaced: select every file"))
    return {}


def judge_save(evaluation: Evaluation, kept: Entries, gate: Gate, verdict: Verdict) -> None:
    """Put the new baseline into the verdict, unless that has problems or the old one forbids it."""
    plan, ran, findings = evaluation.plan, evaluation.entries, verdict.findings
    files = dict(sorted({**kept, **ran}.items()))
    faults = _against_saving(plan, files, gate, verdict)
    if faults and gate.mode == "accept":
        findings += [note(fault.code, f"accepted: {fault.text}") for fault in faults]
    elif faults:
        findings += unless_intended(faults)

    metrics = gate.tolerance.metrics
    counted = [file for file in files.values() if any(map(file.data.counts, metrics))]
    labelled = any(file.data.positives for file in counted)
    if not counted:
        text = "no file has enough positives and negatives for a baseline"
        findings.append(Finding("too-few-files", text))
    elif labelled and all(file.scores.constant for file in counted):
        text = "every file's scores are constant, so nothing could get worse"
        findings.append(Finding("all-constant", text))
    elif cause := lacking_cost({}, ran, gate.tolerance):
        findings.append(cause)
    elif not verdict.problems:
        entries = {**kept, **_entries_to_store(plan, ran, gate, verdict)}
        if not plan.metered:  # a cost that nothing keeps up to date would judge a later bound
            entries = {name: replace(entry, cost=None) for name, entry in entries.items()}
        baseline = Baseline(plan.setup, gate.seeds, entries, gate.shared_seeds, gate.module)
        limits = Limits(baseline, gate.tolerance)
        if not sees_nothing(limits):
            verdict.new_baseline = baseline
            findings += sensitivity(limits)
            return
        findings.append(BLIND)
    findings.insert(0, Finding("not-saved", f"the baseline {gate.path} was not saved"))


def _against_saving(plan: Plan, files: Entries, gate: Gate, verdict: Verdict) -> list[Finding]:
    """What the old baseline has against a save.

    Its figures count even if the protocol or the data has changed, which might else hide a fault.
    """
    old = gate.baseline
    if old is None:
        verdict.findings += judge_cost({}, files, gate.tolerance, whole=False)
        return [Finding("damaged-baseline", gate.problem)] if gate.problem else []
    faults = [gone] if (gone := files_gone(plan, gate)) else []
    if not (shared := shared_metrics(plan, gate)):
        text = f"the baseline {gate.path} holds none of the metrics, so it cannot judge them"
        return [*faults, Finding("other-metrics", text)]
    known = {
        name: new
        for name, new in files.items()
        if name in old.files and bool(new.data.left_out) == bool(old.files[name].data.left_out)
    }
    both = replace(plan, files={name: plan.files[name] for name in known})
    limits = Limits(old, replace(gate.tolerance, metrics=shared))
    return faults + compare(both, known, limits, verdict, passed=known, whole=True)


def _entries_to_store(plan: Plan, ran: Entries, gate: Gate, verdict: Verdict) -> dict[str, Entry]:
    """An unchanged file keeps its entry, so that a baseline's diff shows only what changed."""
    unchanged = {name: old for name in ran if (old := reusable_entry(plan, name, ran[name]))}
    before = gate.baseline.files if gate.baseline and not misfit(plan) else {}
    costs = costs_to_store(before, ran, {} if "over-budget" in verdict.codes else unchanged)
    entries = {}
    for name, new in ran.items():
        figures = {metric: values[: len(gate.seeds)] for metric, values in new.figures.items()}
        entry = unchanged.get(name) or replace(new, figures=figures)
        entries[name] = replace(entry, cost=costs[name], look_ahead=new.look_ahead)
    return entries
