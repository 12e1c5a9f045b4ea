"""The gate's limits, on figures small enough to work out by hand."""

import math
from dataclasses import replace

import pytest

from pytest_tsbad._results.baseline import Baseline, Setup, stored
from pytest_tsbad._results.gate import Tolerance
from pytest_tsbad._results.model import Evaluation, Gate, Plan, Results
from pytest_tsbad._results.verdict import judge
from pytest_tsbad.protocol import FROZEN, FileResult


def verdict_of(saved, now, metric="auc_roc", **settings):
    """`saved` has each file's value for each seed. A file's dataset is its first letter."""

    def result(values):
        first, *reruns = (
            {metric: value} for value in (values if isinstance(values, list) else [values])
        )
        return FileResult(1000, 2, 50, "same", first, {metric: 0.5}, reruns=tuple(reruns))

    setup = Setup("Test", replace(FROZEN, metrics=(metric,)))
    files = {name: stored(result(values)) for name, values in saved.items()}
    datasets = {name: name[0] for name in saved}
    seeds = tuple(range(len(next(iter(saved.values())))))
    baseline = Baseline(setup, seeds, files, datasets)
    gate = Gate("b.json", Tolerance((metric,), **settings), baseline, seeds=seeds)
    results = {name: result(values) for name, values in now.items()}
    evaluation = Evaluation(Plan(setup, "", datasets, gate=gate), results)
    return judge(Results(0, {"test": evaluation})).tests["test"]


def limits(verdict):
    return {change.name: change.limit for change in verdict.changes}


@pytest.mark.parametrize(("now", "status"), [(0.781, "passed"), (0.779, "failed")])
def test_a_detector_without_noise_gets_the_minimum(now, status):
    verdict = verdict_of({"a1": [0.8] * 5}, {"a1": now})
    assert verdict.status == status
    assert limits(verdict) == pytest.approx({"a1": 0.78, "a": 0.78, "all files": 0.78})


def test_a_limit_follows_the_noise_of_the_file_and_of_its_dataset():
    saved = {"a1": [0.79, 0.8, 0.81], "a2": [0.8] * 3, "b1": [0.8] * 3}
    found = limits(verdict_of(saved, dict.fromkeys(saved, 0.8)))
    assert found["a1"] == pytest.approx(0.8 - 7 * 0.01 * math.sqrt(1.5))
    assert found["a2"] == pytest.approx(0.8 - 7 * 0.01 * math.sqrt(0.5))
    assert found["b1"] == pytest.approx(0.78)


def test_small_drops_in_every_file_fail_the_dataset_and_the_whole():
    saved = {f"a{number}": [0.8] * 5 for number in range(25)}
    verdict = verdict_of(saved, dict.fromkeys(saved, 0.785))
    assert [change.name for change in verdict.changes if change.worse] == ["a", "all files"]
    assert "all files: auc_roc before 0.8000, after 0.7850, limit 0.7950" in verdict.problems[0]


def test_limits_that_nothing_can_fall_below_are_no_pass():
    wild = [0.1, 0.9, 0.5]
    assert "can catch nothing" in verdict_of({"a1": wild}, {"a1": 0.0}).problems[0]
    verdict = verdict_of({"a1": wild, "b1": [0.8] * 3}, {"a1": 0.0, "b1": 0.8})
    assert verdict.notes == [
        "5 figures are within the limits of b.json (3 too low or noisy to fail)"
    ]


def test_a_tolerance_of_zero_survives_the_rounding_of_the_baseline():
    zero = {"sigmas": 0, "min_file_drop": 0, "min_dataset_drop": 0, "min_aggregate_drop": 0}
    assert verdict_of({"a1": [0.799996]}, {"a1": 0.799996}, **zero).status == "passed"
    assert verdict_of({"a1": [0.799996]}, {"a1": 0.7999}, **zero).status == "failed"


@pytest.mark.parametrize(("now", "status"), [(10, "passed"), (101, "passed"), (103, "failed")])
def test_a_delay_may_grow_by_a_share_of_itself(now, status):
    assert verdict_of({"a1": [100.0] * 5}, {"a1": now}, "detection_delay").status == status
