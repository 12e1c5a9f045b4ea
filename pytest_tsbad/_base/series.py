"""A labelled time series. Every corpus, transform and protocol speaks this one type."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from datetime import date
from functools import cached_property
from numbers import Integral, Real
from typing import TYPE_CHECKING

from pytest_tsbad._base.errors import OneSidedError, TsbadError
from pytest_tsbad._base.spelling import Spelling

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    Floats = NDArray[np.float64]
    Labels = NDArray[np.int8]
    Times = NDArray[np.datetime64]

# A number of rows, a fraction of them, or the time of the first test row.
Train = float | str | date


@dataclass(frozen=True, eq=False)
class Data:
    """What a series holds once it is loaded. Takes the arrays over, and makes them read-only."""

    columns: tuple[str, ...]
    values: Floats  # rows x dims, finite, in either memory order
    labels: Labels  # 1 marks an anomalous row, 0 a normal one
    train_end: int
    times: Times | None = None  # datetime64[ns], one for each row; None without a real clock
    timezone: str | None = None  # the source's zone, if it had one: `times` are then in UTC
    incidents: Times | None = None  # the start and end of each, if a log gave the labels
    spelling: Spelling = field(default_factory=Spelling)  # by which a later `train=` is read

    def __post_init__(self) -> None:
        for array in self.values, self.labels, self.times, self.incidents:
            if array is not None:
                array.flags.writeable = False

    def split(self, train: Train, name: str) -> Data:
        """The same data with another train split. `name` is for messages."""
        if is_moment(train):
            train = self._rows_before(train, name)
        return replace(self, train_end=train_rows(train, len(self.labels), name))

    def _rows_before(self, train: Train, name: str) -> int:
        option = f"{name}: train={train!r}"
        if self.times is None:
            raise TsbadError(
                f"{option} is a time, but the series has no times; name their column in time="
            )
        tick, zoned = _read_train(train, self.spelling)
        if zoned and not self.timezone:
            raise TsbadError(
                f"{option} has a zone, but the series' times have no time zone; "
                "pass theirs in timezone="
            )
        if self.timezone and not zoned:
            raise TsbadError(
                f"{option} has no zone, but the series' times are in {self.timezone}; "
                "write it as in 2026-03-03T00:00Z, or pass timezone="
            )
        later = self.times.astype("datetime64[ns]", copy=False).view("int64") >= tick
        if later[0]:
            raise OneSidedError(f"train={train} leaves none to train on, as the rows start later")
        if not later.any():
            raise OneSidedError(f"train={train} leaves none to test, as the rows end earlier")
        return int(later.argmax())


@dataclass(frozen=True, eq=False)
class Series:
    """A series that loads when first used. `dataclasses.replace(series)` is an unloaded copy."""

    name: str
    dataset: str
    load: Callable[[], Data] = field(repr=False)
    size: int = field(default=0, repr=False)  # bytes in its file, to balance the work
    split: str | None = field(default=None, repr=False)  # the official list: "eval" or "tuning"
    # Tells the number of columns without a full load, for `max_dim=`.
    count_dims: Callable[[], int] | None = field(default=None, repr=False)
    split_by_time: bool = field(default=False, repr=False)  # so it may lie wholly on one side

    @cached_property
    def data(self) -> Data:
        return self.load()

    @property
    def dims(self) -> int:
        return self.count_dims() if self.count_dims else len(self.columns)

    @property
    def columns(self) -> tuple[str, ...]:
        return self.data.columns

    @property
    def values(self) -> Floats:
        return self.data.values

    @property
    def labels(self) -> Labels:
        return self.data.labels

    @property
    def train_end(self) -> int:
        return self.data.train_end

    @property
    def times(self) -> Times | None:
        return self.data.times

    @property
    def timezone(self) -> str | None:
        return self.data.timezone

    @property
    def train(self) -> Floats:
        return self.values[: self.train_end]

    @property
    def test(self) -> Floats:
        return self.values[self.train_end :]

    @property
    def test_labels(self) -> Labels:
        return self.labels[self.train_end :]

    def with_data(self, data: Data) -> Series:
        """The same name and dataset, holding other data."""
        return replace(self, load=lambda: data, count_dims=None)

    def with_train(self, train: Train) -> Series:
        """The same series with another train split: a number of rows, a fraction, or a time."""
        by_time = self.split_by_time or is_moment(train)
        return replace(self, load=lambda: self.data.split(train, self.name), split_by_time=by_time)

    def __getstate__(self) -> dict[str, object]:
        """A worker process is sent the way to load a series, and not its data."""
        return {name: value for name, value in vars(self).items() if name != "data"}


def safe_name(name: str) -> str:
    """Score files are named after series, on any file system."""
    return re.sub(r"[^\w.@+=-]+", "-", name.strip())


def check_train(train: object, spelling: Spelling | None = None) -> None:
    """Refuse a `train=` that no series could satisfy. A time is read if its `spelling` is known."""
    if not is_moment(train):
        train_rows(train, 2**62, "train")
    elif spelling:
        _read_train(train, spelling)


def is_moment(train: object) -> bool:
    """Whether it is meant as a time. Any spelling of a day has at least four digits."""
    is_time = isinstance(train, str | date) or type(train).__name__ == "datetime64"
    return is_time and sum(map(str.isdigit, str(train))) >= 4


def _read_train(train: object, spelling: Spelling) -> tuple[int, bool]:
    """Nanoseconds since 1970, and whether they have a zone."""
    import pandas as pd  # late, since every pytest run imports this module

    from pytest_tsbad._base.times import BadTimeError, in_zone, read_moments

    try:
        moments = read_moments(pd.Series([str(train)]), spelling)
        moments = in_zone(moments, spelling.timezone, in_order=False)
    except BadTimeError as error:
        raise TsbadError(f"train= is {train!r}, {error.cause}") from None
    return int(moments.ticks[0]), bool(moments.timezone)


def train_rows(train: object, rows: int, name: str) -> int:
    """The end of the train split, from a number of rows or a fraction. Both sides get a row."""
    if isinstance(train, Integral) and not isinstance(train, bool):
        end = int(train)
    elif isinstance(train, Real) and 0 < float(train) < 1:
        end = int(round(float(train) * rows, 6))  # 0.29 * 100 is 28.999999999999996
    else:
        raise TsbadError(
            f"train={train!r} is neither a number of rows nor a fraction below 1, "
            "nor a time such as '2026-03-03'"
        )
    if not 0 < end < rows:
        side = "train on" if end <= 0 else "test"
        raise TsbadError(
            f"{name}: the train split ends at row {end}, but the series has {rows} rows, "
            f"which leaves none to {side}"
        )
    return end
