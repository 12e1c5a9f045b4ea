"""Averages over files."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TypeVar

from pytest_tsbad._base.choices import Average
from pytest_tsbad._engine.result import FileResult
from pytest_tsbad._gate.baseline import File
from pytest_tsbad.metrics import METRICS

F = TypeVar("F", bound=File)


def average(values: Sequence[float], weights: Sequence[float]) -> float:
    """Summed exactly, so that the order in which files finish cannot change a digit."""
    return math.fsum(v * w for v, w in zip(values, weights, strict=True)) / math.fsum(weights)


def averages(
    files: Iterable[F],
    how: Average,
    figures: Callable[[F], Mapping[str, float]] = lambda file: file.metrics,
) -> dict[str, float]:
    """Each metric's average over the files that count for it. It is absent if none does."""
    values: dict[str, list[float]] = {}
    weights: dict[str, list[float]] = {}
    for file in files:
        for metric, value in figures(file).items():
            if weight := file.data.weight(metric, how):
                values.setdefault(metric, []).append(value)
                weights.setdefault(metric, []).append(weight)
    return {metric: average(values[metric], weights[metric]) for metric in values}


def chance_averages(files: Iterable[FileResult], how: Average) -> dict[str, float]:
    return averages(files, how, lambda file: file.chance)


def shortfall(metric: str, value: float, reference: float) -> float:
    """How much worse `value` is than `reference`. Negative if it is better."""
    return METRICS[metric].sign * (reference - value)
