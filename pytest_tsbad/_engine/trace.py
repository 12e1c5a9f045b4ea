"""A series and its scores, thinned to a few kilobytes, for the reports' plots."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from pytest_tsbad._base.series import Series
from pytest_tsbad._engine.alerts import when
from pytest_tsbad.metrics._alerts import touching
from pytest_tsbad.metrics._scored import runs

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from pytest_tsbad._base.series import Floats, Labels

    Indices = NDArray[np.intp]

BINS = 400
SIGNALS = 3
TICKS = 5
FALSE_ALERT, TRUE_ALERT = 1, 2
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

    def level(self, value: float) -> int:
        return _levels(np.array([value]), self.bottom, self.top)[0]


@dataclass(frozen=True)
class Trace:
    """The scored rows, `start` to `stop`, in at most BINS bins of equal width."""

    start: int
    stop: int
    events: bytes  # 1 for each bin that holds a labelled row
    signals: tuple[Band, ...]  # the columns that stray furthest in the anomalies and false alerts
    score: Band  # after the protocol's smoothing
    times: tuple[str, ...] = ()  # of TICKS evenly spaced rows, if the series has a clock
    threshold: float | None = None  # on the score's scale
    alerts: bytes = b""  # for each bin, 0, FALSE_ALERT or TRUE_ALERT

    def without_values(self) -> Trace:
        """What may be stored: no column of the data, and only the shape of the score."""
        edges = _bin_edges(len(self.events), (self.stop - self.start) // FEWEST_STORED_ROWS)

        def merged(levels: bytes, how: np.ufunc) -> bytes:
            return how.reduceat(np.frombuffer(levels, np.uint8), edges).tobytes()

        lows, highs = merged(self.score.lows, np.minimum), merged(self.score.highs, np.maximum)
        return replace(
            self,
            events=merged(self.events, np.maximum),
            signals=(),
            score=Band("score", 0.0, 1.0, lows, highs),
            threshold=None if self.threshold is None else self.score.level(self.threshold) / 255,
            alerts=self.alerts and merged(self.alerts, np.maximum),
        )


def sketch(scores: Floats) -> str:
    """The greatest score in each bin as one character, short enough for a baseline."""
    bins = min(SKETCH_BINS, len(scores) // FEWEST_STORED_ROWS)
    highs = np.maximum.reduceat(scores, _bin_edges(len(scores), bins))
    levels = _levels(highs, _resting_level(highs), highs.max(), len(SKETCH_LEVELS) - 1)
    return "".join(SKETCH_LEVELS[level] for level in levels)


def sketch_band(text: str) -> Band:
    """A baseline's `sketch`, as a plot draws it."""
    highs = bytes(SKETCH_LEVELS.index(level) * 255 // (len(SKETCH_LEVELS) - 1) for level in text)
    return Band("baseline's score", 0.0, 1.0, bytes(len(highs)), highs)


def trace(series: Series, scored: slice, scores: Floats, threshold: float | None) -> Trace:
    values, labels = series.values[scored], series.labels[scored]
    edges = _bin_edges(len(labels), BINS)

    def band(name: str, line: Floats, is_score: bool = False) -> Band:
        lows, highs = np.minimum.reduceat(line, edges), np.maximum.reduceat(line, edges)
        extremes = [_resting_level(lows) if is_score else float(lows.min()), float(highs.max())]
        extremes += [float(threshold)] if is_score and threshold is not None else []
        bottom, top = min(extremes), max(extremes)
        return Band(name, bottom, top, *(_levels(side, bottom, top) for side in (lows, highs)))

    def marks(rows: NDArray[np.int8]) -> bytes:
        return np.maximum.reduceat(rows, edges).astype(np.uint8).tobytes()

    shown = _most_telling(values, np.flatnonzero(labels))
    if threshold is not None and len(false := np.flatnonzero((scores > threshold) & (labels == 0))):
        behind_false_alerts = _most_telling(values, false)
        shown = behind_false_alerts[: 1 if labels.any() else SIGNALS] + shown
    ticks = np.linspace(scored.start, scored.stop - 1, TICKS).round()
    return Trace(
        scored.start,
        scored.stop,
        marks(labels),
        tuple(
            band(series.columns[dim], values[:, dim])
            for dim in sorted([*dict.fromkeys(shown)][:SIGNALS])
        ),
        band("score", scores, is_score=True),
        times=() if series.times is None else tuple(when(series, int(row)) for row in ticks),
        threshold=threshold,
        alerts=b"" if threshold is None else marks(_alert_kinds(scores > threshold, labels)),
    )


def _alert_kinds(flags: NDArray[np.bool_], labels: Labels) -> NDArray[np.int8]:
    alerts, kinds = runs(flags), np.zeros(len(flags), np.int8)
    kind = np.where(touching(alerts, labels != 0), TRUE_ALERT, FALSE_ALERT)
    kinds[flags] = kind.repeat(alerts[:, 1] - alerts[:, 0])
    return kinds


def _resting_level(bins: Floats) -> float:
    """The foot of a score's scale. A detector's first scores may lie far below all others."""
    return float(bins[len(bins) // 10 :].min())


def _bin_edges(rows: int, bins: int) -> Indices:
    """Where each bin starts. There is at least one, and none is empty."""
    bins = max(1, min(bins, rows))
    return np.arange(bins) * rows // bins


def _levels(line: Floats, bottom: float, top: float, highest: int = 255) -> bytes:
    height = (top / 2 - bottom / 2) or 1  # halves, so that the difference cannot overflow
    line = np.maximum(line, bottom)
    return np.rint((line / 2 - bottom / 2) / height * highest).astype(np.uint8).tobytes()


def _most_telling(values: Floats, rows: Indices) -> list[int]:
    """The columns that stray furthest in those rows, the furthest first."""
    if values.shape[1] <= SIGNALS or not len(rows):
        return list(range(min(SIGNALS, values.shape[1])))
    usual = values[:: len(values) // 2000 + 1]
    unusual = values[rows[:: len(rows) // 2000 + 1]]
    with np.errstate(all="ignore"):  # a constant column gives NaN, which sorts last
        stray = np.abs(unusual - np.median(usual, axis=0)).mean(axis=0)
        stray /= np.concatenate([usual, unusual]).std(axis=0)
    return [int(dim) for dim in np.argsort(-stray, kind="stable")[:SIGNALS]]
