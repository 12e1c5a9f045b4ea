"""Whether a baseline can judge a run."""

from pytest_tsbad._engine.digests import same_checksum
from pytest_tsbad._gate.baseline import Entry, same_scores
from pytest_tsbad._gate.findings import Code, Finding
from pytest_tsbad._gate.model import Plan


def misfit(plan: Plan, name: str = "", new: Entry | None = None) -> Finding | None:
    """Why the plan's baseline cannot judge that file or, if none is given, any file at all."""
    gate = plan.gate
    assert gate is not None

    def found(code: Code, cause: str) -> Finding:
        return Finding(code, f"the baseline {gate.path} {cause}")

    if gate.problem:
        return Finding("damaged-baseline", gate.problem)
    if gate.baseline is None:
        missing = Finding("no-baseline", f"there is no baseline at {gate.path}")
        if gate.renamed:
            return missing.advising(f"If the test was renamed or moved: {gate.renamed}")
        return missing
    baseline = gate.limits.baseline
    if mismatch := baseline.setup.mismatch(plan.setup):
        return found("other-protocol", f"was made under another protocol: {mismatch}")
    gated = gate.tolerance.metrics
    if absent := [metric for metric in gated if metric not in baseline.metrics]:
        return found("other-metrics", f"does not hold {', '.join(absent)}")
    outdated = [one for one in baseline.setup.outdated if one not in plan.setup.outdated]
    for one in outdated:
        if names := [metric for metric in gated if metric in one.metrics]:
            return found("outdated", f"holds {', '.join(names)} {one.how}")
    if new is None:
        return None

    if (old := baseline.files.get(name)) is None:
        return found("new-file", f"does not have {name}")
    if old.data.fingerprint != new.data.fingerprint:
        cause = f"the values, labels or train split of {name} changed"
        return found("other-data", f"was made on other data: {cause}")
    if _other_transform(old, new, gate.same_seeds):
        return found("other-data", f"was made on other data: the transform of {name} has changed")
    if lacking := [m for m in gated if m in new.figures and m not in old.figures]:
        return found("other-metrics", f"has no {lacking[0]} for {name}")
    # Scores that fell to a constant are a regression, however the baseline was measured.
    other_alarms = new.scores.alarms and not new.scores.constant and not same_scores(old, new)
    for one in outdated:
        if one.only_alarms and other_alarms:
            return found("outdated", f"holds {name} {one.how}")
    return None


def _other_transform(old: Entry, new: Entry, same_seeds: bool) -> bool:
    before, after = old.data, new.data
    if before.positives != after.positives or bool(before.left_out) != bool(after.left_out):
        return True
    # Under other seeds, a transform that draws random numbers rightly gives other data.
    if same_seeds and before.transform_checksum and after.transform_checksum:
        return not same_checksum(before.transform_checksum, after.transform_checksum)
    return False
