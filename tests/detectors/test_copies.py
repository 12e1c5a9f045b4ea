"""The detector that runs is the one that was given: copied whole, made anew, or as it is."""

import threading
from functools import partial

import numpy as np
import pytest
from pyod.models.knn import KNN
from pyod.models.lmdd import LMDD
from river import anomaly, preprocessing
from sklearn.base import BaseEstimator, OutlierMixin
from sklearn.ensemble import IsolationForest
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KernelDensity, LocalOutlierFactor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from test_estimators import LABELS, TEST, TRAIN, forest, job, trees
from test_subclasses import Projection, SeededWhenBuilt

from pytest_tsbad import checks
from pytest_tsbad._base.errors import TsbadError
from pytest_tsbad.detectors import fitted, rcf, run, windowed
from pytest_tsbad.metrics import auc_roc
from rcf_core import RandomCutForest, StreamDetector

GARBAGE = np.random.default_rng(1).normal(5, 3, (100, 3))
MODELS = {
    "scikit-learn": (forest, lambda model: -model.score_samples(TEST)),
    "lof": (lambda: LocalOutlierFactor(novelty=True), lambda model: -model.score_samples(TEST)),
    "pyod": (KNN, lambda model: model.decision_function(TEST)),
    "forest": (RandomCutForest, lambda model: model.score(TEST)),
    "pipeline": (
        lambda: make_pipeline(StandardScaler(), KNN()),
        lambda model: model.decision_function(TEST),
    ),
    "search": (
        lambda: GridSearchCV(KernelDensity(), {"bandwidth": [1]}, cv=2),
        lambda model: -model.score_samples(TEST),
    ),
}


@pytest.mark.parametrize("fit_on", ["train", "all"])
@pytest.mark.parametrize("name", MODELS)
def test_a_fitted_model_is_refused_or_scores_as_it_is(name, fit_on):
    build, scores_of = MODELS[name]
    model = build().fit(GARBAGE)
    for given in model, lambda: model:
        with pytest.raises(TsbadError, match=r"already fitted.*detectors\.fitted\(model\)"):
            run(given, job(fit_on))
    expected = scores_of(model)
    assert np.array_equal(run(fitted(model), job(fit_on)), expected)


def test_a_fitted_step_is_refused_unless_it_is_frozen():
    scaler = StandardScaler().fit(GARBAGE)
    with pytest.raises(TsbadError, match="StandardScaler is already fitted"):
        run(make_pipeline(scaler, KNN()), job())
    expected = KNN().fit(scaler.transform(TRAIN)).decision_function(scaler.transform(TEST))
    assert np.array_equal(run(make_pipeline(FrozenEstimator(scaler), KNN()), job()), expected)


def test_what_a_constructor_sets_is_not_taken_for_a_fit():
    class Eager(KernelDensity):
        def __init__(self):
            super().__init__()
            self.history_ = []

    assert auc_roc(LABELS, run(Eager(), job())) > 0.8
    assert len(run(LMDD(n_iter=2), job())) == len(TEST)


def test_fitted_neither_copies_nor_teaches():
    model = Projection(seed=None)
    model.lock = threading.Lock()
    assert run(fitted(model), job()) == pytest.approx(np.abs(TEST) @ model.weights)
    assert not model.mean.any()


def test_what_fitted_refuses():
    with pytest.raises(TsbadError, match='Use fit_on="train"'):
        run(fitted(Projection()), job("stream"))
    with pytest.raises(TsbadError, match="cannot score new rows"):
        run(fitted(LocalOutlierFactor().fit(TRAIN)), job("all"))
    with pytest.raises(TsbadError, match="pass it without fitted"):
        fitted(StreamDetector())
    for model in IsolationForest, rcf():
        with pytest.raises(TsbadError, match="takes a model that has been fitted"):
            fitted(model)


@pytest.mark.parametrize("seed", [None, 0], ids=["none", "default"])
def test_loaded_weights_with_an_unset_seed_need_a_factory(seed):
    def load():
        model = Projection(seed=seed)
        model.weights = np.zeros(3)
        return model

    with pytest.raises(TsbadError, match=r"Projection's seed is unset.*Pass a factory"):
        run(load(), job("stream"))
    assert not run(load, job("stream")).any()


