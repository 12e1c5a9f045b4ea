"""Transforms of the whole series, train split included. The labels stay as they are."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from pytest_tsbad._base.errors import TsbadError, require_number
from pytest_tsbad._base.series import Series
from pytest_tsbad.transforms._common import changed, column_std, generator, scipy

if TYPE_CHECKING:
    from pytest_tsbad._base.series import Floats


def white_noise(series: Series, *, strength: float = 0.5, seed: int = 0) -> Series:
    """Add Gaussian noise from `seed` to `series`, of `strength` standard deviations a column."""
    require_number("strength", strength, 0)
    noise = generator(seed, series.name).standard_normal(series.values.shape)
    return _add(series, noise, strength)


def random_walk(series: Series, *, strength: float = 2.0, seed: int = 0) -> Series:
    """Add a trend to `series` that typically ends `strength` standard deviations from its start.

    `seed` draws the steps. They shrink with the length, so a strength means the same on every file.
    """
    require_number("strength", strength, 0)
    up = generator(seed, series.name).integers(2, size=series.values.shape, dtype=np.bool_)
    walk = up * 2.0 - 1.0
    np.cumsum(walk, axis=0, out=walk)
    return _add(series, walk, strength / len(walk) ** 0.5)


def smooth(series: Series, *, sigma: float = 2.5, seed: int = 0) -> Series:
    """Blur each column of `series` with a Gaussian of `sigma` rows. `seed` has no effect."""
    return changed(series, _blur(series, series.values, "sigma", sigma))


def smooth_halves(
    series: Series, *, first: float = 2.5, second: float = 6.0, seed: int = 0
) -> Series:
    """Blur the halves of `series` with the sigmas `first` and `second`. `seed` has no effect."""
    early, late = np.array_split(series.values, 2)
    halves = [_blur(series, early, "first", first), _blur(series, late, "second", second)]
    return changed(series, np.concatenate(halves))


def _add(series: Series, disturbance: Floats, strength: float) -> Series:
    disturbance *= strength * column_std(series)
    disturbance += series.values
    return changed(series, disturbance)


def _blur(series: Series, values: Floats, name: str, sigma: float) -> Floats:
    require_number(name, sigma, 0)
    radius = round(3 * sigma)
    if 2 * radius + 1 > len(values):
        raise TsbadError(
            f"{series.name}: {name}={sigma} blurs over {2 * radius + 1} rows, "
            f"but there are only {len(values)} to blur"
        )
    if radius == 0:
        return values
    # Blurring offsets, and directly rather than by FFT, keeps a constant column exactly constant.
    blurred: Floats = scipy("ndimage").gaussian_filter1d(
        values - values[0], float(sigma), axis=0, radius=radius
    )
    blurred += values[0]
    return blurred
