"""Equality with the leaderboard's own code, TSB-AD 1.5."""

import zipfile

import numpy as np
import pandas as pd
import pytest
from TSB_AD.evaluation import metrics as official
from TSB_AD.utils.slidingWindows import find_length_rank

from pytest_tsbad import metrics

pytestmark = pytest.mark.filterwarnings(
    "ignore::sklearn.exceptions.UndefinedMetricWarning", "ignore:invalid escape sequence"
)

F1S = metrics.LEADERBOARD[4:]


def close(expected):
    return pytest.approx(expected, abs=1e-9, rel=0)


def random_case(seed, *, ends=True):
    """Short events, often one row apart; scores that tie, run smoothly, or follow the labels."""
    rng = np.random.default_rng(seed)
    count = 2 * rng.integers(1, 7) + 1
    labels = np.repeat(np.arange(count) % 2, rng.choice([1, 1, 2, 3, 5, 12, 40], count))
    if ends and seed % 3 == 0:
        labels[:2] = 1
    if ends and seed % 4 < 2:
        labels[-1] = 1
    if labels.all():
        labels[1] = 0
    scores = rng.normal(size=len(labels)) + rng.choice([0, 1, 3]) * labels
    if rng.random() < 0.5:
        scores = np.convolve(scores, np.ones(3))[1:-1]
    return labels, scores.round(rng.choice([0, 1, 9]))


def assert_nine_equal(labels, scores, window):
    expected = official.get_metrics(scores, labels, slidingWindow=window)
    got = metrics.evaluate(labels, scores, window=window)
    assert [metrics.METRICS[name].official for name in got] == list(expected)
    assert list(got.values()) == close(list(expected.values()))


def assert_vus_equal(labels, scores, window, thresholds):
    *_, roc, pr = official.generate_curve(labels, scores, window, thre=thresholds or len(labels))
    assert metrics.vus_roc(labels, scores, window=window, thresholds=thresholds) == close(roc)
    assert metrics.vus_pr(labels, scores, window=window, thresholds=thresholds) == close(pr)


@pytest.mark.parametrize("seed", range(4))
def test_all_nine(seed):
    assert_nine_equal(*random_case(seed, ends=False), window=3 * seed)


@pytest.mark.parametrize("seed", range(48))
def test_vus(seed):
    window = [0, 1, 2, 5, 8, 13, 30][seed % 7]
    assert_vus_equal(*random_case(seed), window, thresholds=[2, 7, 20, 20, None][seed % 5])


def test_vus_with_a_window_longer_than_the_series():
    assert_vus_equal(np.array([0, 1, 0, 0, 1, 1, 0]), np.array([3.0, 1, 4, 1, 5, 9, 2]), 40, None)


@pytest.mark.parametrize("seed", range(60))
def test_f1s_at_a_threshold(seed):
    labels, scores = random_case(seed)
    threshold = np.random.default_rng(seed).uniform(scores.min(), scores.max())
    flags = (scores > threshold).astype(int)
    # A normal row at each end keeps the official code clear of its two faults there.
    padded = {"label": np.pad(labels, 1), "score": np.pad(scores, 1), "preds": np.pad(flags, 1)}
    grader = official.basic_metricor()
    expected = [
        grader.metric_PointF1(labels, scores, flags),
        grader.metric_PointF1PA(**padded),
        grader.metric_EventF1PA(**padded),
        grader.metric_RF1(labels, scores, flags),
        grader.metric_Affiliation(labels, scores, flags),
    ]
    got = [getattr(metrics, name)(labels, scores, threshold=threshold) for name in F1S]
    assert got == close(expected)


