"""Describing the windows of one column, and how far each lies from a set of normal ones."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

Singles = NDArray[np.float32]
Starts = NDArray[np.intp]  # the first row of each window, ascending

SHAPE_POINTS = 32
QUERIES_PER_BLOCK = 256  # their distances stay in the CPU's cache
FAR = 2.0**100  # the squared distance to a window that is not there


@dataclass(frozen=True)
class Windows:
    """Every window of one length in one column. Each array is indexed by a window's first row."""

    length: int
    mean: Singles
    variance: Singles
    high: Singles
    low: Singles
    change: Singles  # the mean absolute step from row to row
    outline: Singles  # windows x points: the window, averaged down to at most SHAPE_POINTS

    def statistics(self, starts: Starts) -> Singles:
        """Five statistics x windows, all in the column's own unit."""
        level, spread = self.mean[starts], np.sqrt(self.variance[starts])
        return np.stack([level, spread, self.high[starts], self.low[starts], self.change[starts]])

    def shapes(self, starts: Starts) -> Singles:
        """The outlines without their level and slope, and with amplitude cut to its square root.

        Halfway to a z-score: a taller wave still differs, and a flat window's noise stays small.
        """
        shapes = self.outline[starts] @ _detrender(self.outline.shape[1])
        shapes /= np.sqrt(norms(shapes) + 0.05)[:, None]
        return shapes


def windows_of(column: Singles, lengths: Sequence[int]) -> Iterator[Windows]:
    """The windows of each length, ascending powers of two. Each is built from its two halves."""
    means = {1: column}
    variance, high, low = np.zeros_like(column), column, column
    change = np.abs(np.diff(column, prepend=column[0]))
    half = 1
    while half < max(lengths, default=0):
        length, left, right = 2 * half, slice(None, -half), slice(half, None)
        gap = means[half][right] - means[half][left]
        means[length] = means[half][left] + gap / 2
        variance = (variance[left] + variance[right]) / 2 + np.square(gap / 2)
        high, low = np.maximum(high[left], high[right]), np.minimum(low[left], low[right])
        change = (change[left] + change[right]) / 2
        if length in lengths:
            piece = max(1, length // SHAPE_POINTS)
            outline = sliding_window_view(means[piece], length - piece + 1)[:, ::piece]
            yield Windows(length, means[length], variance, high, low, change, outline)
        half = length


def centred_means(scores: NDArray[np.float64], length: int) -> NDArray[np.float64]:
    """The mean of the `length` scores around each one, or of fewer at either end."""
    sums, rows = np.append(0, np.cumsum(scores)), np.arange(len(scores))
    first, stop = np.maximum(rows - length // 2, 0), np.minimum(rows + length // 2, len(scores))
    means: NDArray[np.float64] = (sums[stop] - sums[first]) / (stop - first)
    return means


@cache
def _detrender(points: int) -> Singles:
    """Takes out the best straight line, and scales so that a norm is a root mean square."""
    slope = np.linspace(-1, 1, points)
    line = 1 / points + np.outer(slope, slope) / (slope @ slope)
    detrender: Singles = ((np.eye(points) - line) / np.sqrt(points)).astype(np.float32)
    return detrender


def norms(vectors: Singles) -> Singles:
    lengths: Singles = np.sqrt(np.einsum("ij,ij->i", vectors, vectors))
    return lengths


def nearest(
    queries: Singles, starts: Starts, normal: Singles, normal_starts: Starts, length: int
) -> Singles:
    """Each window's distance to the nearest normal one that it does not overlap; 0 with none."""
    # |q - n|^2 - |q|^2 = (q, 1) . (-2n, |n|^2), so a block of distances is one matrix product.
    extended = np.column_stack([queries, np.ones(len(queries), np.float32)])
    terms = np.pad(np.vstack([-2 * normal.T, norms(normal) ** 2]), [(0, 0), (1, 1)])
    terms[-1, [0, -1]] = FAR
    # A row of that product has three runs: the windows before the query, those that overlap it,
    # and those after. The padding at each end keeps the first and last from being empty.
    runs = np.zeros((len(queries), 3), np.intp)
    runs[:, 1] = 1 + np.searchsorted(normal_starts, starts - length, side="right")
    runs[:, 2] = 1 + np.searchsorted(normal_starts, starts + length)
    runs += (np.arange(len(queries)) % QUERIES_PER_BLOCK * terms.shape[1])[:, None]
    minima = np.empty(runs.shape, np.float32)
    for start in range(0, len(queries), QUERIES_PER_BLOCK):
        block = slice(start, start + QUERIES_PER_BLOCK)
        products = (extended[block] @ terms).ravel()
        np.minimum.reduceat(products, runs[block].ravel(), out=minima[block].ravel())
    squares = np.minimum(minima[:, 0], minima[:, 2]) + norms(queries) ** 2
    distances: Singles = np.sqrt(np.where((squares > 0) & (squares < FAR), squares, 0))
    return distances


def mahalanobis(queries: Singles, normal: Singles) -> Singles:
    """Each window's distance from the normal ones' mean, in their spread. About 1 is ordinary.

    Both arguments are statistics x windows.
    """
    # The floors keep what hardly varies among the normal windows from outweighing all else.
    unit = np.maximum(normal.std(axis=1), 0.3 * queries.std(axis=1)) + 0.001
    centre = normal.mean(axis=1, keepdims=True)
    scaled = (normal - centre) / unit[:, None]
    variances, axes = np.linalg.eigh(scaled @ scaled.T / scaled.shape[1])
    whiten = (axes / np.sqrt(len(variances) * (variances + 0.016))).T / unit
    return norms((whiten @ (queries - centre)).T)
