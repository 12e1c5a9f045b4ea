"""Choose a window and a threshold without looking at the labels."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from pytest_tsbad._base.errors import TsbadError
from pytest_tsbad.metrics import _checks
from pytest_tsbad.metrics._points import RATE_ROWS

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

# The leaderboard's rule for the window.
ROWS_READ = 20_000
PEAK_LAGS = range(4, 400)
# The lags that each rule accepts. TSB-AD corrected them after its release 1.5, in commit cd66bc1.
WINDOW_RULES = {"current": range(4, 301), "1.5": range(6, 304)}
FALLBACK_WINDOW = 125


def find_window(values: ArrayLike, rule: str = "current") -> int:
    """The leaderboard's VUS window for raw `values`, which are 1-D or rows x dims.

    It is the lag of the highest autocorrelation peak in the first column's first 20,000 rows,
    or 125 where that is not from 4 to 300. With `rule="1.5"` the lag has to be from 6 to 303, as
    in TSB-AD 1.5 and the tables of its paper.
    """
    if rule not in tuple(WINDOW_RULES):
        raise TsbadError(f"unknown window rule {rule!r}: give the text 'current' or '1.5'")
    array = _checks.numbers(values, "values")
    if array.ndim not in {1, 2}:
        raise TsbadError(f"values must be 1-D or rows x dims, got shape {array.shape}")
    head = _checks.finite(array[:ROWS_READ, 0] if array.ndim == 2 else array[:ROWS_READ], "values")
    # A power of two scales without rounding, and keeps the squares within range.
    head = np.ldexp(head, -np.frexp(np.abs(head).max())[1])
    # Padded so that no lag wraps round, to a length that transforms quickly.
    size = -(-(len(head) + PEAK_LAGS.stop) // 1024) * 1024
    spectrum = np.fft.rfft(head - head.mean(), size)
    covariance = np.fft.irfft(spectrum.real**2 + spectrum.imag**2, size)
    lags = np.arange(PEAK_LAGS.start, min(PEAK_LAGS.stop, len(head) - 1))
    peaks = lags[covariance[lags] > np.maximum(covariance[lags - 1], covariance[lags + 1])]
    if len(peaks) == 0:
        return FALLBACK_WINDOW
    highest = int(peaks[covariance[peaks].argmax()])
    return highest if highest in WINDOW_RULES[rule] else FALLBACK_WINDOW


def threshold_for(train_scores: ArrayLike, false_alarm_rate: float) -> float:
    """The lowest of the `train_scores` that at most `false_alarm_rate` in 1,000 of them exceed."""
    scores = _checks.finite(_checks.column(train_scores, "train scores"), "train scores")
    rate = _checks.real(false_alarm_rate, "false_alarm_rate", 0, RATE_ROWS)
    allowed = int(round(rate * len(scores) / RATE_ROWS, 6))  # 2.3 * 50_000 is 114999.99999999999
    rank = max(len(scores) - 1 - allowed, 0)
    return float(np.partition(scores, rank)[rank])
