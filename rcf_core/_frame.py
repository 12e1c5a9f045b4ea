"""The origin and the unit in which the trees hold their float32 coordinates.

A cut does not care for either, so they are chosen to spend float32's 24 bits on the bulk of the
sample: the origin is its median, and the unit is a power of two near its spread.
"""

import math
import sys
from typing import NamedTuple

import numpy as np

from rcf_core._arrays import Floats
from rcf_core._engine import MAX_EXPONENT

PROBES = 64  # rows that stand for the sample
MAX_DRIFT = 64  # spreads by which the median may leave the origin, which costs 6 bits
MAX_RESCALE = 20  # powers of two by which the spread may leave the unit


class Frame(NamedTuple):
    origin: Floats
    exponent: int  # the unit is 2 ** exponent


def frame_for(sample: Floats, current: Frame | None = None) -> Frame:
    """A frame that suits the sample: `current` itself for as long as it does."""
    probes = sample[:: -(-len(sample) // PROBES)]
    median = np.sort(probes, axis=0)[(len(probes) - 1) // 2]
    with np.errstate(over="ignore"):
        spread = _spread(probes, median) or _spread(sample, median)
        exponent = max(-MAX_EXPONENT, min(math.frexp(spread)[1], MAX_EXPONENT))
        if (
            current is not None
            and float(np.abs(median - current.origin).max()) / MAX_DRIFT <= spread
            and (spread == 0 or abs(exponent - current.exponent) <= MAX_RESCALE)
        ):
            return current
    return Frame(median, exponent)


def check_period(time: int, decay: float) -> int:
    """How many rows pass between two checks of a stream's frame: a power of two.

    No more than it takes to replace half of the sample, whether by growth or by decay.
    """
    steady = max(64, int(0.7 / max(decay, 1e-4)))
    return 1 << (max(1, min(time, steady)).bit_length() - 1)


def _spread(rows: Floats, origin: Floats) -> float:
    """The median distance from the origin among the rows that are not on it."""
    distances = np.abs(rows - origin).max(axis=1)
    distances = np.sort(distances[distances > 0])
    if not len(distances):
        return 0.0
    return min(float(distances[(len(distances) - 1) // 2]), sys.float_info.max)
