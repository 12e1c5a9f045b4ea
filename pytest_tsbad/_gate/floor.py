"""A fixed bound on an aggregate."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import get_args

from pytest_tsbad._base import errors
from pytest_tsbad._base.choices import Average
from pytest_tsbad._base.errors import require_choice, require_count, require_number
from pytest_tsbad._gate.average import average, averages, shortfall
from pytest_tsbad._gate.baseline import File
from pytest_tsbad._gate.findings import Finding, note
from pytest_tsbad._gate.tolerance import require_honest
from pytest_tsbad.metrics import METRICS

LUCKY = 2  # standard deviations: random scores get this far about once in 40 runs


@dataclass(frozen=True)
class Floor:
    """The aggregate must be better than `value`: above it, or below where lower is better."""

    metric: str
    value: float
    average: Average
    datasets: tuple[str, ...] = ()  # none: every file
    min_files: int = 1

    def __post_init__(self) -> None:
        require_honest(self.metric)
        require_number(self.metric, self.value, METRICS[self.metric].least)
        require_choice("average", self.average, get_args(Average))
        require_count("min_files", self.min_files)

    @property
    def subject(self) -> str:
        place = f" on {', '.join(self.datasets)}" if self.datasets else ""
        return f"{self.average} {self.metric}{place}"

    @property
    def bound(self) -> str:
        metric = METRICS[self.metric]
        value = metric.show(self.value) if metric.in_seconds else f"{self.value:g}"
        return f"the {'ceiling' if metric.lower_is_better else 'floor'} of {value}"

    @property
    def on_false_alarms(self) -> bool:
        return METRICS[self.metric].on_false_alarms

    def show(self, value: float) -> str:
        return METRICS[self.metric].show(value, 4)


def check_floor(
    floor: Floor, by_dataset: Mapping[str, Mapping[str, File]], others: Sequence[Floor] = ()
) -> list[Finding]:
    """Whether the floor holds. `others` are the floors of the same test."""
    groups = {
        dataset: {name: file for name, file in files.items() if file.data.counts(floor.metric)}
        for dataset, files in by_dataset.items()
        if not floor.datasets or dataset in floor.datasets
    }
    counted = {name: file for files in groups.values() for name, file in files.items()}
    if len(counted) < floor.min_files:
        pool = METRICS[floor.metric].pooled_by
        needed = "enough positives and negatives" if pool == "positives" else pool
        needs = f"needs at least {errors.counted(floor.min_files, 'file')} with {needed}"
        return [Finding("too-few-files", f"{floor.subject} {needs}, and has {len(counted)}")]

    value = averages(counted.values(), floor.average)[floor.metric]
    passed = shortfall(floor.metric, value, floor.value) < 0
    side = "below" if METRICS[floor.metric].lower_is_better else "above"
    message = (
        f"{floor.subject} is {floor.show(value)}, {'' if passed else 'not '}{side} {floor.bound}"
    )
    if passed:
        # Random scores keep to a rate of false alarms too. It is the other floors that stop them.
        paired = floor.on_false_alarms and not all(other.on_false_alarms for other in others)
        held = [note("floor-held", message)]
        return held if paired else held + _chance_note(floor, counted.values())
    parts = {dataset: list(files.values()) for dataset, files in groups.items() if files}
    if len(parts) == 1:
        parts = {name: [file] for name, file in counted.items()}
    return [Finding("floor-missed", message + _culprits(floor, parts))]


def _chance_note(floor: Floor, files: Collection[File]) -> list[Finding]:
    """Says so if random scores could pass too."""
    metric, lower_is_better = floor.metric, METRICS[floor.metric].lower_is_better
    if not all(metric in file.chance_spread for file in files):
        return []  # a save kept entries from before the floor
    spreads = [file.chance_spread[metric] for file in files]
    weights = [file.data.weight(floor.metric, floor.average) for file in files]
    mean = average([mean for mean, _ in spreads], weights)
    sd = math.hypot(*(w * sd for w, (_, sd) in zip(weights, spreads, strict=True))) / sum(weights)
    margin = shortfall(metric, mean, floor.value)
    bound = f"{floor.bound} for {floor.subject}"
    if margin < 0:
        side = "lets chance through" if lower_is_better else "is below chance"
        text = f"{bound} {side}: random scores get {floor.show(mean)} and would pass it"
        return [note("chance-passes", text)]
    if margin < LUCKY * sd:
        luck = f"random scores get {floor.show(mean)} with a standard deviation of {floor.show(sd)}"
        text = f"{bound} is within reach of chance: {luck}, and would sometimes pass it"
        return [note("chance-may-pass", text)]
    return []


def _culprits(floor: Floor, parts: Mapping[str, Sequence[File]]) -> str:
    """The parts that miss the floor, those that cost the aggregate most first."""
    weights = {
        name: sum(file.data.weight(floor.metric, floor.average) for file in files)
        for name, files in parts.items()
    }
    values = {name: averages(files, floor.average)[floor.metric] for name, files in parts.items()}
    pulls = {
        name: shortfall(floor.metric, values[name], floor.value) * weights[name] for name in parts
    }
    worst = sorted((name for name in parts if pulls[name] >= 0), key=lambda name: -pulls[name])
    total = sum(weights.values())
    return "; pulled down by:" + "".join(
        f"\n  {name}: {floor.show(values[name])}, with {weights[name] / total:.0%} of the weight"
        for name in worst[:5]
    )
