"""How much work a file needs, given what its baseline already knows."""

from collections.abc import Sequence
from functools import reduce

from pytest_tsbad._engine.result import FileResult
from pytest_tsbad._gate.baseline import Entry, same_scores
from pytest_tsbad._gate.fit import misfit
from pytest_tsbad._gate.model import Plan


def unchanged_entry(plan: Plan, name: str, new: Entry) -> Entry | None:
    """The baseline's entry for a file, if it has the same scores."""
    if plan.gate and not misfit(plan, name, new) and plan.gate.limits.unchanged(name, new):
        return plan.gate.limits.baseline.files[name]
    return None


def reusable_entry(plan: Plan, name: str, new: Entry) -> Entry | None:
    """The baseline's entry for a file, if a save would store the same again."""
    old = unchanged_entry(plan, name, new)
    if old and plan.gate and plan.gate.same_seeds and old.figures.keys() == new.figures.keys():
        return old
    return None


def needs_another_seed(plan: Plan, name: str, results: Sequence[FileResult]) -> bool:
    """Asked after each of a file's runs, with its result under each seed so far."""
    gate = plan.gate
    if gate is None or not results[0].metrics:
        return False
    new = Entry.of(reduce(FileResult.with_rerun, results), plan.files[name])
    if len(results) >= len(gate.seeds):
        return not misfit(plan, name, new) and gate.limits.may_be_unlucky(name, new)
    repeats = len(results) == 2 and same_scores(*results)
    if plan.saving:
        return (not repeats or new.scores.constant) and not reusable_entry(plan, name, new)
    if misfit(plan, name, new) or gate.limits.unchanged(name, new):
        return False
    return not repeats or gate.limits.noisy  # a noisy detector may repeat itself by luck
