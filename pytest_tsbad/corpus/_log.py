"""A log of incidents: when each one was, which series it is for, and the rows that it labels."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pandas as pd

from pytest_tsbad._base.errors import TsbadError, some
from pytest_tsbad._base.series import safe_name
from pytest_tsbad._base.spelling import Spelling
from pytest_tsbad._base.times import DAY, Moments, in_zone, is_typed, read_moments
from pytest_tsbad.corpus._clock import naming_cells
from pytest_tsbad.corpus._table import MISSING, Header, Table

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from pytest_tsbad._base.series import Labels
    from pytest_tsbad._base.times import Ticks

OPEN = pd.Timestamp("2262-01-01").value  # the end of an incident that has none yet

_HOST = re.compile(
    r"(\w+[ _.])?(host|instance|node|server|machine|device|sensor|asset|service|pod)s?"
    r"([ _.]?(name|id))?",
    re.IGNORECASE,
)


class Log(NamedTuple):
    spans: Ticks  # a start and an end for each incident; both count
    zoned: bool
    source: str  # for messages
    named: tuple[int, ...] = ()  # the places of those that name the series, and are not for all


def _key_columns(header: Header, by: Sequence[str]) -> list[list[int]]:
    """Each set of columns that may say which series an incident is for, the likeliest first."""
    told = [[i] for i in header.find("series")]
    if by and (all if told else any)(map(header.find, by)):
        told.append([header.only(name) for name in by])
    hosts = {i: found for i, name in enumerate(header.names) if (found := _HOST.fullmatch(name))}
    return told or [[i] for i in sorted(hosts, key=lambda i: bool(hosts[i][1]))]


def read_logs(
    table: Table, names: Sequence[str], by: Sequence[str], spelling: Spelling
) -> dict[str, Log]:
    """Each series' part of the log."""
    header = table.header
    if table.frame.empty:
        return dict.fromkeys(names, Log(np.empty((0, 2), np.int64), False, header.source))
    blank = table.frame.isna() | table.frame.astype(str).apply(lambda c: c.str.strip() == "")
    choices = _key_columns(header, by) or [[]]
    keys = next((keys for keys in choices if not blank[keys].to_numpy().all()), choices[0])
    if not keys and len(names) > 1 and len([name for name in header.names if name]) > 2:
        # One of the other columns may well name the hosts.
        raise TsbadError(
            f"{header.source}: has no column named {by[0] if by else 'series'!r}, only "
            f"{header.listed()}. Add it, and leave it empty where an incident is for all series"
        )
    for_all = blank[keys].to_numpy(bool).all(axis=1)
    rows = {safe_name(name): np.array(for_all) for name in names}
    named = np.flatnonzero(~for_all)
    # Beside empty cells, pandas holds the host 7 as 7.0.
    hosts = replace(table, frame=table.frame.iloc[named][keys].convert_dtypes())
    for host, own in hosts.groups(keys).items() if len(named) else ():
        if safe_name(host) not in rows:
            raise hosts.fault(
                int(own[0]),
                f"by its column {header.names[keys[0]]!r} the incident is for {host!r}, but the "
                f"series are {some(names)}. Take other hosts' incidents out of the log, and "
                "write a series' name in that column, or nothing to mean all series",
            )
        rows[safe_name(host)][named[own]] = True
    spans, zoned = _read_spans(table, spelling)
    logs = {}
    for name in names:
        own = rows[safe_name(name)].nonzero()[0]
        logs[name] = Log(spans[own], zoned, header.source, tuple(np.flatnonzero(~for_all[own])))
    return logs


def _read_spans(table: Table, spelling: Spelling) -> tuple[Ticks, bool]:
    first, last = table.header.only("start"), table.header.only("end")
    with naming_cells(table, first):
        written = read_moments(table.frame[first], spelling)
        starts = in_zone(written, spelling.timezone, in_order=False)
    cells = table.frame[last]
    if isinstance(cells.dtype, pd.DatetimeTZDtype):
        cells = cells.dt.tz_convert(None)  # east of UTC, the year 9999 has no last hour
    text = cells.astype(str).fillna("").str.strip().str.lower()
    is_open = text.isin([*MISSING, "nat"]) | text.str.contains(r"(?:^|[ /-]|^\d+\.\d+\.)9999\b")
    closed, ends = ~is_open.to_numpy(bool), np.full(len(cells), OPEN)
    if closed.any():
        table = replace(table, frame=table.frame[closed])
        with naming_cells(table, last):
            end = read_moments(table.frame[last], spelling)
            days = _whole_days(table, last, written.ticks[closed], end)
            end = Moments(end.ticks + (DAY - 1) * days, end.timezone)
            end = in_zone(end, spelling.timezone, in_order=False)
        if bool(starts.timezone) != bool(end.timezone):
            cause = "one of start and end has a time zone; pass the other's in timezone="
            raise table.fault(0, cause)
        if (swapped := end.ticks < starts.ticks[closed]).any():
            raise table.fault(int(swapped.argmax()), "the incident ends before it starts")
        ends[closed] = end.ticks
    return np.column_stack([starts.ticks, ends]), bool(starts.timezone)


def _whole_days(table: Table, column: int, starts: Ticks, ends: Moments) -> NDArray[np.bool_]:
    """Which incidents take in their last day: those from a midnight to a midnight.

    It goes by the values, since a DataFrame does not tell a day from its first moment. Where the
    text says otherwise, the incident is refused.
    """
    at_midnight = (ends.ticks % DAY == 0) & (ends.timezone is None)
    days: NDArray[np.bool_] = at_midnight & (starts % DAY == 0)
    cells = table.frame[column]
    if is_typed(cells):
        bare = np.full(len(days), days.all())
    else:
        timed = cells.astype(str).str.contains(r":|[ T_]0+(?:\W00)*$|[AaPp][Mm]$|\d{9}")
        bare = at_midnight & ~timed.to_numpy(bool)
    if (unsure := bare != days).any():
        cause = (
            "which may mean the start or the end of that day; "
            "end it at 23:59:59 or 00:00:01, or write both start and end as dates"
        )
        raise table.bad_cell(int(unsure.argmax()), column, cause)
    return days


def within_export(log: Log, last: int, fleet_end: Callable[[], int] | None) -> Log:
    """Without the incidents that begin after the series' `last` time, and so after the export.

    But if the other hosts go on, a host with an incident of its own was down, and that one stays.
    """
    starts, keep = log.spans[:, 0], log.spans[:, 0] <= last
    for place in log.named:
        if not keep[place] and fleet_end:
            keep[place] = starts[place] <= fleet_end()
    return Log(log.spans[keep], log.zoned, log.source)


def label_rows(clock: Moments, log: Log, series: str) -> Labels:
    """1 for each row that lies in an incident."""
    if len(log.spans) and log.zoned != bool(clock.timezone):
        zoned, naive = ("the incident", series) if log.zoned else (series, "the incident")
        raise TsbadError(
            f"{log.source}: {zoned} has a time zone, and {naive} has none; "
            "say which it is in, as in timezone='Europe/Berlin' or timezone='UTC'"
        )
    order = np.argsort(clock.ticks, kind="stable")  # a clock change leaves them out of order
    ticks, labels = clock.ticks[order], np.zeros(len(order), np.int8)
    for start, end in log.spans:
        labels[order[ticks.searchsorted(start) : ticks.searchsorted(end, "right")]] = 1
    return labels
