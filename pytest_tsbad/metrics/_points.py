"""Metrics that treat each row by itself."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from pytest_tsbad.metrics import _checks

if TYPE_CHECKING:
    from pytest_tsbad.metrics._scored import Scored

# The leaderboard adds this to the denominator of its best point-wise F1.
F1_GUARD = 1e-5
# False alarms are counted per this many normal rows.
RATE_ROWS = 1000


def auc_roc(scored: Scored) -> float:
    hits, gained, flagged, above = scored.steps
    # The normal rows that outrank an anomalous one; a tie counts half.
    outranking = ((flagged - hits) + (above - (hits - gained))) / 2
    return 1 - float((gained * outranking).sum()) / (scored.n_positives * scored.n_negatives)


def auc_pr(scored: Scored) -> float:
    hits, gained, flagged, _ = scored.steps
    return float((gained * hits / flagged).sum()) / scored.n_positives


def best_f1(scored: Scored) -> float:
    precision = scored.steps.hits / scored.steps.flagged
    recall = scored.steps.hits / scored.n_positives
    return float((2 * precision * recall / (precision + recall + F1_GUARD)).max())


def precision_at_k(scored: Scored, k: int | None = None) -> float:
    k = scored.n_positives if k is None else _checks.whole(k, "k", 1, len(scored.scores))
    cut = scored.sorted_scores[-k]
    places_left = k - np.count_nonzero(scored.scores > cut)
    share_of_tie = scored.labels[scored.scores == cut].mean()
    return float(np.count_nonzero(scored.positives > cut) + places_left * share_of_tie) / k


def _hits_and_flagged(scored: Scored, threshold: float) -> tuple[int, int]:
    flags = scored.flags(threshold)
    return int(np.count_nonzero(flags & scored.labels)), int(np.count_nonzero(flags))


def precision(scored: Scored, threshold: float) -> float:
    hits, flagged = _hits_and_flagged(scored, threshold)
    return hits / max(flagged, 1)


def recall(scored: Scored, threshold: float) -> float:
    hits, _ = _hits_and_flagged(scored, threshold)
    return hits / scored.n_positives


def f1(scored: Scored, threshold: float) -> float:
    hits, flagged = _hits_and_flagged(scored, threshold)
    return 2 * hits / (flagged + scored.n_positives)


def false_alarm_rate(scored: Scored, threshold: float) -> float:
    hits, flagged = _hits_and_flagged(scored, threshold)
    return RATE_ROWS * (flagged - hits) / scored.n_negatives
