import numpy as np
import pytest
from TSB_AD.model_wrapper import run_LOF, run_OCSVM
from TSB_AD.models.EIF import EIF
from TSB_AD.models.IForest import IForest
from TSB_AD.models.LOF import LOF
from TSB_AD.models.OCSVM import OCSVM
from TSB_AD.models.POLY import POLY
from TSB_AD.models.USAD import USAD

from pytest_tsbad import checks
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
    assert_follows_the_seed(lambda: IForest(slidingWindow=4, n_estimators=5))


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
