"""Estimators of the real libraries: their sign, their seed, and what is refused."""

import subprocess
import sys

import numpy as np
import pytest
from pyod.models.gmm import GMM
from pyod.models.iforest import IForest
from pyod.models.knn import KNN
from river import anomaly, compose, feature_extraction, linear_model, preprocessing
from sklearn.base import BaseEstimator, OutlierMixin
from sklearn.cluster import KMeans
from sklearn.covariance import EllipticEnvelope
from sklearn.decomposition import PCA
from sklearn.ensemble import IsolationForest
from sklearn.kernel_approximation import RBFSampler
from sklearn.linear_model import LogisticRegression
from sklearn.mixture import GaussianMixture
from sklearn.neighbors import KernelDensity, LocalOutlierFactor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import OneClassSVM

from pytest_tsbad._base.errors import TsbadError
from pytest_tsbad.detectors import Job, rcf, run
from pytest_tsbad.metrics import auc_roc
from rcf_core import RandomCutForest
from rcf_core.sklearn import RandomCutForestDetector

RNG = np.random.default_rng(0)
TRAIN, TEST = RNG.normal(size=(300, 3)), RNG.normal(size=(100, 3))
LABELS = np.arange(100) % 10 == 5
TEST[LABELS] += RNG.choice([-5, 5], (10, 3))


def job(fit_on="train", seed=1):
    if fit_on == "all":
        return Job(np.vstack([TRAIN, TEST]), TEST.copy(), seed, fit_on, slice(300, None))
    return Job(TRAIN.copy(), TEST.copy(), seed, fit_on)


class Radius(OutlierMixin, BaseEstimator):
    def fit(self, X):
        self.centre_ = X.mean(axis=0)
        return self

    def decision_function(self, X):
        return 3 - np.linalg.norm(X - self.centre_, axis=1)


class UnknownSign(BaseEstimator):
    def score_samples(self, X):
        return X[:, 0]


def forest(**options):
    return IsolationForest(n_estimators=15, **options)


def trees(**options):
    return anomaly.HalfSpaceTrees(window_size=100, **options)


ESTIMATORS = {
    "rcf_core": RandomCutForest(),
    "rcf_core.sklearn": RandomCutForestDetector(),
    "pipeline to rcf_core.sklearn": make_pipeline(StandardScaler(), RandomCutForestDetector()),
    "isolation": forest(),
    "svm": OneClassSVM(),
    "envelope": EllipticEnvelope(),
    "lof": LocalOutlierFactor(novelty=True),
    "mixture": GaussianMixture(),
    "density": KernelDensity(),
    "own outlier detector": Radius(),
    "pyod knn": KNN(),
    "pyod mixture": GMM(),
    "pipeline to sklearn": make_pipeline(StandardScaler(), forest()),
    "pipeline to pyod": make_pipeline(StandardScaler(), KNN()),
    "nested pipeline": make_pipeline(StandardScaler(), make_pipeline(PCA(), KNN())),
    "pipeline to rcf_core": make_pipeline(StandardScaler(), RandomCutForest()),
    "river": preprocessing.MinMaxScaler() | trees(),
    "river filter": anomaly.ThresholdFilter(preprocessing.MinMaxScaler() | trees(), 2),
}
RIVER_SVM = feature_extraction.RBFSampler(0.3, 20) | anomaly.OneClassSVM()


@pytest.mark.parametrize("fit_on", ["train", "all"])
@pytest.mark.parametrize("name", ESTIMATORS)
def test_outliers_score_high(name, fit_on):
    assert auc_roc(LABELS, run(ESTIMATORS[name], job(fit_on))) > 0.8


@pytest.mark.parametrize(
    "estimator",
    [
        RandomCutForest(),
        rcf("codisp"),
        RandomCutForestDetector(),
        make_pipeline(StandardScaler(), RandomCutForest()),
        make_pipeline(StandardScaler(), RandomCutForestDetector()),
        forest(),
        IForest(n_estimators=10),
        make_pipeline(RBFSampler(), KNN()),
        make_pipeline(StandardScaler(), forest()),
        preprocessing.MinMaxScaler() | trees(),
        anomaly.ThresholdFilter(preprocessing.MinMaxScaler() | trees(), 2),
        (feature_extraction.RBFSampler(1, 3) + preprocessing.MinMaxScaler())
        | anomaly.OneClassSVM(),
    ],
    ids=lambda estimator: type(estimator).__name__,
)
def test_an_unseeded_estimator_follows_the_seed_and_keeps_nothing(estimator):
    first, other, again = (run(estimator, job(seed=seed)) for seed in (1, 2, 1))
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


@pytest.mark.parametrize(
    "estimator",
    [
        RandomCutForest(seed=0),
        rcf(seed=0),
        RandomCutForestDetector(random_state=0),
        make_pipeline(StandardScaler(), RandomCutForest(seed=0)),
        forest(random_state=0),
        preprocessing.MinMaxScaler() | trees(seed=0),
    ],
    ids=lambda estimator: type(estimator).__name__,
)
def test_its_own_seed_is_kept(estimator):
    assert np.array_equal(run(estimator, job(seed=1)), run(estimator, job(seed=2)))


