"""The metrics by name, and several of them in one go."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING

from pytest_tsbad._errors import TsbadError, require_choice
from pytest_tsbad.metrics import _checks, _events, _points, _ranges, _vus
from pytest_tsbad.metrics._scored import Scored

if TYPE_CHECKING:
    from collections.abc import Callable, Iterable

    from numpy.typing import ArrayLike


class _Job(Scored):
    """One call of `compute`. It keeps the results that come in pairs."""

    def __init__(
        self, labels: ArrayLike, scores: ArrayLike, window: int | None, threshold: float | None
    ) -> None:
        super().__init__(labels, scores)
        self._window, self._threshold = window, threshold

    @cached_property
    def threshold(self) -> float:
        return _checks.real(self._threshold, "threshold")

    @cached_property
    def volumes(self) -> tuple[float, float]:
        return _vus.volumes(self, self._window)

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

    def show(self, value: float, digits: int = 3) -> str:
        """The value as tables and messages print it."""
        return f"{value:.{digits}f}"


def _at_threshold(title: str, measure: Callable[[Scored, float], float], **traits: bool) -> Metric:
    return Metric(
        title, lambda job: measure(job, job.threshold), None, needs_threshold=True, **traits
    )


METRICS: dict[str, Metric] = {
    "auc_pr": Metric("AUC-PR", _points.auc_pr, "AUC-PR", pointwise=True),
    "auc_roc": Metric("AUC-ROC", _points.auc_roc, "AUC-ROC", pointwise=True),
    "vus_pr": Metric("VUS-PR", lambda job: job.volumes[1], "VUS-PR", needs_window=True),
    "vus_roc": Metric("VUS-ROC", lambda job: job.volumes[0], "VUS-ROC", needs_window=True),
    "point_f1": Metric("F1 (best thr.)", _points.best_f1, "Standard-F1", pointwise=True),
    "pa_f1": Metric("PA-F1 (best thr.)", _events.pa_f1, "PA-F1"),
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
    ),
}

# In the order of the official runner's columns.
LEADERBOARD = tuple(name for name, metric in METRICS.items() if metric.official)


def compute(
    labels: ArrayLike,
    scores: ArrayLike,
    names: Iterable[str],
    *,
    window: int | None = None,
    threshold: float | None = None,
) -> dict[str, float]:
    """The named `METRICS`, from one sort and one list of events.

    `threshold` serves only those that need one: the leaderboard's F1s keep their best threshold.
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
    job = _Job(labels, scores, window, threshold)
    return {name: METRICS[name]._measure(job) for name in names}


def evaluate(labels: ArrayLike, scores: ArrayLike, window: int) -> dict[str, float]:
    """The leaderboard's nine metrics. `find_window(values)` gives its `window`."""
    return compute(labels, scores, LEADERBOARD, window=window)
