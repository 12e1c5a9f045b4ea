"""These tests need large libraries, so `make test` leaves them to .ci/libraries."""

import numpy as np
import pytest

from pytest_tsbad import checks
from pytest_tsbad._base.seeds import globally_seeded
from pytest_tsbad.detectors import Job, run


@pytest.fixture
def rows():
    return checks.make_series(anomaly_in=-1)


@pytest.fixture
def assert_follows_the_seed(rows):
    """Given a function that builds a detector, as each new process would."""

    def scores(detector, seed):
        with globally_seeded(seed):
            return run(detector, Job(rows[0].copy(), rows[1].copy(), seed))

    def check(build):
        detector = build()
        first, other, again = (scores(detector, seed) for seed in (1, 2, 1))
        assert np.array_equal(first, again)
        assert np.array_equal(first, scores(build(), 1))
        assert not np.array_equal(first, other)

    return check
