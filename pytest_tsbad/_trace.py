"""A series and its scores, thinned to a few kilobytes, for the reports' plots."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from pytest_tsbad._preprocessing import smoothed
from pytest_tsbad._series import Series
from pytest_tsbad.protocol import Protocol, Scores, scored_rows

if TYPE_CHECKING:
    from pytest_tsbad._series import Floats

BINS = 400
SIGNALS = 3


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


def trace(protocol: Protocol, series: Series, scores: Scores) -> Trace:
    scored = scored_rows(protocol, series)
    values, labels = series.values[scored], series.labels[scored]
    bins = min(BINS, len(labels))
    edges = np.arange(bins) * len(labels) // bins

    def band(name: str, line: Floats) -> Band:
        lows, highs = np.minimum.reduceat(line, edges), np.maximum.reduceat(line, edges)
        bottom, top = float(lows.min()), float(highs.max())
        height = (top / 2 - bottom / 2) or 1  # halves, so that the difference cannot overflow
        levels = np.rint((np.stack([lows, highs]) / 2 - bottom / 2) / height * 255).astype(np.uint8)
        return Band(name, bottom, top, levels[0].tobytes(), levels[1].tobytes())

    shown = _most_telling(values, np.flatnonzero(labels))
    return Trace(
        scored.start,
        scored.stop,
        np.maximum.reduceat(labels, edges).astype(np.uint8).tobytes(),
        tuple(band(series.columns[dim], values[:, dim]) for dim in shown),
        band("score", smoothed(scores.test, protocol.smoothing)),
    )


def _most_telling(values: Floats, labelled: np.ndarray[tuple[int], np.dtype[np.intp]]) -> list[int]:
    if values.shape[1] <= SIGNALS or not len(labelled):
        return list(range(min(SIGNALS, values.shape[1])))
    usual = values[:: len(values) // 2000 + 1]
    unusual = values[labelled[:: len(labelled) // 2000 + 1]]
    with np.errstate(all="ignore"):  # a constant column gives NaN, which sorts last
        stray = np.abs(unusual - np.median(usual, axis=0)).mean(axis=0)
        stray /= np.concatenate([usual, unusual]).std(axis=0)
    return sorted(np.argsort(-stray, kind="stable")[:SIGNALS].tolist())
