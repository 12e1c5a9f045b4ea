"""Running whatever a user passed as a detector, also on the thinned rows of `max_eval`."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from pytest_tsbad._base.seeds import globally_seeded
from pytest_tsbad.detectors._adapters import score
from pytest_tsbad.detectors._job import Job, Recipe, check_scores
from pytest_tsbad.detectors._models import library_of
from rcf_core import RandomCutForest

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from pytest_tsbad._base.series import Floats

TRIAL_TRAIN_ROWS = 512


def run(detector: object, job: Job) -> Floats:
    """The `detector`'s checked scores of the `job`. Its own errors pass through."""
    if job.stride > 1 and job.fit_on == "stream":
        job.refuse_gaps('fit_on="stream"')
    if job.stride > 1 and not _safe_to_thin(detector):
        uses_neighbours = _small_trial(detector, job)
        if job.test_rows is not None and uses_neighbours is not False:
            # `train` holds every row, so the detector can be given those between the thinned ones.
            rows = slice(job.test_rows.start, job.test_rows.stop)
            unthinned = replace(job, test=job.train[rows].copy(), test_rows=rows, stride=1)
            return _checked(detector, unthinned)[:: job.stride]
        if uses_neighbours or (uses_neighbours is None and _uses_neighbours(detector, job)):
            job.refuse_gaps("This detector's scores depend on the order of the test rows. So it")
    return _checked(detector, job)


def _checked(detector: object, job: Job) -> Floats:
    rows = len(job.test)
    return check_scores(score(detector, job), rows)


def _safe_to_thin(detector: object) -> bool:
    if isinstance(detector, Recipe):
        return detector.handles_stride
    holds_others = hasattr(detector, "steps") or hasattr(detector, "cv")  # a pipeline or a search
    stock_sklearn = library_of(type(detector)) == "sklearn" and not holds_others
    return stock_sklearn or type(detector) is RandomCutForest


def _small_trial(detector: object, job: Job) -> bool | None:
    """`_uses_neighbours` with few train rows, so that a slow detector stays affordable.

    Every test row is kept, since a window or a season that is longer than they are does nothing.
    """
    small = Job(job.train[:TRIAL_TRAIN_ROWS], job.test, job.seed)
    try:
        return _uses_neighbours(detector, small)
    except Exception:  # it may need more rows. If the fault is another, the full rows will show it
        return None


def _uses_neighbours(detector: object, job: Job) -> bool | None:
    """Let half of the test rows swap places, and see what follows. None if all scores are equal.

    The set of rows stays the same, so scores that are scaled by all of them do not move.
    """

    def scores_of(test: Floats, seed: int = job.seed) -> Floats:
        with globally_seeded(seed):
            copy = replace(job, train=job.train.copy(), test=test.copy(), seed=seed)
            return _checked(detector, copy)

    swapped, kept = np.array_split(np.random.default_rng(0).permutation(len(job.test)), 2)
    source = np.arange(len(job.test))
    source[swapped] = np.roll(swapped, 1)
    scores, after = scores_of(job.test), scores_of(job.test[source])
    low, high = np.quantile(scores, [0.25, 0.75])
    tolerance = 0.01 * (high - low) + 1e-5 * np.abs(after) + 1e-12 * np.abs(scores).max()
    errors = np.abs(after - scores[source])  # all 0 if each score went with its row
    if (errors <= tolerance).all():
        return False if np.ptp(scores) else None

    def beyond_noise(rows: NDArray[np.intp], seed: int) -> bool:
        noise = np.abs(scores_of(job.test, seed) - scores)
        return bool(errors[rows].mean() > 2 * noise[rows].mean())

    # A row that kept its place kept its random numbers too, so only its neighbours can move it.
    if (errors > tolerance)[kept].any():
        return beyond_noise(kept, job.seed)
    # The place itself may count, as when a row is compared with the one a season before it.
    changes = np.abs(after - scores)[swapped].mean()
    return bool(0 < changes < 4 * errors[swapped].mean()) and beyond_noise(swapped, job.seed ^ 1)
