"""Baselines of format 1 ask for a new save only where their figures meant something else.

The files in format1/thresholds were saved by the release that wrote format 1, on CORPUS_TESTS.
"""

import json
import shutil
from pathlib import Path

import numpy as np

STORED = Path(__file__).parent / "format1" / "thresholds"
CORPUS_TESTS = """
from dataclasses import replace

import pytest

from pytest_tsbad import csv_series
from pytest_tsbad.protocol import FROZEN

hosts = csv_series("hosts", train=400)
CHOSEN = replace(FROZEN, metrics=("auc_roc", "recall", "false_alarm_rate"))
FIXED = replace(CHOSEN, threshold=1.2)


def gate(protocol, *metrics):
    baseline = pytest.mark.tsb_ad_baseline(metrics=metrics, seeds=2)
    return lambda test: pytest.mark.tsb_ad(protocol=protocol)(baseline(test))


def distance(train, test):
    return abs(test[:, 0])


@gate(CHOSEN, "auc_roc", "recall")
def test_chosen(hosts, tsb_ad):
    tsb_ad.evaluate(distance)


@gate(CHOSEN, "auc_roc")
def test_not_gated(hosts, tsb_ad):
    tsb_ad.evaluate(distance)


@gate(FIXED, "auc_roc", "recall")
def test_fixed(hosts, tsb_ad):
    tsb_ad.evaluate(distance)


@gate(FIXED, "recall", "false_alarm_rate")
def test_healthy(hosts, tsb_ad):
    tsb_ad.evaluate(distance)


@gate(FROZEN, "auc_roc")
def test_alarms(hosts, tsb_ad):
    tsb_ad.evaluate(lambda train, test: distance(train, test) > 3)


@gate(replace(FROZEN, smoothing=None), "auc_roc")
def test_raw_alarms(hosts, tsb_ad):
    tsb_ad.evaluate(lambda train, test: distance(train, test) > 3)
"""


def write_project(folder):
    (folder / "test_it.py").write_text(CORPUS_TESTS)
    (folder / "hosts").mkdir()
    for name, anomalous in (("ill", 100), ("healthy", 0)):
        labels = np.arange(1000) >= 1000 - anomalous
        values = np.random.RandomState(anomalous).normal(size=1000) + 4 * labels
        path = folder / "hosts" / f"{name}.csv"
        np.savetxt(path, np.c_[values, labels], "%.3g", ",", header="x,label", comments="")


def test_a_new_save_is_asked_for_with_its_cause_and_never_needlessly(pytester):
    write_project(pytester.path)
    for path in STORED.iterdir():  # under these names here, they would count as orphans
        shutil.copy(path, pytester.path / f"test_it.{path.stem}.baseline.json")

    def problems(*options):
        pytester.runpytest_subprocess("-mslow", "-pno:randomly", "--tsb-ad-json=out.json", *options)
        tests = json.loads((pytester.path / "out.json").read_text())["tests"]
        assert len(tests) == 6
        return {
            (name.partition("::")[2], finding["code"]): finding["text"]
            for name, test in tests.items()
            for finding in test["verdict"]["findings"]
            if finding["fails"]
        }

    asked = problems()
    assert len(asked) == 3
    assert all("--tsb-ad-save-baseline" in text for text in asked.values())
    assert "holds recall at a threshold" in asked["test_chosen", "outdated"]
    assert "has no false_alarm_rate for healthy" in asked["test_healthy", "other-metrics"]
    assert "holds ill with smoothed scores" in asked["test_alarms", "outdated"]
    assert not problems("--tsb-ad-save-baseline", "--tsb-ad-accept")
    assert not problems()
