"""The multi-scale detector. docs/multiscale.md has the method."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pytest_tsbad._base.preprocessing import standardized
from pytest_tsbad.detectors._job import Job, Recipe
from pytest_tsbad.detectors._windows import (
    Singles,
    Starts,
    Windows,
    centred_means,
    mahalanobis,
    nearest,
    norms,
    windows_of,
)
from rcf_core import RandomCutForest
from rcf_core._residuals import residual_matrix

if TYPE_CHECKING:
    from pytest_tsbad._base.series import Floats

# Window lengths and their weights. A short window is the noisier witness.
LENGTHS = {16: 0.25, 32: 0.5, 64: 0.8, 128: 1.0, 256: 1.0, 512: 0.8}
FIRST_LENGTHS = (64, 256)  # enough to tell which rows are calm
RELATION_LENGTHS = (16, 32, 64, 128)
TREES = 30


class Columns(NamedTuple):
    values: Singles  # columns x rows, standardized
    weights: Floats  # sum to 1


@dataclass(frozen=True)
class Multiscale(Recipe):
    """The fields are the same for every file. The benchmark changes each to measure its worth."""

    shape: float = 1.0  # the weights of the three views and of the spike term
    statistics: float = 0.14
    relations: float = 0.6
    spikes: float = 1.0
    regularity: float = 3.0  # the power of how well shapes repeat, in their weight
    calm_share: float = 0.7  # of all windows, taken as normal in the second pass
    switch_weight: float = 0.01  # of a two-valued column, against 1 for any other

    def score(self, job: Job) -> Floats:
        job.refuse_stream("multiscale_rcf()")
        rows, test_rows = job.in_order("multiscale_rcf()")
        return self._score_rows(rows, len(job.train), job.seed)[test_rows]

    def _score_rows(self, rows: Floats, train_end: int, seed: int) -> Floats:
        columns = self._columns(rows)
        if not len(columns.values):
            return np.zeros(len(rows))
        rng = np.random.default_rng(seed)

        def from_train(length: int, count: int) -> Starts:
            return _sample(np.arange(train_end - length + 1), count, rng)

        # A train split may be a few cycles long, and a series may drift. So the first pass only
        # finds the windows whose worst row is calm, and the second takes those for normal too.
        normal = {n: from_train(n, 256) for n in FIRST_LENGTHS if 1.5 * n <= train_end}
        first = self._score_windows(columns, normal)
        normal, lengths = {}, [length for length in LENGTHS if 2 * length <= len(rows)]
        for windows in windows_of(first.astype(np.float32), lengths):
            calm = np.flatnonzero(windows.high <= np.quantile(windows.high, self.calm_share))
            starts = _sample(calm, 768, rng)
            normal[windows.length] = np.union1d(
                starts, from_train(windows.length, 1024 - len(starts))
            )
        scores = self._score_windows(columns, normal)
        scores += self.spikes * _score_spikes(columns, train_end, scores)
        if self.relations and len(columns.values) > 1:
            scores += self.relations * _score_relations(columns, train_end, seed)
        return scores

    def _columns(self, rows: Floats) -> Columns:
        values, weights = [], []
        for column in map(np.ascontiguousarray, rows.T):
            low, high = column.min(), column.max()
            if low == high:
                continue
            if ((column == low) | (column == high)).all():
                # A z-score would make a switch that is seldom thrown the loudest column of all.
                values.append((column == high).astype(np.float32))
                weights.append(self.switch_weight)
            else:
                tamed = _without_glitches(column)[:, None]
                values.append(standardized(tamed, by=tamed)[:, 0].astype(np.float32))
                weights.append(1.0)
        return Columns(np.array(values), np.array(weights) / sum(weights))

    def _score_windows(self, columns: Columns, normal: dict[int, Starts]) -> Floats:
        """Each row's score from the windows that cover it, given the normal ones of each length."""
        dims, rows = columns.values.shape
        scales = {length: Scale(length, starts, dims, rows) for length, starts in normal.items()}
        for index, column in enumerate(columns.values):
            for windows in windows_of(column, [*scales]):
                scales[windows.length].add_column(index, windows)
        views = np.zeros((2, rows))
        for length, scale in scales.items():
            weight = LENGTHS[length]
            shape = scale.shape_view(columns.weights, self.regularity)
            views[0] += scale.by_row(weight * self.shape * shape)
            statistics = scale.statistics_view(columns.weights)
            views[1] += scale.by_row(weight * self.statistics * statistics)
        # Like a Euclidean norm, so that a view with a finding drowns the noise of the other.
        squares = (views * np.abs(views)).sum(axis=0)
        scores: Floats = np.sign(squares) * np.sqrt(np.abs(squares))
        return scores


