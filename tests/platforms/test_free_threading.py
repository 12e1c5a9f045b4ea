"""Threads that really run at once. `make test-pythons` runs these without the GIL."""

import pickle
import subprocess
import sys
import sysconfig
from concurrent.futures import ThreadPoolExecutor
from importlib.machinery import EXTENSION_SUFFIXES
from pathlib import Path

import numpy as np
import pytest

import pytest_tsbad
import rcf_core
from pytest_tsbad import metrics
from rcf_core import RandomCutForest, _kernel

ROWS = np.random.default_rng(0).normal(size=(400, 5))


def at_once(*calls):
    with ThreadPoolExecutor(len(calls)) as pool:
        return [future.result() for future in [*map(pool.submit, calls)]]


@pytest.mark.skipif(not sysconfig.get_config_var("Py_GIL_DISABLED"), reason="this Python has a GIL")
def test_no_compiled_module_turns_the_gil_on():
    modules = {
        ".".join(path.relative_to(folder.parent).parts).partition(EXTENSION_SUFFIXES[0])[0]
        for folder in (Path(package.__path__[0]) for package in (rcf_core, pytest_tsbad))
        for path in folder.rglob(f"*{EXTENSION_SUFFIXES[0]}")
    }
    assert "rcf_core._engine" in modules
    modules -= {f"rcf_core._kernel.{name}" for name in _kernel.NEEDS.keys() - _kernel.AVAILABLE}
    code = f"import sys, {', '.join(modules)}; assert not sys._is_gil_enabled()"
    subprocess.run([sys.executable, "-W", "error", "-c", code], check=True)


def test_a_reader_sees_a_shared_forest_before_an_update_or_after_it():
    shared, alone = (RandomCutForest(20, 32, seed=0).fit(ROWS[:100]) for _ in range(2))
    probes = ROWS[:3] * 2
    possible = [{alone.score(probe)} for probe in probes]
    for row in ROWS[100:]:
        alone.update(row)
        for scores, probe in zip(possible, probes, strict=True):
            scores.add(alone.score(probe))

    *seen, _ = at_once(
        lambda: {shared.score(probes[0]) for _ in range(1000)},
        lambda: {shared.score(probes[1]) for _ in range(1000)},
        lambda: {pickle.loads(pickle.dumps(shared)).score(probes[2]) for _ in range(30)},
        lambda: [shared.update(row) for row in ROWS[100:]],
    )
    assert all(map(set.issubset, seen, possible))
    assert pickle.dumps(shared) == pickle.dumps(alone)


def test_threads_measure_what_one_thread_measures():
    labels = np.arange(len(ROWS)) % 100 > 90

    def measure(scores):
        return [metrics.vus_pr(labels, scores, window=10) for _ in range(20)]

    expected = [measure(scores) for scores in ROWS.T]
    assert at_once(*(lambda scores=scores: measure(scores) for scores in ROWS.T)) == expected
