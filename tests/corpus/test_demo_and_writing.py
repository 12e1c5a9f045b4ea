"""The demo corpus, and writing series to files."""

import pickle

import numpy as np
import pandas as pd
import pytest

from pytest_tsbad._base.errors import TsbadError
from pytest_tsbad._base.series import Data, Series
from pytest_tsbad.corpus import KINDS, demo_corpus, open_corpus, write_corpus
from pytest_tsbad.corpus._kinds import number_in
from pytest_tsbad.metrics import auc_roc
from rcf_core import RandomCutForest


@pytest.fixture(scope="module")
def demo():
    return pickle.loads(pickle.dumps(demo_corpus()))


def forest(train, test):
    return RandomCutForest(seed=0).fit(train).score(test)


def aggregate(corpus, detector):
    """The `frozen` protocol, written out."""
    aucs = []
    for series in corpus.series:
        values = (series.values - series.train.mean(axis=0)) / series.train.std(axis=0)
        scores = pd.Series(detector(values[: series.train_end], values[series.train_end :]))
        aucs.append(auc_roc(series.test_labels, scores.ewm(alpha=0.02, adjust=False).mean()))
    return np.average(aucs, weights=[series.test_labels.sum() for series in corpus.series])


def test_demo_is_what_its_listing_says(demo):
    assert demo.coverage == "12 synthetic series, not real data"
    assert {series.split for series in demo.series} == {"eval", "tuning"}
    assert max(series.dims for series in demo.series) == 248
    for series in demo.series:
        assert series.values.shape[1] == series.dims
        assert series.labels.argmax() == number_in(series.name, "1st") > series.train_end


def test_the_forest_does_well_on_the_demo(demo):
    assert aggregate(demo, forest) == pytest.approx(0.9, abs=0.02)


@pytest.mark.parametrize(
    "detector",
    [
        lambda train, test: np.zeros(len(test)),
        lambda train, test: np.random.default_rng(0).random(len(test)),
        lambda train, test: np.arange(len(test), dtype=float),
        lambda train, test: -forest(train, test),
        lambda train, test: forest(train[:, :1], test[:, :1]),
    ],
    ids=["constant", "random", "row number", "negated", "first column only"],
)
def test_a_broken_detector_does_not(demo, detector):
    assert aggregate(demo, detector) < 0.6


def made(name, dataset, values):
    labels = (np.arange(len(values)) == 7).astype(np.int8)
    return Series(name, dataset, lambda: Data(("a,b", "°C"), values, labels, 5))


def test_written_series_read_back_exactly(tmp_path):
    rng = np.random.default_rng(0)
    values = rng.normal(size=(2000, 2)) * 10.0 ** rng.integers(-300, 300, (2000, 2))
    paths = write_corpus([made("../odd tr_9", "my_set", values)], tmp_path / "new")
    (series,) = open_corpus(KINDS["tsb-ad-m"], tmp_path / "new").series
    assert paths == [tmp_path / "new" / "001_my_set_id_1_..-odd-tr_9_tr_5_1st_7.csv"]
    assert (series.dataset, series.columns, series.train_end) == ("my_set", ("a,b", "°C"), 5)
    assert np.flatnonzero(series.labels).tolist() == [7]
    assert [float(line.split(",")[0]) for line in paths[0].read_bytes().decode().split()[1:]] == [
        *values[:, 0]
    ]
    rounds = tuple(map(int, pd.__version__.split(".")[:2])) < (3, 1)  # its parser, at 17 digits
    np.testing.assert_allclose(series.values, values, rtol=1e-12 if rounds else 0)


def test_a_name_is_kept_only_while_it_is_true(tmp_path, demo):
    series = demo.series[0]
    kept, renamed = write_corpus([series, series.with_train(50)], tmp_path)
    assert kept.stem == series.name
    assert number_in(renamed.stem, "tr") == 50
    with pytest.raises(TsbadError, match="two series would be written to"):
        write_corpus([series, series], tmp_path)
