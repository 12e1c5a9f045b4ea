"""`with_frames` gives raw values, names and times, at every door."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import pytest_tsbad
from pytest_tsbad import checks
from pytest_tsbad._base.errors import TsbadError
from pytest_tsbad._cli import main
from pytest_tsbad._engine.detect import detect, look_ahead, warm_up
from pytest_tsbad.corpus import frame_corpus
from pytest_tsbad.detectors import windowed, with_frames
from pytest_tsbad.protocol import FROZEN, LEADERBOARD

TIMES = pd.date_range("2026-03-28", periods=1400, freq="5min", tz="Europe/Berlin", unit="ns")
FRAME = pd.DataFrame(np.random.default_rng(0).normal(50, 1, (1400, 2)), TIMES, ["cpu", "disk"])
FRAME.iloc[1000:1020, 0] += 20
TABLE = FRAME.assign(label=(FRAME.cpu > 60).astype(int)).reset_index(names="time")
(SERIES,) = frame_corpus(TABLE, train=700).series


def by_hour(train, test):
    usual = train.cpu.groupby(train.index.hour).mean()
    return (test.cpu - usual[test.index.hour].to_numpy()).abs()


def calls_of(protocol, series=SERIES, call=detect):
    calls = []

    def spy(train, test):
        calls.append((train.copy(), test.copy()))
        train.iloc[:], test.iloc[:] = 0, 0  # they are its own
        return np.arange(len(test))

    return call(protocol, series, with_frames(spy), 0), calls


@pytest.mark.parametrize(
    ("protocol", "train", "test"),
    [
        (FROZEN, slice(700), slice(700, None)),
        (replace(FROZEN, lags=4), slice(700), slice(700, None)),
        (replace(FROZEN, fit_on="all"), slice(None), slice(700, None)),
        (replace(LEADERBOARD, metrics=("auc_roc",)), slice(700), slice(None)),
    ],
)
def test_the_frames_are_those_of_the_series(protocol, train, test):
    _, (frames,) = calls_of(protocol)
    pd.testing.assert_frame_equal(frames[0], FRAME[train])
    pd.testing.assert_frame_equal(frames[1], FRAME[test])


def test_without_times_the_index_is_the_row_number():
    (series,) = frame_corpus(TABLE.drop(columns="time"), train=700).series
    _, ((_, test),) = calls_of(FROZEN, series)
    assert test.index.equals(pd.RangeIndex(700, 1400))


def test_under_max_eval_the_scores_are_thinned_and_not_the_rows():
    protocol = replace(FROZEN, max_eval=100)
    scores, _ = calls_of(protocol)
    assert np.array_equal(scores.test, np.arange(0, 700, 7))
    made = detect(protocol, SERIES, lambda: with_frames(by_hour), 0)
    assert np.array_equal(made.test, by_hour(FRAME[:700], FRAME[700:])[::7])


def test_the_warm_up_has_the_times_of_its_rows():
    _, ((train, test),) = calls_of(FROZEN, call=warm_up)
    pd.testing.assert_frame_equal(pd.concat([train, test]), FRAME[200:1200])


@pytest.mark.parametrize("most_rows", [300, 1000])
@pytest.mark.parametrize(("center", "kind"), [(False, "none"), (True, "rows")])
def test_the_experiment_on_look_ahead(center, kind, most_rows, monkeypatch):
    monkeypatch.setattr("pytest_tsbad._engine.detect.MOST_PROBED_ROWS", most_rows)
    detector = with_frames(lambda *frames: by_hour(*frames).rolling("1h", center=center).mean())
    scores = detect(FROZEN, SERIES, detector, 0)
    assert look_ahead(FROZEN, SERIES, detector, 0, scores).kind == kind


@with_frames
def from_the_last_hour(train, test):
    return (test - train[train.index[-1] - pd.Timedelta("1h") :].mean()).abs().max(axis=1)


@checks.parametrize_with_checks([from_the_last_hour], causal=True)
def test_the_checks_have_times(detector, check):
    check(detector)


def test_run_sends_it_to_a_worker():
    corpus = frame_corpus({"web": TABLE, "db": TABLE}, train=700)
    found = pytest_tsbad.run(from_the_last_hour, corpus, n_jobs=2)
    assert found.aggregate["auc_roc"] == 1


def test_the_command_takes_it(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "by_name.py").write_text(
        "from pytest_tsbad.detectors import with_frames\n"
        "detector = with_frames(lambda train, test: test.cpu)"
    )
    (tmp_path / "data").mkdir()
    file = tmp_path / "data" / "901_Web_id_1_Test_tr_700_1st_1000.csv"
    TABLE.drop(columns="time").rename(columns={"label": "Label"}).to_csv(file, index=False)
    assert (
        main(["run", "by_name:detector", "--corpus", "data", "--split", "all", "--jobs", "1"]) == 0
    )
    assert "1.000" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("detector", "cause"),
    [
        (windowed(with_frames(by_hour), 2, "end"), "cannot follow windowed"),
        (make_pipeline(StandardScaler(), with_frames(by_hour)), "steps of a pipeline"),
        (with_frames(lambda train, test: test.cpu.sort_values()), "in another order"),
    ],
)
def test_refusals(detector, cause):
    with pytest.raises(TsbadError, match=cause):
        detect(FROZEN, SERIES, detector, 0)


def test_it_takes_only_a_function_and_cannot_stream():
    with pytest.raises(TsbadError, match="takes a function"):
        with_frames(StandardScaler())
    with pytest.raises(TsbadError, match='Use fit_on="train"'):
        detect(replace(FROZEN, fit_on="stream"), SERIES, with_frames(by_hour), 0)
