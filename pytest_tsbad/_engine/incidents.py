"""The incidents among a series' rows. A log knows more of them than the labels can show."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from pytest_tsbad._base.series import Series
from pytest_tsbad.metrics._scored import runs

if TYPE_CHECKING:
    from pytest_tsbad.metrics._scored import Ints


def incident_rows(series: Series, scored: slice) -> Ints:
    """Each incident's first scored row, and the one after its last. In a gap, the two are equal.

    Without a log, an incident is a run of anomalous rows.
    """
    labels = series.labels[scored] != 0
    logged, times = series.data.incidents, series.times
    # Thinning would put short incidents in gaps of its own making.
    if logged is None or times is None or scored.step not in (None, 1):
        return runs(labels)
    starts, ends = np.unique(logged, axis=0).T
    # Local time goes back in autumn, so search in times that never do.
    firsts = np.maximum.accumulate(times).searchsorted(starts)
    stops = np.minimum.accumulate(times[::-1])[::-1].searchsorted(ends, "right")
    first_row = scored.start or 0
    spans, covered = [], np.zeros(len(labels), bool)
    for first, stop in zip(firsts - first_row, stops - first_row, strict=True):
        rows = slice(max(first, 0), max(stop, 0))
        in_gap = first == stop >= 0 and first + first_row > 0  # and not before the series
        if in_gap or labels[rows].any():
            spans.append((rows.start, rows.stop))
            covered[rows] = True
    spans += runs(labels & ~covered).tolist()  # which a transform has added
    return np.array(sorted(map(tuple, spans)), np.intp).reshape(-1, 2)
