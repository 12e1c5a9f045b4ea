"""Times each call of the forest beside AWS's Java library, krcf, rcf3 and rrcf.

    python benchmarks/forest_speed.py data/TSB-AD-M data/wide [--inputs held-out]

docs/measurements/forest.md gives the method and the results.
"""

import argparse
import copy
import json
import subprocess
import tempfile
from collections import deque
from pathlib import Path
from statistics import geometric_mean
from time import perf_counter

import numpy as np
import pandas as pd
import peers
from generated import correlated_series

from rcf_core import KERNEL, RandomCutForest

# Files by number, and generated series by dimension. The second set played no part in tuning.
INPUTS = {
    "wide": (["301", "313", "057", "411", "413"], [17, 19, 31, 51, 248]),
    "held-out": (["307", "343", "073", "422"], [29, 66]),
    "narrow-or-repeating": (["084", "080", "018", "144", "002"], []),
}
TRAIN_ROWS = 3000  # at most: the peers learn row by row
FIRST_ROWS = 1000  # of a stream
CALL_ROWS = 500  # for each timing of one row a call
REPEATS = 2
# Each of our timings, and the peers' timing that it is held against.
AGAINST = {
    "score": "score",
    "score_codisp": "score",
    "attribution": "attribution",
    "fit": "fit",
    "update": "update",
    "update, first rows": "first",
    "score_and_update": "score_and_update",
    "score, 500 rows": "score",
    "attribution, 500 rows": "attribution",
    "score, one row": "score",
    "score_codisp, one row": "score",
    "update, one row": "update",
    "update, first rows, one row": "first",
    "score_and_update, one row": "score_and_update",
    "attribution, one row": "attribution",
}


