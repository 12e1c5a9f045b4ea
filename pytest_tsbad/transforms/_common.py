"""What the transforms share: checks of their parameters, random numbers, and the period."""

from __future__ import annotations

import importlib
from dataclasses import replace
from types import ModuleType
from typing import TYPE_CHECKING, Any

import numpy as np

from pytest_tsbad._base.errors import TsbadError, require_count, require_number
from pytest_tsbad._base.seeds import series_generator
from pytest_tsbad._base.series import Series
from pytest_tsbad.metrics import find_window

if TYPE_CHECKING:
    from pytest_tsbad._base.series import Floats


def check_fraction(name: str, value: float) -> None:
    require_number(name, value)
    if not 0 < value < 1:
        raise TsbadError(f"{name}={value!r} must be a fraction between 0 and 1, such as 0.05")


def generator(seed: int, name: str) -> np.random.Generator:
    require_count("seed", seed, 0)
    return series_generator(seed, name)


def period_of(series: Series, period: int | None) -> int:
    """The period given, or else the window of TSB-AD 1.5."""
    if period is None:
        return find_window(series.values, rule="1.5")  # another rule would change baselines' data
    require_count("period", period, 2)
    return int(period)


def column_std(series: Series) -> Floats:
    """Exactly 0 for a constant column, so that it stays constant.

    A z-score would blow a rounding error there up to the size of a real signal.
    """
    # NumPy sums the columns of a narrow row-major array several times more slowly.
    offsets = np.subtract(series.values, series.values[0], order="F")
    offsets -= offsets.mean(axis=0)
    std: Floats = np.sqrt(np.einsum("ij,ij->j", offsets, offsets) / len(offsets))
    return std


def changed(series: Series, values: Floats, **others: Any) -> Series:
    """The series with new values, and perhaps new labels."""
    if not np.isfinite(values).all():
        raise TsbadError(f"{series.name}: the transformed values are too large for a float")
    return series.with_data(replace(series.data, values=values, **others))


def scipy(module: str) -> ModuleType:
    """A part of SciPy, which is optional and slow to import."""
    try:
        return importlib.import_module(f"scipy.{module}")
    except ImportError as error:
        raise TsbadError("this needs SciPy: pip install 'pytest-tsbad[transforms]'") from error
