"""Where injected anomalies go."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from pytest_tsbad._errors import TsbadError
from pytest_tsbad._series import Series
from pytest_tsbad.transforms._common import check_fraction


def count_anomalies(series: Series, share: float, length: int) -> int:
    """How many anomalies of `length` rows fit into `share` of the test rows."""
    check_fraction("share", share)
    rows = len(series.test_labels)
    count = int(round(share * rows, 6)) // length
    if count == 0:
        raise TsbadError(
            f"{series.name} is too short: share={share} of its {rows} test rows is less than one "
            f"anomaly of {length}. Raise share=" + (" or lower period=" if length > 1 else "")
        )
    return count


def place(series: Series, count: int, length: int, rng: np.random.Generator) -> NDArray[np.intp]:
    """The rows (anomalies x length, ascending) of `count` random stretches, or as many as fit.

    They lie in the test split, and touch neither each other nor a labelled row, so each is an
    event of its own.
    """
    labelled = series.labels != 0
    free = ~labelled
    free[1:] &= ~labelled[:-1]
    free[:-1] &= ~labelled[1:]
    free[: series.train_end] = False
    begins, ends = np.flatnonzero(np.diff(free, prepend=False, append=False)).reshape(-1, 2).T

    # A stretch takes up one more row, the gap after it; the last in a run of free rows needs none.
    step, room = length + 1, ends - begins + 1
    slots = np.cumsum(room // step)
    if not slots.any():
        raise TsbadError(
            f"{series.name}: the test split has no {length} normal rows in a row "
            "to put an anomaly into"
        )
    chosen = np.sort(rng.choice(slots[-1], min(count, slots[-1]), replace=False))
    run = np.searchsorted(slots, chosen, side="right")

    # Share out each run's spare rows at random, so that anomalies begin at any phase.
    spare = room - np.bincount(run, minlength=len(room)) * step
    rank_in_run = np.arange(len(run)) - np.searchsorted(run, run)
    starts = np.sort(begins[run] + rng.integers(spare[run] + 1)) + rank_in_run * step
    rows: NDArray[np.intp] = starts[:, None] + np.arange(length)
    return rows
