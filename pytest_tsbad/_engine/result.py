"""One detector's figures on one file."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

from pytest_tsbad._base.choices import Average
from pytest_tsbad._engine.alerts import Alerts
from pytest_tsbad._engine.cost import Cost
from pytest_tsbad._engine.lookahead import LookAhead
from pytest_tsbad._engine.trace import Trace


@dataclass(frozen=True)
class DataFacts:
    """What identifies a file's data, and its part in the averages. No detector changes these."""

    rows: int  # scored
    dims: int
    positives: int  # among the scored rows
    fingerprint: str
    transform_checksum: float | None = None
    left_out: str | None = None  # why it counts in no average, but those that `weights` names
    # For the metrics that are pooled by something else than positives: see `Metric.pooled_by`.
    weights: dict[str, float] = field(default_factory=dict)

    def weight(self, metric: str, how: Average) -> float:
        """The file's part in an average of the metric. It is 0 where the file does not count.

        Most metrics weigh a file by its positives. False alarms weigh it by its normal rows or
        time, so a series with no incident counts for them though it is `left_out` of the others.
        """
        size = self.weights.get(metric, 0 if self.left_out else self.positives)
        return size if how == "weighted" else float(size > 0)

    def counts(self, metric: str) -> bool:
        return self.weight(metric, "mean") > 0


@dataclass(frozen=True)
class ScoreFacts:
    """What is kept of a file's scores."""

    digest: str | None = None  # under the first seed
    sketch: str | None = None  # their rough shape, for a later run's plot
    constant: bool = False  # every row has the same score, under every seed
    alarms: bool = False  # every score is 0 or 1, so they are judged unsmoothed
    probes: tuple[float, ...] = ()  # unlike the digest, they hardly move with the last bits


@dataclass(frozen=True)
class FileResult:
    data: DataFacts
    scores: ScoreFacts
    metrics: dict[str, float]  # without those that need a class of rows that the file lacks
    chance: dict[str, float]  # the same for random scores
    reruns: tuple[dict[str, float], ...] = ()  # the metrics under a baseline's further seeds
    # The mean and standard deviation of several draws of random scores, for the gated metrics.
    chance_spread: dict[str, tuple[float, float]] = field(default_factory=dict)
    alerts: Alerts | None = None  # only where a metric has a threshold
    look_ahead: LookAhead | None = None  # only for the files on which it is tried
    seconds: float | None = None  # in the detector
    cost: Cost | None = None  # only where the test sets a bound on it
    trace: Trace | None = None
    detector: str | None = None  # its class or function

    def with_rerun(self, rerun: FileResult) -> FileResult:
        """This result, joined by that of the next seed."""
        scores = replace(self.scores, constant=self.scores.constant and rerun.scores.constant)
        return replace(self, reruns=(*self.reruns, rerun.metrics), scores=scores)
