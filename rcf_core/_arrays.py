"""From what callers pass to the arrays that the engine takes."""

from collections.abc import Iterator
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from rcf_core._engine import all_finite

Floats = NDArray[np.float64]

BLOCK_CELLS = 2**22  # converted at a time, which bounds the scratch memory


def whole_number(name: str, value: object, low: int, high: int) -> int:
    if not isinstance(value, Integral) or isinstance(value, bool):
        raise TypeError(f"{name} must be an integer, got {value!r}")
    if not low <= int(value) <= high:
        raise ValueError(f"{name} must be from {low} to {high:,}, got {value}")
    return int(value)


def numbers(X: ArrayLike) -> NDArray[Any]:
    """`X` as a 1-D or 2-D array of real numbers, not copied if it is one."""
    if type(X) is not np.ndarray:
        if isinstance(X, np.ndarray) and np.ma.is_masked(X):
            raise ValueError("X has masked values: fill them or drop their rows")
        try:
            X = np.asarray(X)
        except ValueError as error:
            raise ValueError(f"the rows of X must be equally long: {error}") from None
    if X.dtype.kind == "O":  # a DataFrame of mixed or nullable columns, or a list of Decimals
        try:
            X = X.astype(np.float64)
        except (TypeError, ValueError, OverflowError) as error:
            raise TypeError(f"X must hold only real numbers: {error}") from None
    elif X.dtype.kind not in "fiub":
        raise TypeError(f"X must hold real numbers, got dtype {X.dtype}")
    if not 1 <= X.ndim <= 2:
        raise ValueError(f"X must be rows x dims, or one row; got shape {X.shape}")
    return X


def finite(X: NDArray[Any], first_row: int = 0) -> Floats:
    """`X` as aligned, C-contiguous float64, which must be finite."""
    values = np.ascontiguousarray(X, np.float64)
    if not values.flags.aligned:
        values = values.copy()
    if not all_finite(values):
        rows = np.atleast_2d(values)
        row, column = np.argwhere(~np.isfinite(rows))[0]
        raise ValueError(
            f"X must be finite, but row {first_row + row}, column {column} is {rows[row, column]}"
        )
    return values


def blocks(X: NDArray[Any], most_rows: int = BLOCK_CELLS) -> Iterator[tuple[slice, Floats]]:
    """The rows of a 2-D `X` a block at a time, as `finite` gives them, each with its place."""
    step = max(1, min(most_rows, BLOCK_CELLS // X.shape[1]))
    for start in range(0, len(X), step):
        yield slice(start, start + step), finite(X[start : start + step], start)


def require_finite(X: NDArray[Any]) -> None:
    for _ in blocks(X):
        pass


def shingle(X: ArrayLike, size: int) -> Floats:
    """Lag embedding: row i of the result is rows i to i + size - 1 of `X`, oldest first.

    `X` is rows x dims, or a 1-D series. The result is new, (rows - size + 1) x (size * dims).
    """
    series = numbers(X)
    size = whole_number("size", size, 1, 2**31)
    if size > len(series):
        raise ValueError(f"a shingle of {size} needs at least {size} rows, got {len(series)}")
    windows = np.lib.stride_tricks.sliding_window_view(series.reshape(len(series), -1), size, 0)
    return np.array(windows.transpose(0, 2, 1), np.float64, order="C").reshape(len(windows), -1)
