"""How long `pytest` takes over all the checks of one detector, from start to exit.

    python benchmarks/checks_speed.py

docs/measurements/checks.md has the results.
"""

import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

CHECKED = """
from pytest_tsbad.checks import parametrize_with_checks
{}

@parametrize_with_checks([detector], causal=True)
def test_it(detector, check):
    check(detector)
"""
MODULES = {
    "One empty test, for comparison": "def test_it(): pass",
    "Distance from the mean": CHECKED.format(
        "detector = lambda train, test: ((test - train.mean(axis=0)) ** 2).sum(axis=1)"
    ),
    "`rcf()`": CHECKED.format("from pytest_tsbad.detectors import rcf\ndetector = rcf()"),
    "PyOD's `KNN()`": CHECKED.format("from pyod.models.knn import KNN\ndetector = KNN()"),
}


def seconds(folder):
    """Of the whole command, and of the tests alone."""
    plugins = ["-p", "xdist.plugin", "-p", "pytest_tsbad.plugin"]
    command = [sys.executable, "-m", "pytest", *plugins, "--junitxml=out.xml"]
    env = {**os.environ, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    started = time.perf_counter()
    subprocess.run(command, cwd=folder, env=env, check=True, capture_output=True)
    whole = time.perf_counter() - started
    times = re.findall(r'<testcase [^>]*time="([\d.]+)"', (folder / "out.xml").read_text())
    return whole, sum(map(float, times))


def main():
    print("| Detector | The whole command | The checks alone |\n|---|---|---|")
    for name, source in MODULES.items():
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "test_it.py").write_text(source)
            whole, tests = min(seconds(Path(folder)) for _ in range(3))
        print(f"| {name} | {whole:.2f} s | {tests:.2f} s |")


if __name__ == "__main__":
    main()
