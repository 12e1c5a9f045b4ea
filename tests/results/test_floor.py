"""What a floor says about chance, and how it reads a length of time."""

from dataclasses import replace
from datetime import timedelta

import numpy as np
import pytest

from pytest_tsbad import Series, TsbadError
from pytest_tsbad._base.series import Data
from pytest_tsbad._engine.detect import Scores
from pytest_tsbad._engine.measure import measure
from pytest_tsbad._engine.result import DataFacts, FileResult, ScoreFacts
from pytest_tsbad._gate.floor import Floor, check_floor
from pytest_tsbad.corpus import any_corpus
from pytest_tsbad.plugin._markers import _floors
from pytest_tsbad.protocol import FROZEN

AUC = replace(FROZEN, metrics=["auc_roc"])


def result(figures, spread):
    return FileResult(DataFacts(100, 1, 10, ""), ScoreFacts(), figures, {}, chance_spread=spread)


def short_series(number):
    labels = np.zeros(2500, np.int8)
    labels[1000 + 90 * number :][:150] = 1
    data = Data(("a",), np.zeros((2500, 1)), labels, 500)
    return Series(f"file {number}", "set", lambda: data)


def lucky_passes(corpus, value, detectors):
    """The notes of each random detector that passes a floor."""
    for seed in range(detectors):
        draw = np.random.default_rng(seed).random
        files = {
            one.name: measure(AUC, one, Scores(draw(len(one.test))), seed, gated=["auc_roc"])
            for one in corpus
        }
        findings = check_floor(Floor("auc_roc", value, "weighted"), {"set": files})
        if findings[0].code == "floor-held":
            yield findings


def test_a_floor_that_luck_can_pass_says_so():
    passes = list(lucky_passes([short_series(number) for number in range(6)], 0.55, 30))
    assert len(passes) >= 3
    assert all(notes[-1].code in ("chance-passes", "chance-may-pass") for notes in passes)


def test_a_floor_that_luck_can_pass_on_msl_says_so(real_data):
    corpus = [s for s in any_corpus(real_data / "tsb-ad-m-subset.zip").series if s.dataset == "MSL"]
    passes = list(lucky_passes(corpus, 0.55, 30))
    assert passes
    assert all(notes[-1].code in ("chance-passes", "chance-may-pass") for notes in passes)


@pytest.mark.parametrize(
    ("metric", "value", "bound", "chance", "said"),
    [
        ("auc_roc", 0.9, 0.45, (0.5, 0.01), "the floor of 0.45 for mean auc_roc is below chance"),
        ("auc_roc", 0.9, 0.55, (0.5, 0.04), "is within reach of chance"),
        ("auc_roc", 0.9, 0.55, (0.5, 0.01), "is 0.9000, above the floor of 0.55"),
        ("detection_delay", 1, 20, (10, 1), "ceiling of 20 for mean detection_delay lets chance"),
        ("detection_delay", 1, 9, (10, 1), "is within reach of chance"),
        ("detection_delay", 1, 5, (10, 1), "is 1.0000, below the ceiling of 5"),
        ("time_to_alert", 90, 600, (9000, 10), "is 90 s, below the ceiling of 10 min"),
    ],
)
def test_the_last_note_on_a_floor_that_holds(metric, value, bound, chance, said):
    file = result({metric: value}, {metric: chance})
    findings = check_floor(Floor(metric, bound, "mean"), {"set": {"file": file}})
    assert not any(finding.fails for finding in findings)
    assert said in findings[-1].text


@pytest.mark.parametrize(
    "given",
    [
        "90min",
        "1.5h",
        "1h 30min",
        "5400s",
        "90 Minutes",
        timedelta(minutes=90),
        np.timedelta64(90, "m"),
    ],
)
def test_a_time_is_read_in_any_usual_form(given):
    assert [floor.value for floor in _floors(FROZEN, time_to_alert=given)] == [5400]


@pytest.mark.parametrize("given", [10, "10", "10M", "soon", "10 rows", "-5min", "", None, True])
def test_a_time_without_a_clear_unit_is_refused(given):
    with pytest.raises(TsbadError, match='a length of time, such as "90s"'):
        _floors(FROZEN, time_to_alert=given)


def test_chance_meets_a_ceiling_on_false_alarms_which_matters_only_if_that_stands_alone():
    figures = {"false_alarm_rate": 10, "recall": 0.9}
    files = {
        "set": {"file": result(figures, {name: (value, 0) for name, value in figures.items()})}
    }
    ceiling, floor = Floor("false_alarm_rate", 20, "mean"), Floor("recall", 0.5, "mean")
    assert check_floor(ceiling, files, [ceiling])[-1].code == "chance-passes"
    assert check_floor(ceiling, files, [ceiling, floor])[-1].code == "floor-held"
