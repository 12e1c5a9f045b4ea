import numpy as np
import pandas as pd
import pytest
from sktime.detection.base import BaseDetector
from sktime.detection.bs import BinarySegmentation
from sktime.detection.hampel import HampelDetector
from sktime.detection.lof import SubLOF
from sktime.detection.naive import ThresholdDetector

from pytest_tsbad import checks
from pytest_tsbad._base.errors import TsbadError


@checks.parametrize_with_checks([HampelDetector(window_length=100)], columns=1)
def test_axis_and_sign(detector, check):
    check(detector)


@pytest.mark.parametrize("fit_on", ["train", "all"])
def test_a_detector_without_scores_gives_its_flags(fit_on):
    rows = checks.make_series(columns=1, anomaly_in=0)
    flags = checks.score(ThresholdDetector(upper=5, mode="points"), *rows, fit_on)
    assert flags.sum() == flags[checks.ANOMALY].sum() == 1


class Noisy(BaseDetector):
    _tags = {"task": "anomaly_detection", "capability:multivariate": True}  # noqa: RUF012

    def __init__(self, random_state=0):
        self.random_state = random_state
        super().__init__()

    def _fit(self, X, y=None):
        return self

    def _transform_scores(self, X):
        return pd.DataFrame(np.random.default_rng(self.random_state).random(len(X)))


def test_the_seed(assert_follows_the_seed):
    assert_follows_the_seed(Noisy)


def test_refusals():
    rows = checks.make_series(columns=1, anomaly_in=0)
    with pytest.raises(TsbadError, match='the task "anomaly_detection"'):
        checks.score(BinarySegmentation(threshold=1), *rows)
    windows = SubLOF(20, window_size=500, novelty=True)
    with pytest.raises(TsbadError, match='fit_on="all"'):
        checks.score(windows, *rows)
    assert checks.score(windows, *rows, "all")[checks.ANOMALY].all()
