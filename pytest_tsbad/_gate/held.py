"""Which figures a baseline's limits rest on, so that many saves cannot pass what one would fail."""

from collections.abc import Mapping
from dataclasses import replace
from statistics import fmean

from pytest_tsbad._gate.average import shortfall
from pytest_tsbad._gate.baseline import DIGITS, LAST_BITS, LEVELS, Baseline, Entry, Level
from pytest_tsbad._gate.limits import Limits
from pytest_tsbad._gate.model import Plan
from pytest_tsbad._gate.outcome import find_changes
from pytest_tsbad._gate.tolerance import Tolerance
from pytest_tsbad.metrics import METRICS

Values = tuple[float, ...]  # by seed
References = Mapping[tuple[Level, str], Values]  # by level and metric


def holding(entry: Entry, references: References) -> Entry:
    """Only those that differ from the entry's own figures are stored."""
    held: dict[Level, dict[str, Values]] = {}
    for (level, metric), values in references.items():
        if values != entry.figures.get(metric, values):
            held.setdefault(level, {})[metric] = values
    return replace(entry, held=held)


def references(entry: Entry) -> dict[tuple[Level, str], Values]:
    return {(level, m): entry.reference(level, m) for level in LEVELS for m in entry.figures}


def carried_over(old: Entry, new: Entry, *, paired: bool) -> Entry:
    """The new entry under the old one's limits. Without paired seeds, only the means count."""
    carried = {}
    for (level, metric), values in references(old).items():
        if metric not in new.figures:
            continue
        if not paired:
            values = tuple(v + fmean(values) - new.means[metric] for v in new.figures[metric])
        least, most = METRICS[metric].least, METRICS[metric].most
        carried[level, metric] = tuple(round(min(max(v, least), most), DIGITS) for v in values)
    return holding(new, carried)


def with_best(old: Entry, new: Entry) -> Entry:
    """So that a file cannot break in several trade-offs, it keeps its figures from before them."""
    best = {}
    for metric in old.figures.keys() & new.figures.keys():
        before = old.best.get(metric, fmean(old.reference("file", metric)))
        if shortfall(metric, fmean(new.reference("file", metric)), before) > LAST_BITS:
            best[metric] = round(before, DIGITS)
    return replace(new, best=best)


def without_what_moved(baseline: Baseline, plan: Plan, tolerance: Tolerance) -> Baseline:
    """Let go of each held figure that has moved, until the baseline finds no move in itself."""
    plan = replace(plan, files={name: file.dataset for name, file in baseline.files.items()})
    while True:
        files = baseline.files
        changes = find_changes(plan, Limits(baseline, tolerance), files, files, whole=True)
        moved = {(c.level, c.name, c.metric) for c in changes if c.worse or c.better}
        moved |= {(c.level, c.name, m) for c in changes if c.suspects for m in tolerance.metrics}
        whole = next((change.name for change in changes if change.level == "aggregate"), "")
        released = {}
        for name, entry in files.items():
            names = {"file": name, "dataset": entry.dataset, "aggregate": whole}
            kept = {
                (level, metric): values
                for (level, metric), values in references(entry).items()
                if metric in tolerance.metrics and (level, names[level], metric) not in moved
            }
            released[name] = holding(entry, kept)
        if released == files:
            return baseline
        baseline = replace(baseline, files=released)


def merged(taken: Baseline, other: Baseline, base: Baseline | None) -> Baseline:
    """One side of a merge, with the limits that the other side's saves have moved."""
    before = base.files if base else {}
    files = {name: entry for name, entry in other.files.items() if name not in before}
    for name, entry in taken.files.items():
        if name in other.files:
            files[name] = _merged_entry(entry, other.files[name], before.get(name))
        elif name not in before:  # else the other side has dropped it
            files[name] = entry
    record = other.last_save if other.last_save and other.last_save.reason else taken.last_save
    fitting = other.seeds == taken.seeds and set(other.metrics) == set(taken.metrics)
    files = {name: entry for name, entry in files.items() if fitting or name in taken.files}
    return replace(taken, files=files or taken.files, last_save=record)


def _merged_entry(taken: Entry, other: Entry, base: Entry | None) -> Entry:
    ours, theirs = references(taken), references(other)
    before = references(base) if base else {}
    for key in ours.keys() & theirs.keys():
        ours[key] = _merged_values(key[1], ours[key], theirs[key], before.get(key))
    cost = other.cost if base and taken.cost == base.cost else taken.cost
    best = other.best if base and taken.best == base.best else taken.best
    return replace(holding(taken, ours), cost=cost, best=best)


def _merged_values(metric: str, ours: Values, theirs: Values, base: Values | None) -> Values:
    """What only one side moved, or else the worse. Nobody has accepted the sum of two losses."""
    if base in (ours, theirs):
        return theirs if base == ours else ours
    return min(ours, theirs, key=lambda values: METRICS[metric].sign * fmean(values))
