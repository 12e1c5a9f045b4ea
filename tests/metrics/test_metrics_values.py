"""Values worked out by hand or by a plain loop over the definition."""

import itertools
import math
import subprocess
import sys
from datetime import timedelta

import numpy as np
import pytest

from pytest_tsbad import metrics
from pytest_tsbad.metrics import LEADERBOARD, METRICS

MINUTE = timedelta(minutes=1)


def everything(labels, scores, threshold=0.5):
    return metrics.compute(labels, scores, METRICS, window=6, threshold=threshold, times=MINUTE)


def random_case(seed):
    rng = np.random.default_rng(seed)
    labels = np.repeat((np.arange(9) + seed) % 2, rng.integers(1, 12, 9))
    return labels, (rng.random(len(labels)) + 0.2 * labels).round(1)


def ranges(flags):
    groups = itertools.groupby(range(len(flags)), key=lambda row: flags[row])
    return [list(rows) for flagged, rows in groups if flagged]


# Where the official code is wrong


@pytest.mark.parametrize("threshold", [None, 0.5])
def test_point_adjustment_reaches_the_first_row(threshold):
    assert metrics.pa_f1([1, 1, 0], [0, 1, 0], threshold=threshold) == 1


@pytest.mark.parametrize("threshold", [None, 0.5])
def test_an_event_keeps_the_last_row_of_the_series(threshold):
    assert metrics.event_f1([0, 0, 1], [0, 0, 1], threshold=threshold) == 1


@pytest.mark.parametrize("label_type", [bool, np.uint8, np.int8, float])
@pytest.mark.parametrize("score_type", [np.uint8, np.uint64, np.int16, np.float32])
def test_types_do_not_matter(label_type, score_type):
    labels, scores = random_case(0)
    scores = (scores * 10).round()
    typed = everything(labels.astype(label_type), scores.astype(score_type), 5)
    assert typed == everything(labels, scores, 5)


def test_constant_scores_earn_no_more_than_chance():
    got = everything([0, 1, 1, 0, 0], [7.0] * 5, threshold=7)
    assert (got["auc_roc"], got["auc_pr"], got["precision_at_k"]) == pytest.approx((0.5, 0.4, 0.4))
    assert got["affiliation_f1"] == got["range_f1"] == got["event_f1"] == got["pa_f1"] == 0


def test_flagging_every_row_is_one_range():
    assert metrics.range_precision([0, 1, 0, 0], [1, 1, 1, 1], threshold=0) == 0.25


# Traps that the docs describe


def test_a_coin_flip_wins_point_adjustment_only():
    rng = np.random.default_rng(0)
    labels = np.zeros(20_000, dtype=int)
    for start in range(200, 20_000, 500):
        labels[start : start + rng.integers(30, 61)] = 1
    got = metrics.compute(labels, rng.random(20_000) < 0.05, [*LEADERBOARD, "pa_k_auc"], window=0)
    flag_all_f1 = 2 * labels.mean() / (1 + labels.mean())
    assert got["pa_f1"] > 0.7
    assert got["point_f1"] == pytest.approx(flag_all_f1, abs=0.01)
    assert got["pa_k_auc"] < flag_all_f1
    assert got["auc_pr"] == pytest.approx(labels.mean(), abs=0.01)


def test_sampled_thresholds_underrate_a_perfect_detector():
    labels = np.zeros(10_000)
    labels[5000:5005] = 1
    scores = labels + np.random.default_rng(0).random(10_000) / 2
    assert metrics.vus_pr(labels, scores, window=0) == pytest.approx(0.30, abs=0.005)
    assert metrics.vus_pr(labels, scores, window=0, thresholds=None) == pytest.approx(1)


# The metrics beyond the leaderboard

LABELS = [0, 1, 1, 1, 1, 0, 0, 0, 1, 1]
FLAGS = [1, 0, 0, 1, 1, 1, 0, 0, 0, 0]


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("precision", 2 / 4),
        ("recall", 2 / 6),
        ("f1", 0.4),
        ("range_precision", (0 + 2 / 3) / 2),
        ("range_recall", (0.2 + 0.8 * 2 / 4 + 0) / 2),
        ("detection_delay", (2 + 2) / 2),
        ("false_alarm_rate", 1000 * 2 / 4),
    ],
)
def test_by_hand(name, expected):
    assert getattr(metrics, name)(LABELS, FLAGS, threshold=0) == pytest.approx(expected)


def test_false_alarms_per_day():
    hourly = metrics.false_alarms_per_day(LABELS, FLAGS, threshold=0, period=timedelta(hours=1))
    assert hourly == pytest.approx(12)


@pytest.mark.parametrize(("k", "expected"), [(1, 1), (2, 2 / 3), (None, 2 / 3), (5, 0.4)])
def test_precision_at_k_shares_out_ties(k, expected):
    assert metrics.precision_at_k([1, 1, 0, 0, 0], [9, 5, 5, 5, 1], k=k) == pytest.approx(expected)


def plain_range_reward(targets, others, existence, bias, cardinality):
    rewards = []
    for rows in ranges(targets):
        size = len(rows)
        weights = [
            {"flat": 1, "front": size - i + 1, "back": i, "middle": min(i, size - i + 1)}[bias]
            for i in range(1, size + 1)
        ]
        pieces = len(ranges(others[rows]))
        overlap = np.average(others[rows], weights=weights)
        if cardinality == "reciprocal" and pieces:
            overlap /= pieces
        rewards.append(existence * (pieces > 0) + (1 - existence) * overlap)
    return np.mean(rewards)


