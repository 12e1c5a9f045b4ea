"""Rows a second of the stream detector and of AWS's ThresholdedRandomCutForest, on one core.

OMP_NUM_THREADS=1 python benchmarks/stream_speed.py
"""

import argparse
import time

from generated import correlated_series
from stream_peer import thresholded_forest

from rcf_core import StreamDetector


def batch(detector, values):
    detector.process(values)


def row_by_row(detector, values):
    for row in values:
        detector.process(row)


def as_river(detector, values):
    for row in values.tolist():
        named = dict(enumerate(row))
        detector.score_one(named)
        detector.learn_one(named)


def seconds(way, values):
    start = time.perf_counter()
    way(StreamDetector(0), values)
    return time.perf_counter() - start


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--rows", type=int, default=10_000)
    parser.add_argument("--columns", type=int, nargs="+", default=[1, 2, 9, 38])
    options = parser.parse_args()
    print("| Columns | AWS | A batch | A row a call | `score_one` and `learn_one` |")
    print("|---" * 5 + "|")
    with thresholded_forest() as aws:
        for columns in 1, 2, 9, 1:  # Java compiles its code as it runs, and again for other widths
            aws(correlated_series(30_000, columns, seed=1))
        for columns in options.columns:
            values = correlated_series(options.rows, columns, seed=0)
            peer = min(aws(values)[2] for _ in range(2))
            cells = [f"{options.rows / peer:,.0f}"]
            for way in batch, row_by_row, as_river:
                ours = min(seconds(way, values) for _ in range(2))
                cells.append(f"{options.rows / ours:,.0f} ({peer / ours:.1f}x)")
            print(f"| {columns} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
