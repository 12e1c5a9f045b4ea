"""A series and its scores, thinned to a few kilobytes, for the reports' plots."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from pytest_tsbad._series import Series

if TYPE_CHECKING:
    from pytest_tsbad._series import Floats

    Indices = np.typing.NDArray[np.intp]

BINS = 400
SIGNALS = 3
# A score may be as good as a measurement, so what is stored of it has wide bins and no scale.
FEWEST_STORED_ROWS = 10  # in a bin
SKETCH_BINS, SKETCH_LEVELS = 100, "0123456789abcdef"


@dataclass(frozen=True)
class Band:
    """The least and greatest value in each bin, so that no peak is lost."""

    name: str
    bottom: float  # what a byte of 0 stands for
    top: float  # and one of 255
    lows: bytes
    highs: bytes


@dataclass(frozen=True)
class Trace:
    """The scored rows, `start` to `stop`, in at most BINS bins of equal width."""

    start: int
    stop: int
    events: bytes  # 1 for each bin that holds a labelled row
    signals: tuple[Band, ...]  # the columns that stray furthest in the labelled rows
    score: Band  # after the protocol's smoothing

    def without_values(self) -> Trace:
        """What may be stored: no column of the data, and only the shape of the score."""
        edges = _bin_edges(len(self.events), (self.stop - self.start) // FEWEST_STORED_ROWS)

        def merged(levels: bytes, how: np.ufunc) -> bytes:
            return how.reduceat(np.frombuffer(levels, np.uint8), edges).tobytes()

        lows, highs = merged(self.score.lows, np.minimum), merged(self.score.highs, np.maximum)
        score = Band("score", 0.0, 1.0, lows, highs)
        return replace(self, events=merged(self.events, np.maximum), signals=(), score=score)


def sketch(scores: Floats) -> str:
    """The greatest score in each bin as one character, short enough for a baseline."""
    bins = min(SKETCH_BINS, len(scores) // FEWEST_STORED_ROWS)
    highs = np.maximum.reduceat(scores, _bin_edges(len(scores), bins))
    levels = _levels(highs, scores.min(), scores.max(), len(SKETCH_LEVELS) - 1)
    return "".join(SKETCH_LEVELS[level] for level in levels)


def sketch_band(text: str) -> Band:
    """A baseline's `sketch`, as a plot draws it."""
    highs = bytes(SKETCH_LEVELS.index(level) * 255 // (len(SKETCH_LEVELS) - 1) for level in text)
    return Band("baseline's score", 0.0, 1.0, bytes(len(highs)), highs)


def trace(series: Series, scored: slice, scores: Floats) -> Trace:
    values, labels = series.values[scored], series.labels[scored]
    edges = _bin_edges(len(labels), BINS)

    def band(name: str, line: Floats) -> Band:
        lows, highs = np.minimum.reduceat(line, edges), np.maximum.reduceat(line, edges)
        bottom, top = float(lows.min()), float(highs.max())
        return Band(name, bottom, top, *(_levels(side, bottom, top) for side in (lows, highs)))

    shown = _most_telling(values, np.flatnonzero(labels))
    return Trace(
        scored.start,
        scored.stop,
        np.maximum.reduceat(labels, edges).astype(np.uint8).tobytes(),
        tuple(band(series.columns[dim], values[:, dim]) for dim in shown),
        band("score", scores),
    )


def _bin_edges(rows: int, bins: int) -> Indices:
    """Where each bin starts. There is at least one, and none is empty."""
    bins = max(1, min(bins, rows))
    return np.arange(bins) * rows // bins


def _levels(line: Floats, bottom: float, top: float, highest: int = 255) -> bytes:
    height = (top / 2 - bottom / 2) or 1  # halves, so that the difference cannot overflow
    return np.rint((line / 2 - bottom / 2) / height * highest).astype(np.uint8).tobytes()


def _most_telling(values: Floats, labelled: Indices) -> list[int]:
    if values.shape[1] <= SIGNALS or not len(labelled):
        return list(range(min(SIGNALS, values.shape[1])))
    usual = values[:: len(values) // 2000 + 1]
    unusual = values[labelled[:: len(labelled) // 2000 + 1]]
    with np.errstate(all="ignore"):  # a constant column gives NaN, which sorts last
        stray = np.abs(unusual - np.median(usual, axis=0)).mean(axis=0)
        stray /= np.concatenate([usual, unusual]).std(axis=0)
    return sorted(np.argsort(-stray, kind="stable")[:SIGNALS].tolist())
