"""Averages over files."""

import math
from collections.abc import Iterable, Sequence

from pytest_tsbad._base.choices import Average
from pytest_tsbad._engine.result import FileResult
from pytest_tsbad.metrics import METRICS


def weight(file: FileResult, metric: str, how: Average) -> float:
    """The file's part in an average of the metric. It is 0 where the file does not count.

    Most metrics weigh a file by its positives. False alarms weigh it by its normal rows or time,
    so a series with no incident counts for them though it is `left_out` of the others.
    """
    size = file.weights.get(metric, 0 if file.left_out else file.positives)
    return size if how == "weighted" else float(size > 0)


def counts(file: FileResult, metric: str) -> bool:
    return weight(file, metric, "mean") > 0


def average(values: Sequence[float], weights: Sequence[float]) -> float:
    """Summed exactly, so that the order in which files finish cannot change a digit."""
    return math.fsum(v * w for v, w in zip(values, weights, strict=True)) / math.fsum(weights)


def averages(files: Iterable[FileResult], how: Average, chance: bool = False) -> dict[str, float]:
    """Each metric's average over the files that count for it. It is absent if none does."""
    files, found = list(files), {}
    for metric in dict.fromkeys(name for file in files for name in file.metrics):
        if counted := [file for file in files if counts(file, metric)]:
            values = [(file.chance if chance else file.metrics)[metric] for file in counted]
            found[metric] = average(values, [weight(file, metric, how) for file in counted])
    return found


def shortfall(metric: str, value: float, reference: float) -> float:
    """How much worse `value` is than `reference`. Negative if it is better."""
    return METRICS[metric].sign * (reference - value)