def inputs(folders, numbers, dimensions):
    for number in numbers:
        (path,) = (path for folder in folders for path in folder.glob(f"{number}_*.csv"))
        words = path.stem.split("_")
        values = pd.read_csv(path).to_numpy(float)[:, :-1]
        yield " ".join(words[:2]), *prepared(values, int(words[words.index("tr") + 1]))
    for dims in dimensions:
        yield "generated", *prepared(correlated_series(3000 + 2_000_000 // dims, dims, dims), 3000)


def prepared(values, train_end):
    """The train rows, and the rows for each call; z-scored as in the `frozen` protocol."""
    train = values[:train_end]
    values = (values - train.mean(axis=0)) / np.where(np.ptp(train, axis=0), train.std(axis=0), 1)
    train, test = np.split(np.ascontiguousarray(values), [train_end])
    starts = np.linspace(0, len(test) - CALL_ROWS // 10, 10).astype(int)
    return test, {
        "train": train[-TRAIN_ROWS:],
        "first": np.ascontiguousarray(values[:FIRST_ROWS]),
        "score": np.concatenate([test[start : start + CALL_ROWS // 10] for start in starts]),
        "update": test[:CALL_ROWS],
        "score_and_update": test[CALL_ROWS : 2 * CALL_ROWS],
    }


def batch(call, rows):
    start = perf_counter()
    call(rows)
    return (perf_counter() - start) / len(rows)


def singly(call, rows):
    return batch(lambda rows: deque(map(call, rows), 0), rows)


def best(measure, *arguments):
    runs = [measure(*arguments) for _ in range(REPEATS)]
    return {call: min(run[call] for run in runs) for call in runs[0]}


def time_ours(test, rows):
    forest = RandomCutForest(seed=peers.SEED)
    times = {"fit": batch(forest.fit, rows["train"])}
    times["score"] = batch(forest.score, test)
    times["score_codisp"] = batch(forest.score_codisp, test)
    times["two threads"] = batch(
        RandomCutForest(seed=peers.SEED, n_jobs=2).fit(rows["train"]).score, test
    )
    times["attribution"] = batch(forest.attribution, test)
    for call in ("score", "attribution"):
        times[f"{call}, 500 rows"] = batch(getattr(forest, call), rows["score"])
    for call in ("score", "score_codisp", "attribution"):
        times[f"{call}, one row"] = singly(getattr(forest, call), list(rows["score"]))
    times["update, first rows"] = batch(RandomCutForest(seed=peers.SEED).update, rows["first"])
    times["update, first rows, one row"] = singly(
        RandomCutForest(seed=peers.SEED).update, list(rows["first"])
    )
    twin = copy.deepcopy(forest)
    for call in ("update", "score_and_update"):
        times[f"{call}, one row"] = singly(getattr(twin, call), list(rows[call]))
    twin = copy.deepcopy(forest)
    for call in ("update", "score_and_update"):
        times[call] = batch(getattr(twin, call), rows[call])
    return times


def time_python_peer(new, rows):
    forest = new(rows["train"].shape[1])
    rows = {call: array.tolist() for call, array in rows.items()}

    def both(row):
        forest.score(row)
        forest.update(row)

    return {
        "first": singly(new(len(rows["first"][0])).update, rows["first"]),
        "fit": singly(forest.update, rows["train"]),
        "score": singly(forest.score, rows["score"]),
        "attribution": singly(forest.attribution, rows["score"]),
        "update": singly(forest.update, rows["update"]),
        "score_and_update": singly(
            getattr(forest, "update_and_score", both), rows["score_and_update"]
        ),
    }


def time_rrcf(rows):
    """It is so slow that a tenth of its trees stand for all."""
    forest = peers.Rrcf(rows["train"], trees=peers.TREES // 10)
    return {"score": 10 * singly(forest.score, rows["score"][::25])}


def time_java(java, rows, warm_ups):
    with tempfile.TemporaryDirectory() as folder:
        for call, array in rows.items():
            np.savetxt(f"{folder}/{call}.csv", array, "%.9g", ",")

        def measure():
            print(folder, file=java.stdin, flush=True)
            return json.loads(java.stdout.readline())

        for _ in range(warm_ups):
            measure()
        return best(measure)


def table(title, header, lines):
    print(f"\n{title}\n")
    for line in [header, ["---"] * len(header), *lines]:
        print("|", " | ".join(map(str, line)), "|")


def report(results):
    names = list(results[0]["peers"])
    table(
        f"`score`, microseconds per row ({KERNEL} kernel)",
        ["Input", "dims", "rows", "rcf_core", *names, "`n_jobs=2` gain"],
        [
            [
                *r["input"],
                f"{r['ours']['score'] * 1e6:.2f}",
                *(f"{r['peers'][name]['score'] * 1e6:,.1f}" for name in names),
                f"{r['ours']['score'] / r['ours']['two threads']:.2f}x",
            ]
            for r in results
        ],
    )
    ratios = [
        [
            min(peer.get(theirs, np.inf) for peer in r["peers"].values()) / r["ours"][call]
            for call, theirs in AGAINST.items()
        ]
        for r in results
    ]
    labels = [r["input"][:2] for r in results]
    means = [geometric_mean(column) for column in zip(*ratios, strict=True)]
    columns = [*ratios, means]
    table(
        "Times faster than the fastest peer on that input and call",
        ["Call", *(f"{name} ({dims})" for name, dims in labels), "Geometric mean"],
        [
            [call, *(f"{x:.1f}" for x in line)]
            for call, *line in zip(AGAINST, *columns, strict=True)
        ],
    )


def measure(chosen):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(peers.aws_argv("Timer"), **pipes) as java:
        for number, (name, test, rows) in enumerate(chosen):
            theirs = {
                "AWS Java": time_java(java, rows, warm_ups=0 if number else 3),
                "krcf": best(time_python_peer, peers.new_krcf, rows),
                "rcf3": best(time_python_peer, peers.new_rcf3, rows),
                "rrcf": time_rrcf(rows),
            }
            label = [name, test.shape[1], f"{len(test):,}"]
            yield {"input": label, "ours": best(time_ours, test, rows), "peers": theirs}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folders", type=Path, nargs="+", help="of files in TSB-AD-M's format")
    parser.add_argument("--inputs", choices=INPUTS, default="wide")
    options = parser.parse_args()
    report(list(measure(inputs(options.folders, *INPUTS[options.inputs]))))


if __name__ == "__main__":
    main()
