"""From what callers pass to the arrays that the engine takes."""

from collections.abc import Iterable, Iterator, Sequence
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from rcf_core import _engine

Floats = NDArray[np.float64]
Names = tuple[str, ...] | None

BLOCK_CELLS = 2**22  # converted at a time, which bounds the scratch memory
EXACT_INTEGERS = 2**53  # float64 holds every integer up to this one
MAX_FIRST_ROW = 1000  # values in a 1-D X that an empty forest takes for one row
NOT_REAL = (str, bytes, bytearray, np.complexfloating, np.datetime64, np.timedelta64)


def whole_number(name: str, value: object, low: int, high: int) -> int:
    if not isinstance(value, Integral) or isinstance(value, bool):
        raise TypeError(f"{name} must be an integer, got {value!r}")
    if not low <= int(value) <= high:
        raise ValueError(f"{name} must be from {low} to {high:,}, got {value}")
    return int(value)


def numbers(X: ArrayLike) -> NDArray[Any]:
    """`X` as a 1-D or 2-D array of real numbers, not copied if it is one."""
    array = X if type(X) is np.ndarray else _as_array(X)
    if array.dtype.kind not in "fiubO":
        raise TypeError(f"X must hold real numbers, got dtype {array.dtype}")
    if not 1 <= array.ndim <= 2:
        raise ValueError(f"X must be rows x dims, or one row; got shape {array.shape}")
    if array.dtype.kind == "O":  # a DataFrame of mixed or nullable columns, or a list of Decimals
        return _from_objects(array)
    wide = array.dtype.kind in "iu" and array.itemsize == 8 and array.size
    if wide and max(int(array.max()), -int(array.min())) > EXACT_INTEGERS:
        _require_exact(array[(array > EXACT_INTEGERS) | (array < -EXACT_INTEGERS)].tolist())
    return array


def _as_array(X: ArrayLike) -> NDArray[Any]:
    """NumPy's conversion, unless it would drop a mask or round an integer."""
    try:
        array = np.asarray(X)
    except ValueError as error:
        raise ValueError(f"the rows of X must be equally long: {error}") from None
    parts = X if array.ndim == 2 and isinstance(X, Sequence) and type(X) is not memoryview else [X]
    if any(isinstance(part, np.ndarray) and np.ma.is_masked(part) for part in parts):
        raise ValueError("X has masked values: fill them or drop their rows")
    if array.dtype == np.float64 and _engine.any_above(array.ravel("K"), EXACT_INTEGERS - 1):
        # Integers beside floats have become floats. A DataFrame's `astype` keeps them apart.
        mixed = X.astype(object) if hasattr(X, "iloc") else X  # type: ignore[union-attr]
        _require_exact(np.asarray(mixed, object)[abs(array) >= EXACT_INTEGERS])
    return array


def _from_objects(array: NDArray[Any]) -> Floats:
    for kind in set(map(type, array.flat)):
        if issubclass(kind, NOT_REAL):  # which NumPy would convert all the same
            raise TypeError(f"X must hold only real numbers, got {kind.__name__}")
    try:
        values = array.astype(np.float64)
    except (TypeError, ValueError, OverflowError) as error:
        raise TypeError(f"X must hold only real numbers: {error}") from None
    _require_exact(array[abs(values) >= EXACT_INTEGERS])
    return values


def _require_exact(large: Iterable[object]) -> None:
    for value in large:
        if isinstance(value, Integral) and int(value) != float(value):
            raise ValueError(
                f"X holds the integer {value}, which float64 would round: subtract an offset from "
                "its column or, if the last digits do not matter, convert the column to float"
            )


def column_names(X: object) -> Names:
    """The columns of a DataFrame, or the labels of one of its rows, if they all are text."""
    if isinstance(X, np.ndarray | list | tuple):
        return None
    labels = getattr(X, "index" if getattr(X, "ndim", 2) == 1 else "columns", None)
    if not isinstance(labels, Iterable):
        return None
    names = labels.tolist() if hasattr(labels, "tolist") else list(labels)
    return tuple(map(str, names)) if names and all(isinstance(n, str) for n in names) else None


def require_same_names(learned: Names, given: Names) -> None:
    """Rows without names count by position."""
    if learned is None or given is None or learned == given:
        return
    missing, unknown = sorted({*learned} - {*given}), sorted({*given} - {*learned})
    if missing or unknown:
        fault = f"it lacks {missing[:5]} and adds {unknown[:5]}"
    else:
        fault = "they are in another order, so pass X[forest.feature_names_in_]"
    raise ValueError(f"X does not have the columns that the forest has learned: {fault}")


def require_a_row(X: Any, length: int) -> None:
    """Called on a 1-D `X` for an empty forest, which has no width to tell a row from a series."""
    # A DataFrame's column has the column's name and the rows' labels. Its rows have the reverse.
    column = (
        hasattr(X, "iloc")
        and not column_names(X)
        and (isinstance(X.name, str) or X.index.dtype.kind not in "iu")
    )
    if column or length > MAX_FIRST_ROW:
        raise ValueError(
            f"a 1-D X is one row, and these {length:,} values look like a series: pass "
            "np.reshape(X, (-1, 1)) for a series, or np.reshape(X, (1, -1)) for a first row"
        )


def as_rows(X: NDArray[Any]) -> Floats:
    """`X` as the engine takes it: 2-D, aligned and C-contiguous float64."""
    values = np.ascontiguousarray(X, np.float64)
    if not values.flags.aligned:
        values = values.copy()
    return values if values.ndim == 2 else values[None]


def blocks(X: NDArray[Any], most_rows: int = BLOCK_CELLS) -> Iterator[tuple[slice, Floats]]:
    """The rows of a 2-D `X` a block at a time, each with its place. They must be finite."""
    step = max(1, min(most_rows, BLOCK_CELLS // X.shape[1]))
    for start in range(0, len(X), step):
        block = as_rows(X[start : start + step])
        _engine.require_finite(block, start)
        yield slice(start, start + step), block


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
