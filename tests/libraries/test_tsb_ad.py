from functools import partial

import numpy as np
import pytest
from TSB_AD.model_wrapper import run_FFT, run_LOF, run_OCSVM
from TSB_AD.models.AE import AutoEncoder
from TSB_AD.models.CBLOF import CBLOF
from TSB_AD.models.COPOD import COPOD
from TSB_AD.models.EIF import EIF
from TSB_AD.models.FFT import FFT
from TSB_AD.models.IForest import IForest
from TSB_AD.models.KMeansAD import KMeansAD
from TSB_AD.models.KNN import KNN
from TSB_AD.models.LOF import LOF
from TSB_AD.models.MatrixProfile import MatrixProfile
from TSB_AD.models.OCSVM import OCSVM
from TSB_AD.models.POLY import POLY
from TSB_AD.models.USAD import USAD

from pytest_tsbad import checks, detectors
from pytest_tsbad._base.errors import TsbadError


def test_the_scores_are_those_of_the_official_runner(rows, monkeypatch):
    train, test = rows
    semi_supervised = checks.score(OCSVM(slidingWindow=1), train, test)
    # The runner itself needs an older scikit-learn.
    monkeypatch.setattr("TSB_AD.models.OCSVM.check_is_fitted", lambda *arguments: None)
    assert np.array_equal(semi_supervised, run_OCSVM(train, test))
    unsupervised = checks.score(LOF(slidingWindow=1, n_neighbors=30), train, test, "all")
    assert np.array_equal(unsupervised, run_LOF(np.vstack(rows))[len(train) :])


def test_its_default_seed_is_unset(assert_follows_the_seed):
    assert_follows_the_seed(lambda: IForest(slidingWindow=4, n_estimators=5, normalize=False))


@pytest.mark.parametrize(
    "build",
    [
        partial(IForest, slidingWindow=4, n_estimators=20),
        partial(LOF, slidingWindow=4),
        partial(KNN, slidingWindow=4),
        partial(CBLOF, n_clusters=12, beta=1.1),
        COPOD,
    ],
    ids=["IForest", "LOF", "KNN", "CBLOF", "COPOD"],
)
def test_a_model_that_scales_only_in_fit_cannot_score_new_rows(build, rows):
    with pytest.raises(TsbadError, match=r'Pass normalize=False, or .*fit_on="all"'):
        checks.score(build(), *rows)
    assert len(checks.score(build(), *rows, "all")) == len(rows[1])
    scores = checks.score(build(normalize=False), *rows)
    assert scores[checks.ANOMALY].mean() > np.quantile(scores, 0.7)


@pytest.mark.parametrize("fit_on", ["train", "all"])
@pytest.mark.parametrize(
    "model",
    [
        OCSVM(slidingWindow=25),
        AutoEncoder(slidingWindow=25, epochs=3),
        KMeansAD(k=4, window_size=25, stride=1),
        FFT(normalize=False),
    ],
    ids=lambda model: type(model).__name__,
)
def test_a_model_of_windows_scores_every_row(model, fit_on):
    scores = checks.score(model, *checks.make_series(columns=1, anomaly_in=0), fit_on)
    assert np.ptp(scores) > 0


def test_fft_has_the_scores_of_the_official_runner():
    rows = checks.make_series(columns=1, anomaly_in=0)
    assert np.array_equal(checks.score(FFT(), *rows, "all"), run_FFT(np.vstack(rows))[500:])


def test_the_matrix_profile_is_that_of_the_model(monkeypatch):
    def stump(values, m):  # the real one takes half a minute to compile
        return values[m - 1 :, None]

    monkeypatch.setattr("stumpy.stump", stump)
    rows = checks.make_series(columns=1)
    expected = MatrixProfile(10).fit(np.vstack(rows)).decision_scores_[500:]
    assert np.array_equal(checks.score(MatrixProfile(10), *rows, "all"), expected)
    with pytest.raises(TsbadError, match='fit_on="all"'):
        checks.score(MatrixProfile(10), *rows)


def test_a_fitted_model_is_refused_or_scores_as_it_is(rows):
    model = OCSVM(slidingWindow=1).fit(rows[0])
    with pytest.raises(TsbadError, match=r"detectors\.fitted"):
        checks.score(model, *rows)
    expected = checks.score(OCSVM(slidingWindow=1), *rows)
    assert np.array_equal(checks.score(detectors.fitted(model), *rows), expected)


@pytest.mark.parametrize("fit_on", ["train", "all"])
def test_a_network_that_does_not_keep_its_arguments_is_copied(rows, fit_on, monkeypatch):
    monkeypatch.setattr(np, "Inf", np.inf, raising=False)  # TSB-AD is written for NumPy 1
    model = USAD(feats=3, epochs=1, lr=0.01)
    first, again = (checks.score(model, *rows, fit_on) for _ in range(2))
    assert np.array_equal(first, again)
    assert first[checks.ANOMALY].mean() > np.median(first)


@pytest.mark.parametrize("model", [EIF(n_trees=2, normalize=False), POLY(power=1, window=10)])
def test_a_model_of_its_own_rows_needs_fit_on_all(model):
    train, test = checks.make_series(columns=1)
    with pytest.raises(TsbadError, match='fit_on="all"'):
        checks.score(model, train, test)
    assert len(checks.score(model, train, test, "all")) == len(test)


def test_a_subclass_runs_its_own_code(rows):
    class Zero(LOF):
        def decision_function(self, X):
            return np.zeros(len(X))

    assert not checks.score(Zero(slidingWindow=1), *rows, "all").any()
