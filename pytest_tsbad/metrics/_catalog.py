"""The metrics by name, and several of them in one go."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from functools import cached_property
from operator import length_hint
from typing import TYPE_CHECKING, Any, Literal

from pytest_tsbad._base.errors import TsbadError, require_choice
from pytest_tsbad.metrics import _alerts, _checks, _events, _points, _ranges, _vus
from pytest_tsbad.metrics._scored import ANOMALOUS, BOTH, NORMAL, Scored

if TYPE_CHECKING:
    from collections.abc import Callable, Collection, Iterable

    from numpy.typing import ArrayLike

    from pytest_tsbad._base.series import Floats, Labels
    from pytest_tsbad.metrics._alerts import Clock

Pool = Literal["positives", "incidents", "normal rows", "normal days"]
_NEEDS = {"positives": BOTH, "incidents": ANOMALOUS, "normal rows": NORMAL, "normal days": NORMAL}


class _Job(Scored):
    """One call of `compute`. It keeps the results that come in pairs."""

    def __init__(
        self,
        labels: ArrayLike,
        scores: ArrayLike,
        needs: Collection[int],
        window: int | None,
        threshold: float | None,
        times: Clock | None,
    ) -> None:
        super().__init__(labels, scores, needs)
        self.window, self._threshold, self.times = window, threshold, times

    @cached_property
    def seconds(self) -> Floats:
        return _alerts.durations(self.times, len(self.labels))

    @cached_property
    def threshold(self) -> float:
        return _checks.real(self._threshold, "threshold")

    @cached_property
    def volumes(self) -> tuple[float, float]:
        return _vus.volumes(self, self.window)

    @cached_property
    def affiliation(self) -> tuple[float, float]:
        return _ranges.affiliation(self, self.threshold)


@dataclass(frozen=True)
class Metric:
    """What a table or a floor needs to know about a metric."""

    title: str
    _measure: Callable[[_Job], float] = field(repr=False)
    official: str | None = None  # its column in the official runner's CSV
    lower_is_better: bool = False
    pointwise: bool = False  # still meaningful when only every k-th row is scored
    needs_threshold: bool = False
    needs_window: bool = False
    bounded: bool = True  # lies in 0..1
    needs_times: bool = False
    pooled_by: Pool = "positives"  # what gives a file its weight in an aggregate
    in_seconds: bool = False
    flatters_chance: bool = False  # random scores get a high value, so no gate may rest on it
    own: bool = False  # it comes from `register`

    @property
    def least(self) -> float:
        """The lowest value there is. No built-in metric is negative."""
        return -math.inf if self.own and not self.bounded else 0.0

    @property
    def most(self) -> float:
        """The highest value there is."""
        return 1.0 if self.bounded else math.inf

    @property
    def sign(self) -> int:
        """Times a value, makes higher better."""
        return -1 if self.lower_is_better else 1

    @property
    def on_false_alarms(self) -> bool:
        return self.pooled_by in ("normal rows", "normal days")

    def show(self, value: float, digits: int = 3) -> str:
        """The `value` as tables and messages print it, with `digits` decimals if it is no time."""
        return _alerts.show_duration(value) if self.in_seconds else f"{value:.{digits}f}"


def _at_threshold(title: str, measure: Callable[[Scored, float], float], **traits: Any) -> Metric:
    return Metric(
        title, lambda job: measure(job, job.threshold), None, needs_threshold=True, **traits
    )


def _timed(title: str, measure: Callable[[Scored, float, Floats], float], **traits: Any) -> Metric:
    return Metric(
        title,
        lambda job: measure(job, job.threshold, job.seconds),
        lower_is_better=True,
        needs_threshold=True,
        bounded=False,
        needs_times=True,
        **traits,
    )


METRICS: dict[str, Metric] = {
    "auc_pr": Metric("AUC-PR", _points.auc_pr, "AUC-PR", pointwise=True),
    "auc_roc": Metric("AUC-ROC", _points.auc_roc, "AUC-ROC", pointwise=True),
    "vus_pr": Metric("VUS-PR", lambda job: job.volumes[1], "VUS-PR", needs_window=True),
    "vus_roc": Metric("VUS-ROC", lambda job: job.volumes[0], "VUS-ROC", needs_window=True),
    "point_f1": Metric("F1 (best thr.)", _points.best_f1, "Standard-F1", pointwise=True),
    "pa_f1": Metric("PA-F1 (best thr.)", _events.pa_f1, "PA-F1", flatters_chance=True),
    "event_f1": Metric("Event F1 (best thr.)", _events.event_f1, "Event-based-F1"),
    "range_f1": Metric("Range F1 (best thr.)", _ranges.range_f1, "R-based-F1"),
    "affiliation_f1": Metric("Affil. F1 (best thr.)", _ranges.affiliation_f1, "Affiliation-F"),
    "precision": _at_threshold("Precision", _points.precision, pointwise=True),
    "recall": _at_threshold("Recall", _points.recall, pointwise=True),
    "f1": _at_threshold("F1", _points.f1, pointwise=True),
    "precision_at_k": Metric("Precision@k", _points.precision_at_k, pointwise=True),
    "range_precision": _at_threshold("Range precision", _ranges.range_precision),
    "range_recall": _at_threshold("Range recall", _ranges.range_recall),
    "affiliation_precision": Metric(
        "Affil. precision", lambda job: job.affiliation[0], needs_threshold=True
    ),
    "affiliation_recall": Metric(
        "Affil. recall", lambda job: job.affiliation[1], needs_threshold=True
    ),
    "pa_k_auc": Metric("PA%K area (best thr.)", _events.pa_k_auc),
    "detection_delay": _at_threshold(
        "Delay (rows)", _events.detection_delay, lower_is_better=True, bounded=False
    ),
    "false_alarm_rate": _at_threshold(
        "False alarms/1,000",
        _points.false_alarm_rate,
        lower_is_better=True,
        pointwise=True,
        bounded=False,
        pooled_by="normal rows",
    ),
    "event_recall": _at_threshold("Event recall", _alerts.event_recall, pooled_by="incidents"),
    "false_alerts_per_day": _timed(
        "False alerts/day", _alerts.false_alerts_per_day, pooled_by="normal days"
    ),
    "time_to_alert": _timed(
        "Time to alert", _alerts.time_to_alert, pooled_by="incidents", in_seconds=True
    ),
}

BUILT_IN = tuple(METRICS)  # `register` adds others
# In the order of the official runner's columns.
LEADERBOARD = tuple(name for name, metric in METRICS.items() if metric.official)


def compute(
    labels: ArrayLike,
    scores: ArrayLike,
    names: Iterable[str],
    *,
    window: int | None = None,
    threshold: float | None = None,
    times: Clock | None = None,
    incidents: ArrayLike | None = None,
) -> dict[str, float]:
    """The `METRICS` with these `names`, from one sort of `scores` and one pass over `labels`.

    `window`, `times` and `threshold` serve only those that need one: the leaderboard's F1s keep
    their best threshold. `incidents` are pairs of rows (first, last + 1), which `event_recall` and
    `time_to_alert` count in place of the runs of anomalous rows. One with no row is missed.
    """
    names = [names] if isinstance(names, str) else list(names)
    for name in names:
        require_choice("metric", name, tuple(METRICS))
        metric = METRICS[name]
        if metric.needs_window and window is None:
            raise TsbadError(f"{name} needs window=; find_window(values) gives the leaderboard's")
        if metric.needs_threshold and threshold is None:
            raise TsbadError(
                f"{name} needs threshold=; threshold_for(train_scores, rate) gives one"
            )
        if metric.needs_times and times is None:
            raise TsbadError(f"{name} needs times=: each row's time, or the timedelta between rows")
    pools = {METRICS[name].pooled_by for name in names}
    if incidents is not None and length_hint(incidents):
        pools.discard("incidents")  # they may all lie in gaps, and label no row
    needs = {label for pool in pools for label in _NEEDS[pool]}
    job = _Job(labels, scores, needs, window, threshold, times)
    if incidents is not None and length_hint(incidents):
        job.incidents = _checks.spans(incidents, len(job.labels))
    return {name: METRICS[name]._measure(job) for name in names}


def pool_sizes(
    labels: Labels, names: Iterable[str], times: Clock | None, incidents: int
) -> dict[str, float]:
    """How much the labels hold of what each metric is pooled by. Without those that they lack."""
    anomalous = labels != 0
    positives = int(anomalous.sum())

    def size(pool: Pool) -> float:
        if pool == "normal days":
            return _alerts.normal_days(anomalous, _alerts.durations(times, len(labels)))
        if pool == "incidents":
            return incidents
        if pool == "normal rows":
            return len(labels) - positives
        return positives if positives < len(labels) else 0

    return {name: found for name in names if (found := size(METRICS[name].pooled_by))}


def evaluate(labels: ArrayLike, scores: ArrayLike, window: int) -> dict[str, float]:
    """The leaderboard's nine metrics of `scores` on `labels`. `find_window` gives its `window`."""
    return compute(labels, scores, LEADERBOARD, window=window)
