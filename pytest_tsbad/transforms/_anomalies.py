"""Transforms that inject labelled anomalies into the test split.

Each alters all columns of some normal stretches, up to `share` of the test rows. A stretch is one
`period` long; without `period=`, it is as much of the series' own period as there is room for.
One that comes out as it went in, such as a constant stretch reversed, is not labelled: no detector
could find it.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from pytest_tsbad._base.errors import TsbadError, require_choice, require_number
from pytest_tsbad._base.series import Series
from pytest_tsbad.transforms._common import (
    changed,
    check_fraction,
    column_std,
    generator,
    period_of,
)
from pytest_tsbad.transforms._placement import choose_stretches, varying

if TYPE_CHECKING:
    from pytest_tsbad._base.series import Floats

    # From stretches x rows x dims, and random numbers, to the same shape.
    Alteration = Callable[[Floats, np.random.Generator], Floats]

SHARE = 0.1


def point_outliers(
    series: Series, *, strength: float = 5.0, share: float = 0.01, seed: int = 0
) -> Series:
    """Move single rows of `series` further from each column's mean, by `strength` std.

    `seed` chooses them, up to `share` of the test rows.
    """
    require_number("strength", strength, 0)
    jump, mean = strength * column_std(series), series.values.mean(axis=0)
    rng = generator(seed, series.name)
    rows = choose_stretches(series, share, 1, rng, may_shorten=False)
    return _replaced(series, rows, (x := series.values[rows]) + np.copysign(jump, x - mean))


def flatten(
    series: Series, *, share: float = SHARE, period: int | None = None, seed: int = 0
) -> Series:
    """Hold stretches of `series` at their first value, like a stuck sensor.

    The stretches are `period` rows long, cover up to `share` of the test rows, and follow `seed`.
    """
    return _inject(series, share, period, seed, _hold)


def reverse(
    series: Series, *, share: float = SHARE, period: int | None = None, seed: int = 0
) -> Series:
    """Play stretches of `series` backwards.

    The stretches are `period` rows long, cover up to `share` of the test rows, and follow `seed`.
    """
    return _inject(series, share, period, seed, lambda x, _: x[:, ::-1])


def scale(
    series: Series,
    *,
    factor: float = 2.0,
    share: float = SHARE,
    period: int | None = None,
    seed: int = 0,
) -> Series:
    """Multiply stretches of `series` by `factor`.

    The stretches are `period` rows long, cover up to `share` of the test rows, and follow `seed`.
    """
    require_number("factor", factor)
    return _inject(series, share, period, seed, lambda x, _: x * factor)


def shift(
    series: Series,
    *,
    strength: float = 2.0,
    share: float = SHARE,
    period: int | None = None,
    seed: int = 0,
) -> Series:
    """Raise stretches of `series` by `strength` standard deviations; a negative one lowers them.

    The stretches are `period` rows long, cover up to `share` of the test rows, and follow `seed`.
    """
    require_number("strength", strength)
    jump = strength * column_std(series)
    return _inject(series, share, period, seed, lambda x, _: x + jump)


def renormalise(
    series: Series,
    *,
    method: str = "z-score",
    share: float = SHARE,
    period: int | None = None,
    seed: int = 0,
) -> Series:
    """Normalise each column of stretches of `series` by itself, by a `method` in `NORMALISATIONS`.

    The stretches are `period` rows long, cover up to `share` of the test rows, and follow `seed`.
    """
    require_choice("method", method, tuple(NORMALISATIONS))
    normalise = NORMALISATIONS[method]
    return _inject(series, share, period, seed, lambda x, _: normalise(x))


def partly_flat(
    series: Series,
    *,
    part: float = 0.2,
    share: float = SHARE,
    period: int | None = None,
    seed: int = 0,
) -> Series:
    """Hold just `part` of a `period` of `series`, at least two rows, at its first value.

    `seed` places the stretches, on up to `share` of the test rows.
    """
    check_fraction("part", part)
    return _inject(series, share, period, seed, _hold, part)


def partly_noisy(
    series: Series,
    *,
    part: float = 0.2,
    strength: float = 0.5,
    share: float = SHARE,
    period: int | None = None,
    seed: int = 0,
) -> Series:
    """Add noise of `strength` standard deviations to `part` of a `period` of `series`.

    That is at least two rows. `seed` places the stretches, on up to `share` of the test rows.
    """
    require_number("strength", strength, 0)
    check_fraction("part", part)
    std = strength * column_std(series)
    return _inject(
        series, share, period, seed, lambda x, rng: x + rng.normal(size=x.shape) * std, part
    )


def resample(
    series: Series,
    *,
    factor: float = 0.5,
    share: float = SHARE,
    period: int | None = None,
    seed: int = 0,
) -> Series:
    """Squeeze or stretch a `period` of `series` to `factor` times its rows. Later rows move along.

    `seed` places the stretches, on up to `share` of the test rows.
    """
    require_number("factor", factor, 0)
    rng, length = generator(seed, series.name), period_of(series, period)
    rows = choose_stretches(series, share, length, rng, period is None, factor)
    old = rows.shape[1]
    new = round(old * factor)
    if new < 2 or new == old:
        raise TsbadError(
            f"{series.name}: factor={factor} turns a period of {old} rows into {new}; "
            "it must give another length, of at least 2"
        )
    rows = rows[varying(series.values[rows])]

    # Linear interpolation keeps both ends in place, where Fourier resampling would ring.
    position = np.linspace(0, old - 1, new)
    before = np.minimum(position.astype(np.intp), old - 2)
    left, right = series.values[rows[:, before]], series.values[rows[:, before + 1]]

    copies = np.ones(len(series.labels), np.intp)
    copies[rows] = 0
    copies[rows[:, 0]] = new
    values, labels = series.values.repeat(copies, axis=0), series.labels.repeat(copies)
    moved = (rows[:, 0] + np.arange(len(rows)) * (new - old))[:, None] + np.arange(new)
    values[moved] = left + (right - left) * (position - before)[:, None]
    labels[moved] = 1
    return changed(series, values, labels=labels, times=None, timezone=None)


def _inject(
    series: Series,
    share: float,
    period: int | None,
    seed: int,
    alter: Alteration,
    part: float = 1,
) -> Series:
    rng, length = generator(seed, series.name), max(2, round(period_of(series, period) * part))
    rows = choose_stretches(series, share, length, rng, may_shorten=period is None)
    return _replaced(series, rows, alter(series.values[rows], rng))


def _replaced(series: Series, rows: NDArray[np.intp], altered: Floats) -> Series:
    stretches = series.values[rows]
    differing = (stretches != altered).any(axis=(1, 2))
    # Some real series are constant wherever they are normal. That is no fault of the caller's.
    if not differing.any() and (rows.shape[1] == 1 or len(varying(stretches))):
        raise TsbadError(f"{series.name}: these settings change nothing, so they add no anomaly")
    values, labels = series.values.copy(order="K"), series.labels.copy()
    values[rows] = altered
    labels[rows[differing]] = 1
    return changed(series, values, labels=labels)


def _hold(x: Floats, _: np.random.Generator) -> Floats:
    return np.broadcast_to(x[:, :1], x.shape)


def _rescaled(x: Floats, centre: Floats | None, spread: Floats) -> Floats:
    """(x - centre) / spread, by stretch and column. A column with no spread stays as it is."""
    centred = x if centre is None else x - centre[:, None]
    rescaled: Floats = np.divide(centred, spread[:, None], out=x.copy(), where=spread[:, None] != 0)
    return rescaled


NORMALISATIONS: dict[str, Callable[[Floats], Floats]] = {
    "z-score": lambda x: _rescaled(x, x.mean(axis=1), (x - x[:, :1]).std(axis=1)),
    "min-max": lambda x: _rescaled(x, x.min(axis=1), np.ptp(x, axis=1)),
    "mean": lambda x: _rescaled(x, x.mean(axis=1), np.ptp(x, axis=1)),
    "median": lambda x: _rescaled(x, None, np.median(x, axis=1)),
    "unit-length": lambda x: _rescaled(x, None, np.linalg.norm(x, axis=1)),
    "logistic": lambda x: (1 + np.tanh(x / 2)) / 2,  # 1 / (1 + exp(-x)), without its overflow
    "tanh": np.tanh,
}
