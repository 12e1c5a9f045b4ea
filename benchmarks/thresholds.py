"""The false alarms that detectors raise on plain noise, beside the rate that was asked for.

python benchmarks/thresholds.py
"""

import argparse
from dataclasses import replace

import numpy as np
from pyod.models.knn import KNN
from sklearn.neighbors import NearestNeighbors

from pytest_tsbad._base.series import Data, Series
from pytest_tsbad._engine.detect import detect
from pytest_tsbad._engine.measure import measure
from pytest_tsbad.protocol import FROZEN
from rcf_core import RandomCutForest

TEST_ROWS, DIMS = 10_000, 4
STEPS = [(rate, smoothing) for rate in (10, 1) for smoothing in (None, FROZEN.smoothing)]


def nearest(train, test):
    return NearestNeighbors(n_neighbors=1).fit(train).kneighbors(test)[0][:, 0]


def rates(detector, train_rows, seed):
    """Flagged rows in 1,000, for each of STEPS."""
    values = np.random.default_rng(seed).normal(size=(train_rows + TEST_ROWS, DIMS))
    data = Data(tuple(map(str, range(DIMS))), values, np.zeros(len(values), np.int8), train_rows)
    series = Series("noise", "noise", lambda: data)
    protocol = replace(FROZEN, metrics=("false_alarm_rate",))
    scores = detect(protocol, series, detector, seed)
    protocols = [replace(protocol, false_alarm_rate=r, smoothing=s) for r, s in STEPS]
    return [measure(one, series, scores, seed).metrics["false_alarm_rate"] for one in protocols]


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--series", type=int, default=40)
    parser.add_argument("--train", type=int, nargs="+", default=[4000, 2500, 500])
    options = parser.parse_args()
    headings = [f"{rate} asked, {'smoothed' if alpha else 'raw'}" for rate, alpha in STEPS]
    print(f"| Detector | Train rows | {' | '.join(headings)} |\n|---|--:|{'--:|' * len(STEPS)}")
    detectors = {"1-NN": nearest, "PyOD's KNN": KNN(), "Forest": RandomCutForest()}
    for rows in options.train:
        for name, detector in detectors.items():
            found = [rates(detector, rows, seed) for seed in range(options.series)]
            quartiles = np.percentile(found, [50, 25, 75], axis=0).T
            cells = ["{:.1f} ({:.1f} to {:.1f})".format(*column) for column in quartiles]
            print(f"| {name} | {rows:,} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
