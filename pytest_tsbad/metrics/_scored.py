"""Labels and scores, with the work that the metrics share done once and only when needed."""

from __future__ import annotations

from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from pytest_tsbad.metrics import _checks, _steps

if TYPE_CHECKING:
    from collections.abc import Collection

    from numpy.typing import ArrayLike, NDArray

    from pytest_tsbad._base.series import Floats

    Ints = NDArray[np.intp]

GRID_SIZE = 100
# The labels that a metric needs to find.
BOTH, NORMAL, ANOMALOUS = (0, 1), (0,), (1,)


class Steps(NamedTuple):
    """One entry for each distinct score of an anomalous row, highest first."""

    hits: Floats  # anomalous rows with at least that score
    gained: Floats  # anomalous rows with just that score
    flagged: Floats  # rows with at least that score
    above: Floats  # rows with a higher score


def runs(mask: NDArray[np.bool_]) -> Ints:
    """Each run of true rows, as (first row, row after the last)."""
    edges = np.empty(len(mask) + 1, dtype=np.bool_)
    edges[0], edges[-1] = mask[0], mask[-1]
    np.not_equal(mask[1:], mask[:-1], out=edges[1:-1])
    return edges.nonzero()[0].reshape(-1, 2)


def count_above(ascending: Floats, thresholds: Floats) -> Ints:
    return len(ascending) - ascending.searchsorted(thresholds, side="right")


def f_score(precision: Floats, recall: Floats) -> Floats:
    total = precision + recall
    return 2 * precision * recall / np.where(total > 0, total, 1)


class Scored:
    """An event is a run of anomalous rows. A threshold flags the rows that score above it."""

    def __init__(self, labels: ArrayLike, scores: ArrayLike, needs: Collection[int] = BOTH) -> None:
        self.labels, self.scores = _checks.labels_and_scores(labels, scores, needs)
        self.positives = self.scores[self.labels]  # in row order, so event by event
        self.n_positives = len(self.positives)
        self.n_negatives = len(self.scores) - self.n_positives

    @cached_property
    def sorted_scores(self) -> Floats:
        return np.sort(self.scores)

    @cached_property
    def sorted_positives(self) -> Floats:
        return np.sort(self.positives)

    @cached_property
    def steps(self) -> Steps:
        return Steps(*_steps.steps(self.sorted_scores, self.sorted_positives))

    @cached_property
    def events(self) -> Ints:
        return runs(self.labels)

    @cached_property
    def incidents(self) -> Ints:
        """The events, unless a log of incidents is put in their place."""
        return self.events

    @cached_property
    def lengths(self) -> Ints:
        return self.events[:, 1] - self.events[:, 0]

    @cached_property
    def offsets(self) -> Ints:
        """Where each event begins in `positives`."""
        return np.cumsum(self.lengths) - self.lengths

    @cached_property
    def peaks(self) -> Floats:
        """Each event's highest score."""
        return np.maximum.reduceat(self.positives, self.offsets)

    @cached_property
    def grid(self) -> Floats:
        """The leaderboard's evenly spaced thresholds, less those that flag the same rows."""
        low, high = self.sorted_scores[[0, -1]]
        grid: Floats = np.linspace(low / 2, high / 2, GRID_SIZE) * 2  # high - low may overflow
        _, distinct = np.unique(count_above(self.sorted_scores, grid), return_index=True)
        return grid[np.sort(distinct)]

    @cached_property
    def grid_levels(self) -> NDArray[np.uint8]:
        """How many of the grid's thresholds flag each row. Bytes are quicker to sweep."""
        return self.grid.searchsorted(self.scores).astype(np.uint8)

    def candidates(self, threshold: float | None) -> Floats:
        """The thresholds of which an F1 takes the best: the one given, or else the grid."""
        return self.grid if threshold is None else np.array([_checks.real(threshold, "threshold")])

    def flags(self, threshold: float) -> NDArray[np.bool_]:
        return self.scores > _checks.real(threshold, "threshold")
