"""Metrics that compare the runs of flagged rows with the events."""

from __future__ import annotations

from typing import TYPE_CHECKING, Literal, get_args

import numpy as np

from pytest_tsbad._base.errors import require_choice
from pytest_tsbad.metrics import _checks, _overlap
from pytest_tsbad.metrics._scored import f_score, runs

if TYPE_CHECKING:
    from collections.abc import Callable

    from pytest_tsbad.metrics._scored import Ints, Scored

Bias = Literal["flat", "front", "middle", "back"]  # in the order of _overlap's enum
Cardinality = Literal["reciprocal", "one"]

# The share of the leaderboard's range recall that is earned by touching an event at all.
EXISTENCE = 0.2


def _terms(bias: Bias, cardinality: Cardinality) -> tuple[int, bool]:
    require_choice("bias", bias, get_args(Bias))
    require_choice("cardinality", cardinality, get_args(Cardinality))
    return get_args(Bias).index(bias), cardinality == "reciprocal"


def range_precision(
    scored: Scored, threshold: float, bias: Bias = "flat", cardinality: Cardinality = "reciprocal"
) -> float:
    alarms = runs(scored.flags(threshold))
    return _overlap.range_reward(alarms, scored.events, 0, *_terms(bias, cardinality))


def range_recall(
    scored: Scored,
    threshold: float,
    existence: float = EXISTENCE,
    bias: Bias = "flat",
    cardinality: Cardinality = "reciprocal",
) -> float:
    existence = _checks.real(existence, "existence", 0, 1)
    alarms = runs(scored.flags(threshold))
    return _overlap.range_reward(scored.events, alarms, existence, *_terms(bias, cardinality))


def affiliation(scored: Scored, threshold: float) -> tuple[float, float]:
    """Precision and recall."""
    return _overlap.affiliation(scored.events, runs(scored.flags(threshold)), len(scored.scores))


def _best_f1(
    scored: Scored, threshold: float | None, judge: Callable[[Ints], tuple[float, float]]
) -> float:
    if threshold is None:
        pairs = [judge(runs(scored.grid_levels > level)) for level in range(len(scored.grid))]
    else:
        pairs = [judge(runs(scored.flags(threshold)))]
    return float(f_score(*np.array(pairs).T).max())


def range_f1(scored: Scored, threshold: float | None = None) -> float:
    def judge(alarms: Ints) -> tuple[float, float]:
        precision = _overlap.range_reward(alarms, scored.events, 0)
        return precision, _overlap.range_reward(scored.events, alarms, EXISTENCE)

    return _best_f1(scored, threshold, judge)


def affiliation_f1(scored: Scored, threshold: float | None = None) -> float:
    rows = len(scored.scores)
    return _best_f1(
        scored, threshold, lambda alarms: _overlap.affiliation(scored.events, alarms, rows)
    )
