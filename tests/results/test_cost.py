"""Metering a detector, and comparing its costs. The work is counted in CPU time, never timed."""

import subprocess
import sys
import time

import numpy as np
import pytest

from pytest_tsbad._engine.cost import MIB, Cost, CostMeter, compare_costs

CHILD = """
import time
held = b"x" * 100 * 2**20
while time.process_time() < 0.4: pass
"""


def cost_of(work):
    with CostMeter(work) as meter:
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


def test_only_a_detectors_first_call_may_include_loading_it():
    def detector():
        pass

    assert [cost_of(detector).first_call for _ in range(2)] == [True, False]


def change(*pairs):
    return compare_costs([(Cost(*old), Cost(*new)) for old, new in pairs])


def test_a_slower_machine_is_no_slowdown():
    assert change(((1, 50, 100), (3, 50, 300))).slowdown == pytest.approx(1)
    assert change(((1, 50, 100), (1, 50, 25))).slowdown == pytest.approx(4)


def test_costs_too_small_to_measure_have_no_ratio():
    found = change(((0.001, 1, 100), (0.016, 9, 100)))
    assert (found.slowdown, found.memory_growth) == (1, 1)


def test_loading_the_detector_is_no_slowdown_on_whichever_file_it_falls():
    first, later = (6, 400, 100, True), (1, 50, 100)
    for found in (
        change((first, later), (later, first), (later, later)),
        change((later, first)),
    ):
        assert (found.slowdown, found.memory_growth) == (1, 1)
    assert change((first, later), (later, first), (later, (3, 150, 100))).slowdown == 3
    assert change((later, (60, 50, 100, True))).slowdown == 40


def test_a_large_change_is_put_in_words():
    assert "much slower" in str(change(((1, 50, 100), (10, 50, 100))))
    assert "much more memory" in str(change(((1, 50, 100), (1, 500, 100))))
    assert "much" not in str(change(((1, 50, 100), (1.2, 50, 100))))


def test_a_slowdown_beyond_loading_counts_on_a_first_call_too():
    assert change(((10, 50, 100), (80, 50, 100, True)), ((10, 50, 100),) * 2).slowdown == 3.5
