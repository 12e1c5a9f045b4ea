"""TSB-UAD's three measures of how hard a series' anomalies are to find."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from pytest_tsbad._base.series import Series
from pytest_tsbad.transforms._common import generator, period_of, scipy
from pytest_tsbad.transforms._shapes import centroid, distances

if TYPE_CHECKING:
    from pytest_tsbad._base.series import Floats

SAMPLE = 128  # subsequences of each kind: any, normal, anomalous
CLUSTERS = 3  # at most, among the normal subsequences and among the anomalous


@dataclass(frozen=True)
class Difficulty:
    """Each is None where there are too few subsequences, or it would divide by zero."""

    # Mean distance over mean nearest-neighbour distance. Near 1, nothing stands out: harder.
    relative_contrast: float | None
    # The root of mean normal-to-normal over mean anomalous-to-anomalous distance. High when the
    # anomalies resemble each other: harder.
    clusteredness: float | None
    # The least distance from a normal to an anomalous centroid, over the mean distance between
    # normal centroids. Low when some anomalies look normal: harder.
    adjacency: float | None


def difficulty(series: Series, *, period: int | None = None, seed: int = 0) -> Difficulty:
    """Cut `series` every `period` rows, and measure a sample of these under shape-based distance.

    `seed` draws the sample. A period that holds a labelled row is anomalous. Periods do not
    overlap, or the nearest neighbour of each would be itself, one row on.
    """
    length, rng = period_of(series, period), generator(seed, series.name)
    count = len(series.labels) // length
    if count < 2:
        return Difficulty(None, None, None)
    labelled = series.labels[: count * length].reshape(count, length).any(axis=1)

    def sample(periods: NDArray[np.intp]) -> Floats:
        chosen = rng.choice(periods, min(SAMPLE, len(periods)), replace=False)
        rows: NDArray[np.intp] = np.sort(chosen)[:, None] * length + np.arange(length)
        return series.values[rows]

    apart = distances(sample(np.arange(count)))
    nearest = np.partition(apart, 1, axis=1)[:, 1]  # the very nearest is the shape itself
    contrast = _ratio(_mean_between(apart), nearest.mean())
    if labelled.all() or not labelled.any():
        return Difficulty(contrast, None, None)

    normal_spread, normal = _summary(sample(np.flatnonzero(~labelled)))
    anomalous_spread, anomalous = _summary(sample(np.flatnonzero(labelled)))
    spreads = _ratio(normal_spread, anomalous_spread)
    from_normal = distances(np.stack(normal + anomalous))[: len(normal)]
    to_normal, to_anomalous = np.hsplit(from_normal, [len(normal)])
    return Difficulty(
        relative_contrast=contrast,
        clusteredness=None if spreads is None else spreads**0.5,
        adjacency=_ratio(to_anomalous.min(), _mean_between(to_normal)),
    )


def _summary(shapes: Floats) -> tuple[float | None, list[Floats]]:
    """The mean distance between the shapes, and the centroids of their clusters."""
    if len(shapes) == 1:
        return None, [shapes[0]]
    apart, hierarchy = distances(shapes), scipy("cluster.hierarchy")
    # Ward's method wants Euclidean distances, and the root of SBD is one between aligned shapes.
    tree = hierarchy.ward(np.sqrt(apart[np.triu_indices(len(apart), 1)]))
    clusters = hierarchy.fcluster(tree, CLUSTERS, "maxclust")
    if len(shapes) <= CLUSTERS:  # SciPy 1.11 would put them all into one
        clusters = np.arange(len(shapes))
    centroids = []
    for cluster in np.unique(clusters):
        members = clusters == cluster
        medoid = int(apart[members][:, members].sum(axis=1).argmin())
        centroids.append(centroid(shapes[members], medoid))
    return _mean_between(apart), centroids


def _mean_between(apart: Floats) -> float | None:
    pairs = len(apart) * (len(apart) - 1)
    return float(apart.sum() / pairs) if pairs else None


def _ratio(above: float | None, below: float | None) -> float | None:
    return None if above is None or not below else float(above / below)