class Scale:
    """The windows of one length, in every column, and their two scores. 0 is a typical one."""

    def __init__(self, length: int, normal: Starts, dims: int, rows: int) -> None:
        self.length, self.normal, self.rows = length, normal, rows
        self.stride = length // (4 if length < 128 else 8)
        self.starts = np.arange(0, rows - length + 1, self.stride)
        self.shape_distances = np.empty((dims, len(self.starts)), np.float32)
        self.irregularity = np.empty(dims)  # near 0 if a column's shapes repeat, near 1 for noise
        self.statistics = np.empty((dims, 5, len(self.starts)), np.float32)
        self.normal_statistics = np.empty((dims, 5, len(normal)), np.float32)

    def add_column(self, index: int, windows: Windows) -> None:
        shapes, normal_shapes = windows.shapes(self.starts), windows.shapes(self.normal)
        distances = nearest(shapes, self.starts, normal_shapes, self.normal, self.length)
        self.shape_distances[index] = distances
        self.irregularity[index] = (distances.mean() + 0.01) / (norms(shapes).mean() + 0.01)
        self.statistics[index] = windows.statistics(self.starts)
        self.normal_statistics[index] = windows.statistics(self.normal)

    def shape_view(self, weights: Floats, regularity: float) -> Floats:
        """The distance to the nearest normal shape, which counts for more where shapes repeat."""
        # Mostly the whole series' figure, or one clock among the columns would silence the rest.
        irregularity = 0.25 * self.irregularity + 0.75 * (weights @ self.irregularity)
        # Capped, or in a clean wave the edges of an event would drown the other views.
        trust = np.maximum(2 * irregularity + 0.1, 0.5) ** -regularity
        return (weights * trust) @ _above_median(self.shape_distances)

    def statistics_view(self, weights: Floats) -> Floats:
        """How far each column's statistics lie from their normal values."""
        distances = np.array([*map(mahalanobis, self.statistics, self.normal_statistics)])
        return weights @ _above_median(distances)

    def by_row(self, scores: Floats) -> Floats:
        """Each row's mean of the scores of the windows that cover it."""
        cover = np.ones(self.length // self.stride)
        means = np.convolve(scores, cover) / np.convolve(np.ones(len(scores)), cover)
        centres = np.arange(len(means)) * self.stride + (self.stride - 1) / 2
        by_row: Floats = np.interp(np.arange(self.rows), centres, means)
        return by_row


def _score_relations(columns: Columns, train_end: int, seed: int) -> Floats:
    """How far rows break the relations between columns that hold in the train split.

    Only the train split says what is normal here, so a fault may hold for any share of the rest.
    """
    residuals = _residuals(columns.values, train_end)
    forest = RandomCutForest(n_trees=TREES, time_decay=0, seed=seed).fit(residuals[:train_end])
    by_row = forest.score(residuals)
    lasting = np.mean([centred_means(by_row, length) for length in RELATION_LENGTHS], axis=0)
    # The unit is the train split's own range, so a view that is noisy on this series counts less.
    typical, high = np.quantile(lasting[:train_end], [0.5, 0.99])
    scores = (lasting - typical) / max(high - typical, 0.02)
    # A single row counts only by as much as it exceeds nearly every train row.
    typical, high = np.quantile(by_row[:train_end], [0.5, 0.995])
    scores += 0.5 * np.maximum(by_row - high, 0) / max(high - typical, 0.02)
    # Few columns have few relations. The factor is 0.25 for two columns and 0.9 for twenty.
    scores *= (1 - columns.weights.max()) ** 2
    # A train split of under a quarter of the rows has missed some of the normal relations.
    weighted: Floats = min(1, 4 * train_end / len(scores)) ** 0.5 * scores
    return weighted


def _residuals(values: Singles, train_end: int) -> Singles:
    """Rows x columns: what the row before does not predict, whitened. Both fit the train split."""
    centred = (values - values[:, :train_end].mean(axis=1, keepdims=True)).T
    before = np.vstack([centred[:1], centred[:-1]])
    pairs = np.hstack([before[:train_end], centred[:train_end]], dtype=np.float64)
    from_before, from_row = np.split(residual_matrix(pairs).astype(np.float32), 2)
    residuals: Singles = centred @ from_row
    residuals += before @ from_before
    return residuals


def _score_spikes(columns: Columns, train_end: int, windows: Floats) -> Floats:
    """How far a row sticks out from both its neighbours, which windows cannot pin down."""
    powers = np.zeros(columns.values.shape[1])
    for column, weight in zip(columns.values, columns.weights, strict=True):
        padded = np.pad(column, 1, mode="reflect")
        before, after = padded[:-2], padded[2:]
        jut = column - np.clip(column, np.minimum(before, after), np.maximum(before, after))
        powers += weight * np.square(jut * jut)
    size = powers**0.25  # the fourth power lets one column in hundreds be heard
    # Spikes such as the train split has only break ties. Taller ones rise above their windows.
    unusual = np.maximum(size - 1.25 * np.quantile(size[:train_end], 0.995), 0)
    scores: Floats = 0.05 * size + unusual * (1 + np.abs(windows))
    return scores


def _without_glitches(column: Floats) -> Floats:
    """Clip far outside the usual range, or one reading of -9999 would flatten all the others."""
    low, high = np.quantile(column, [0.005, 0.995], method="nearest").tolist()
    margin = 10 * (high - low)
    return np.clip(column, low - margin, high + margin) if margin else column


def _above_median(scores: NDArray[np.floating]) -> Floats:
    return np.asarray(scores - np.median(scores, axis=-1, keepdims=True), np.float64)


def _sample(starts: Starts, count: int, rng: np.random.Generator) -> Starts:
    return np.sort(rng.choice(starts, min(count, len(starts)), replace=False))


def multiscale_rcf() -> Recipe:
    """The strongest built-in detector: one recipe for every series, with nothing to tune.

    It works offline. It looks ahead, and uses the unlabelled test rows to learn what is normal.
    """
    return Multiscale()
