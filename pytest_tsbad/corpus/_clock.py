"""A table's clock: which column gives the rows' times, and whether they are in order."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from pytest_tsbad._base.errors import TsbadError
from pytest_tsbad._base.spelling import Spelling
from pytest_tsbad._base.times import (
    DAY,
    HOUR,
    BadTimeError,
    Moments,
    epoch_unit,
    in_zone,
    read_moments,
)
from pytest_tsbad.corpus._table import Table

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from pytest_tsbad._base.times import Cells

MAX_REPEATED = 0.05  # of the rows, that may have the time of the row above

_DAY = re.compile(r"\d{8}|(\w+[ ,./-]+){2,3}\d+( 00:00:00)?")
_TIME_OF_DAY = re.compile(r"\d\d?:\d\d(:[\d.,]+)?( ?[AaPp][Mm])?( ?[A-Z+-][\w:+-]*)?")
_BY = "If the table holds several series, name their column in by="


@contextmanager
def naming_cells(table: Table, column: int, advice: str = "") -> Iterator[None]:
    try:
        yield
    except BadTimeError as error:
        raise table.bad_cell(error.row, column, error.cause + advice) from None


def read_clock(
    table: Table, told: Sequence[int], found: Sequence[int], spelling: Spelling, advice: str
) -> tuple[Table, Moments | None]:
    """The table with its oldest row first, and the rows' times if a column gives them.

    `told` are the columns in `time=`, and `found` the others that look like a time. The
    `advice` follows the message about a cell.
    """
    cells = _candidates(table, [*told, *found])
    if spelling.time_format and len(told) > 1:
        parts = table.frame[list(told)].astype(str)
        cells = {told[0]: parts[told[0]].str.cat(parts.iloc[:, 1:], sep=" ")}
    clocks: dict[int, Moments] = {}
    counts = {}
    for column, values in cells.items():
        if clocks and told:
            break
        with naming_cells(table, column, advice):
            if (count := _as_count(values, spelling)) is None:
                clocks[column] = read_moments(values, spelling)
            else:
                counts[column] = count
    if len(clocks) > 1:
        names = [table.header.names[column] for column in clocks]
        finest = max(clocks, key=lambda column: len(np.unique(clocks[column].ticks)))
        raise TsbadError(
            f"{table.header.source}: the columns {names} all hold times; "
            f"name the rows' own, as in time={table.header.names[finest]!r}"
        )
    if not clocks:
        for column, count in list(counts.items())[:1]:
            _check_order(table, column, count, local=False)
        return table, None
    ((column, moments),) = clocks.items()
    if (np.diff(moments.ticks) < 0).all():
        table = replace(table, frame=table.frame[::-1])
        moments = Moments(moments.ticks[::-1].copy(), moments.timezone)
    _check_order(table, column, moments.ticks, local=not moments.timezone)
    with naming_cells(table, column):
        return table, in_zone(moments, spelling.timezone, in_order=True)


def _candidates(table: Table, columns: Sequence[int]) -> dict[int, Cells]:
    """A day and a time of day become one column."""
    cells = {}
    for column in columns:
        name, values = table.header.names[column].lower(), table.frame[column]
        # pandas' own index survives sorting, so it says nothing about the order. Nor do names.
        is_index = re.fullmatch(r"|unnamed: .*" + "|index" * (values.dtype.kind == "O"), name)
        if not is_index or re.search(r"\d[^\d.]+\d|\.\d+\.", str(values.iloc[0])):
            cells[column] = values
    firsts = {column: str(values.iloc[0]).strip() for column, values in cells.items()}
    day = next((i for i, first in firsts.items() if _DAY.fullmatch(first)), None)
    hour = next((i for i, first in firsts.items() if _TIME_OF_DAY.fullmatch(first)), None)
    if day is not None and hour is not None:
        days = cells[day].astype(str).str.strip().str.removesuffix(" 00:00:00")
        cells[day] = days + " " + cells.pop(hour).astype(str).str.strip()
    return cells


def _as_count(cells: Cells, spelling: Spelling) -> NDArray[Any] | None:
    """Numbers that run with time, if the cells name no day: steps, durations or times of day."""
    if spelling.time_format:
        return None
    if cells.dtype.kind in "fium" and not cells.hasnans:
        with suppress(BadTimeError):
            read_moments(cells[:1], spelling)
            return None
        numbers = cells.to_numpy()
        # Unix times with a first cell of 0 are damaged, and no count.
        later = numbers[(numbers != numbers[0]).argmax() :]
        return None if cells.dtype.kind != "m" and epoch_unit(later) else numbers
    if _TIME_OF_DAY.fullmatch(str(cells.iloc[0]).strip()):
        ticks = read_moments("1970-01-01 " + cells.astype(str), spelling).ticks
        return np.unwrap(ticks / HOUR, period=24)  # midnight is no step back
    return None


def _check_order(table: Table, column: int, ticks: NDArray[Any], local: bool) -> None:
    back = np.flatnonzero(ticks[1:] < ticks[:-1]) + 1
    if local and len(back):
        # Local time goes back by an hour, less the step to the next row, at most twice a year.
        step = ticks[back] - ticks[back - 1] + HOUR
        change = (step >= 0) & (step <= 5 * np.median(np.diff(ticks))) & (ticks[back] > ticks[0])
        change[1:] &= np.diff(ticks[back]) > 100 * DAY
        back = back.compress(~change)
    if len(back):
        cause = f"column {table.header.names[column]!r} runs backwards here"
        raise table.fault(int(back[0]), f"{cause}. {_BY}; else sort the rows oldest first")
    repeated = ticks[1:] == ticks[:-1]
    if repeated.sum() > max(MAX_REPEATED * len(ticks), 2):
        raise table.bad_cell(
            int(repeated.argmax()) + 1,
            column,
            f"as the row above does, and {repeated.mean():.0%} of the rows repeat a time. "
            f"{_BY}. If the times are only coarse, name this column in ignore=",
        )
