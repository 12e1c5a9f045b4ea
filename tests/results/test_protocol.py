"""The protocols' steps, against NumPy, pandas and scikit-learn."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from pytest_tsbad._base.errors import TsbadError
from pytest_tsbad._base.preprocessing import smoothed, standardized
from pytest_tsbad._base.series import Data, Series
from pytest_tsbad._engine.detect import accept, detect
from pytest_tsbad._engine.digests import fingerprint
from pytest_tsbad._engine.measure import measure
from pytest_tsbad.protocol import FROZEN, LEADERBOARD


def make_series(values=None, train_end=300):
    if values is None:
        values = np.random.default_rng(0).normal(5, 2, (1000, 3))
        values[:300, 2] = 0.1  # constant in the train split
        values[700:760, 0] += 6
    labels = np.zeros(len(values), dtype=np.int8)
    labels[700:760] = 1
    data = Data(tuple("abc"[: values.shape[1]]), values, labels, train_end)
    return Series("one", "Test", lambda: data)


def given_to_detector(protocol, series):
    calls = []

    def spy(train, test):
        calls.append((train, test))
        return test[:, 0].copy()

    return detect(protocol, series, spy, seed=1), calls


def test_frozen_standardizes_smooths_and_scores_the_test_rows():
    series = make_series()
    scores, [(train, test)] = given_to_detector(FROZEN, series)
    spread = [*series.train[:, :2].std(axis=0), 1]
    expected = (series.values - series.train.mean(axis=0)) / spread
    np.testing.assert_allclose(np.vstack([train, test]), expected, atol=1e-12)
    assert not train[:, 2].any()
    average = pd.Series(expected[300:, 0]).ewm(alpha=0.02, adjust=False).mean()
    result = measure(FROZEN, series, scores, 1)
    assert result.metrics["auc_roc"] == pytest.approx(roc_auc_score(series.test_labels, average))
    assert list(result.metrics) == list(result.chance) == ["auc_roc", "auc_pr", "vus_roc", "vus_pr"]


@pytest.mark.parametrize("protocol", [FROZEN, LEADERBOARD, replace(LEADERBOARD, fit_on="all")])
@pytest.mark.parametrize("order", "CF")
def test_a_detector_gets_arrays_of_its_own(protocol, order):
    series = make_series(np.ones((1000, 3), order=order))
    _, [(train, test)] = given_to_detector(protocol, series)
    for array in (train, test):
        assert array.flags.writeable
        assert array.flags.c_contiguous
        assert not np.shares_memory(array, series.values)
    assert not np.shares_memory(train, test)


def test_leaderboard_gives_raw_values_and_counts_every_row():
    series = make_series()
    scores, [(train, test)] = given_to_detector(LEADERBOARD, series)
    assert np.array_equal(train, series.train)
    assert np.array_equal(test, series.values)
    result = measure(LEADERBOARD, series, scores, 1)
    assert result.metrics["auc_roc"] == pytest.approx(roc_auc_score(series.labels, test[:, 0]))
    _, [(train, _)] = given_to_detector(replace(LEADERBOARD, fit_on="all"), series)
    assert np.array_equal(train, series.values)


def test_max_eval_scores_and_counts_every_kth_row():
    series, thinned = make_series(), replace(FROZEN, max_eval=300, standardize=False)
    scores, [*_, (_, test)] = given_to_detector(thinned, series)
    assert np.array_equal(test, series.test[::3])
    result = measure(thinned, series, scores, 1)
    assert (result.data.positives, list(result.metrics)) == (20, ["auc_roc", "auc_pr"])
    for recorded in (series.test[:, 0], series.test[::3, 0]):
        assert np.array_equal(accept(thinned, series, recorded).test, scores.test)


def test_a_lag_embedding_ends_each_row_at_its_label():
    series = make_series(np.arange(1000.0).reshape(-1, 1))
    _, [(train, test)] = given_to_detector(replace(FROZEN, lags=32, standardize=False), series)
    assert (train.shape, test.shape) == ((269, 32), (700, 32))
    assert sorted(test[0]) == list(range(269, 301))


def test_the_threshold_comes_from_the_train_scores_alone():
    series = make_series()
    protocol = replace(FROZEN, metrics=["recall"], smoothing=None, false_alarm_rate=0)
    scores, _ = given_to_detector(protocol, series)
    caught = scores.thresholded[400:460] > scores.train.max()
    assert measure(protocol, series, scores, 1).metrics["recall"] == caught.mean()
    with pytest.raises(TsbadError, match="train_scores"):
        measure(protocol, series, accept(protocol, series, scores.test), 1)


@pytest.mark.parametrize("scale", [1e-200, 1e200])
def test_standardizing_works_at_any_scale(scale):
    values = np.random.default_rng(0).normal(size=(600, 2))
    expected = standardized(values, by=values)
    np.testing.assert_allclose(
        standardized(values * scale, by=values * scale), expected, atol=1e-12
    )


def test_standardizing_refuses_an_overflow():
    with pytest.raises(TsbadError, match="too far apart"):
        standardized(np.array([[1e300]]), by=np.array([[0.0], [1e-300]]))


def test_smoothing_leaves_equal_scores_equal():
    for value in np.random.default_rng(0).random(50):
        assert set(smoothed(np.full(100, value), 0.02)) == {value}


def test_the_fingerprint_sees_any_edit_and_no_spelling():
    values = np.arange(3000.0).reshape(-1, 3) / 7
    original = fingerprint(make_series(values.copy()))
    assert original == "46c21ff5e6fbe286"  # stored baselines hold these: it can never change
    assert fingerprint(make_series(np.asfortranarray(values))) == original
    assert fingerprint(make_series(np.nextafter(values, np.inf))) == original
    edited, swapped = values.copy(), values.copy()
    edited[500, 1] += 1e-4
    swapped[[3, 4]] = values[[4, 3]]
    others = [make_series(other) for other in (edited, swapped, values[:, ::-1], -values)]
    others.append(make_series(values, train_end=301))
    assert len({original, *map(fingerprint, others)}) == 6


def test_a_trace_keeps_a_one_row_peak():
    series = make_series(np.zeros((100_000, 1)))
    scores = np.zeros(100_000)
    scores[54_321] = 9
    thinned = measure(
        LEADERBOARD, series, accept(LEADERBOARD, series, scores), 1, traced=True
    ).trace
    assert (thinned.score.top, thinned.score.highs.index(255)) == (9, 54_321 // 250)
    assert [at for at, flag in enumerate(thinned.events) if flag] == [2, 3]
