"""A subclass's own code runs, with its own arguments and the run's seed."""

from collections import deque
from functools import partial

import numpy as np
import pytest
from pyod.models.iforest import IForest
from pyod.models.knn import KNN
from pyod.models.ts_matrix_profile import MatrixProfile
from river import anomaly, compose, preprocessing
from sklearn.ensemble import IsolationForest
from sklearn.neighbors import KernelDensity, LocalOutlierFactor
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler
from test_estimators import LABELS, TEST, TRAIN, job

from pytest_tsbad._base.errors import TsbadError
from pytest_tsbad.detectors import run
from pytest_tsbad.metrics import auc_roc
from rcf_core import RandomCutForest
from rcf_core.sklearn import RandomCutForestDetector


def negated(base, method):
    def opposite(self, X):
        return -getattr(base, method)(self, X)

    return type("Negated", (base,), {method: opposite})


def steps(last):
    return {"steps": [("scale", StandardScaler()), ("detect", last)]}


BATCH, EVERY = ("train", "all"), ("train", "all", "stream")
SUBCLASSES = [
    (RandomCutForest, "score", {"n_trees": 20}, EVERY),
    (RandomCutForest, "score_and_update", {"n_trees": 20}, ["stream"]),
    (RandomCutForestDetector, "decision_function", {"n_trees": 20}, BATCH),
    (IsolationForest, "decision_function", {"n_estimators": 15}, BATCH),
    (IsolationForest, "score_samples", {"n_estimators": 15}, BATCH),
    (LocalOutlierFactor, "decision_function", {"novelty": True}, BATCH),
    (KernelDensity, "score_samples", {}, ["train"]),
    (Pipeline, "score_samples", steps(IsolationForest(n_estimators=15)), BATCH),
    (Pipeline, "decision_function", steps(KNN()), BATCH),
    (KNN, "decision_function", {}, BATCH),
    (anomaly.HalfSpaceTrees, "score_one", {"limits": dict.fromkeys(range(3), (-8, 8))}, EVERY),
]


@pytest.mark.parametrize(
    ("base", "method", "options", "fit_on"),
    [(*case, fit_on) for *case, modes in SUBCLASSES for fit_on in modes],
)
def test_a_negated_subclass_is_bad(base, method, options, fit_on):
    assert auc_roc(LABELS, run(base(**options), job(fit_on))) > 0.8
    assert auc_roc(LABELS, run(negated(base, method)(**options), job(fit_on))) < 0.2


def test_the_youngest_override_counts():
    inner = negated(IsolationForest, "score_samples")
    twice = negated(inner, "decision_function")(n_estimators=15)
    assert auc_roc(LABELS, run(twice, job())) > 0.8


@pytest.mark.parametrize(
    ("base", "method", "fit_on"),
    [
        (KNN, "decision_function", "train"),
        (KNN, "decision_function", "all"),
        (IsolationForest, "decision_function", "train"),
        (RandomCutForest, "score", "train"),
        (RandomCutForest, "score", "stream"),
    ],
)
def test_a_method_that_is_replaced_on_the_object_runs(base, method, fit_on):
    model = base()
    setattr(model, method, lambda X: np.zeros(len(X)))
    assert not run(model, job(fit_on)).any()


def test_a_pipelines_own_score_is_not_passed_over_for_the_forests():
    with pytest.raises(TsbadError, match="Negated has its own `score`"):
        run(negated(Pipeline, "score")(**steps(RandomCutForest())), job())


def test_a_negated_river_pipeline_is_bad():
    parts = preprocessing.MinMaxScaler(), anomaly.HalfSpaceTrees(window_size=100)
    assert auc_roc(LABELS, run(negated(compose.Pipeline, "score_one")(*parts), job())) < 0.2


