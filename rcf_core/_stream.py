"""The stream detector as its users see it. docs/stream.md has the method."""

from __future__ import annotations

import secrets
from collections.abc import Mapping
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any, BinaryIO, NamedTuple

import numpy as np

from rcf_core import _stream_file
from rcf_core._arrays import Floats, as_rows, numbers, require_a_row, whole_number
from rcf_core._locks import new_lock
from rcf_core._savable import Savable
from rcf_core._stream_file import Name, Names, Saved
from rcf_core._stream_fit import refit
from rcf_core._tracker import LARGEST, Tracker, first_too_large, new_state

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

    from rcf_core import RandomCutForest

MAX_COLUMNS = 1000  # a refit takes time in the cube of the columns


class _Figures(NamedTuple):
    score: Any
    threshold: Any
    alarm: Any


class Detection(_Figures):
    """Numbers for one row, and arrays for many. It unpacks as `score, threshold, alarm`."""

    attribution: Floats  # dims, or rows x dims: each column's share in what is odd about the row


class StreamDetector(Savable):
    """Raw rows in; a score, a threshold and an alarm out. It never looks ahead.

    Args:
        seed: Makes the detector repeatable. None draws a new one.
        sensitivity: Higher gives more alarms: at 2, the threshold's margins are half as wide. It
            does not change any score.
    """

    _ENCODED = ("seed", "_sensitivity", "_names", "_tracker", "_forest", "_lock")
    _sensitivity: float

    def __init__(self, seed: int | None = None, *, sensitivity: float = 1.0) -> None:
        self.seed = None if seed is None else whole_number("seed", seed, 0, 2**64 - 1)
        self.sensitivity = sensitivity
        self._names: Names = None
        self._tracker: Tracker | None = None
        self._forest: RandomCutForest | None = None
        self._lock = new_lock()

    @property
    def sensitivity(self) -> float:
        """It may be changed at any time."""
        return self._sensitivity

    @sensitivity.setter
    def sensitivity(self, value: float) -> None:
        if not isinstance(value, Real) or isinstance(value, bool):
            raise TypeError(f"sensitivity must be a number, got {value!r}")
        if not 0.01 <= value <= 100:
            raise ValueError(f"sensitivity must be from 0.01 to 100, got {value}")
        self._sensitivity = float(value)

    @property
    def columns(self) -> Names:
        """The columns' names, in the order of `attribution`. None if no row has named them."""
        return self._names

    @property
    def rows_seen(self) -> int:
        return 0 if self._tracker is None else self._tracker.rows

    def __repr__(self) -> str:
        return f"{type(self).__name__}(seed={self.seed}, sensitivity={self.sensitivity})"

    def process(self, X: ArrayLike | Mapping[Any, Any]) -> Detection:
        """Score each row and then learn it, oldest first. NaN is a missing value.

        `X` is rows x dims, or one row: a 1-D array, or a mapping from column names to values.
        """
        with self._lock:
            rows, names, one = self._read(X)
            score, threshold, attribution = self._learn(rows, names)
        if one:
            score, threshold, attribution = score.item(), threshold.item(), attribution[0]
        detection = Detection(score, threshold, score > threshold)
        detection.attribution = attribution
        return detection

    def learn_one(self, x: ArrayLike | Mapping[Any, Any]) -> None:
        """Learn the one row `x`, as River's detectors do."""
        with self._lock:
            self._learn(*self._read_one(x))

    def score_one(self, x: ArrayLike | Mapping[Any, Any]) -> float:
        """The score that `process` would give the row `x`, without learning it."""
        with self._lock:
            row, _ = self._read_one(x)
            if self._tracker is None:
                return 1.0
            forest = self._forest_in_force(self._tracker)
            return float(self._tracker.follow(row, forest, self._sensitivity, False)[0][0])

    def _encode(self) -> bytes:
        with self._lock:
            state = None if self._tracker is None else self._tracker.state
            saved = Saved(self.seed, self.sensitivity, self._names, state, self._forest)
            return _stream_file.encode(saved)

    def _restore(self, file: BinaryIO) -> None:
        saved = _stream_file.read(file)
        StreamDetector.__init__(self, saved.seed, sensitivity=saved.sensitivity)
        self._names, self._forest = saved.names, saved.forest
        if self._forest is not None:
            self._forest._lock = self._lock  # as in `refit`
        self._tracker = None if saved.state is None else Tracker(saved.state)

    def _read_one(self, x: Any) -> tuple[Floats, Names]:
        rows, names, one = self._read(x)
        if not one:
            raise ValueError(f"x must be one row, got shape {rows.shape}: for many, use process")
        return rows, names

    def _read(self, X: Any) -> tuple[Floats, Names, bool]:
        """The rows in the detector's order of columns, its names, and whether `X` was one row."""
        names = self._names
        if self._tracker is None and getattr(X, "ndim", 0) == 1:
            require_a_row(X, len(X))
        if hasattr(X, "keys"):  # a mapping, or a DataFrame or one of its rows
            names = names or _names_of(X)
            X = _by_name(X, names)
        values = numbers(X)
        rows, dims, one = as_rows(values), values.shape[-1], values.ndim == 1
        hint = "; a 1-D X is one row, so pass X.reshape(-1, 1) for a series" if one else ""
        if self._tracker is None and not 1 <= dims <= MAX_COLUMNS:
            raise ValueError(f"X must have from 1 to {MAX_COLUMNS:,} columns, got {dims:,}{hint}")
        if self._tracker is not None and dims != self._tracker.dims:
            if self._tracker.dims != 1:
                hint = ""
            raise ValueError(f"expected {self._tracker.dims} columns, got {dims}{hint}")
        if place := first_too_large(rows):
            raise ValueError(
                f"row {place[0]}, column {names[place[1]] if names else place[1]!r} is "
                f"{rows[place]}, but values must lie within ±{LARGEST}. Pass NaN for a missing one"
            )
        return rows, names, one

    def _learn(self, rows: Floats, names: Names) -> tuple[Any, Any, Floats]:
        if self._tracker is None:
            seed = secrets.randbits(64) if self.seed is None else self.seed
            self._tracker = Tracker(new_state(rows.shape[1], seed))
        self._names, tracker = names, self._tracker
        if len(rows) <= tracker.rows_until_fit:
            return tracker.follow(rows, self._forest, self._sensitivity, True)
        score, threshold = np.empty((2, len(rows)))
        attribution, done = np.empty(rows.shape), 0
        while done < len(rows):
            forest = self._forest_in_force(tracker)
            part = slice(done, done := done + tracker.rows_until_fit)
            figures = tracker.follow(rows[part], forest, self._sensitivity, True)
            score[part], threshold[part], attribution[part] = figures
        return score, threshold, attribution

    def _forest_in_force(self, tracker: Tracker) -> RandomCutForest | None:
        """Refits go by the row count alone, so it does not matter how the rows are batched."""
        if not tracker.rows_until_fit:
            self._forest = refit(tracker.state, self._lock)
        return self._forest