def test_the_original_is_not_touched():
    pipeline = make_pipeline(StandardScaler(), forest())
    run(pipeline, job())
    assert not hasattr(pipeline[0], "mean_")
    assert not hasattr(pipeline[1], "estimators_")
    assert pipeline[1].random_state is None


@pytest.mark.parametrize("wrap", [lambda model: model, lambda m: make_pipeline("passthrough", m)])
def test_lof_without_novelty_needs_every_row(wrap):
    expected = -LocalOutlierFactor().fit(job("all").train).negative_outlier_factor_[300:]
    assert np.array_equal(run(wrap(LocalOutlierFactor()), job("all")), expected)
    with pytest.raises(TsbadError, match=r'novelty=True.*fit_on="all"'):
        run(wrap(LocalOutlierFactor()), job())


def test_a_row_is_not_its_own_neighbour_when_fitted_on_all():
    assert run(KNN(n_neighbors=1), job("all")).min() > 0


def test_the_forest_gives_its_own_scores():
    fitted = RandomCutForest(n_trees=7, seed=1).fit(TRAIN)
    assert np.array_equal(run(RandomCutForest(n_trees=7), job()), fitted.score(TEST))
    assert np.array_equal(run(rcf("codisp", n_trees=7), job()), fitted.score_codisp(TEST))
    assert np.array_equal(run(rcf(n_trees=7), job("stream")), fitted.score_and_update(TEST))


def test_rivers_svm_has_the_opposite_sign_to_its_other_detectors():
    assert auc_roc(LABELS, run(RIVER_SVM, job())) > 0.8


@pytest.mark.parametrize("scaled", [False, True])
def test_in_a_filter_rivers_svm_keeps_the_sign_on_which_the_filter_alarms(scaled):
    def build():
        model = anomaly.QuantileFilter(anomaly.OneClassSVM(), 0.9)
        return preprocessing.MinMaxScaler() | model if scaled else model

    deployed = build()
    for row in TRAIN:
        deployed.learn_one(dict(enumerate(row)))
    expected = [deployed.score_one(dict(enumerate(row))) for row in TEST]
    assert run(build(), job()) == pytest.approx(expected)


@pytest.mark.parametrize(
    "derived",
    [
        compose.Select(0) * compose.Select(1),
        feature_extraction.PolynomialExtender(),
        feature_extraction.RBFSampler(0.3, 1),
    ],
    ids=["product", "powers", "tuples"],
)
@pytest.mark.parametrize("columns", [compose.Select(0, 1, 2), preprocessing.StandardScaler()])
def test_river_can_sort_the_columns_among_the_features_that_it_derives(derived, columns):
    model = (derived + columns) | preprocessing.MinMaxScaler() | trees()
    assert auc_roc(LABELS, run(model, job())) > 0.8


def test_river_scores_a_row_before_it_learns_it():
    frozen, streamed = (run(RIVER_SVM, job(fit)) for fit in ("train", "stream"))
    assert frozen[0] == streamed[0]
    assert (frozen[1:] != streamed[1:]).all()


@pytest.mark.parametrize("detector", [forest(), KNN(), rcf("codisp"), lambda train, test: test])
def test_what_cannot_stream_says_what_to_change(detector):
    with pytest.raises(TsbadError, match='Use fit_on="train"'):
        run(detector, job("stream"))


@pytest.mark.parametrize(
    ("detector", "cause"),
    [
        (lambda: None, "NoneType is neither a function nor an estimator"),
        (KMeans(), "KMeans is not an outlier detector"),
        (make_pipeline(PCA(), LogisticRegression()), "LogisticRegression is not an outlier"),
        (UnknownSign(), "UnknownSign is not an outlier detector"),
        (anomaly.GaussianScorer(), "GaussianScorer is not an unsupervised"),
        (linear_model.LinearRegression(), "LinearRegression is not an unsupervised"),
        (np.zeros(100), "ndarray is neither a function nor an estimator"),
        (lambda data: data, r"cannot be called as \(train, test\)"),
        (lambda data, window=100: data, "is a setting, not the test rows"),
    ],
)
def test_anything_else_is_shown_the_function_form(detector, cause):
    with pytest.raises(TsbadError, match=rf"(?s){cause}.*def detector\(train, test\)"):
        run(detector, job())


def test_bad_forest_options_fail_where_they_are_written():
    with pytest.raises(TsbadError, match="unknown scorer 'depth'"):
        rcf("depth")
    with pytest.raises(TypeError, match="unexpected keyword argument 'trees'"):
        rcf(trees=5)
    with pytest.raises(TsbadError, match="n_trees"):
        rcf(n_trees=0)


def test_no_optional_library_is_imported():
    script = """
import sys
import numpy as np
from pytest_tsbad import detectors
rows = np.random.default_rng(0).normal(size=(300, 2))
detectors.rcf()(rows[:100], rows[100:])
detectors.multiscale_rcf()(rows[:100], rows[100:])
print({"pandas", "pyod", "river", "scipy", "sklearn"} & set(sys.modules))
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"
