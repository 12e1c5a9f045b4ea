import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from scipy.signal import lfilter
from scipy.spatial.distance import cdist

from pytest_tsbad import checks, corpus, protocol
from pytest_tsbad._base.errors import TsbadError
from pytest_tsbad._engine import detect as engine
from pytest_tsbad.detectors import Job, multiscale_rcf, run
from pytest_tsbad.detectors._windows import nearest, windows_of
from pytest_tsbad.metrics import auc_pr, find_window, vus_pr

TRAIN = 500


def waves(rows=4000, dims=2):
    rng = np.random.default_rng(0)
    phases = np.arange(rows)[:, None] * 2 * np.pi / rng.uniform(40, 90, dims)
    return np.sin(phases) + rng.normal(0, 0.05, (rows, dims))


def noise(rows=4000, dims=2):
    return np.random.default_rng(0).normal(size=(rows, dims))


def detect(values, detector=None):
    return (detector or multiscale_rcf())(values[:TRAIN], values, overlaps=True)


def precision(scores, anomalous):
    labels = np.zeros(len(scores))
    labels[anomalous] = 1
    return auc_pr(labels, scores)


@checks.parametrize_with_checks([multiscale_rcf()])
def test_passes_the_checks(detector, check):
    check(detector)


def test_windows_built_from_halves_equal_their_definition():
    column = noise(300, 1)[:, 0].astype(np.float32)
    steps = np.abs(np.diff(column, prepend=column[0]))
    for windows, length in zip(windows_of(column, [16, 128]), [16, 128], strict=True):
        direct = sliding_window_view(column, length)
        change = sliding_window_view(steps, length).mean(axis=1)
        expected = [direct.mean(1), direct.std(1), direct.max(1), direct.min(1), change]
        assert np.allclose(windows.statistics(np.arange(len(direct))), expected, atol=1e-5)
        outline = direct.reshape(len(direct), min(length, 32), -1).mean(axis=2)
        assert np.allclose(windows.outline, outline, atol=1e-5)


@pytest.mark.parametrize("length", [1, 16, 700])
def test_nearest_equals_a_search_of_the_windows_that_do_not_overlap(length):
    vectors = noise(1200, 8).astype(np.float32)
    starts, normal = np.arange(0, 1200, 2), np.arange(0, 1200, 7)
    distances = cdist(vectors[starts], vectors[normal])
    distances[np.abs(starts[:, None] - normal) < length] = np.inf
    expected = np.nan_to_num(distances.min(axis=1), posinf=0)
    found = nearest(vectors[starts], starts, vectors[normal], normal, length)
    assert np.allclose(found, expected, atol=1e-4)


