"""Short digests by which a baseline knows its data and scores again. None reveals a value."""

from __future__ import annotations

import hashlib
import math
from collections.abc import Sequence
from functools import cache
from typing import TYPE_CHECKING

import numpy as np

from pytest_tsbad._base import _loops
from pytest_tsbad._base.series import Series
from pytest_tsbad._engine.incidents import incident_rows
from pytest_tsbad.metrics._scored import runs

if TYPE_CHECKING:
    from pytest_tsbad._base.series import Floats

PROBE_PERIOD = 4099  # rows, after which the weights repeat. A prime fits no season


def fingerprint(series: Series) -> str:
    """A digest of the values, labels and split, however the file spells them."""
    digest = hashlib.sha256(repr((series.values.shape, series.train_end)).encode())
    digest.update(np.packbits(series.labels != 0).tobytes())
    digest.update(_column_hashes(series.values))
    if series.data.incidents is not None:
        incidents = incident_rows(series, slice(None))
        if not np.array_equal(incidents, runs(series.labels != 0)):  # the labels do not show them
            digest.update(incidents.astype("<i8").tobytes())
    return digest.hexdigest()[:16]


def labelling_digest(series: Series) -> str:
    """A digest of what the fingerprint leaves out: the columns' names and the rows' times."""
    digest = hashlib.sha256(ascii((series.columns, series.timezone)).encode())
    if series.times is not None:
        digest.update(series.times.tobytes())
    return digest.hexdigest()[:16]


def scores_digest(scores: Floats) -> str:
    return hashlib.sha256(_column_hashes(scores[:, None])).hexdigest()[:16]


def score_probes(scores: Floats) -> tuple[float, ...]:
    """Random sums of the scores. Each moves by about their typical change, as a share."""
    # Their median, which a few giant scores do not raise. But most of them may be 0.
    sizes = np.abs(scores)
    size = max(float(np.median(sizes[:: len(scores) // 2000 + 1])), 1e-20 * float(sizes.max())) or 1
    levels = np.arcsinh(scores / size)
    padded = np.append(levels, np.zeros(-len(levels) % PROBE_PERIOD))
    sums = _probe_weights() @ padded.reshape(-1, PROBE_PERIOD).sum(axis=0)
    # Their scale goes round a circle as it grows, which shows a change and tells no value.
    radius = 1 / math.tau
    circle = [radius * turn(math.log(size) / radius) for turn in (math.cos, math.sin)]
    return tuple(round(float(one), 6) for one in [*sums / math.sqrt(len(scores)), *circle])


def same_probes(one: Sequence[float], other: Sequence[float]) -> bool:
    return len(one) == len(other) and math.dist(one, other) < 2e-4


@cache
def _probe_weights() -> Floats:
    return np.random.RandomState(0).normal(size=(3, PROBE_PERIOD))


def _column_hashes(values: Floats) -> bytes:
    sums = np.zeros(values.shape[1], dtype=np.uint64)
    _loops.hash_columns(values, sums)
    return sums.astype("<u8").tobytes()


def transform_checksum(original: Series, transformed: Series) -> float | None:
    """A number that moves with what a transform did, or None if there was none.

    It is no hash, because a transform's last digits differ between machines: see `same_checksum`.
    """
    if transformed.data is original.data:
        return None
    values = transformed.values
    peaks = np.abs(values).max(axis=0)
    peaks[peaks == 0] = 1
    row_weights = np.random.RandomState(0).normal(size=len(values)) / math.sqrt(len(values))
    shapes = row_weights @ (values / peaks)
    sizes = np.log(peaks) - math.log(np.abs(original.values).max() or 1)
    columns = np.cos(np.arange(len(peaks))) @ (shapes + sizes)
    return round(float(columns + row_weights @ transformed.labels) + transformed.train_end, 9)


def same_checksum(one: float, other: float) -> bool:
    return abs(one - other) < 1e-7
