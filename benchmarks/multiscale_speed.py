"""Seconds and peak memory of multiscale_rcf() on every row of a series.

OMP_NUM_THREADS=1 python benchmarks/multiscale_speed.py data/TSB-AD-M
"""

import argparse
import timeit
import tracemalloc

from generated import correlated_series

from pytest_tsbad import corpus, detectors

REAL = ("016_MSL", "144_SMAP", "057_SMD", "027_MITDB", "020_MITDB", "173_GECCO")
GENERATED = ((200_000, 19), (25_000, 248))  # the sizes of GHL and OPPORTUNITY


def report(name, values, train_end):
    def detect():
        detectors.multiscale_rcf()(values[:train_end], values, overlaps=True)

    seconds = min(timeit.repeat(detect, number=1, repeat=2))
    tracemalloc.start()
    detect()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    rows, dims = values.shape
    print(f"| {name} | {rows:,} | {dims} | {seconds:.2f} | {peak / 1e6:.0f} |")


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("path", help="TSB-AD-M")
    path = parser.parse_args().path
    print("| Series | Rows | Columns | Seconds | Peak MB |\n" + "|---" * 5 + "|")
    for series in corpus.open_corpus(corpus.guess_kind(path), path).series:
        if series.name.startswith(REAL):
            report(f"{series.name[:3]} {series.dataset}", series.values, series.train_end)
    for rows, dims in GENERATED:
        report("Generated", correlated_series(rows, dims, seed=0), rows // 4)


if __name__ == "__main__":
    main()
