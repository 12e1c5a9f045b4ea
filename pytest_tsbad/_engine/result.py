"""One detector's figures on one file."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from pytest_tsbad._engine.alerts import Alerts
from pytest_tsbad._engine.cost import Cost
from pytest_tsbad._engine.lookahead import LookAhead
from pytest_tsbad._engine.trace import Trace

if TYPE_CHECKING:
    pass

DIGITS = 5  # of a figure in a baseline


@dataclass(frozen=True)
class FileResult:
    """One detector's figures on one file."""

    rows: int  # scored
    dims: int
    positives: int  # among the scored rows
    fingerprint: str
    metrics: dict[str, float]  # without those that need a class of rows that the file lacks
    chance: dict[str, float]  # the same for random scores
    left_out: str | None = None  # why it counts in no aggregate, but those that `weights` names
    seconds: float | None = None  # in the detector
    # For the metrics that are pooled by something else than positives: see `Metric.pooled_by`.
    weights: dict[str, float] = field(default_factory=dict)
    # The mean and standard deviation of several draws of random scores, for the gated metrics.
    chance_spread: dict[str, tuple[float, float]] = field(default_factory=dict)
    reruns: tuple[dict[str, float], ...] = ()  # the metrics under a baseline's further seeds
    digest: str | None = None  # of the scores
    alarms: bool = False  # every score is 0 or 1, so they are judged unsmoothed
    alerts: Alerts | None = None  # only where a metric has a threshold
    constant: bool = False  # every row has the same score, under every seed
    sketch: str | None = None  # the scores' rough shape, for a later run's plot
    transform_checksum: float | None = None
    look_ahead: LookAhead | None = None  # only for the files on which it is tried
    cost: Cost | None = None
    trace: Trace | None = None

    def by_seed(self, metric: str) -> list[float]:
        """The metric under each seed that was run."""
        return [figures[metric] for figures in (self.metrics, *self.reruns)]

    def with_rerun(self, rerun: FileResult) -> FileResult:
        """This result, joined by that of the next seed."""
        constant = self.constant and rerun.constant
        return replace(self, reruns=(*self.reruns, rerun.metrics), constant=constant)

    def same_scores(self, other: FileResult) -> bool:
        """Whether the first seeds agree. Format 1 has no digests, so the figures must tell."""
        if self.digest and other.digest and self.digest != other.digest:
            return False
        shared = self.metrics.keys() & other.metrics.keys()
        return all(
            round(self.metrics[m], DIGITS) == round(other.metrics[m], DIGITS) for m in shared
        )