@pytest.mark.parametrize(
    "change",
    [
        lambda x: x + 2,
        lambda x: x * 2,
        lambda x: x * 0,
        lambda x: np.abs(x),
        lambda x: x[np.arange(len(x)) // 2],
    ],
    ids=["level", "amplitude", "stuck", "shape", "frequency"],
)
def test_finds_a_changed_stretch_of_one_column(change):
    values, event = waves(dims=3), slice(2500, 2700)
    values[event, 1] = change(values[event, 1])
    assert precision(detect(values), event) > 0.8


def test_finds_the_whole_of_a_long_event():
    values, event = noise(12_000, 6), slice(7000, 9000)
    values[event, :2] += 2
    assert precision(detect(values), event) > 0.9


def test_only_the_forest_sees_columns_that_stop_moving_together():
    levels = np.repeat(np.random.default_rng(1).choice([-1, 1], 40), 200)
    values, event = levels[:, None] + 0.3 * noise(8000, 2), slice(5000, 5400)
    values[event, 1] *= -1
    others = detect(values, replace(multiscale_rcf(), relations=0))
    assert precision(detect(values), event) > 0.8
    assert precision(others, event) < 0.5


def plant(rows=4000, dims=8):
    """Pairs of sensors. Each pair reads one wandering quantity, and each sensor adds noise."""
    steps = noise(rows, dims // 2)
    hidden = lfilter([0.25], [1, -0.97], steps, axis=0)
    return np.repeat(hidden, 2, axis=1) + np.random.default_rng(1).normal(0, 0.1, (rows, dims))


@pytest.mark.parametrize("dims", [2, 8, 20])
def test_finds_a_sensor_that_replays_its_own_past(dims):
    values, event = plant(dims=dims), slice(2500, 2700)
    values[event, -1] = values[1000:1200, -1]
    assert precision(detect(values), event) > 0.9


@pytest.mark.parametrize("event", [slice(2500, 3000), slice(1500, 3700)], ids=["short", "most"])
def test_finds_a_small_shift_however_long_it_lasts(event):
    values = plant()
    values[event, 3] += 0.5
    assert precision(detect(values), event) > 0.9


def test_finds_a_switch_in_the_wrong_state():
    values, event = plant(), slice(2500, 2600)
    switch = np.arange(len(values)) // 150 % 2
    values[:, 0] = 5 * switch + 0.2 * values[:, 0]  # the flow through a pump
    switch[event] = 1 - switch[event]
    assert precision(detect(np.column_stack([values, switch])), event) > 0.9


def test_a_copied_column_does_no_harm():
    values, event = waves(), slice(2500, 2700)
    values[event] *= 2
    assert precision(detect(values[:, [0, 1, 1, 0]]), event) > 0.8


@pytest.mark.parametrize("background", [waves, noise])
@pytest.mark.parametrize(("dims", "hit"), [(1, 1), (3, 1), (29, 10), (248, 3)])
def test_finds_one_row_outliers(background, dims, hit):
    values, rows = background(1500, dims), [600, 777, 1000, 1003, 1499]
    values[rows, :hit] += 10 * values[:, :hit].std(axis=0)
    assert precision(detect(values), rows) > 0.95


def test_one_wild_reading_does_not_hide_the_other_anomalies():
    values, event = waves(8000, 1), slice(2500, 2700)
    values[event] *= 2
    values[7000] = -1e30
    scores = detect(values)
    assert scores.argmax() == 7000
    assert precision(scores[:6000], event) > 0.8


def test_constant_columns_change_nothing():
    values = waves()
    assert np.array_equal(detect(np.insert(values, [0, 2], 7, axis=1)), detect(values))
    assert not detect(np.ones((1000, 3))).any()


@pytest.mark.parametrize("moves", [np.ones(100), np.linspace(0, 1, 100)], ids=["switch", "ramp"])
def test_finds_a_column_that_was_constant_in_the_train_split(moves):
    values, event = np.zeros((3000, 2)), slice(2000, 2100)
    values[event, 0] = moves
    assert precision(detect(values), event) > 0.7


@pytest.mark.parametrize(("scale", "offset"), [(1e-50, 0), (1e200, 0), (1, 1e9)])
def test_units_do_not_matter(scale, offset):
    values = waves()
    values[2500:2700] *= 2
    assert np.corrcoef(detect(values * scale + offset), detect(values))[0, 1] > 0.999


@pytest.mark.parametrize(
    ("train", "test"), [(1, 1), (2, 29), (1, 31), (48, 1), (5, 1100), (600, 1)]
)
def test_any_length_gets_scores(train, test):
    values = noise(train + test)
    assert multiscale_rcf()(values[:train], values[train:]).shape == (test,)


def test_the_protocols_give_the_same_scores_to_the_same_rows():
    values = waves()
    assert np.array_equal(multiscale_rcf()(values[:TRAIN], values[TRAIN:]), detect(values)[TRAIN:])


def test_fitted_on_all_rows():
    values = waves()
    values[2500:2700] *= 2
    job = Job(values, values[2000::2].copy(), 0, "all", slice(2000, None, 2), stride=2)
    assert precision(run(multiscale_rcf(), job), slice(250, 350)) > 0.8


def test_refusals():
    values = waves()
    with pytest.raises(TsbadError, match='Use fit_on="train"'):
        run(multiscale_rcf(), Job(values, values, 0, "stream"))
    with pytest.raises(TsbadError, match="Remove max_eval"):
        run(multiscale_rcf(), Job(values, values, 0, stride=3))


def test_memory_is_linear_in_the_input():
    def peak(rows):
        values = waves(rows)
        tracemalloc.start()
        detect(values)
        used = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return used

    assert peak(80_000) < 4.2 * peak(20_000)


def test_the_real_tuning_files(real_data):
    path = real_data / "tsb-ad-m-subset.zip"
    figures = []
    for series in corpus.open_corpus(corpus.guess_kind(path), path).series:
        if series.split == "tuning":
            scores = engine.detect(protocol.LEADERBOARD, series, multiscale_rcf(), seed=0).test
            figures.append(vus_pr(series.labels, scores, window=find_window(series.values)))
    assert len(figures) == 10
    assert np.mean(figures) > 0.8
