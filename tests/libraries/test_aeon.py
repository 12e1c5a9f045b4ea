import numpy as np
import pytest
from aeon.anomaly_detection.series import PyODAdapter
from aeon.anomaly_detection.series.distance_based import LOF, KMeansAD
from aeon.anomaly_detection.series.outlier_detection import IsolationForest
from aeon.classification import DummyClassifier
from pyod.models.iforest import IForest

from pytest_tsbad import checks, detectors
from pytest_tsbad._base.errors import TsbadError


@checks.parametrize_with_checks([KMeansAD(n_clusters=4), LOF()])
def test_axis_and_sign(detector, check):
    check(detector)


def test_the_scores_are_aeons_own(rows):
    train, test = rows
    assert np.array_equal(checks.score(LOF(), *rows), LOF().fit(train.T).predict(test.T))
    expected = LOF().fit_predict(np.vstack(rows).T)[len(train) :]
    assert np.array_equal(checks.score(LOF(), *rows, "all"), expected)


@pytest.mark.parametrize(
    "build",
    [
        lambda: KMeansAD(n_clusters=4),
        lambda: IsolationForest(n_estimators=5),
        lambda: PyODAdapter(IForest(n_estimators=5)),
    ],
)
def test_the_seed(build, assert_follows_the_seed):
    assert_follows_the_seed(build)


@pytest.mark.parametrize("fit_on", ["train", "all"])
def test_a_subclass_runs_its_own_code(rows, fit_on):
    class Zero(LOF):
        def _predict(self, X):
            return np.zeros(len(X))

    assert not checks.score(Zero(), *rows, fit_on).any()


@pytest.mark.parametrize("fit_on", ["train", "all"])
def test_a_fitted_model_is_refused_or_scores_as_it_is(rows, fit_on):
    model = LOF().fit(rows[0][:100].T)
    with pytest.raises(TsbadError, match=r"detectors\.fitted"):
        checks.score(model, *rows, fit_on)
    scores = checks.score(detectors.fitted(model), *rows, fit_on)
    assert np.array_equal(scores, model.predict(rows[1].T))


def test_refusals(rows):
    with pytest.raises(TsbadError, match="not one of aeon's anomaly detectors"):
        checks.score(DummyClassifier(), *rows)
    with pytest.raises(TsbadError, match='Use fit_on="train"'):
        checks.score(LOF(), *rows, "stream")
