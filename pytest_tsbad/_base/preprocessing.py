"""The protocol's arithmetic on values and scores."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from pytest_tsbad._base import _loops
from pytest_tsbad._base.errors import TsbadError

if TYPE_CHECKING:
    from pytest_tsbad._base.series import Floats

# Of a smoothed score, these bits are kept: well above the rounding errors of each type.
FLOAT32_BITS, FLOAT64_BITS = 18, 30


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


def rounded(smooth: Floats, raw: Floats) -> Floats:
    """Smoothed scores without their last bits, which would rank rows that the detector had tied."""
    sample = raw[:: len(raw) // 1000 + 1]
    with np.errstate(over="ignore"):
        is_float32 = np.array_equal(sample.astype(np.float32), sample)
    step = 1 << (52 - (FLOAT32_BITS if is_float32 else FLOAT64_BITS))
    words = smooth.view(np.int64) + step // 2  # to the nearest, so that round numbers are safe
    words &= -step
    largest = np.finfo(np.float64).max
    return np.clip(words.view(np.float64), -largest, largest, out=words.view(np.float64))