@pytest.mark.parametrize("seed", range(24))
def test_best_threshold_with_events_at_the_ends(seed):
    labels, scores = random_case(seed)
    grader = official.basic_metricor()
    assert metrics.auc_roc(labels, scores) == close(grader.metric_ROC(labels, scores))
    assert metrics.auc_pr(labels, scores) == close(grader.metric_PR(labels, scores))
    assert metrics.point_f1(labels, scores) == close(grader.metric_PointF1(labels, scores))
    assert metrics.range_f1(labels, scores) == close(grader.metric_RF1(labels, scores))
    assert metrics.affiliation_f1(labels, scores) == close(
        grader.metric_Affiliation(labels, scores)
    )


@pytest.mark.parametrize("seed", range(20))
def test_the_halves_of_range_and_affiliation_f1(seed):
    from TSB_AD.evaluation.affiliation.generics import convert_vector_to_events as events
    from TSB_AD.evaluation.affiliation.metrics import pr_from_events

    labels, scores = random_case(seed)
    threshold = (scores.min() + scores.max()) / 2
    flags = (scores > threshold).astype(int)
    affiliation = pr_from_events(events(flags), events(labels), (0, len(labels)))
    range_reward = official.basic_metricor().range_recall_new
    expected = {
        "affiliation_precision": affiliation["Affiliation_Precision"],
        "affiliation_recall": affiliation["Affiliation_Recall"],
        "range_precision": range_reward(flags, labels, 0)[0],
        "range_recall": range_reward(labels, flags, 0.2)[0],
    }
    assert metrics.compute(labels, scores, expected, threshold=threshold) == close(expected)


def test_over_a_thousand_one_row_events():
    rng = np.random.default_rng(0)
    labels = np.zeros(4500, dtype=int)
    labels[rng.integers(2, 6, 1100).cumsum()] = 1
    scores = rng.normal(size=len(labels)) + labels
    assert_vus_equal(labels, scores, window=6, thresholds=12)
    flags = (scores > 2.5).astype(int)
    grader = official.basic_metricor()
    for name, method in [
        ("pa_f1", grader.metric_PointF1PA),
        ("event_f1", grader.metric_EventF1PA),
        ("range_f1", grader.metric_RF1),
        ("affiliation_f1", grader.metric_Affiliation),
    ]:
        got = getattr(metrics, name)(labels, scores, threshold=2.5)
        assert got == close(method(labels, scores, flags)), name


def read_real(real_data, prefixes):
    with zipfile.ZipFile(real_data / "tsb-ad-m-subset.zip") as archive:
        for name in archive.namelist():
            if name.rpartition("/")[2].startswith(prefixes):
                table = pd.read_csv(archive.open(name), nrows=21_000).to_numpy()
                yield table[:, :-1], table[:, -1].astype(int)


def test_a_real_file_with_real_scores(real_data):
    from sklearn.ensemble import IsolationForest

    [(values, labels)] = read_real(real_data, "016_MSL")
    scores = -IsolationForest(n_estimators=20, random_state=0).fit(values).score_samples(values)
    window = metrics.find_window(values, rule="1.5")
    assert window == find_length_rank(values[:, 0])
    assert_nine_equal(labels, scores, window)


@pytest.mark.filterwarnings("ignore:invalid value")  # the official code, on constant columns
def test_windows_of_real_columns(real_data):
    tables = read_real(real_data, ("001_", "003_", "018_", "057_", "080_", "144_"))
    columns = [column for values, _ in tables for column in values.T]
    windows = [metrics.find_window(column, rule="1.5") for column in columns]
    assert windows == [find_length_rank(column) for column in columns]
    assert len(set(windows)) > 20


@pytest.mark.parametrize("rows", [2, 5, 9, 50, 401, 3000, 25_000])
@pytest.mark.parametrize("period", [4, 5, 6, 47.5, 303, 304, 399])
def test_windows_of_waves(rows, period):
    noise = np.random.default_rng(rows).normal(0, 0.01, rows)
    wave = np.sin(2 * np.pi * np.arange(rows) / period) + noise
    assert metrics.find_window(wave, rule="1.5") == find_length_rank(wave)
