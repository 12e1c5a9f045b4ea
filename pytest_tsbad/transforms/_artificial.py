"""Labelled series joined from the instances of a classification set."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from pytest_tsbad._base.errors import TsbadError, require_count
from pytest_tsbad._base.series import Data, Series
from pytest_tsbad.transforms._common import check_fraction, generator
from pytest_tsbad.transforms._ucr import ClassificationSet

MAX_ROWS = 100_000_000
RARITY = 20  # a normal class is this many times as frequent as an anomalous one, where it can be


def artificial_series(
    source: ClassificationSet,
    *,
    anomalies: int = 3,
    ratio: float = 0.02,
    train: float = 0.25,
    seed: int = 0,
) -> Series:
    """Join `anomalies` anomalous instances and enough normal ones to make them `ratio` of all.

    `seed` draws them from `source`. The train split is the first `train` of them, all normal.
    """
    if not isinstance(source, ClassificationSet):
        raise TsbadError(f"artificial_series takes what read_ucr(path) returns, not {source!r}")
    require_count("anomalies", anomalies, 1)
    check_fraction("ratio", ratio)
    check_fraction("train", train)
    rng, length = generator(seed, source.name), source.instances.shape[1]
    if anomalies / ratio * length > MAX_ROWS:
        raise TsbadError(f"anomalies={anomalies} at ratio={ratio} takes over {MAX_ROWS:,} rows")
    total = round(anomalies / ratio)
    trained = max(1, round(total * train))
    if trained + anomalies >= total:
        raise TsbadError(f"ratio={ratio} with train={train} leaves no normal instance to test")

    candidates = np.flatnonzero(np.isin(source.classes, source.anomalous_classes))
    if anomalies > len(candidates):
        raise TsbadError(
            f"anomalies={anomalies}, but {source.name} has {len(candidates)} anomalous instances"
        )
    anomalous = rng.choice(candidates, anomalies, replace=False)
    commonest = int(np.unique(source.classes[anomalous], return_counts=True)[1].max())

    labels = np.zeros(total, np.int8)
    labels[trained + rng.choice(total - trained, anomalies, replace=False)] = 1
    order = np.empty(total, np.intp)
    order[labels == 1] = anomalous
    order[labels == 0] = _draw_normal(source, total - anomalies, RARITY * commonest, rng)
    values = source.instances[order].reshape(-1, 1)
    data = Data(("value",), values, labels.repeat(length), trained * length)
    name = f"{source.name}_{anomalies}_{ratio}_{seed}"
    return Series(name, source.name, lambda: data, size=values.nbytes)


def _draw_normal(
    source: ClassificationSet, count: int, least_each: int, rng: np.random.Generator
) -> NDArray[np.intp]:
    """`count` instances, evenly from as many normal classes as can have `least_each`."""
    classes = rng.permutation(np.setdiff1d(source.classes, source.anomalous_classes))
    classes = classes[: max(1, count // least_each)]
    each = -(-count // len(classes))
    # An instance repeats only once its class is used up: an exact copy is too easy to match.
    drawn = [np.resize(rng.permutation(np.flatnonzero(source.classes == c)), each) for c in classes]
    return rng.permutation(np.concatenate(drawn))[:count]
