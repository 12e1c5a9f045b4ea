"""Reading a table's time column, checking its order, and labelling the rows of incidents."""

from __future__ import annotations

import re
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd

from pytest_tsbad._base.errors import TsbadError
from pytest_tsbad.corpus._table import Table

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from pytest_tsbad._base.series import Labels, Times

    Cells = pd.Series[Any]

MAX_REPEATED = 0.05  # of the rows, that may have the time of the row above

_HOUR = 3600 * 10**9
_EPOCH_SECONDS = (6e8, 4e9)  # 1989 to 2096
_DATE = re.compile(r"(\d\d?)([./-])(\d\d?)\2(\d{4}|\d\d)\b")  # the day or the month first
_TIME_OF_DAY = re.compile(r"\d\d?:\d\d.*")
_UNDERSCORED = r"^([\d-]+)_(\d\d)\D(\d\d)\D"  # as in 2026-03-01_14-30-00
_IS_AWARE = r"[ T]\d[\d:.]* ?(?:Z|UTC|[+-]\d\d(?::?\d\d)?)$"


@dataclass(frozen=True)
class Clock:
    """One reading of a time column."""

    column: int
    ticks: NDArray[Any]  # nanoseconds since 1970 if `real`; else any numbers that run with time
    real: bool = False
    timezone: str | None = None

    @property
    def times(self) -> Times | None:
        return self.ticks.view("datetime64[ns]") if self.real else None


class Incident(NamedTuple):
    start: int  # as a clock's ticks; both ends count
    end: int
    aware: bool
    source: str  # its table, for messages


