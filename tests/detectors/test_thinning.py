"""Under `max_eval`, a detector that uses neighbouring rows gets right scores or a refusal."""

import numpy as np
import pandas as pd
import pytest
from pyod.models.ecod import ECOD
from pyod.models.knn import KNN
from pyod.models.ts_od import TimeSeriesOD
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KernelDensity, LocalOutlierFactor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from pytest_tsbad._base.errors import TsbadError
from pytest_tsbad._base.seeds import globally_seeded
from pytest_tsbad.detectors import Job, command, rcf, run, windowed

VALUES = np.sin(np.arange(2400)[:, None] / [4, 9]) + np.random.default_rng(0).normal(
    0, 0.1, (2400, 2)
)


def scores(detector, stride, fit_on="train"):
    rows = slice(600, 2400, stride)
    train, test_rows = (VALUES, rows) if fit_on == "all" else (VALUES[:600], None)
    with globally_seeded(1):
        return run(detector, Job(train.copy(), VALUES[rows].copy(), 1, fit_on, test_rows, stride))


def distance(train, test):
    return np.linalg.norm(test - train.mean(axis=0), axis=1)


def trailing(train, test):
    return pd.Series(distance(train, test)).rolling(5, 1).mean()


def seasonal(train, test):
    rows = np.vstack([train, test])
    return np.abs(rows[300:] - rows[:-300]).sum(axis=1)[-len(test) :]


def with_yesterday(train, test):
    scores = pd.Series(distance(train, test))
    return scores + scores.diff(288).abs().fillna(0)


def zeros_if_short(train, test):
    return trailing(train, test) if len(test) > 200 else np.zeros(len(test))


STEPS = make_pipeline(FunctionTransformer(lambda X: np.diff(X, axis=0, prepend=0)), KernelDensity())
NEIGHBOURLY = [
    trailing,
    seasonal,
    with_yesterday,
    zeros_if_short,
    lambda train, test: windowed(distance, 200, "end")(train, test),
    TimeSeriesOD(KNN(), window_size=4),
    STEPS,
    GridSearchCV(STEPS, {"kerneldensity__bandwidth": [1]}, cv=2),
]


@pytest.mark.parametrize(
    "detector",
    [
        *NEIGHBOURLY,
        lambda train, test: (
            trailing(train, test) + np.random.default_rng().normal(0, 0.01, len(test))
        ),
        command(["awk", "FILENAME == ARGV[2] { print ($1 - last) ^ 2 > ARGV[3]; last = $1 }"]),
    ],
)
def test_a_detector_of_neighbours_is_refused(detector):
    with pytest.raises(
        TsbadError, match=r"order of the test rows.*one test row in 5\. Remove max_eval"
    ):
        scores(detector, 5)


@pytest.mark.parametrize("detector", [*NEIGHBOURLY, LocalOutlierFactor(), KNN()])
def test_fitted_on_all_it_gets_the_right_scores(detector):
    assert np.array_equal(scores(detector, 5, "all"), scores(detector, 1, "all")[::5])


def test_a_stream_cannot_be_thinned():
    with pytest.raises(TsbadError, match="Remove max_eval"):
        scores(rcf(), 5, "stream")


@pytest.mark.parametrize(
    "detector",
    [
        KNN(),
        ECOD(),
        lambda train, test: distance(test, test),
        lambda train, test: np.zeros(len(test)),
        lambda train, test: np.random.default_rng(0).random(len(test)),
        lambda train, test: distance(train, test) + np.random.random(len(test)),
        lambda train, test: distance(train, test) + np.random.default_rng().random(len(test)),
    ],
)
def test_a_detector_of_single_rows_is_taken(detector):
    assert len(scores(detector, 5)) == 360


def test_the_trial_has_few_train_rows():
    sizes = []

    def detector(train, test):
        sizes.append((len(train), len(test)))
        return distance(train, test)

    assert np.array_equal(scores(detector, 2), distance(VALUES[:600], VALUES[600::2]))
    assert sizes == [(512, 900), (512, 900), (600, 900)]
