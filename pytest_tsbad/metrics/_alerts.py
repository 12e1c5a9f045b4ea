"""Metrics in the terms of someone on call. An alert is a run of flagged rows."""

from __future__ import annotations

from datetime import timedelta
from typing import TYPE_CHECKING

import numpy as np

from pytest_tsbad._base.errors import TsbadError
from pytest_tsbad.metrics._scored import runs

if TYPE_CHECKING:
    from numpy.typing import ArrayLike, NDArray

    from pytest_tsbad._base.series import Floats
    from pytest_tsbad.metrics._scored import Ints, Scored

    Clock = ArrayLike | timedelta

DAY = 86_400
GAP = 10  # a step of more than this many usual steps is a gap in the data
UNITS = {"days": DAY, "h": 3600, "min": 60, "s": 1, "ms": 0.001}


def durations(times: Clock | None, rows: int) -> Floats:
    """The seconds from each row to the next. The last row, and a clock set back, get the usual."""
    if isinstance(times, timedelta):
        if times <= timedelta(0):
            raise TsbadError(f"times must be a positive timedelta, got {times!r}")
        return np.full(rows, times.total_seconds())
    moments = _moments(times)
    if moments.shape != (rows,):
        raise TsbadError(f"got {rows} labels, but times of shape {moments.shape}")
    if np.isnat(moments).any():
        raise TsbadError(f"the time of row {np.isnat(moments).argmax()} is missing")
    steps = np.diff(moments) / np.timedelta64(1, "s")
    forward = steps[steps > 0]
    if len(forward) <= np.count_nonzero(steps < 0) * GAP:
        raise TsbadError("times must rise from row to row, apart from a change of the clock")
    usual = np.median(forward)
    return np.append(np.where(steps < 0, usual, steps), usual)


def _moments(times: ArrayLike | None) -> NDArray[np.datetime64]:
    zoned = hasattr(getattr(times, "dtype", None), "tz")  # pandas then converts them to UTC
    moments = np.asarray(times, "datetime64[ns]" if zoned else None)
    if moments.dtype.kind != "M":
        raise TsbadError(
            "times must be datetime64 values, one for each row, or the timedelta between rows; "
            f"got {moments.dtype} values. pandas.to_datetime converts them"
        )
    return moments


def normal_days(labels: NDArray[np.bool_], seconds: Floats) -> float:
    """No alert can be raised in a gap, so a gap counts as one usual step."""
    usual = np.median(seconds[seconds > 0])
    return float(np.where(seconds > GAP * usual, usual, seconds)[~labels].sum()) / DAY


def touching(spans: Ints, mask: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """Which of the spans of rows hold a true row."""
    places = np.flatnonzero(mask).searchsorted(spans)
    held: NDArray[np.bool_] = places[:, 0] < places[:, 1]
    return held


def event_recall(scored: Scored, threshold: float) -> float:
    return float(touching(scored.incidents, scored.flags(threshold) & scored.labels).mean())


def false_alerts_per_day(scored: Scored, threshold: float, seconds: Floats) -> float:
    false = np.count_nonzero(~touching(runs(scored.flags(threshold)), scored.labels))
    return float(false / normal_days(scored.labels, seconds)) if false else 0.0


def time_to_alert(scored: Scored, threshold: float, seconds: Floats) -> float:
    flags, clock = scored.flags(threshold) & scored.labels, np.append(0, seconds.cumsum())
    caught, flagged = touching(scored.incidents, flags), np.flatnonzero(flags)
    starts = scored.incidents[caught, 0]
    delays = clock[flagged[flagged.searchsorted(starts)]] - clock[starts]
    # An incident's own length would let a short one that is missed improve the mean.
    return float((delays.sum() + np.count_nonzero(~caught) * clock[-1]) / len(caught))


def show_duration(seconds: float) -> str:
    """Such as "45 s" or "3.5 min"."""
    fitting = [unit for unit, size in UNITS.items() if abs(seconds) >= 2 * size]
    unit = fitting[0] if fitting else "ms" if seconds else "s"
    return f"{float(f'{seconds / UNITS[unit]:.3g}'):g} {unit}"
