"""Metering a detector, and comparing its costs. The work is counted in CPU time, never timed."""

import subprocess
import sys
import time
from dataclasses import replace

import numpy as np
import pytest

from pytest_tsbad._engine.cost import MIB, Cost, CostMeter
from pytest_tsbad._engine.result import DataFacts, ScoreFacts
from pytest_tsbad._gate.baseline import Entry
from pytest_tsbad._gate.cost import costs_to_store, judge_cost, memory_growth, slowdown
from pytest_tsbad._gate.tolerance import Tolerance

CHILD = """
import time
held = b"x" * 100 * 2**20
while time.process_time() < 0.4: pass
"""


def cost_of(work):
    with CostMeter() as meter:
        work()
    return meter.cost


def burn(seconds):
    end = time.process_time() + seconds
    while time.process_time() < end:
        pass


def test_work_counts_and_waiting_does_not():
    assert cost_of(lambda: burn(0.1)).cpu_seconds == pytest.approx(0.1, abs=0.04)
    assert cost_of(lambda: time.sleep(0.1)).cpu_seconds < 0.04


def test_memory_counts_each_time_though_it_is_freed():
    def work():
        held = [np.ones(MIB // 16) for _ in range(128)]  # small enough for the allocator to keep
        time.sleep(0.05)
        del held

    assert [cost_of(work).peak_mib for _ in range(3)] == pytest.approx([64] * 3, abs=10)
    assert cost_of(lambda: None).peak_mib < 4


def test_a_child_process_counts():
    cost = cost_of(lambda: subprocess.run([sys.executable, "-c", CHILD], check=True))
    assert 0.2 < cost.cpu_seconds < 0.7
    assert 100 <= cost.peak_mib < 150


def test_a_debugger_leaves_no_time():
    earlier = sys.gettrace()
    sys.settrace(lambda *event: None)
    try:
        assert cost_of(lambda: None).cpu_seconds is None
    finally:
        sys.settrace(earlier)


def ratios(*pairs):
    costs = [(Cost(*old), Cost(*new)) for old, new in pairs]
    return slowdown(costs), memory_growth(costs)


def test_a_slower_machine_is_no_slowdown():
    assert ratios(((1, 50, 100), (3, 50, 300))) == pytest.approx((1, 1))
    assert ratios(((1, 50, 100), (1, 50, 25))) == pytest.approx((4, 1))


def test_costs_too_small_to_measure_have_no_ratio():
    assert ratios(((0.001, 1, 100), (0.016, 9, 100))) == (1, 1)


def test_one_files_growth_counts_in_full():
    usual = (1, 50, 100)
    assert ratios((usual, (5, 450, 100)), (usual, usual)) == (3, 9)


@pytest.mark.parametrize(
    ("largest", "other", "code"),
    [
        ((1, 50), (1, 50), "cost"),
        ((1, 50), (3, 50), "over-budget"),
        ((1, 50), (1, 150), "over-budget"),
        ((1, 900), (1, 50), "over-budget"),
    ],
)
def test_a_stored_first_call_still_judges_and_hides_no_other_files_growth(largest, other, code):
    def entries(*costs):
        file = Entry("set", DataFacts(100, 1, 10, ""), ScoreFacts(), {})
        return {str(n): replace(file, cost=cost) for n, cost in enumerate(costs)}

    old = entries(Cost(6, 400, 100, first_call=True), Cost(1, 50, 100))
    new = entries(Cost(*largest, 100), Cost(*other, 100))
    bounds = Tolerance(("auc_roc",), max_slowdown=2, max_memory=2)
    assert [finding.code for finding in judge_cost(old, new, bounds, whole=True)] == [code]
    assert costs_to_store(old, new, accepted=False)["0"] == new["0"].cost