def test_a_forest_subclass_keeps_what_it_adds():
    class OneColumn(RandomCutForest):
        def __init__(self, column, seed=7):
            super().__init__(n_trees=5, seed=seed)
            self.columns = [column]

        def fit(self, X):
            super().fit(X[:, self.columns])

        def score(self, X):
            return super().score(X[:, self.columns])

    expected = RandomCutForest(n_trees=5, seed=1).fit(TRAIN[:, [2]]).score(TEST[:, [2]])
    assert np.array_equal(run(OneColumn(2), job()), expected)


@pytest.mark.parametrize(
    ("base", "options"),
    [
        (IsolationForest, {"n_estimators": 2}),
        (IForest, {"n_estimators": 2}),
        (anomaly.OneClassSVM, {"nu": 0.9}),
    ],
)
def test_arguments_passed_on_as_kwargs_are_kept(base, options):
    class Passing(base):
        def __init__(self, **kwargs):
            super().__init__(**kwargs)

    assert np.array_equal(run(Passing(**options), job()), run(base(**options), job()))


class SeededWhenBuilt(IsolationForest):
    def __init__(self, random_state=42):
        super().__init__(n_estimators=2, random_state=random_state)
        self.drawn = np.random.default_rng(random_state).random()

    def score_samples(self, X):
        return np.full(len(X), -self.drawn)


@pytest.mark.parametrize(("given", "used"), [({}, 1), ({"random_state": 5}, 5)])
def test_a_default_seed_is_unset_and_goes_in_through_the_constructor(given, used):
    assert run(SeededWhenBuilt(**given), job())[0] == np.random.default_rng(used).random()


class Projection:
    """Has the streaming interface, and nothing else."""

    def __init__(self, rate=0.01, seed=0):
        self.rate, self.seed = rate, seed
        self.weights = np.random.default_rng(seed).uniform(0.5, 1, 3)
        self.mean = np.zeros(3)

    def score_one(self, row):
        return self.weights @ np.abs([*row.values()] - self.mean)

    def learn_one(self, row):
        self.mean += self.rate * ([*row.values()] - self.mean)


@pytest.mark.parametrize("fit_on", ["train", "stream"])
def test_any_class_can_stream(fit_on):
    model, expected = Projection(0.1, seed=1), []
    for number, row in enumerate(np.vstack([TRAIN, TEST])):
        expected.append(model.score_one(dict(enumerate(row))))
        if fit_on == "stream" or number < len(TRAIN):
            model.learn_one(dict(enumerate(row)))
    original = Projection(0.1, seed=1)
    assert np.array_equal(run(original, job(fit_on)), expected[len(TRAIN) :])
    assert not original.mean.any()
    assert np.array_equal(run(partial(Projection, 0.1), job(fit_on)), expected[len(TRAIN) :])


def test_a_streaming_object_with_a_seed_of_its_own_keeps_its_loaded_weights():
    model = Projection(seed=5)
    model.weights = np.zeros(3)
    assert not run(model, job("stream")).any()
    assert not model.mean.any()


@pytest.mark.parametrize("keep", [lambda n: deque(maxlen=n), lambda n: 2 * n])
def test_an_attribute_that_only_shares_a_name_is_not_taken_for_the_argument(keep):
    class Window(Projection):
        def __init__(self, window):
            super().__init__(seed=5)
            self.window = keep(window)

        def score_one(self, row):
            return getattr(self.window, "maxlen", self.window)

    assert run(Window(4), job())[0] == Window(4).score_one({})


def test_a_model_that_cannot_run_as_asked_names_the_way_out():
    class Supervised(KNN):
        def fit(self, X, y):
            raise AssertionError

    with pytest.raises(TsbadError, match=r'MatrixProfile scores only .*fit_on="all"'):
        run(MatrixProfile(window_size=8), job())
    assert len(run(MatrixProfile(window_size=8), job("all"))) == len(TEST)
    with pytest.raises(TsbadError, match="Supervised is supervised"):
        run(Supervised(), job())
