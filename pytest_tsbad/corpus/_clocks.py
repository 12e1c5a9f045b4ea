"""Keeping time out of the features: a detector would score the clock, and nothing would say so."""

from __future__ import annotations

import warnings
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from pytest_tsbad._errors import TsbadError
from pytest_tsbad.corpus._columns import named_like_clock

if TYPE_CHECKING:
    from pytest_tsbad._series import Floats
    from pytest_tsbad.corpus._table import Table

_EPOCH_UNITS = (1, 1e3, 1e6, 1e9)  # seconds to nanoseconds
_EPOCH_RANGE = (6e8, 4e9)  # 1989 to 2096


def find_clocks(table: Table, names: tuple[str, ...], *, told: bool, advice: str) -> list[int]:
    """The numeric columns that are named like a clock and run like one. Doubt is an error.

    Once the user has `told` which column is the time, only a plain second clock is in doubt.
    """
    clocks = []
    large = np.flatnonzero(
        np.fmax(table.numbers[:, 0], table.numbers[:, -1]) > _EPOCH_RANGE[0]
    ).tolist()
    for i, name in enumerate(names):
        named = named_like_clock(name)
        if not named and i not in large:
            continue
        column = table.numbers[i][~np.isnan(table.numbers[i])]
        steps = np.diff(column)
        rises, falls = int((steps > 0).sum()), int((steps < 0).sum())
        steady = min(rises, falls) * 10 < max(rises, falls)
        if named and steady:
            if name:  # a frame that was sorted keeps its old index
                _check_order(table, name, falls > rises)
            clocks.append(i)
        elif named and not told:
            raise TsbadError(
                f"{table.file}: column {name!r} is named like a time or an index, "
                f"but does not run in order; {advice}"
            )
        elif steady and _is_epoch(column) and (not told or np.median(steps) == steps[0] != 0):
            raise TsbadError(f"{table.file}: column {name!r} looks like epoch timestamps; {advice}")
    return clocks


def _is_epoch(column: Floats) -> bool:
    low, high = _EPOCH_RANGE
    return any(low * unit < column.min() and column.max() < high * unit for unit in _EPOCH_UNITS)


def check_time_order(table: Table, name: str) -> None:
    """Refuse an export that lists the newest row first, whichever way its dates are read."""
    cells = pd.Series([*table.times[:-1][:20], table.times[-1]]).astype(str)
    numbers = pd.to_numeric(cells, errors="coerce")
    readings = [numbers] if numbers.notna().all() else read_dates(cells)
    backwards = [when.is_monotonic_decreasing and when.nunique() > 1 for when in readings]
    _check_order(table, name, bool(readings) and all(backwards))


def read_dates(cells: pd.Series[str]) -> list[pd.Series[pd.Timestamp]]:
    """Each way to read all these dates: ISO 8601, or else with the month or the day first."""
    iso = pd.to_datetime(cells, format="ISO8601", errors="coerce", utc=True)
    if iso.notna().all():
        return [iso]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # pandas warns of the very doubt that is handled here
        readings = [
            pd.to_datetime(cells, dayfirst=dayfirst, errors="coerce", utc=True)
            for dayfirst in (False, True)
        ]
    return [dates for dates in readings if dates.notna().all()]


def _check_order(table: Table, name: str, backwards: bool) -> None:
    if backwards:
        raise TsbadError(
            f"{table.file}: column {name!r} runs backwards, so the train split would come after "
            "the test rows; sort the file oldest first"
        )
