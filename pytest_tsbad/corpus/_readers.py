"""One small reader per corpus: a file in, checked `Data` out."""

from __future__ import annotations

import json
from dataclasses import replace
from typing import TYPE_CHECKING, Literal

import numpy as np
import pandas as pd

from pytest_tsbad._errors import TsbadError
from pytest_tsbad._series import Data, train_rows
from pytest_tsbad.corpus._clocks import check_time_order, find_clocks, read_dates
from pytest_tsbad.corpus._columns import Columns, Roles, find_columns, only_column
from pytest_tsbad.corpus._files import File
from pytest_tsbad.corpus._gaps import drop_gaps, fill_gaps, refuse_gaps
from pytest_tsbad.corpus._kinds import NAB
from pytest_tsbad.corpus._layout import layout_by_header, layout_by_position
from pytest_tsbad.corpus._official import Official, number_in
from pytest_tsbad.corpus._table import NotANumber, Table, read_table

if TYPE_CHECKING:
    from pytest_tsbad._series import Labels

NAB_TRAIN = 0.15  # of the embedded rows
TSB_UAD_TRAIN = 0.1


def read_tsb_ad(file: File, official: Official | None) -> Data:
    train = number_in(file.location.stem, "tr")
    if train is None:
        raise TsbadError(f"{file}: its name has no tr_<N> to say where the train split ends")
    columns = find_columns(file, Roles())
    table, data = _read_labelled(file, columns)
    if official is None or official.dims != len(data.columns):
        data = _without_clocks(table, data, told=False, advice="remove it, or use csv_series")
    refuse_gaps(table, data)
    _check_official(file, data, official)
    return replace(data, train_end=train_rows(train, len(data.labels), str(file)))


def read_tsb_uad(file: File) -> Data:
    layout = layout_by_position(file, ("value", "label"))
    columns = Columns(layout, layout.names.index("label"), [], layout.find("value"))
    table, data = _read_labelled(file, columns)
    refuse_gaps(table, data)
    return replace(data, train_end=train_rows(TSB_UAD_TRAIN, len(data.labels), str(file)))


def read_own(
    file: File,
    roles: Roles,
    train: float,
    missing: Literal["drop", "fill"] | None,
) -> Data:
    try:
        table, data = _read_labelled(file, find_columns(file, roles))
    except NotANumber as error:
        raise TsbadError(f"{error} (time= or ignore= leaves a column out)") from error
    if roles.time != ():
        advice = "name it in time= or ignore=, or pass time=[] if no column is a time"
        data = _without_clocks(table, data, told=roles.time is not None, advice=advice)
    data = replace(data, train_end=train_rows(train, len(data.labels), str(file)))
    if missing and table.has_gaps:
        return (drop_gaps if missing == "drop" else fill_gaps)(table, data)
    refuse_gaps(table, data, "; pass missing='fill' or missing='drop' to allow that")
    return data


def read_nab(file: File, windows: File, official: Official | None) -> Data:
    layout = layout_by_header(file, "value")
    value, time = (only_column(file, layout, name) for name in ("value", "timestamp"))
    table = read_table(file, layout, [value], time)
    dates = _nab_dates(table)
    labels = np.zeros(len(dates), np.int8)
    for start, end in _nab_windows(file, windows):
        inside = dates.between(start, end).to_numpy()
        if not inside.any():
            raise TsbadError(f"{file}: no row lies in its anomaly window {start} to {end}")
        labels[inside] = 1
    data = Data(("value",), table.numbers.T, labels, 0)
    refuse_gaps(table, data)
    _check_official(file, data, official)
    lost = NAB.lags - 1
    train = train_rows(NAB_TRAIN, max(len(labels) - lost, 0), f"{file}, after {NAB.lags} lags")
    return replace(data, train_end=lost + train)


def _nab_dates(table: Table) -> pd.Series[pd.Timestamp]:
    cells = pd.Series(table.times).astype(str)
    readings = read_dates(cells)
    if len(readings) == 2 and not readings[0].equals(readings[1]):
        raise table.fault(0, f"{cells[0]!r} may have the day or the month first; write YYYY-MM-DD")
    if not readings:
        dates = pd.to_datetime(cells, format="ISO8601", errors="coerce", utc=True)
        index = int(dates.isna().to_numpy().argmax())
        raise table.fault(index, f"{cells[index]!r} is not a time like 2014-07-01 00:30:00")
    check_time_order(table, "timestamp")
    return readings[0]


def _nab_windows(file: File, windows: File) -> list[tuple[pd.Timestamp, pd.Timestamp]]:
    key = f"{file.location.parent.name}/{file.location.stem}.csv"
    with windows.open() as text:
        content = text.read()
    try:
        spans = json.loads(content)[key]
        return [
            (pd.Timestamp(start, tz="UTC"), pd.Timestamp(end, tz="UTC")) for start, end in spans
        ]
    except KeyError:
        raise TsbadError(f"{file}: {windows} has no labels for {key}") from None
    except (ValueError, TypeError) as error:
        raise TsbadError(f"{windows}: is not NAB's table of windows: {error}") from error


def _read_labelled(file: File, columns: Columns) -> tuple[Table, Data]:
    """The table and its data, which may still hold gaps and clocks, and has no split yet."""
    time = columns.times[0] if columns.times else None
    table = read_table(file, columns.layout, [*columns.features, columns.label], time)
    if time is not None:
        check_time_order(table, columns.layout.names[time])
    labels = _labels(table, columns.layout.names[columns.label])
    return table, Data(columns.names, table.numbers[:-1].T, labels, 0)


def _labels(table: Table, name: str) -> Labels:
    cells = table.numbers[-1]
    positive = cells == 1
    valid = positive | (cells == 0)
    if not valid.all():
        index = int(valid.argmin())
        found = "is empty or NaN" if np.isnan(cells[index]) else f"holds {cells[index]:g}"
        raise table.fault(index, f"column {name!r} {found}; a label is 0 (normal) or 1 (anomalous)")
    labels: Labels = positive.view(np.int8)
    return labels


def _without_clocks(table: Table, data: Data, *, told: bool, advice: str) -> Data:
    clocks = find_clocks(table, data.columns, told=told, advice=advice)
    if not clocks:
        return data
    names = tuple(name for i, name in enumerate(data.columns) if i not in clocks)
    if not names:
        raise TsbadError(f"{table.file}: has no column of values, only time and the label")
    return replace(data, columns=names, values=np.delete(data.values, clocks, axis=1))


def _check_official(file: File, data: Data, official: Official | None) -> None:
    if official is None:
        return
    expected = {"rows": official.rows, "columns of values": official.dims}
    for (what, count), found in zip(expected.items(), data.values.shape, strict=True):
        if count not in (None, found):
            raise TsbadError(
                f"{file}: has {found:,} {what}, but the official file of that name has {count:,}, "
                "so it is cut off or edited; download it again, or rename it"
            )
