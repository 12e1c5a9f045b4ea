"""The protocol's arithmetic on values and scores."""

from __future__ import annotations

import hashlib
from typing import TYPE_CHECKING

import numpy as np

from pytest_tsbad import _loops
from pytest_tsbad._errors import TsbadError
from pytest_tsbad._series import Series

if TYPE_CHECKING:
    from pytest_tsbad._series import Floats


def standardized(values: Floats, by: Floats) -> Floats:
    """A C-ordered z-score of each column. One that is constant in `by` is only centred."""
    result = np.empty(values.shape)
    if not _loops.standardize(values, by, result):
        raise TsbadError("the values are too far apart to be standardized in float64")
    return result


def smoothed(scores: Floats, alpha: float | None) -> Floats:
    """The exponential moving average, starting at the first score."""
    if alpha is None:
        return scores
    result = np.empty(len(scores))
    _loops.moving_average(scores, alpha, result)
    return result


def fingerprint(series: Series) -> str:
    """A digest of the values, labels and split, however the file spells them."""
    digest = hashlib.sha256(repr((series.values.shape, series.train_end)).encode())
    digest.update(np.packbits(series.labels != 0).tobytes())
    sums = np.zeros(len(series.columns), dtype=np.uint64)
    _loops.hash_columns(series.values, sums)
    digest.update(sums.astype("<u8").tobytes())
    return digest.hexdigest()[:16]
