"""Two measurements of the forest against itself.

    python benchmarks/forest_kernel.py widths
    python benchmarks/forest_kernel.py slowest-update

The first holds the kernel's specialised members against its generic one. The second finds the
slowest of a million single updates. docs/measurements/forest.md gives the results.
"""

import argparse
from time import thread_time
from unittest.mock import patch

import numpy as np
from forest_speed import batch, singly, table
from generated import correlated_series

from rcf_core import RandomCutForest, _kernel

GENERIC = _kernel.kernel_for(100_000)


def time_calls(rows):
    forest = RandomCutForest(seed=0)
    times = {"fit": min(batch(forest.fit, rows[:3000]) for _ in range(3))}
    for call in ("score", "attribution"):
        times[call] = batch(getattr(forest, call), rows[3000:])
    for call in ("score", "score_codisp", "attribution"):
        times[f"{call}, one row"] = singly(getattr(forest, call), list(rows[3000:3500]))
    for call, start in (("update", 3000), ("score_and_update", 4000)):
        times[call] = batch(getattr(forest, call), rows[start : start + 1000])
    return times


def widths():
    lines = []
    for dims in (2, 3, 9, 19, 38):
        rows = correlated_series(7000, dims, dims)
        rows /= rows.std(axis=0)
        special, generic = [], []
        for _ in range(2):
            special += [time_calls(rows), time_calls(rows)]
            with patch.object(_kernel, "kernel_for", lambda _: GENERIC):
                generic += [time_calls(rows), time_calls(rows)]
        gains = [min(t[c] for t in generic) / min(t[c] for t in special) for c in special[0]]
        lines.append([dims, *(f"{gain:.2f}" for gain in gains)])
    table("Times faster than the generic member", ["Columns", *special[0]], lines)


def slowest_update():
    """In the thread's CPU time, so that a pause of the whole process does not count."""
    rows = correlated_series(100_000, 248, 0)
    rows /= rows.std(axis=0)
    forest, times = RandomCutForest(seed=0), np.empty(1_000_000)
    for number in range(len(times)):
        start = thread_time()
        forest.update(rows[number % len(rows)])
        times[number] = thread_time() - start
    print(f"median {np.median(times) * 1e6:.0f} microseconds; the slowest:")
    for number in times.argsort()[:-6:-1]:
        print(f"row {number:,}: {times[number] * 1e3:.1f} ms")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    measurements = {"widths": widths, "slowest-update": slowest_update}
    parser.add_argument("measurement", choices=measurements)
    measurements[parser.parse_args().measurement]()
