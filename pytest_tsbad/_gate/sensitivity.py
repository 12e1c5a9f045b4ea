"""What a baseline can catch, found by having the gate judge entries that are made up from it."""

import math
from bisect import bisect
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from statistics import median

from pytest_tsbad._base.errors import counted, some
from pytest_tsbad._engine.result import ScoreFacts
from pytest_tsbad._gate.average import shortfall
from pytest_tsbad._gate.baseline import Entry
from pytest_tsbad._gate.findings import Finding, note
from pytest_tsbad._gate.limits import Change, Limits, scale
from pytest_tsbad.metrics import METRICS

GROSS_DROP = 0.1  # a file is blind if neither this nor random scores would fail it
CATCHES = "the smallest drop that the gate catches"
OTHER_SCORES = ScoreFacts(digest="other")
STEPS = 1000  # in which the smallest drop of the aggregate is sought


def sensitivity(limits: Limits) -> list[Finding]:
    """What a save says that the gate can see, and where it is blind."""
    files = {name: _redrawn(file) for name, file in sorted(limits.baseline.files.items())}
    changes = {name: limits.file_changes(name, file) for name, file in files.items()}
    typical, whole = [], []
    for metric in limits.tolerance.metrics:
        if members := limits.members(metric, files):
            own = (c for name in members for c in changes[name] if c.metric == metric)
            typical.append(_drop(metric, median(_possible(c, c.allowed) for c in own)))
            whole.append(_drop(metric, _smallest_drop(limits, metric)))
    notes = [
        note("sensitivity", f"{CATCHES} in the aggregate: {', '.join(whole)}"),
        note("sensitivity", f"and in a typical file: {', '.join(typical)}"),
    ]
    if blind := [name for name in files if changes[name] and _clarity(limits, name) <= 1]:
        what = f"neither random scores nor a drop of {GROSS_DROP} would fail"
        text = (
            f"the gate is blind on {counted(len(blind), 'file')}, which {what}: {some(blind, 20)}"
        )
        notes.append(note("blind-files", text))
    guessed = {name: _at_chance(file) for name, file in files.items()}
    if not _fails(limits, guessed):
        text = "the detector does not clearly beat chance, so random scores could pass"
        notes.append(note("chance-may-pass", text))
    return notes


def _possible(change: Change, drop: float) -> float:
    """Infinite if the figure cannot fall that far."""
    metric = METRICS[change.metric]
    room = metric.most - change.before if metric.lower_is_better else change.before - metric.least
    return drop if drop < room else math.inf


def _drop(metric: str, drop: float) -> str:
    return f"{metric} {'none' if math.isinf(drop) else METRICS[metric].show(drop)}"


def sees_nothing(limits: Limits) -> bool:
    """Whether even the worst figures there are would pass."""
    if not all(METRICS[metric].bounded for metric in limits.tolerance.metrics):
        return False
    worst = {
        name: _with_figures(file, {m: float(METRICS[m].lower_is_better) for m in file.figures})
        for name, file in limits.baseline.files.items()
    }
    return not _fails(limits, worst)


def quick_files(limits: Limits, count: int, sizes: Mapping[str, int]) -> list[str]:
    """The files for `--tsb-ad-quick`, from those that `sizes` gives in bytes.

    The datasets take turns, each with the file that shows the most for its size.
    """
    clarity = {name: _clarity(limits, name) for name in sizes}
    ranked = sorted(sizes, key=lambda name: (-clarity[name] / (sizes[name] + 1), name))
    turns, taken = {}, Counter[tuple[bool, str]]()
    for name in ranked:
        group = clarity[name] <= 1, limits.baseline.files[name].dataset
        turns[name] = group[0], taken[group]
        taken[group] += 1
    return sorted(ranked, key=turns.__getitem__)[:count]


def _clarity(limits: Limits, name: str) -> float:
    """How many times a gross fault exceeds the file's allowed drop, in its clearest metric."""
    file, ratios = limits.baseline.files[name], [0.0]
    guessed = _at_chance(file).metrics
    for change in limits.file_changes(name, _redrawn(file)):
        metric, before = change.metric, change.before
        gross = GROSS_DROP * scale(metric, before)
        if not METRICS[metric].lower_is_better:
            gross = min(gross, before - METRICS[metric].least)
        lead = shortfall(metric, guessed[metric], before)
        ratios.append(max(gross, lead) / change.allowed)
    return max(ratios)


def _smallest_drop(limits: Limits, metric: str) -> float:
    """That fails the aggregate, if every file loses as much."""
    files = limits.members(metric, limits.baseline.files)
    start = limits.change("aggregate", "", metric, {n: _redrawn(f) for n, f in files.items()})
    step = max(scale(metric, start.before), 2 * start.allowed) / STEPS

    def fails(steps: int) -> bool:
        drop = {metric: METRICS[metric].sign * steps * step}
        lowered = {name: _redrawn(file, drop) for name, file in files.items()}
        return limits.change("aggregate", "", metric, lowered).worse

    return _possible(start, step * bisect(range(STEPS), False, key=fails))


def _fails(limits: Limits, files: Mapping[str, Entry]) -> bool:
    if any(change.worse for name in files for change in limits.file_changes(name, files[name])):
        return True
    return any(change.worse for change in limits.group_changes("aggregate", "", files))


def _redrawn(file: Entry, drops: Mapping[str, float] = {}) -> Entry:
    """The file after a change that reshuffles the random draws, where pairing cancels no noise."""
    figures = {
        metric: tuple(value - drops.get(metric, 0) for value in (*values[1:], values[0]))
        for metric, values in file.figures.items()
    }
    return replace(file, figures=figures, scores=OTHER_SCORES)


def _at_chance(file: Entry) -> Entry:
    """A figure whose chance the entry does not know stays as it is."""
    chance = {metric: mean for metric, (mean, _) in file.chance_spread.items()}
    return _with_figures(file, file.metrics | chance)


def _with_figures(file: Entry, values: Mapping[str, float]) -> Entry:
    figures = {metric: (value,) * file.seeds for metric, value in values.items()}
    return replace(file, figures=figures, scores=OTHER_SCORES)
