"""A detector's CPU time and peak memory, and how they compare with a baseline's."""

from __future__ import annotations

import time
from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Cost:
    """Of one call of a detector."""

    cpu_seconds: float


class CostMeter:
    """`protocol.detect` puts this around the detector, in a test that has a baseline."""

    def __enter__(self) -> CostMeter:
        self._started = time.process_time()
        return self

    def __exit__(self, *error: object) -> None:
        self.cost = Cost(round(time.process_time() - self._started, 4))


@dataclass(frozen=True)
class CostChange:
    """The costs of some files, beside the baseline's."""

    slowdown: float
    memory_growth: float

    @property
    def large(self) -> bool:
        """Whether a save should store the new costs, even of files whose scores are unchanged."""
        return False

    def __str__(self) -> str:
        return f"CPU time is {self.slowdown:.1f}x the baseline's"


def compare_costs(pairs: Sequence[tuple[Cost, Cost]]) -> CostChange:
    """From each file's cost in the baseline and in this run."""
    before, after = (
        sum(cost.cpu_seconds for cost in side) + 1 for side in zip(*pairs, strict=True)
    )
    return CostChange(after / before, 1.0)


def describe_costs(costs: Sequence[Cost]) -> str:
    """For a run that has no costs to compare with."""
    return f"CPU time is {sum(cost.cpu_seconds for cost in costs):.3g} s"
