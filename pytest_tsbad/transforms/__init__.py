"""Series made harder on purpose, after TSB-UAD, and measures of how hard a series is.

A transform is a pure function from a series to a series. See docs/robustness.md.
"""

from pytest_tsbad.transforms._anomalies import (
    flatten,
    partly_flat,
    partly_noisy,
    point_outliers,
    renormalise,
    resample,
    reverse,
    scale,
    shift,
)
from pytest_tsbad.transforms._artificial import artificial_series
from pytest_tsbad.transforms._distortions import random_walk, smooth, smooth_halves, white_noise
from pytest_tsbad.transforms._hardness import Difficulty, difficulty
from pytest_tsbad.transforms._ucr import ClassificationSet, read_ucr

__all__ = [
    "ClassificationSet",
    "Difficulty",
    "artificial_series",
    "difficulty",
    "flatten",
    "partly_flat",
    "partly_noisy",
    "point_outliers",
    "random_walk",
    "read_ucr",
    "renormalise",
    "resample",
    "reverse",
    "scale",
    "shift",
    "smooth",
    "smooth_halves",
    "white_noise",
]
