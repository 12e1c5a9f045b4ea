import numpy as np
import pandas as pd
import pytest
from pyod.models.knn import KNN
from sktime.detection.adapters._pyod import PyODDetector
from sktime.detection.base import BaseDetector
from sktime.detection.bs import BinarySegmentation
from sktime.detection.capa import CAPA
from sktime.detection.circular_binseg import CircularBinarySegmentation
from sktime.detection.compose import DetectorPipeline
from sktime.detection.hampel import HampelDetector
from sktime.detection.lof import SubLOF
from sktime.detection.naive import ThresholdDetector
from sktime.transformations.series.exponent import ExponentTransformer

from pytest_tsbad import checks, detectors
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


def piped(detector):
    return DetectorPipeline([ExponentTransformer(1, offset=0), detector])


@pytest.mark.parametrize(
    "detector",
    [
        CAPA(),
        piped(CAPA()),
        CircularBinarySegmentation(penalty=100, max_interval_length=40),
        ThresholdDetector(upper=5),
    ],
    ids=lambda detector: type(detector).__name__,
)
def test_anomalous_segments_are_flagged(detector):
    flags = checks.score(detector, *checks.make_series(columns=1, anomaly_in=0))
    assert set(flags) == {0, 1}
    assert flags[checks.ANOMALY].mean() > 0.9
    assert flags.mean() < 0.1


def test_with_no_segment_nothing_is_flagged():
    assert not checks.score(CAPA(), np.zeros((50, 1)), np.zeros((50, 1))).any()


def test_a_pipeline_is_refused_for_its_steps(rows):
    for detector in PyODDetector(KNN()), piped(PyODDetector(KNN())):
        with pytest.raises(TsbadError, match="PyODDetector does not say which rows"):
            checks.score(detector, *rows)
    with pytest.raises(TsbadError, match=r'SubLOF scores only.*fit_on="all"'):
        checks.score(piped(SubLOF(20, window_size=500, novelty=True)), *rows)


def test_a_fitted_model_is_refused_or_scores_as_it_is():
    rows = checks.make_series(columns=1, anomaly_in=0)
    model = CAPA().fit(pd.DataFrame(rows[0]))
    with pytest.raises(TsbadError, match=r"detectors\.fitted"):
        checks.score(model, *rows)
    assert checks.score(detectors.fitted(model), *rows)[checks.ANOMALY].all()


def test_refusals():
    rows = checks.make_series(columns=1, anomaly_in=0)
    with pytest.raises(TsbadError, match='the task "anomaly_detection"'):
        checks.score(BinarySegmentation(threshold=1), *rows)
    windows = SubLOF(20, window_size=500, novelty=True)
    with pytest.raises(TsbadError, match='fit_on="all"'):
        checks.score(windows, *rows)
    assert checks.score(windows, *rows, "all")[checks.ANOMALY].all()