def test_an_object_with_slots_is_held_to_the_same_rule():
    class Slotted:
        __slots__ = ("seed",)
        score_one = learn_one = len

    model = Slotted()
    model.seed = None
    with pytest.raises(TsbadError, match="Pass a factory"):
        run(model, job())


def test_an_estimator_that_has_drawn_without_a_seed_needs_a_factory():
    with pytest.raises(TsbadError, match="Pass a factory"):
        run(SeededWhenBuilt(None), job())
    assert run(SeededWhenBuilt, job())[0] == np.random.default_rng(1).random()


def test_a_river_model_keeps_what_it_has_learned():
    def taught(rows, **seed):
        model = preprocessing.MinMaxScaler() | trees(**seed)
        for row in rows:
            model.learn_one(dict(enumerate(row)))
        return model

    whole = taught(np.vstack([GARBAGE, TRAIN]), seed=5)
    expected = [whole.score_one(dict(enumerate(row))) for row in TEST]
    assert np.array_equal(run(taught(GARBAGE, seed=5), job()), expected)
    assert np.array_equal(run(fitted(whole), job()), expected)
    with pytest.raises(TsbadError, match="Pass a factory"):
        run(taught(GARBAGE), job())


def test_weights_that_were_loaded_into_a_river_subclass_are_kept():
    class Weighted(anomaly.OneClassSVM):
        def __init__(self):
            super().__init__()
            self.factor = np.random.normal(size=1)

        def score_one(self, x):
            return self.factor[0]

    model = Weighted()
    model.factor = np.zeros(1)
    assert not run(model, job()).any()


def test_a_step_keeps_a_method_that_was_replaced_on_it():
    scaler = StandardScaler()
    scaler.transform = lambda X: np.zeros(X.shape)
    assert not run(make_pipeline(scaler, KNN()), job()).any()


def test_what_cannot_be_copied_needs_a_factory():
    def build():
        model = Projection(seed=5)
        model.lock = threading.Lock()
        return model

    with pytest.raises(TsbadError, match=r"cannot be copied.*Pass a factory"):
        run(build(), job())
    assert np.array_equal(run(build, job()), run(Projection(seed=5), job()))


class Network:
    """It draws from the global generator, and has no seed argument."""

    def __init__(self):
        self.weights = np.random.normal(size=3)

    def __call__(self, train, test):
        return test @ self.weights


@pytest.mark.parametrize(
    "factory",
    [
        Network,
        Projection,
        rcf,
        partial(Projection, rate=0.1, seed=None),
        partial(IsolationForest, n_estimators=3),
        lambda: make_pipeline(StandardScaler(), forest()),
        lambda seed: Projection(seed=seed),
        windowed(Projection, 1, "end"),
    ],
)
def test_a_factory_follows_the_seed(factory):
    first, other, again = (run(factory, job(seed=seed)) for seed in (1, 2, 1))
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


def test_a_seed_that_a_factory_was_given_is_kept():
    factory = partial(Projection, seed=5)
    assert np.array_equal(run(factory, job(seed=1)), run(factory, job(seed=2)))


def test_a_factory_that_returns_one_object_carries_nothing_over():
    model = Projection(0.001, seed=5)
    checks.Check("no_carry_over", "stream", columns=3)(lambda: model)
    assert not model.mean.any()


def test_a_class_that_needs_arguments():
    with pytest.raises(TsbadError, match=r"GridSearchCV cannot make a detector.*partial"):
        run(GridSearchCV, job())


def test_a_model_that_says_it_is_fitted_is_believed():
    class Distance(OutlierMixin, BaseEstimator):
        def fit(self, rows, labels=None):
            self._centre = rows.mean(axis=0)
            return self

        def __sklearn_is_fitted__(self):
            return hasattr(self, "_centre")

        def score_samples(self, rows):
            return -np.abs(rows - self._centre).sum(axis=1)

    assert len(run(Distance(), job())) == len(TEST)
    with pytest.raises(TsbadError, match="Distance is already fitted"):
        run(Distance().fit(GARBAGE), job())


def test_a_function_of_train_and_test_with_defaults_is_no_factory():
    def first_column(train=None, test=None):
        return test[:, 0]

    np.testing.assert_array_equal(run(first_column, job()), TEST[:, 0])
