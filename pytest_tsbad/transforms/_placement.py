"""Where injected anomalies go."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from pytest_tsbad._base.errors import TsbadError
from pytest_tsbad._base.series import Series
from pytest_tsbad.transforms._common import check_fraction

if TYPE_CHECKING:
    from pytest_tsbad._base.series import Floats


def choose_stretches(
    series: Series,
    share: float,
    length: int,
    rng: np.random.Generator,
    may_shorten: bool,
    factor: float = 1,
) -> NDArray[np.intp]:
    """The rows (anomalies x length, ascending) of random stretches, up to `share` of the test rows.

    With `may_shorten`, a `length` of which not one fits gives way to the longest that does.
    `factor` is by how much each stretch is going to grow.
    """
    check_fraction("share", share)
    allowed = int(round(share * len(series.test_labels), 6))
    begins, ends = _free_runs(series)
    shorter = range(min(length, (ends - begins).max(initial=0)), 1, -1) if may_shorten else ()
    fitted = next((rows for rows in shorter if round(rows * max(factor, 1)) <= allowed), length)
    span = round(fitted * max(factor, 1))
    if span > allowed:
        raise TsbadError(
            f"{series.name} is too short: share={share} of its {len(series.test_labels)} test "
            f"rows is less than one anomaly of {span}. Raise share="
            + (" or lower period=" if span > 1 and not may_shorten else "")
        )
    if fitted == length:
        return _place(series.name, begins, ends, allowed // span, length, rng)
    # There may be only one, so it must not fall where the series is constant.
    rows = _place(series.name, begins, ends, len(series.labels), fitted, rng)
    moving = varying(series.values[rows])
    chosen = rng.permutation(moving if len(moving) else np.arange(len(rows)))[: allowed // span]
    return rows.take(np.sort(chosen), axis=0)


def varying(stretches: Floats) -> NDArray[np.intp]:
    return np.flatnonzero((stretches != stretches[:, :1]).any(axis=(1, 2)))


def _free_runs(series: Series) -> NDArray[np.intp]:
    """Where each run of test rows begins and ends that neither holds nor touches a labelled row."""
    labelled = series.labels != 0
    free = ~labelled
    free[1:] &= ~labelled[:-1]
    free[:-1] &= ~labelled[1:]
    free[: series.train_end] = False
    return np.flatnonzero(np.diff(free, prepend=False, append=False)).reshape(-1, 2).T


def _place(
    name: str,
    begins: NDArray[np.intp],
    ends: NDArray[np.intp],
    count: int,
    length: int,
    rng: np.random.Generator,
) -> NDArray[np.intp]:
    """`count` stretches, or as many as fit. None touches another, so each is its own event."""
    # A stretch takes up one more row, the gap after it; the last in a run of free rows needs none.
    step, room = length + 1, ends - begins + 1
    slots = np.cumsum(room // step)
    if not slots.any():
        raise TsbadError(
            f"{name}: the test split has no {length} normal rows in a row to put an anomaly into"
        )
    chosen = np.sort(rng.choice(slots[-1], min(count, slots[-1]), replace=False))
    run = np.searchsorted(slots, chosen, side="right")

    # Share out each run's spare rows at random, so that anomalies begin at any phase.
    spare = room - np.bincount(run, minlength=len(room)) * step
    rank_in_run = np.arange(len(run)) - np.searchsorted(run, run)
    starts = np.sort(begins[run] + rng.integers(spare[run] + 1)) + rank_in_run * step
    rows: NDArray[np.intp] = starts[:, None] + np.arange(length)
    return rows
