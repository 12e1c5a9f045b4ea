"""Each metric as a function of (labels, scores)."""

from __future__ import annotations

from datetime import timedelta
from typing import TYPE_CHECKING

from pytest_tsbad._base.errors import TsbadError
from pytest_tsbad.metrics import _alerts, _checks, _events, _points, _ranges, _vus
from pytest_tsbad.metrics._scored import ANOMALOUS, NORMAL, Scored

if TYPE_CHECKING:
    from numpy.typing import ArrayLike


def auc_roc(labels: ArrayLike, scores: ArrayLike) -> float:
    """The chance that `scores` put a 1 of the `labels` above a 0. A tie counts half."""
    return _points.auc_roc(Scored(labels, scores))


def auc_pr(labels: ArrayLike, scores: ArrayLike) -> float:
    """Average precision of `scores` against `labels`: the PR curve's area, not interpolated."""
    return _points.auc_pr(Scored(labels, scores))


def vus_roc(
    labels: ArrayLike, scores: ArrayLike, window: int, *, thresholds: int | None = _vus.THRESHOLDS
) -> float:
    """Range ROC area of `scores`, averaged over buffers of 0 to `window` rows around each event.

    The events are those of `labels`. The curves have `thresholds` points; `None` uses every score.
    """
    return _vus.volumes(Scored(labels, scores), window, thresholds)[0]


def vus_pr(
    labels: ArrayLike, scores: ArrayLike, window: int, *, thresholds: int | None = _vus.THRESHOLDS
) -> float:
    """Range average precision of `scores`, averaged over buffers of 0 to `window` rows.

    Those lie around each event in `labels`. The curves have `thresholds` points, as on the
    leaderboard. That underrates a good detector where anomalies are rare; `None` uses every score.
    """
    return _vus.volumes(Scored(labels, scores), window, thresholds)[1]


def point_f1(labels: ArrayLike, scores: ArrayLike, *, threshold: float | None = None) -> float:
    """Row-by-row F1 of `scores` against `labels`, at `threshold` or else the best one."""
    scored = Scored(labels, scores)
    return _points.best_f1(scored) if threshold is None else _points.f1(scored, threshold)


def pa_f1(labels: ArrayLike, scores: ArrayLike, *, threshold: float | None = None) -> float:
    """As `point_f1(labels, scores, threshold=)`, but one flagged row flags its whole event.

    Random scores do well on it.
    """
    return _events.pa_f1(Scored(labels, scores), threshold)


def event_f1(labels: ArrayLike, scores: ArrayLike, *, threshold: float | None = None) -> float:
    """F1 of row precision and event recall of `scores` on `labels`, at `threshold` or the best."""
    return _events.event_f1(Scored(labels, scores), threshold)


def range_f1(labels: ArrayLike, scores: ArrayLike, *, threshold: float | None = None) -> float:
    """F1 of range precision and recall of `scores` on `labels`, at `threshold` or the best."""
    return _ranges.range_f1(Scored(labels, scores), threshold)


def affiliation_f1(
    labels: ArrayLike, scores: ArrayLike, *, threshold: float | None = None
) -> float:
    """F1 of the two affiliations of `scores` to `labels`, at `threshold` or else the best one."""
    return _ranges.affiliation_f1(Scored(labels, scores), threshold)


def precision(labels: ArrayLike, scores: ArrayLike, *, threshold: float) -> float:
    """The share of `scores` above `threshold` whose `labels` are 1; 0 if there are none."""
    return _points.precision(Scored(labels, scores), threshold)


def recall(labels: ArrayLike, scores: ArrayLike, *, threshold: float) -> float:
    """The share of the 1s in `labels` whose `scores` are above `threshold`."""
    return _points.recall(Scored(labels, scores), threshold)


def f1(labels: ArrayLike, scores: ArrayLike, *, threshold: float) -> float:
    """The harmonic mean of `precision` and `recall` of `scores` on `labels`, at `threshold`."""
    return _points.f1(Scored(labels, scores), threshold)


def precision_at_k(labels: ArrayLike, scores: ArrayLike, *, k: int | None = None) -> float:
    """The share of the `k` highest `scores` whose `labels` are 1. By default `k` counts the 1s.

    Rows that tie for the last places share them equally.
    """
    return _points.precision_at_k(Scored(labels, scores), k)