def _names_of(X: Any) -> tuple[Name, ...]:
    names = [int(name) if isinstance(name, Integral) else name for name in X.keys()]  # noqa: SIM118
    for name in names:
        if not isinstance(name, str | int):
            raise TypeError(f"a column's name must be a string or an integer, got {name!r}")
    # Numbered columns are in the order that an array would have them.
    return tuple(range(len(names)) if set(names) == set(range(len(names))) else names)


def _by_name(X: Any, names: tuple[Name, ...]) -> Any:
    given = list(X.keys())
    if len(set(given)) < len(given):
        twice = next(name for name in given if given.count(name) > 1)
        raise ValueError(f"X has two columns named {twice!r}")
    if unknown := set(given).difference(names):
        raise ValueError(
            f"column {unknown.pop()!r} is new. The first row must name every column, with NaN for "
            f"those that have no value yet; it named {list(names)!r:.200}"
        )
    if hasattr(X, "reindex"):  # pandas, whose own missing value NumPy cannot convert
        table = X.reindex(columns=names) if X.ndim == 2 else X.reindex(names)
        return table.to_numpy(na_value=np.nan) if table.isna().any(axis=None) else table.to_numpy()
    values = [np.nan if (value := X.get(name)) is None else value for name in names]
    for name, value in zip(names, values, strict=True):
        if type(value) is not float and (np.ndim(value) or isinstance(value, str)):
            raise TypeError(f"column {name!r} must be one number, got {value!r:.200}")
    return values
