"""What a threshold flags in one file: which incidents it caught, and how much else."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from pytest_tsbad._series import Series
from pytest_tsbad.metrics._alerts import touching
from pytest_tsbad.metrics._scored import runs

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from pytest_tsbad._series import Floats

MOST_MISSED = 20  # listed for one file, which may have a thousand incidents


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


def count_alerts(
    series: Series, scored: slice, flags: NDArray[np.bool_], threshold_rows: int | None
) -> Alerts:
    labels, rows = series.labels[scored] != 0, range(len(series.labels))[scored]
    incidents = runs(labels)
    missed = incidents[~touching(incidents, flags)]
    hits = int(np.count_nonzero(flags & labels))
    return Alerts(
        incidents=len(incidents),
        caught=len(incidents) - len(missed),
        hits=hits,
        false_alarms=int(np.count_nonzero(flags)) - hits,
        threshold_rows=threshold_rows,
        missed=tuple(
            (when(series, rows[start]), when(series, rows[stop - 1]))
            for start, stop in missed[:MOST_MISSED]
        ),
    )


def when(series: Series, row: int) -> str:
    """A row's time in the zone that it was given in, or else its number."""
    if series.times is None:
        return f"row {row:,}"
    import pandas as pd

    moment = pd.Timestamp(series.times[row])
    if series.timezone:
        moment = moment.tz_localize("UTC").tz_convert(series.timezone)
    return str(moment.isoformat(" ", "milliseconds" if moment.microsecond else "seconds"))
