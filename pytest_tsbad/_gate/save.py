"""Deciding whether a run may replace its baseline, and with what."""

from dataclasses import replace

from pytest_tsbad._engine.lookahead import LookAhead
from pytest_tsbad._gate.baseline import Baseline, Entries, Entry, LastSave
from pytest_tsbad._gate.cost import costs_to_store, judge_cost, lacking_cost
from pytest_tsbad._gate.findings import Finding, note
from pytest_tsbad._gate.fit import misfit
from pytest_tsbad._gate.held import carried_over, with_best, without_what_moved
from pytest_tsbad._gate.limits import Limits
from pytest_tsbad._gate.model import Evaluation, Gate, Plan, Verdict
from pytest_tsbad._gate.outcome import judge_change, judge_leak
from pytest_tsbad._gate.regression import (
    BLIND,
    NEVER_ACCEPTED,
    files_gone,
    shared_metrics,
    with_advice,
)
from pytest_tsbad._gate.reruns import reusable_entry
from pytest_tsbad._gate.sensitivity import sees_nothing, sensitivity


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


def judge_save(
    evaluation: Evaluation, kept: Entries, gate: Gate, verdict: Verdict, packages: dict[str, str]
) -> None:
    """Put the new baseline into the verdict, unless that has problems or the old one forbids it."""
    plan, ran, findings = evaluation.plan, evaluation.entries, verdict.findings
    files = dict(sorted({**kept, **ran}.items()))
    faults = against_saving(plan, files, gate, verdict)
    if gate.mode == "accept" and not any(fault.code in NEVER_ACCEPTED for fault in faults):
        findings += [note(fault.code, f"accepted: {fault.text}") for fault in faults]
    elif faults:
        findings += with_advice(faults, gate)

    metrics = gate.tolerance.metrics
    counted = [file for file in files.values() if any(map(file.data.counts, metrics))]
    labelled = any(file.data.positives for file in counted)
    if gate.renamed and (cause := misfit(plan)):
        findings.append(cause)
    elif not counted:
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
        baseline = Baseline(
            plan.setup,
            gate.seeds,
            entries,
            gate.shared_seeds,
            gate.module,
            gate.tolerance,
            plan.causal,
            evaluation.detector,
            _packages(gate.baseline, entries, packages),
            _record(plan, gate, verdict, faults, entries),
        )
        baseline = without_what_moved(baseline, plan, gate.tolerance)
        old = _still_binding(gate, verdict)
        best = {name: with_best(old[name], baseline.files[name]) for name in ran if name in old}
        limits = Limits(replace(baseline, files=baseline.files | best), gate.tolerance)
        if not sees_nothing(limits):
            verdict.new_baseline = limits.baseline
            findings += sensitivity(limits)
            return
        findings.append(BLIND)
    findings.append(Finding("not-saved", f"the baseline {gate.path} was not saved"))


def against_saving(plan: Plan, files: Entries, gate: Gate, verdict: Verdict) -> list[Finding]:
    """What the old baseline has against new entries.

    Its figures count even if the protocol or the data has changed, which might else hide a fault.
    """
    if gate.baseline is None:
        verdict.findings += judge_cost({}, files, gate.tolerance, whole=False)
        return [Finding("damaged-baseline", gate.problem)] if gate.problem else []
    old, faults = gate.limits.baseline, []
    if shared := shared_metrics(plan, gate):
        known = {
            name: new
            for name, new in files.items()
            if name in old.files and bool(new.data.left_out) == bool(old.files[name].data.left_out)
        }
        both = replace(plan, files={name: plan.files[name] for name in known})
        limits = Limits(old, replace(gate.tolerance, metrics=shared))
        faults += judge_change(both, limits, known, known, verdict, whole=True)
    else:
        text = f"the baseline {gate.path} holds none of the metrics, so it cannot judge them"
        faults.append(Finding("other-metrics", text))
    faults[:0] = judge_leak(plan, old.files, files, verdict)
    if gone := files_gone(plan, gate):
        faults.append(gone)
    if faults and verdict.outcome not in NEVER_ACCEPTED:
        verdict.outcome = "regression"
    return faults


def _record(
    plan: Plan, gate: Gate, verdict: Verdict, accepted: list[Finding], entries: Entries
) -> LastSave:
    old, inherited = gate.baseline, None
    if gate.merged:  # the diff will show the other side's losses too
        inherited = gate.merged.last_save.reason if gate.merged.last_save else None
        verdict = Verdict()
        accepted = against_saving(plan, entries, replace(gate, merged=None), verdict)
    if old is None and not accepted:
        return LastSave("first save", gate.reason)
    # A save that changes no figure leaves the diff, and the reason that it shows, as they are.
    if old and old.last_save and not accepted and _figures(old.files) == _figures(entries):
        return replace(old.last_save, reason=gate.reason or old.last_save.reason)
    levels = ("aggregate", "dataset", "file")
    losses = [str(change) for level in levels for change in verdict.moved(level, worse=True)]
    return LastSave(
        verdict.outcome or "regression",
        gate.reason or inherited,
        verdict.headline,
        (*(fault.text for fault in accepted), *losses),
    )


def _packages(old: Baseline | None, entries: Entries, now: dict[str, str]) -> dict[str, str]:
    """A package that this run only happened to import is no reason for a diff."""
    if old and old.packages and _figures(old.files) == _figures(entries):
        return {name: now.get(name, version) for name, version in old.packages.items()}
    return now


def _figures(entries: Entries) -> dict[str, object]:
    return {name: entry.figures for name, entry in entries.items()}


def _entries_to_store(plan: Plan, ran: Entries, gate: Gate, verdict: Verdict) -> dict[str, Entry]:
    """An unchanged file keeps its entry, so that a baseline's diff shows only what changed."""
    old = {n: gate.limits.baseline.files[n] for n in ran if not misfit(plan, n, ran[n])}
    costs = costs_to_store(old, ran, accepted="over-budget" in verdict.codes)
    entries = {}
    for name, new in ran.items():
        figures = {metric: values[: len(gate.seeds)] for metric, values in new.figures.items()}
        entry = reusable_entry(plan, name, new) or replace(new, figures=figures)
        look_ahead = new.look_ahead
        if name in old and plan.causal is not False:
            look_ahead = _least_reach(old[name].look_ahead, look_ahead)
        scores = entry.scores if entry.scores.probes else new.scores
        entries[name] = replace(entry, scores=scores, cost=costs[name], look_ahead=look_ahead)

    binding = _still_binding(gate, verdict)
    noisy = any(entry.varies for entry in entries.values())
    partial = ran.keys() != plan.files.keys()
    paired = gate.same_seeds and (partial or noisy == gate.limits.noisy)
    return {
        name: carried_over(binding[name], entry, paired=paired)
        if name in binding
        else replace(entry, held={}, best={})
        for name, entry in entries.items()
    }


def _still_binding(gate: Gate, verdict: Verdict) -> Entries:
    """The old entries, whose limits only an accepted regression lifts."""
    if gate.baseline is None or "regression" in verdict.codes:
        return {}
    return gate.limits.baseline.files


def _least_reach(old: LookAhead | None, new: LookAhead | None) -> LookAhead | None:
    """A reach that grew within its margin does not move that margin."""
    if old and new and old.kind == new.kind == "rows" and old.rows <= new.rows:
        return new if new.further_than(old) else old
    return new