def epoch_unit(numbers: NDArray[Any]) -> int | None:
    """The nanoseconds in one unit, if these numbers are the size of epoch timestamps."""
    low, high = numbers.min() / _EPOCH_SECONDS[0], numbers.max() / _EPOCH_SECONDS[1]
    return next((10**9 // n for n in (1, 10**3, 10**6, 10**9) if high < n < low), None)


def read_clocks(table: Table, column: int, cells: Cells, dayfirst: bool | None) -> list[Clock]:
    """Each way to read the cells: none if they are no times, two if day and month may swap."""
    if cells.dtype.kind == "M":
        readings = [cells]
    elif cells.dtype.kind in "fium":
        if cells.hasnans:
            raise table.bad_cell(int(cells.isna().argmax()), column, "which is not a time")
        return [_numeric_clock(column, cells)]
    else:
        cells = cells.astype(str).fillna("")
        if _TIME_OF_DAY.fullmatch(cells.iloc[0]):
            today = _iso("1970-01-01 " + cells)
            ticks = np.unwrap(_ticks(today) / _HOUR, period=24)  # midnight is no step back
            return [] if today.hasnans else [Clock(column, ticks)]
        readings = _read_dates(table, column, cells, dayfirst)
    if whole := [dates for dates in readings if not dates.hasnans]:
        zone = whole[0].dt.tz
        # dateutil's and pytz's zones have no name that pandas takes back.
        name = str(zone) if re.fullmatch(r"[\w/+:-]+", str(zone)) else "UTC"
        distinct = whole[:1] if whole[0].equals(whole[-1]) else whole
        return [Clock(column, _ticks(dates), True, name if zone else None) for dates in distinct]
    best = min((dates.isna() for dates in readings), key=np.sum)
    if best.mean() > 0.5:
        return []
    raise table.bad_cell(int(best.argmax()), column, "which is not a time like the others")


def _ticks(dates: Cells) -> NDArray[np.int64]:
    return pd.DatetimeIndex(dates).as_unit("ns").to_numpy("datetime64[ns]", copy=True).view("i8")


def _numeric_clock(column: int, cells: Cells) -> Clock:
    numbers = cells.to_numpy(np.float64 if cells.dtype.kind == "f" else np.int64)
    digits = len(first := f"{numbers[0]:.0f}")
    if digits in (8, 10, 12, 14) and first.startswith(("19", "20")):  # as in 2026030114
        form = "%Y%m%d%H%M%S"[: digits - 2]
        dates = pd.to_datetime(
            cells.astype(str).str.removesuffix(".0"), format=form, errors="coerce"
        )
        if not dates.hasnans:
            return Clock(column, _ticks(dates), True)
    if cells.dtype.kind == "m" or not (unit := epoch_unit(numbers)):
        return Clock(column, numbers)
    whole = numbers.astype(np.int64)
    rest = np.round((numbers - whole) * unit, -3).astype(np.int64) if unit > 1 else 0
    return Clock(column, whole * unit + rest, True, "UTC")


def _read_dates(table: Table, column: int, cells: Cells, dayfirst: bool | None) -> list[Cells]:
    """As `read_clocks`, with NaT for a cell that cannot be read."""
    if re.search(r" (?!UTC)[A-Z]{3,4}$", cells.iloc[0]):  # CST names several zones: take local time
        cells = cells.str.replace(r" [A-Z]{3,4}$", "", regex=True)
    if re.match(_UNDERSCORED, cells.iloc[0]):
        cells = cells.str.replace(_UNDERSCORED, r"\1 \2:\3:", regex=True)
    first = cells.iloc[0]
    ends = {bool(re.search(_IS_AWARE, cell)) for cell in (first, cells.iloc[-1])}
    if len(ends) > 1 or np.ptp(cells.str.len().to_numpy()):
        aware = cells.str.contains(_IS_AWARE).to_numpy(bool)
        if (odd := (aware != aware[0]) & (cells != "").to_numpy()).any():
            cause = f"but its first row {first!r}; either all times have a zone, or none"
            raise table.bad_cell(int(odd.argmax()), column, cause)
    if date := _DATE.match(first):
        # pandas is slow on these, and guesses. There are few days, so write each as ISO 8601.
        parts = [cell.partition(" ") for cell in cells.tolist()]
        which, days = pd.factorize(np.array([part[0].rstrip(",") for part in parts], object))
        clock = np.array([part[2] for part in parts], object)
        orders = [True, False] if dayfirst is None and date[2] != "." else [dayfirst is not False]
        readings: list[Cells] = []
        for order in orders:
            form = date[2].join(
                [*("%d", "%m")[:: 1 if order else -1], "%Y" if date[4][2:] else "%y"]
            )
            iso = pd.to_datetime(days, format=form, errors="coerce").strftime("%Y-%m-%d ")
            if not (readings and iso.hasnans and not readings[0].hasnans):
                text = iso.fillna("?").to_numpy(object)[which] + clock
                readings.append(_iso(pd.Series(text, dtype=object).str.rstrip()))
        return readings
    if (dates := _iso(cells)).notna().any() or not re.search(r"\d{4}|\d\W[a-zA-Z]{3}\W\d", first):
        return [dates]
    with warnings.catch_warnings():  # a month's name: pandas warns that it had to find the format
        warnings.simplefilter("ignore")
        return [pd.to_datetime(cells, errors="coerce", utc=True in ends)]


def _iso(cells: Cells) -> Cells:
    """ISO 8601, which pandas reads quickly, with AM and PM or the word UTC allowed."""
    first = cells.iloc[0]
    if first.upper().endswith(("AM", "PM")):
        dates, noon = _iso(cells.str[:-2].str.rstrip()), cells.str[-2].isin(["P", "p"])
        return dates + pd.to_timedelta(12 * (noon.astype(int) - (dates.dt.hour >= 12)), unit="h")
    if first.endswith("UTC"):
        return _iso(cells.str.replace(" ?UTC$", "Z", regex=True))
    aware = bool(re.search(_IS_AWARE, first))
    dates = pd.to_datetime(cells, format="ISO8601", errors="coerce", utc=True, cache=False)
    dates = dates.where(dates.between(pd.Timestamp.min.tz_localize("UTC"), _LATEST))
    if not aware or dates.hasnans:
        return dates.dt.tz_localize(None)
    zones = {pd.DatetimeIndex([cell]).tz for cell in (first, cells.iloc[-1])}
    return dates.dt.tz_convert(zones.pop()) if len(zones) == 1 else dates


_LATEST = pd.Timestamp.max.tz_localize("UTC")


def find_clock(table: Table, columns: Sequence[int], dayfirst: bool | None) -> Clock | None:
    """The clock that the time `columns` make up, once its order has been checked."""
    cells = {column: table.frame[column] for column in columns}
    firsts = {column: str(values.iloc[0]) for column, values in cells.items()}
    day = next((i for i, first in firsts.items() if _is_day(first)), None)
    hour = next((i for i, first in firsts.items() if _TIME_OF_DAY.fullmatch(first)), None)
    if day is not None and hour is not None:
        days = cells[day].astype(str).str.removesuffix(" 00:00:00")
        cells[day] = days + " " + cells.pop(hour).astype(str)
    # pandas' own index survives sorting, so it says nothing about the order.
    index = [i for i in cells if cells[i].dtype.kind in "fiu" and _is_index(table.header.names[i])]
    cells = {column: values for column, values in cells.items() if column not in index}
    found = [clocks for i in cells if (clocks := read_clocks(table, i, cells[i], dayfirst))]
    if not found:
        return None
    # The first real one, unless it gives only the day and a later one the time too.
    real = [clocks for clocks in found if clocks[0].real]
    readings = max(
        real, key=lambda clocks: (clocks[0].ticks % (24 * _HOUR)).any(), default=found[0]
    )
    faults = [_steps_back(clock) for clock in readings]
    ordered = [clock for clock, back in zip(readings, faults, strict=True) if not len(back)]
    column, advice = (
        readings[0].column,
        "If the table holds several series, name their column in by=",
    )
    if not ordered:
        row = max(int(back[0]) for back in faults)
        cause = f"column {table.header.names[column]!r} runs backwards here"
        raise table.fault(row, f"{cause}. {advice}; else sort the rows oldest first")
    ticks = ordered[0].ticks
    repeated = ticks[1:] == ticks[:-1]
    if repeated.sum() <= max(MAX_REPEATED * len(ticks), 2):
        return ordered[0] if len(ordered) == 1 else Clock(column, ticks)
    for values in (values.to_numpy() for i, values in cells.items() if i != column):
        repeated &= values[1:] == values[:-1]  # as where the hour has a column of its own
    if repeated.sum() > max(MAX_REPEATED * len(ticks), 2):
        raise table.bad_cell(
            int(repeated.argmax()) + 1,
            column,
            f"as the row above does, and {repeated.mean():.0%} of the rows repeat a time. "
            f"{advice}. If the times are only coarse, name this column in ignore=",
        )
    return None


def _is_day(cell: str) -> bool:
    return bool(re.fullmatch(r"\d+([./-])\w+\1\d+( 00:00:00)?", cell))


def _is_index(name: str) -> bool:
    return not name or name.lower().startswith("unnamed: ")


def _steps_back(clock: Clock) -> NDArray[np.intp]:
    """The rows whose time is before that of the row above, other than by a clock change."""
    ticks = clock.ticks
    rows = np.flatnonzero(ticks[1:] < ticks[:-1]) + 1
    if not len(rows) or not clock.real or clock.timezone:
        return rows
    # Local time goes back by an hour, less the step to the next row, at most twice a year.
    step = ticks[rows] - ticks[rows - 1] + _HOUR
    change = (step >= 0) & (step <= 5 * np.median(np.diff(ticks))) & (ticks[rows] > ticks[0])
    change[1:] &= np.diff(ticks[rows]) > 100 * 24 * _HOUR
    return rows.compress(~change)


def real_clock(table: Table, column: int, dayfirst: bool | None = None) -> Clock:
    """A column that has to hold dates, in any order."""
    clocks = read_clocks(table, column, table.frame[column], dayfirst)
    if len(clocks) > 1:
        cause = "which may have the day or the month first; write YYYY-MM-DD, or pass dayfirst="
        raise table.bad_cell(0, column, cause)
    if not clocks or not clocks[0].real:
        raise table.bad_cell(0, column, "which is not a time like 2026-03-01 14:30:00")
    return clocks[0]


def in_zone(table: Table, clock: Clock, zone: str | None, in_order: bool = True) -> Clock:
    """Take times that have no zone for local times in `zone`.

    Only rows that are `in_order` tell which pass of the hour that repeats in autumn is meant.
    """
    if not zone or not clock.real:
        return clock
    if clock.timezone:
        return replace(clock, timezone=zone)
    ticks = clock.ticks
    set_back = np.where(np.diff(ticks, prepend=ticks[0]) < 0, ticks, np.iinfo(np.int64).min)
    first_pass = ticks - _HOUR >= np.maximum.accumulate(set_back)
    dates = pd.Series(ticks.view("datetime64[ns]")).dt.tz_localize(
        zone, ambiguous=first_pass if in_order else "NaT", nonexistent="NaT"
    )
    if dates.hasnans:
        cause = f"which the clocks of {zone} skip or show twice; is timezone= right?"
        raise table.bad_cell(int(dates.isna().argmax()), clock.column, cause)
    return replace(clock, ticks=_ticks(dates), timezone=zone)


def read_incidents(table: Table, dayfirst: bool | None, zone: str | None) -> list[Incident]:
    """One for each row of a table with the columns `start` and `end`."""
    start, end = (real_clock(table, table.header.only(n), dayfirst) for n in ("start", "end"))
    whole_day = _only_dates(table, end)
    # Some programs write midnight as a bare date, among times.
    if not whole_day.all() and (unsure := whole_day & ~_only_dates(table, start)).any():
        cause = "which may mean the start or the end of that day; add the time, as other rows do"
        raise table.bad_cell(int(unsure.argmax()), end.column, cause)
    ends = end.ticks + (24 * _HOUR - 1) * whole_day
    start, end = (in_zone(table, one, zone, False) for one in (start, replace(end, ticks=ends)))
    if bool(start.timezone) != bool(end.timezone):
        raise table.fault(0, "one of start and end has a time zone, and the other has none")
    if (swapped := end.ticks < start.ticks).any():
        raise table.fault(int(swapped.argmax()), "the incident ends before it starts")
    spans = zip(start.ticks.tolist(), end.ticks.tolist(), strict=True)
    return [Incident(*span, bool(start.timezone), table.header.source) for span in spans]


def _only_dates(table: Table, clock: Clock) -> NDArray[np.bool_]:
    """For each row, whether its cell was written without a time of day."""
    written = table.frame[clock.column]
    timed = written.astype(str).str.contains(r":|[ T]0+Z?$|[AaPp][Mm]$|\d{9}").to_numpy(bool)
    bare: NDArray[np.bool_] = ~timed & (clock.ticks % (24 * _HOUR) == 0)
    return bare & (written.dtype.kind != "M")


def label_incidents(clock: Clock, incidents: Sequence[Incident], series: str) -> Labels:
    """1 for each row that lies in an incident. An incident with no row is an error."""
    order = np.argsort(clock.ticks, kind="stable")  # a clock change leaves them out of order
    ticks, labels = clock.ticks[order], np.zeros(len(order), np.int8)
    for start, end, aware, source in incidents:
        if aware != bool(clock.timezone):
            zoned, naive = ("the incident", series) if aware else (series, "the incident")
            raise TsbadError(
                f"{source}: {zoned} has a time zone, and {naive} has none; "
                "say which it is in, as in timezone='Europe/Berlin' or timezone='UTC'"
            )
        rows = order[ticks.searchsorted(start) : ticks.searchsorted(end, "right")]
        if not len(rows):
            span = [pd.Timestamp(tick, tz=clock.timezone) for tick in (start, end, *ticks[[0, -1]])]
            raise TsbadError(
                "{}: no row lies between {} and {}; {} runs from {} to {}. If nothing was "
                "recorded then, take the incident out".format(source, *span[:2], series, *span[2:])
            )
        labels[rows] = 1
    return labels