@pytest.mark.parametrize("bias", ["flat", "front", "middle", "back"])
@pytest.mark.parametrize("cardinality", ["reciprocal", "one"])
def test_range_terms(bias, cardinality):
    terms = {"bias": bias, "cardinality": cardinality}
    for labels, scores in map(random_case, range(10)):
        flags = scores > 0.3
        precision = metrics.range_precision(labels, scores, threshold=0.3, **terms)
        recall = metrics.range_recall(labels, scores, threshold=0.3, existence=0.35, **terms)
        assert precision == pytest.approx(plain_range_reward(flags, labels, 0, **terms))
        assert recall == pytest.approx(plain_range_reward(labels, flags, 0.35, **terms))


def plain_pa_k(labels, flags, k):
    for rows in ranges(labels):
        if 100 * flags[rows].sum() > k * len(rows):
            flags[rows] = True
    return 2 * (flags & labels).sum() / (flags.sum() + labels.sum())


@pytest.mark.parametrize("seed", range(6))
def test_pa_k(seed):
    labels, scores = random_case(seed)
    ks = range(0, 101, 10)
    curve = [plain_pa_k(labels, scores > 0.6, k) for k in ks]
    assert [metrics.pa_k_f1(labels, scores, k=k, threshold=0.6) for k in ks] == pytest.approx(curve)
    area = (sum(curve) - (curve[0] + curve[-1]) / 2) / 10
    assert metrics.pa_k_auc(labels, scores, threshold=0.6) == pytest.approx(area)
    best = max(plain_pa_k(labels, scores > threshold, 33.3) for threshold in set(scores))
    assert metrics.pa_k_f1(labels, scores, k=33.3) == pytest.approx(best)


@pytest.mark.parametrize(("rate", "flagged"), [(0, 0), (0.01, 0), (2.3, 115), (1000, 49_999)])
def test_threshold_for_meets_the_rate(rate, flagged):
    train = np.random.default_rng(0).normal(size=50_000)
    assert (train > metrics.threshold_for(train, rate)).sum() == flagged


def test_threshold_for_stays_under_the_rate_in_a_tie():
    assert metrics.threshold_for([0, 1, 1, 1], 500) == 1


# What holds for every metric


@pytest.mark.parametrize("seed", range(8))
def test_compute_agrees_with_the_functions_and_the_traits(seed):
    labels, scores = random_case(seed)
    for name, value in everything(labels, scores).items():
        metric = METRICS[name]
        options = {"window": 6} if metric.needs_window else {}
        options |= {"threshold": 0.5} if metric.needs_threshold else {}
        options |= {"times": MINUTE} if metric.needs_times else {}
        assert value == getattr(metrics, name)(labels, scores, **options)
        assert type(value) is float
        assert (
            0 <= value <= (1 if metric.bounded else 60 * len(labels) if metric.in_seconds else 1000)
        )


def test_pointwise_metrics_ignore_the_order_of_rows():
    labels, scores = random_case(1)
    order = np.random.default_rng(0).permutation(len(labels))
    before, after = everything(labels, scores), everything(labels[order], scores[order])
    same = {name for name in METRICS if before[name] == after[name]}
    assert same == {name for name, metric in METRICS.items() if metric.pointwise}


def test_a_perfect_detector():
    labels, _ = random_case(2)
    for name, value in everything(labels, labels).items():
        assert value == pytest.approx(0 if METRICS[name].lower_is_better else 1, abs=1e-5), name


def test_flagging_nothing_is_worse_than_the_latest_detection():
    labels, _ = random_case(3)
    last_rows = np.diff(labels, append=0) == -1
    late, silent = everything(labels, last_rows), everything(labels, last_rows, threshold=1)
    assert silent["detection_delay"] == pytest.approx(late["detection_delay"] + 1)
    for name, metric in METRICS.items():
        if metric.needs_threshold and metric.bounded:
            assert silent[name] == 0 < late[name]


@pytest.mark.parametrize("power", [-1000, 1023])
def test_the_scale_does_not_matter(power):
    labels, scores = random_case(4)
    scores = 2 * scores - 1.25
    assert everything(labels, np.ldexp(scores, power), 0) == everything(labels, scores, 0)
    assert metrics.find_window(math.ldexp(1, power) * np.sin(np.arange(900) * np.pi / 20)) == 40


def test_find_window_reads_the_first_column():
    waves = np.sin(2 * np.pi * np.arange(2000)[:, None] / [30, 70])
    assert metrics.find_window(waves) == metrics.find_window(waves[:, 0]) == 30
    assert metrics.find_window(np.full(500, 0.1)) == metrics.find_window([1.0]) == 125


@pytest.mark.parametrize(
    ("period", "current", "released"),
    [(4, 4, 125), (5, 5, 125), (6, 6, 6), (300, 300, 300), (301, 125, 301), (302, 125, 302)],
)
def test_the_two_window_rules_differ_at_both_ends(period, current, released):
    wave = np.sin(2 * np.pi * np.arange(20_000) / period)
    assert metrics.find_window(wave) == metrics.find_window(wave, rule="current") == current
    assert metrics.find_window(wave, rule="1.5") == released


def test_importing_needs_only_numpy():
    code = "import sys, pytest_tsbad.metrics; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"scipy", "pandas", "sklearn", "statsmodels", "pytest"} & set(loaded)
