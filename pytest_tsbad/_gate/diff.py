"""The gate's verdict on one baseline against an earlier one, with no run and no corpus."""

from pytest_tsbad._gate.baseline import Baseline
from pytest_tsbad._gate.explain import what_else_changed
from pytest_tsbad._gate.findings import note
from pytest_tsbad._gate.model import Gate, Plan, Verdict
from pytest_tsbad._gate.save import against_saving
from pytest_tsbad._gate.tolerance import Tolerance, honest


def judge_diff(old: Baseline, new: Baseline, path: str) -> Verdict:
    """As a plain save would judge it, under the marker that the new one was saved with."""
    tolerance = new.tolerance or Tolerance(tuple(honest(new.metrics)))
    gate = Gate(path, tolerance, old, None, new.seeds, new.shared_seeds, "save")
    datasets = {name: entry.dataset for name, entry in new.files.items()}
    plan = Plan(new.setup, "", datasets, gate=gate, causal=new.causal)
    verdict = Verdict()
    verdict.findings[:0] = against_saving(plan, new.files, gate, verdict)
    verdict.status = "failed" if verdict.problems else "passed"
    if new.last_save and new.last_save.reason and new.last_save != old.last_save:
        verdict.findings.append(note("reason", f"the reason given: {new.last_save.reason}"))

    settings = [old.setup.mismatch(new.setup)]
    if old.tolerance:
        before = vars(old.tolerance) | {"causal": old.causal}
        after = vars(tolerance) | {"causal": new.causal}
        settings += [
            f"{k} was {before[k]!r} and is {v!r}" for k, v in after.items() if v != before[k]
        ]
    if said := "; ".join(filter(None, settings)):
        verdict.findings.append(note("other-settings", f"the test has changed: {said}"))
    verdict.findings += what_else_changed(old, new.detector, new.packages, failed=True)
    return verdict