def range_precision(
    labels: ArrayLike,
    scores: ArrayLike,
    *,
    threshold: float,
    bias: _ranges.Bias = "flat",
    cardinality: _ranges.Cardinality = "reciprocal",
) -> float:
    """How much of each run of `scores` above `threshold` lies in the events of `labels`.

    `bias` and `cardinality` are as for `range_recall`.
    """
    return _ranges.range_precision(Scored(labels, scores), threshold, bias, cardinality)


def range_recall(
    labels: ArrayLike,
    scores: ArrayLike,
    *,
    threshold: float,
    existence: float = _ranges.EXISTENCE,
    bias: _ranges.Bias = "flat",
    cardinality: _ranges.Cardinality = "reciprocal",
) -> float:
    """How much of each event in `labels` has `scores` above `threshold` (Tatbul et al., 2018).

    Touching an event earns `existence`. The rest goes by the size of the overlap, with rows
    weighted by `bias`, and under "reciprocal" `cardinality` divided by the number of pieces.
    """
    return _ranges.range_recall(Scored(labels, scores), threshold, existence, bias, cardinality)


def affiliation_precision(labels: ArrayLike, scores: ArrayLike, *, threshold: float) -> float:
    """How near `scores` above `threshold` are to the events in `labels`. Chance is about 0.5."""
    return _ranges.affiliation(Scored(labels, scores), threshold)[0]


def affiliation_recall(labels: ArrayLike, scores: ArrayLike, *, threshold: float) -> float:
    """How near the events in `labels` are to `scores` above `threshold` (Huet et al., 2022)."""
    return _ranges.affiliation(Scored(labels, scores), threshold)[1]


def pa_k_f1(
    labels: ArrayLike, scores: ArrayLike, *, k: float, threshold: float | None = None
) -> float:
    """PA%K (Kim et al., 2022): `pa_f1` of the same `labels`, `scores` and `threshold`.

    It adjusts only the events with over `k` percent of their rows flagged.
    """
    return _events.pa_k_f1s(Scored(labels, scores), [_checks.real(k, "k", 0, 100)], threshold)[0]


def pa_k_auc(labels: ArrayLike, scores: ArrayLike, *, threshold: float | None = None) -> float:
    """The area under `pa_k_f1(labels, scores, threshold=)` for k = 0, 10, ..., 100."""
    return _events.pa_k_auc(Scored(labels, scores), threshold)


def detection_delay(labels: ArrayLike, scores: ArrayLike, *, threshold: float) -> float:
    """The mean rows from an event's start in `labels` to its first `scores` above `threshold`.

    A missed event counts its whole length, which is more than any detection of it.
    """
    return _events.detection_delay(Scored(labels, scores), threshold)


def false_alarm_rate(labels: ArrayLike, scores: ArrayLike, *, threshold: float) -> float:
    """How many in 1,000 rows whose `labels` are 0 have `scores` above `threshold`."""
    return _points.false_alarm_rate(Scored(labels, scores, NORMAL), threshold)


def false_alarms_per_day(
    labels: ArrayLike, scores: ArrayLike, *, threshold: float, period: timedelta
) -> float:
    """How many `scores` exceed `threshold` in a day of 0s in `labels`, one every `period`."""
    if not isinstance(period, timedelta) or period <= timedelta(0):
        raise TsbadError(f"period must be a positive datetime.timedelta, got {period!r}")
    rate = false_alarm_rate(labels, scores, threshold=threshold)
    return rate / _points.RATE_ROWS * (timedelta(days=1) / period)


def event_recall(labels: ArrayLike, scores: ArrayLike, *, threshold: float) -> float:
    """The share of the events in `labels` that have any `scores` above `threshold`."""
    return _alerts.event_recall(Scored(labels, scores, ANOMALOUS), threshold)


def false_alerts_per_day(
    labels: ArrayLike, scores: ArrayLike, *, threshold: float, times: ArrayLike | timedelta
) -> float:
    """How many runs of `scores` above `threshold` touch no event, in a day of normal `labels`.

    `times` holds each row's time, or is the `timedelta` from one row to the next.
    """
    scored = Scored(labels, scores, NORMAL)
    seconds = _alerts.durations(times, len(scored.labels))
    return _alerts.false_alerts_per_day(scored, threshold, seconds)


def time_to_alert(
    labels: ArrayLike, scores: ArrayLike, *, threshold: float, times: ArrayLike | timedelta
) -> float:
    """The mean seconds from an event's start in `labels` to its first `scores` above `threshold`.

    A missed event counts as the whole time that `times` covers, which is more than any detection.
    """
    scored = Scored(labels, scores, ANOMALOUS)
    return _alerts.time_to_alert(scored, threshold, _alerts.durations(times, len(scored.labels)))
