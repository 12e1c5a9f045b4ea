"""Whether `max_slowdown=2` and `max_memory=2` hold on a busy machine, and catch 3x the cost.

    python benchmarks/cost_gate.py TSB-AD-M FOLDER [--runs 20]

Real pytest runs on the MSL files. The baselines are saved in FOLDER, unless it has them, on the
machine as it is. Then another process loads a core. See docs/measurements/gate.md.
"""

import argparse
import json
import os
import re
import subprocess
import sys
from pathlib import Path

TESTS = """
import os
import time

import numpy as np
import pytest
from rcf_core import RandomCutForest
from sklearn.ensemble import IsolationForest

SLOWDOWN, COPIES = int(os.environ["SLOWDOWN"]), int(os.environ["COPIES"])


def forest(train, test):
    return RandomCutForest(seed=0).fit(train).score(test)


def isolation_forest(train, test):
    return -IsolationForest(n_estimators=20, random_state=0).fit(train).score_samples(test)


def nearest_neighbour(train, test):
    distances = [test @ (-2 * train.T) for _ in range(COPIES)]
    distances[0] += (train**2).sum(axis=1)
    return distances[0].min(axis=1) + (test**2).sum(axis=1)


@pytest.mark.tsb_ad(dataset="MSL")
@pytest.mark.tsb_ad_baseline(seeds=1, max_slowdown=2, max_memory=2)
@pytest.mark.parametrize("detector", [forest, isolation_forest, nearest_neighbour])
def test_cost(tsb_ad_m_series, tsb_ad, detector):
    def slowed(train, test):
        started = time.process_time()
        scores = detector(train, test)
        end = started + SLOWDOWN * (time.process_time() - started)
        while time.process_time() < end:
            pass
        return scores

    tsb_ad.evaluate(slowed)
"""
LOAD = "import numpy as np\nrows = np.ones(2**23)\nwhile True: rows.cumsum(); sum(range(10**6))"
RATIOS = re.compile(r"([\d.]+)x the baseline's.*?([\d.]+)x the baseline's")


def pytest(args, *options, slowdown=1, copies=1):
    """Each test's status, slowdown and growth of memory."""
    corpus = [f"--tsb-ad-m-path={args.corpus.resolve()}", "-m", "slow"]
    (args.folder / "out.json").unlink(missing_ok=True)
    subprocess.run(
        [sys.executable, "-m", "pytest", *corpus, "--tsb-ad-json=out.json", *options],
        cwd=args.folder,
        env=os.environ | {"SLOWDOWN": str(slowdown), "COPIES": str(copies)},
        stdout=subprocess.DEVNULL,
    )
    found = {}
    for name, test in json.loads((args.folder / "out.json").read_text())["tests"].items():
        verdict = test["verdict"]
        ratios = RATIOS.search(" ".join(verdict["problems"] + verdict["notes"]))
        found[name] = verdict["status"], *map(float, ratios.groups() if ratios else ())
    return found


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--runs", type=int, default=20)
    args = parser.parse_args()
    args.folder.mkdir(parents=True, exist_ok=True)
    (args.folder / "pytest.ini").write_text("[pytest]\n")
    (args.folder / "test_cost.py").write_text(TESTS)
    if not any(args.folder.glob("*.baseline.json")):
        pytest(args, "--tsb-ad-save-baseline")

    with subprocess.Popen([sys.executable, "-c", LOAD]) as load:
        try:
            runs = [pytest(args) for _ in range(args.runs)]
            slower, larger = pytest(args, slowdown=3), pytest(args, copies=3)
        finally:
            load.kill()
    for name in slower:
        statuses, slowdowns, growths = zip(*(run[name] for run in runs), strict=True)
        print(f"{name}\n  {statuses.count('failed')} false alarms in {len(runs)} runs")
        print(
            f"  time {min(slowdowns)} to {max(slowdowns)}, memory {min(growths)} to {max(growths)}"
        )
        print(f"  3x the time: {slower[name]}\n  3x the distance matrix: {larger[name]}")


if __name__ == "__main__":
    main()
