"""What the stream detector finds, and what it does not take for an anomaly."""

import numpy as np
import pytest

from pytest_tsbad import corpus
from pytest_tsbad.metrics import auc_pr
from rcf_core import StreamDetector

EVENT = slice(2500, 2700)
SETTLED = 500


def process(values, sensitivity=1):
    return StreamDetector(0, sensitivity=sensitivity).process(values)


def precision(scores, anomalous):
    labels = np.zeros(len(scores))
    labels[anomalous] = 1
    return auc_pr(labels[SETTLED:], scores[SETTLED:])


def assert_found(values, column, least=0.8):
    found = process(values, sensitivity=0.5)
    assert precision(found.score, EVENT) > least
    assert found.alarm[EVENT][:30].any()
    assert found.alarm[SETTLED : EVENT.start].mean() < 0.01
    assert found.attribution[EVENT].sum(axis=0).argmax() in np.atleast_1d(column)


@pytest.mark.parametrize(
    "change",
    [lambda x: x + 2, lambda x: x * 2, lambda x: x * 0, np.abs, lambda x: x[np.arange(200) // 2]],
    ids=["level", "amplitude", "stuck", "shape", "frequency"],
)
def test_finds_a_changed_stretch_and_names_its_column(waves, change):
    waves[EVENT, 1] = change(waves[EVENT, 1])
    assert_found(waves, 1, least=0.6)


def test_finds_a_sensor_that_replays_its_own_past(plant):
    plant[EVENT, 7] = plant[1000:1200, 7]
    assert_found(plant, [6, 7])


def test_finds_a_small_shift(plant):
    plant[EVENT, 3] += 0.7
    assert_found(plant, [2, 3])


def test_finds_a_switch_in_the_wrong_state(plant):
    switch = np.arange(len(plant)) // 150 % 2
    plant[:, 0] = 5 * switch + 0.2 * plant[:, 0]  # the flow through a pump
    switch[EVENT] = 1 - switch[EVENT]
    assert_found(np.column_stack([plant, switch]), [0, 8])


@pytest.mark.parametrize("others", [0, 1, 8])
def test_finds_the_first_move_of_a_constant_column(plant, others):
    values = np.column_stack([np.zeros(len(plant)), plant[:, :others]])
    values[EVENT.start, 0] = 1
    found = process(values, sensitivity=0.5)
    assert found.alarm[EVENT.start]
    assert found.attribution[EVENT.start].argmax() == 0


@pytest.mark.parametrize("dims", [1, 3, 40])
def test_one_row_outliers_raise_alarms_at_once(dims):
    values, rows = np.random.default_rng(0).normal(size=(1500, dims)), [600, 777, 1000, 1499]
    values[rows, -1] += 12
    found = process(values)
    assert found.alarm[rows].all()
    assert (found.attribution[rows].argmax(axis=1) == dims - 1).all()


def test_an_anomaly_is_not_excused_by_an_earlier_one(waves):
    for start in 1200, 1800, 2400:
        waves[start : start + 50, 0] *= -1
    found = process(waves[:, :1])
    for start in 1800, 2400:
        assert found.alarm[start : start + 50].mean() > 0.75
        assert found.score[start : start + 50].mean() > 3


@pytest.mark.parametrize("row", [0, 1, 1000])
@pytest.mark.parametrize("wild", [-9999, 1e100])
def test_one_wild_reading_does_not_hide_a_later_anomaly(waves, row, wild):
    waves[row, 1] = wild
    waves[EVENT, 1] *= 2
    found = process(waves)
    assert found.alarm[EVENT].mean() > 0.8
    assert found.alarm[2000 : EVENT.start].mean() < 0.05


@pytest.mark.parametrize("change", [lambda x: x + 1e6, lambda x: 50 * x, lambda x: x[::-1] ** 3])
def test_a_lasting_change_alarms_and_then_becomes_normal(waves, change):
    values = np.vstack([waves[:2000], change(np.tile(waves[:3600, :], (3, 1)))])[:, :1]
    values[-400:-300] = values[-400]
    found = process(values, sensitivity=0.5)
    assert found.alarm[2000:2050].any()
    assert found.alarm[-3000:-400].mean() < 0.03
    assert found.alarm[-400:-300].any()


def test_a_trend_is_no_anomaly(waves):
    found = process(waves + np.arange(len(waves))[:, None] / 200, sensitivity=0.5)
    assert found.alarm.mean() < 0.01


@pytest.mark.parametrize("length", [1, 60, 100, 1500])
@pytest.mark.parametrize("columns", [slice(1), slice(None)], ids=["one", "all"])
@pytest.mark.parametrize("kind", ["waves", "plant"])
def test_a_gap_is_no_anomaly(request, kind, columns, length):
    values = request.getfixturevalue(kind)[: 1300 + length]
    values[1000 : 1000 + length, columns] = np.nan
    found = process(values, sensitivity=0.5)
    assert np.isfinite(found.score).all()
    assert found.alarm[1000:].mean() < 0.01


def test_finds_an_anomaly_among_missing_values(waves):
    waves[EVENT, 1] *= 2
    waves[np.random.default_rng(0).random(waves.shape) < 0.2] = np.nan
    assert_found(waves, 1, least=0.6)


@pytest.mark.parametrize(("scale", "offset"), [(1e-90, 0), (1e90, 0), (1, 1e9), (-3, 7)])
def test_units_do_not_matter(waves, scale, offset):
    waves[EVENT] *= 2
    changed = waves * [scale, 1, 1] + offset
    assert np.corrcoef(process(changed).score, process(waves).score)[0, 1] > 0.999


@pytest.mark.parametrize("value", [0, 0.1, np.nan])
def test_a_stream_that_never_moves_scores_one(value):
    found = process(np.full((1000, 2), value))
    assert (found.score == 1).all()
    assert not found.alarm.any()


def test_no_alarm_during_the_warm_up(waves):
    waves[100] = 50
    found = process(waves[:300])
    assert np.isinf(found.threshold[:192]).all()
    assert np.isfinite(found.threshold[192:]).all()
    assert not found.alarm[:192].any()


def test_sensitivity_moves_only_the_threshold(plant):
    low, usual, high = (process(plant, sensitivity) for sensitivity in (0.5, 1, 2))
    assert np.array_equal(low.score, high.score)
    assert (low.alarm <= usual.alarm).all()
    assert (usual.alarm <= high.alarm).all()
    assert low.alarm.sum() < usual.alarm.sum() < high.alarm.sum()


def test_the_real_tuning_files(real_data):
    path = real_data / "tsb-ad-m-subset.zip"
    figures = []
    for series in corpus.open_corpus(corpus.guess_kind(path), path).series:
        if series.split == "tuning" and series.size < 1_500_000:
            scores = process(series.values).score[series.train_end :]
            figures.append(auc_pr(series.test_labels, scores))
    assert len(figures) == 7
    assert np.mean(figures) > 0.42
