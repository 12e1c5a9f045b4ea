"""The protocol's arithmetic on values and scores."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from pytest_tsbad._base import _loops
from pytest_tsbad._base.errors import TsbadError

if TYPE_CHECKING:
    from pytest_tsbad._base.series import Floats

ROUNDED_BITS = 18  # a little coarser than float32's noise
SAMPLE = 2000  # of the scores, for their typical size


def standardized(values: Floats, by: Floats) -> Floats:
    """A C-ordered z-score of each column. One that is constant in `by` is only centred."""
    result = np.empty(values.shape)
    if not _loops.standardize(values, by, result):
        raise TsbadError("the values are too far apart to be standardized in float64")
    return result


def smoothed(scores: Floats, alpha: float | None, start: float | None = None) -> Floats:
    """The exponential moving average, which starts from `start` or else at the first score."""
    if alpha is None:
        return scores
    if start is not None:
        return smoothed(np.append(start, scores), alpha)[1:]
    result = np.empty(len(scores))
    _loops.moving_average(scores, alpha, result)
    return result


def rounded(scores: Floats) -> Floats:
    """Scores that differ only in their last bits become equal, so those decide no ranking."""
    centre, unit = _middle(scores), typical_size(scores)
    if not 0 < unit < 1e290:  # constant, or on the edge of overflow
        return scores
    result = np.empty(len(scores))
    _loops.round_around(scores, centre, unit, ROUNDED_BITS, result)
    return result


def typical_size(scores: Floats) -> float:
    """What rounding errors are a share of. A few giant scores do not raise it."""
    span = float(scores.max()) - float(scores.min())
    size = _middle(np.abs(scores[:: len(scores) // SAMPLE + 1]))
    # A large offset may not hide the scores' whole span, and most of them may be 0.
    return min(max(size, 1e-20 * span), 8 * span)


def _middle(scores: Floats) -> float:
    sample = scores[:: len(scores) // SAMPLE + 1]
    return float(np.partition(sample, len(sample) // 2)[len(sample) // 2])
