"""`rcf_core.StreamDetector` as a detector."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from pytest_tsbad._base.errors import TsbadError
from pytest_tsbad.detectors._copies import seeded_copy
from pytest_tsbad.detectors._job import Job, Recipe
from pytest_tsbad.detectors._models import overrides
from rcf_core import StreamDetector


@dataclass(frozen=True)
class Stream(Recipe):
    seed: int | None
    sensitivity: float
    alarms: bool

    def score(self, job: Job) -> object:
        rows, test_rows = job.in_order("stream_rcf()")
        seed = job.seed if self.seed is None else self.seed
        found = StreamDetector(seed, sensitivity=self.sensitivity).process(rows)
        return (found.alarm if self.alarms else found.score)[test_rows]


def score_stream(original: StreamDetector, job: Job) -> object:
    """It learns the test rows under any `fit_on`: its windows cannot move on otherwise."""
    rows, test_rows = job.in_order(type(original).__name__)
    detector = seeded_copy(original, job)
    if not any(overrides(detector, name, "rcf_core") for name in ("score_one", "learn_one")):
        return detector.process(rows).score[test_rows]
    scores = []  # `process` would pass over a subclass's own methods
    for row in rows.tolist():
        scores.append(detector.score_one(dict(enumerate(row))))
        detector.learn_one(dict(enumerate(row)))
    return np.array(scores)[test_rows]


def stream_rcf(
    seed: int | None = None, *, sensitivity: float = 1.0, alarms: bool = False
) -> Recipe:
    """A new `StreamDetector` of that `sensitivity` for each file. It never looks ahead.

    Without a `seed` it takes the run's. With `alarms=True` the scores are its alarms, as 1 and 0.
    """
    try:
        StreamDetector(seed, sensitivity=sensitivity)  # fail where the option was written
    except (TypeError, ValueError) as error:
        raise TsbadError(f"stream_rcf(): {error}") from error
    return Stream(seed, sensitivity, alarms)
