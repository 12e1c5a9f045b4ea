"""Metrics that ask whether, and how soon, each event was flagged."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from pytest_tsbad.metrics import _checks
from pytest_tsbad.metrics._scored import count_above, f_score

if TYPE_CHECKING:
    from collections.abc import Iterable

    from pytest_tsbad._base.series import Floats
    from pytest_tsbad.metrics._scored import Ints, Scored

PA_K_PERCENTS = range(0, 101, 10)


def _adjusted_f1(scored: Scored, triggers: Floats, threshold: float | None) -> float:
    """Point-wise F1, where all of an event counts as flagged once its trigger score is."""
    thresholds = scored.candidates(threshold)
    adjusted = np.maximum(scored.positives, triggers.repeat(scored.lengths))
    hits = count_above(np.sort(adjusted), thresholds)
    flagged = count_above(scored.sorted_scores, thresholds)
    false_alarms = flagged - count_above(scored.sorted_positives, thresholds)
    return float((2 * hits / (hits + false_alarms + scored.n_positives)).max())


def pa_f1(scored: Scored, threshold: float | None = None) -> float:
    return _adjusted_f1(scored, scored.peaks, threshold)


def pa_k_f1s(scored: Scored, percents: Iterable[float], threshold: float | None) -> list[float]:
    event_of_row = np.arange(len(scored.events)).repeat(scored.lengths)
    descending = scored.positives[np.lexsort((-scored.positives, event_of_row))]

    def triggers(percent: float) -> Floats:
        # Over `percent` of an event is flagged once the row after that many of its best is.
        # At 100 that is the last row, which leaves nothing to adjust.
        rank = np.minimum(scored.lengths * percent // 100, scored.lengths - 1)
        places: Ints = scored.offsets + rank.astype(np.intp)
        return descending[places]

    return [_adjusted_f1(scored, triggers(percent), threshold) for percent in percents]


def pa_k_auc(scored: Scored, threshold: float | None = None) -> float:
    curve = np.array(pa_k_f1s(scored, PA_K_PERCENTS, threshold))
    return float((curve[1:] + curve[:-1]).mean() / 2)


def event_f1(scored: Scored, threshold: float | None = None) -> float:
    thresholds = scored.candidates(threshold)
    flagged = count_above(scored.sorted_scores, thresholds)
    precision = count_above(scored.sorted_positives, thresholds) / np.maximum(flagged, 1)
    recall = count_above(np.sort(scored.peaks), thresholds) / len(scored.events)
    return float(f_score(precision, recall).max())


def detection_delay(scored: Scored, threshold: float) -> float:
    flagged = scored.positives > _checks.real(threshold, "threshold")
    places = np.where(flagged, np.arange(scored.n_positives), scored.n_positives)
    delays = np.minimum.reduceat(places, scored.offsets) - scored.offsets
    return float(np.minimum(delays, scored.lengths).mean())
