"""Turn what a caller gave us into clean arrays and numbers, or say what is wrong with it."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import numpy as np

from pytest_tsbad._base.errors import TsbadError, require_count, require_number

if TYPE_CHECKING:
    from collections.abc import Collection

    from numpy.typing import ArrayLike, NDArray

    from pytest_tsbad._base.series import Floats


def numbers(values: ArrayLike, name: str) -> NDArray[Any]:
    try:
        array = np.asanyarray(values)
    except ValueError as error:
        raise TsbadError(f"{name} must be an array of numbers: {error}") from error
    if array.dtype.kind not in "biuf":
        raise TsbadError(f"{name} must be real numbers, got {array.dtype} values")
    if array.size == 0:
        raise TsbadError(f"{name} are empty")
    if np.any(getattr(array, "mask", False)):
        raise TsbadError(f"{name} have masked entries")
    return np.asarray(array)


def column(values: ArrayLike, name: str) -> NDArray[Any]:
    array = numbers(values, name)
    if array.ndim == 0 or array.shape[1:] not in {(), (1,)}:
        raise TsbadError(f"{name} must be one number per row, got shape {array.shape}")
    return array.reshape(-1)


def finite(values: NDArray[Any], name: str) -> Floats:
    floats = np.ascontiguousarray(values, dtype=np.float64)
    if not np.isfinite(floats).all():
        rows = np.flatnonzero(~np.isfinite(floats))
        raise TsbadError(
            f"{name} must be finite, but row {rows[0]} is {floats[rows[0]]} "
            f"({len(rows)} of {len(floats)} rows are NaN or infinite)"
        )
    return floats


def labels_and_scores(
    labels: ArrayLike, scores: ArrayLike, needs: Collection[int]
) -> tuple[NDArray[np.bool_], Floats]:
    """`needs` holds the labels that must occur."""
    marks, values = column(labels, "labels"), column(scores, "scores")
    if len(marks) != len(values):
        raise TsbadError(f"got {len(marks)} labels but {len(values)} scores")
    anomalous = marks == 1
    positives = np.count_nonzero(anomalous)
    if positives != np.count_nonzero(marks):
        row = np.argmax(marks != anomalous)
        swapped = np.isin(values, (0, 1)).all()
        hint = "; the arguments look swapped: the order is (labels, scores)" if swapped else ""
        raise TsbadError(f"labels must be 0 or 1, but row {row} is {marks[row]}{hint}")
    if positives in {0, len(marks)} and 1 - int(marks[0]) in needs:
        lacking = "normal" if positives else "anomalous"
        raise TsbadError(f"labels are all {int(marks[0])}: the metric needs {lacking} rows too")
    return anomalous, finite(values, "scores")


def whole(value: object, name: str, least: int, most: float = math.inf) -> int:
    require_count(name, value, least)
    return int(real(value, name, least, most))


def real(value: Any, name: str, least: float = -math.inf, most: float = math.inf) -> float:
    require_number(name, value, least, most)
    return float(value)


def spans(incidents: ArrayLike, rows: int) -> NDArray[np.intp]:
    found = np.asarray(incidents)
    paired = found.ndim == 2 and found.shape[1] == 2 and found.dtype.kind in "iu"
    if not paired or (found < 0).any() or (found > rows).any() or (found[:, 0] > found[:, 1]).any():
        raise TsbadError(f"incidents must be pairs of rows (first, last + 1), from 0 to {rows}")
    return found.astype(np.intp)
