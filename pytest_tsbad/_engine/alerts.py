"""One file's threshold, and what it flags: which incidents it caught, and how much else."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from pytest_tsbad._base.preprocessing import smoothed
from pytest_tsbad._base.series import Series
from pytest_tsbad._engine.incidents import incident_rows
from pytest_tsbad.metrics import threshold_for
from pytest_tsbad.metrics._alerts import touching

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from pytest_tsbad._base.series import Floats

MOST_MISSED = 20  # listed for one file, which may have a thousand incidents
PLENTY, MOST_RESAMPLED = 16, 500_000  # times `rows_for_threshold`; and rows


@dataclass(frozen=True)
class Alerts:
    """Counts only. The threshold is left out, since a score may be as good as a measurement."""

    incidents: int
    caught: int
    hits: int  # flagged rows that are anomalous
    false_alarms: int  # flagged rows that are normal
    threshold_rows: int | None = None  # on how many train rows the threshold was chosen
    missed: tuple[tuple[str, str], ...] = ()  # the first and last time, or row, of each


def are_alarms(scores: Floats) -> bool:
    """Whether the detector has itself decided on each row, by giving only 0 and 1."""
    return scores[0] in (0, 1) and bool(((scores == 0) | (scores == 1)).all())


def rows_for_threshold(rate: float, alpha: float | None) -> int:
    """How many scores it takes to find the level that `rate` in 1,000 of them pass.

    One has to pass it. Smoothed scores do so in runs, so a whole run has to.
    """
    run = max(1, 0.25 / alpha) if alpha else 1
    return math.ceil(run * 1000 / rate) if rate else 1


def choose_threshold(train: Floats, rate: float, alpha: float | None) -> float:
    """The level that `rate` in 1,000 scores like these will pass, once they are smoothed."""
    # From the mean: from a single score, the average would stray far for its first rows.
    threshold = threshold_for(smoothed(train, alpha, train.mean()), rate)
    wanted = min(PLENTY * rows_for_threshold(rate, alpha), MOST_RESAMPLED)
    if alpha is None or len(train) >= wanted:
        return threshold
    # A short smoothed series has few peaks, and usually none of the rare high ones. Its pieces,
    # joined in other orders, supply them. Those lose any slow swing, so they may only raise it.
    piece = min(round(1 / alpha), len(train))
    starts = np.random.RandomState(0).randint(len(train), size=(wanted // piece, 1))
    longer = train.take(starts + np.arange(piece), mode="wrap").ravel()
    return max(threshold, threshold_for(smoothed(longer, alpha, train.mean()), rate))


def count_alerts(
    series: Series, scored: slice, flags: NDArray[np.bool_], threshold_rows: int | None
) -> Alerts:
    labels, rows = series.labels[scored] != 0, range(len(series.labels))[scored]
    incidents = incident_rows(series, scored)
    missed = incidents[~touching(incidents, flags & labels)]
    hits = int(np.count_nonzero(flags & labels))
    return Alerts(
        incidents=len(incidents),
        caught=len(incidents) - len(missed),
        hits=hits,
        false_alarms=int(np.count_nonzero(flags)) - hits,
        threshold_rows=threshold_rows,
        missed=tuple(_ends(series, rows, start, stop) for start, stop in missed[:MOST_MISSED]),
    )


def _ends(series: Series, rows: range, start: int, stop: int) -> tuple[str, str]:
    if start == stop:
        back = when(series, rows[start]) if start < len(rows) else "the end"
        return f"no data after {when(series, rows.start + start - 1)}", back
    return when(series, rows[start]), when(series, rows[stop - 1])


def when(series: Series, row: int) -> str:
    """A row's time in the zone that it was given in, or else its number."""
    if series.times is None:
        return f"row {row:,}"
    import pandas as pd

    moment = pd.Timestamp(series.times[row])
    if series.timezone:
        moment = moment.tz_localize("UTC").tz_convert(series.timezone)
    return str(moment.isoformat(" ", "milliseconds" if moment.microsecond else "seconds"))
