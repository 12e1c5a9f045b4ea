"""One small reader for each public corpus: a file in, checked `Data` out."""

from __future__ import annotations

import json
from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pandas as pd

from pytest_tsbad._base.errors import TsbadError
from pytest_tsbad._base.series import Data, train_rows
from pytest_tsbad._base.spelling import Spelling
from pytest_tsbad.corpus._clock import read_clock
from pytest_tsbad.corpus._columns import (
    Roles,
    named_like_clock,
    read_data,
    read_labels,
    without_gaps,
)
from pytest_tsbad.corpus._files import File
from pytest_tsbad.corpus._kinds import NAB, TSB_UAD, Kind, Official, number_in, official_files
from pytest_tsbad.corpus._log import Log, label_rows
from pytest_tsbad.corpus._table import Table, header_by_position, header_naming, read_table

NAB_TRAIN = 0.15  # of the embedded rows
TSB_UAD_TRAIN = 0.1
PUBLIC = Roles(has_options=False)


def read_public(kind: Kind, file: File, windows: File | None) -> Data:
    official = official_files(kind).get(file.stem)
    if windows is not None:
        return _read_nab(file, windows, official)
    if kind != TSB_UAD:
        return _read_tsb_ad(file, official)
    header = header_by_position(file, ("value", "label"))
    value, label = header.only("value"), header.only("label")
    table = read_table(file, header, [value, label])
    return without_gaps(table, _as_it_stands(table, [value], label)).split(TSB_UAD_TRAIN, str(file))


def count_dims(file: File, roles: Roles, load: Callable[[], Data]) -> int:
    """From the header where that settles it. A bad file counts 0, so no `max_dim=` hides it."""
    try:
        header = header_naming(file, roles.label)
        names = [header.names[i] for i in roles.wanted(header)]
        return len(load().columns if any(map(named_like_clock, names)) else names)
    except TsbadError:
        return 0


def _read_tsb_ad(file: File, official: Official | None) -> Data:
    train = number_in(file.stem, "tr")
    if train is None:
        raise TsbadError(f"{file}: its name has no tr_<N> to say where the train split ends")
    header = header_naming(file, "Label")
    features, label = PUBLIC.others(header), header.only("Label")
    table = read_table(file, header, [*features, label])
    # The benchmark scores every column of an official file, even a counter.
    if official and official.dims == len(features):
        data = _as_it_stands(table, features, label)
    else:
        table, data = read_data(table, PUBLIC)
    return _checked(table, data, official).split(train, str(file))


def _as_it_stands(table: Table, features: list[int], label: int) -> Data:
    names = tuple(table.header.names[i] for i in features)
    return Data(names, table.numbers(features), read_labels(table, label, PUBLIC), 0)


def _read_nab(file: File, windows: File, official: Official | None) -> Data:
    header = header_naming(file, "value")
    value, time = header.only("value"), header.only("timestamp")
    table, advice = read_table(file, header, [value]), ", with csv_series"
    table, clock = read_clock(table, [time], [], Spelling(), advice)
    if clock is None:
        raise table.bad_cell(0, time, "which is not a time like 2026-03-01 14:30:00")
    log = _nab_windows(file, windows, bool(clock.timezone))
    labels, times = label_rows(clock, log, str(file)), clock.ticks.view("datetime64[ns]")
    if any(not ((start <= clock.ticks) & (clock.ticks <= end)).any() for start, end in log.spans):
        raise TsbadError(f"{file}: one of its windows in {windows} holds no row")
    data = Data(("value",), table.numbers([value]), labels, 0, times, clock.timezone)
    lost = NAB.lags - 1
    data = _checked(table, data, official)
    train = train_rows(NAB_TRAIN, max(len(labels) - lost, 0), f"{file}, after {NAB.lags} lags")
    return replace(data, train_end=lost + train)


def _nab_windows(file: File, windows: File, zoned: bool) -> Log:
    key = f"{file.location.parent.name}/{file.stem}.csv"
    with windows.open() as text:
        content = text.read()
    try:
        cells = [cell for start, end in json.loads(content)[key] for cell in (start, end)]
        ticks = np.array([pd.Timestamp.fromisoformat(cell).value for cell in cells], np.int64)
        return Log(ticks.reshape(-1, 2), zoned, str(windows))
    except KeyError:
        raise TsbadError(f"{file}: {windows} has no labels for {key}") from None
    except (ValueError, TypeError) as error:
        raise TsbadError(f"{windows}: is not NAB's table of windows: {error}") from error


def _checked(table: Table, data: Data, official: Official | None) -> Data:
    expected = (official.rows, official.dims) if official else (None, None)
    shapes = zip(("rows", "columns of values"), expected, data.values.shape, strict=True)
    for what, count, found in shapes:
        if count not in (None, found):
            raise TsbadError(
                f"{table.header.source}: has {found:,} {what}, but the official file of that name "
                f"has {count:,}, so it is cut off or edited; download it again, or rename it"
            )
    return without_gaps(table, data)
