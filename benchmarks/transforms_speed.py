"""Time each transform on a million generated values, and `difficulty` on 600,000 rows.

python benchmarks/transforms_speed.py
"""

import time
import timeit
from functools import partial

import numpy as np

from pytest_tsbad import transforms
from pytest_tsbad._base.series import Data, Series
from pytest_tsbad.transforms._anomalies import NORMALISATIONS

TRANSFORMS = [
    transforms.white_noise,
    transforms.random_walk,
    transforms.smooth,
    transforms.smooth_halves,
    transforms.point_outliers,
    transforms.flatten,
    transforms.reverse,
    transforms.scale,
    transforms.shift,
    transforms.partly_flat,
    transforms.partly_noisy,
    transforms.resample,
]


def generated(rows, dims, period=100):
    rng = np.random.default_rng(0)
    values = rng.normal(scale=0.1, size=(rows, dims))
    values += np.sin(np.arange(rows) * 2 * np.pi / period)[:, None]
    labels = (np.arange(rows) % 3000 >= 2950).astype(np.int8)
    data = Data(tuple(map(str, range(dims))), values, labels, rows // 10)
    return Series("generated", "generated", lambda: data)


def milliseconds(function, series):
    return 1000 * min(
        timeit.repeat(lambda: function(series), timer=time.process_time, number=1, repeat=3)
    )


def main():
    shapes = [(1_000_000, 1), (500_000, 2), (20_000, 50)]
    inputs = [generated(*shape) for shape in shapes]
    print("| ms | " + " | ".join(f"{rows:,} x {dims}" for rows, dims in shapes) + " |")
    print("|---|" + "--:|" * len(shapes))
    for transform in TRANSFORMS:
        times = [milliseconds(transform, series) for series in inputs]
        print(f"| `{transform.__name__}` | " + " | ".join(f"{t:.0f}" for t in times) + " |")
    methods = [partial(transforms.renormalise, method=method) for method in NORMALISATIONS]
    times = [max(milliseconds(method, series) for method in methods) for series in inputs]
    print("| `renormalise`, slowest method | " + " | ".join(f"{t:.0f}" for t in times) + " |")

    print("\n| `difficulty`, 600,000 rows, period 300 | ms |\n|---|--:|")
    for dims in (1, 2, 19, 66):
        series = generated(600_000, dims, period=300)
        print(
            f"| x {dims} | {milliseconds(partial(transforms.difficulty, period=300), series):.0f} |"
        )


if __name__ == "__main__":
    main()
