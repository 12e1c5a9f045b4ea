"""Running a detector of rows on sliding windows."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Literal

import numpy as np

from pytest_tsbad._base.errors import TsbadError, require_choice, require_count
from pytest_tsbad.detectors._dispatch import run
from pytest_tsbad.detectors._job import Job, Recipe
from rcf_core import shingle

if TYPE_CHECKING:
    from pytest_tsbad._base.series import Floats

MAX_GIB = 16  # for the windows of one split


@dataclass(frozen=True)
class Windowed(Recipe):
    detector: object
    window: int
    align: str

    def score(self, job: Job) -> Floats:
        job = replace(job, source=None)
        train = self._windows(job.train, "train")
        if job.fit_on == "all":
            inner = replace(job, train=train, test=train.copy(), test_rows=slice(None), stride=1)
            return self._by_row(run(self.detector, inner))[job.test_rows]
        job.refuse_gaps("windowed()")
        inner = replace(job, train=train, test=self._windows(job.test, "test"))
        return self._by_row(run(self.detector, inner))

    def _windows(self, rows: Floats, split: str) -> Floats:
        if len(rows) < self.window:
            raise TsbadError(f"window={self.window} is longer than the {len(rows)} {split} rows")
        gib = (len(rows) - self.window + 1) * self.window * rows[0].nbytes / 2**30
        if gib > MAX_GIB:
            raise TsbadError(
                f"window={self.window} would take {gib:.0f} GiB for the {split} rows, over the "
                f"limit of {MAX_GIB}. Use a shorter window, or leave out wide files with max_dim"
            )
        return shingle(rows, self.window)

    def _by_row(self, scores: Floats) -> Floats:
        """Rows that no window is aligned to take the score of the nearest one."""
        before = {"start": 0, "center": self.window // 2, "end": self.window - 1}[self.align]
        return np.pad(scores, (before, self.window - 1 - before), mode="edge")


def windowed(detector: object, window: int, align: Literal["start", "center", "end"]) -> Recipe:
    """Give `detector` each run of `window` rows as one flat row, oldest first.

    `align` names the row of a window that gets its score. Only "end" does not look ahead.
    """
    require_count("window", window)
    require_choice("align", align, ("start", "center", "end"))
    return Windowed(detector, window, align)
