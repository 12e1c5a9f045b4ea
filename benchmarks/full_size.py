"""The main job on a generated stand-in for all 200 files, beside pandas.read_csv alone.

    python benchmarks/full_size.py data/stand-in

The folder is filled on the first run, with 1.7 GB.
"""

import argparse
import re
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import pandas as pd
from processes import main_job, timed
from stand_in import official_shapes, write_stand_in


def count_rows(path):
    return len(pd.read_csv(path))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    corpus = write_stand_in(parser.parse_args().folder.resolve(), official_shapes())
    files = sorted(corpus.glob("*.csv"), key=lambda path: -path.stat().st_size)
    size = sum(len(path.read_bytes()) for path in files)  # also warms the page cache

    started = time.perf_counter()
    with ProcessPoolExecutor(2) as pool:
        rows = sum(pool.map(count_rows, files))
    reading = time.perf_counter() - started
    collection = min(timed(main_job(corpus, "--collect-only", "-q")).seconds for _ in range(3))
    job = timed(main_job(corpus, "-p", "busy_time"))
    busy = sorted(map(float, re.search(r"^busy: (.*)", job.output, re.M)[1].split()))

    print(f"{len(files)} files, {rows:,} rows, {size / 1e9:.2f} GB\n")
    print("| Measure | Value |\n|---|---:|")
    print(f"| `pandas.read_csv` alone, two processes | {reading:.1f} s |")
    print(
        f"| The main job, whole process | {job.seconds:.1f} s, {job.seconds / reading:.1f}x that |"
    )
    print(f"| Collection, whole process | {collection:.2f} s |")
    print(f"| Peak memory of a worker | {job.megabytes:.0f} MB |")
    print(f"| Workers' busy times | {busy[0]:.1f} s and {busy[1]:.1f} s |")


if __name__ == "__main__":
    main()
