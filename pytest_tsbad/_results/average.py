"""Averages over files."""

import math
from collections.abc import Iterable, Sequence

from pytest_tsbad.metrics import METRICS
from pytest_tsbad.protocol import Average, FileResult


def weight(positives: int, how: Average) -> int:
    return positives if how == "weighted" else 1


def average(values: Sequence[float], weights: Sequence[int]) -> float:
    """Summed exactly, so that the order in which files finish cannot change a digit."""
    return math.fsum(v * w for v, w in zip(values, weights, strict=True)) / sum(weights)


def averages(files: Iterable[FileResult], how: Average, chance: bool = False) -> dict[str, float]:
    """Each metric's average over the files that count. Empty if none does."""
    counted = [file for file in files if not file.left_out]
    figures = [file.chance if chance else file.metrics for file in counted]
    weights = [weight(file.positives, how) for file in counted]
    names = figures[0] if figures else ()
    return {name: average([row[name] for row in figures], weights) for name in names}


def shortfall(metric: str, value: float, reference: float) -> float:
    """How much worse `value` is than `reference`. Negative if it is better."""
    return value - reference if METRICS[metric].lower_is_better else reference - value
