"""The manual's examples of `with_frames`, against the real libraries."""

import json

import numpy as np
import pandas as pd
from adtk.detector import InterQuartileRangeAD
from darts import TimeSeries
from darts.ad import KMeansScorer
from manual import examples

from pytest_tsbad import checks, detectors


def test_the_examples_find_a_surge_and_do_not_look_ahead(pytester):
    hours = np.arange(24 * 40)
    cpu = (
        50 - 30 * np.cos(2 * np.pi * hours / 24) + np.random.default_rng(0).normal(size=len(hours))
    )
    label = (hours >= 718) & (hours < 724)
    cpu[label] += 100
    times = pd.date_range("2026-01-01", periods=len(hours), freq="h")
    table = pd.DataFrame({"time": times, "cpu": cpu, "label": label.astype(int)})
    pytester.mkdir("data")
    table.to_csv(pytester.mkdir("data/hosts") / "web.csv", index=False)
    (example,) = (one for one in examples("docs/detectors.md") if "darts" in one)
    marker = """
import pytest
from pytest_tsbad import Protocol

pytestmark = pytest.mark.tsb_ad(protocol=Protocol(smoothing=None), causal=True)
"""
    pytester.makepyfile(test_example=f"{example}\n{marker}")

    pytester.runpytest_subprocess("-m", "tsb_ad", "--tsb-ad-json=out.json").assert_outcomes(
        passed=2
    )

    tests = json.loads((pytester.path / "out.json").read_text())["tests"]
    assert [test["aggregate"]["auc_roc"] > 0.9 for test in tests.values()] == [True, True]


@detectors.with_frames
def adtk(train, test):
    model = InterQuartileRangeAD()
    model.fit(train)
    return model.detect(test).any(axis=1)


@detectors.with_frames
def darts(train, test):
    scorer = KMeansScorer(window=4, window_agg=False, k=4)
    scorer.fit(TimeSeries.from_dataframe(train))
    return scorer.score(TimeSeries.from_dataframe(pd.concat([train.tail(3), test]))).to_series()


@checks.parametrize_with_checks({"adtk": adtk, "darts": darts}, causal=True)
def test_the_checks(detector, check):
    check(detector)
