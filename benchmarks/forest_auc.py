"""ROC-AUC per dataset of our two scorers, AWS's Java forest and rrcf, under the `frozen` protocol.

    python benchmarks/forest_auc.py data/TSB-AD-M

rrcf takes tens of milliseconds a row, so by default few files and rows are used.
"""

import argparse
from collections import Counter
from dataclasses import replace

import numpy as np
import pandas as pd
import peers

from pytest_tsbad import corpus, detectors, protocol
from pytest_tsbad._engine.detect import detect
from pytest_tsbad._engine.measure import measure


def first_of_each_dataset(all_series, count):
    seen = Counter()
    for series in all_series:
        seen[series.dataset] += 1
        if seen[series.dataset] <= count:
            yield series


def evaluate(series, detector, max_eval):
    steps = replace(protocol.FROZEN, max_eval=max_eval, metrics=("auc_roc",))
    scores = detect(steps, series, detector, peers.SEED)
    return measure(steps, series, scores, peers.SEED)


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("path", help="TSB-AD-M")
    parser.add_argument("--files", type=int, default=1, help="the first so many of each dataset")
    parser.add_argument("--max-eval", type=int, default=500, help="rows to score in each file")
    parser.add_argument("--no-rrcf", action="store_true")
    options = parser.parse_args()
    contestants = {
        "`score`": detectors.rcf("score"),
        "`score_codisp`": detectors.rcf("codisp"),
        "AWS Java": detectors.command(peers.aws_argv()),
        **({} if options.no_rrcf else {"rrcf": peers.rrcf}),
    }
    every = corpus.open_corpus(corpus.guess_kind(options.path), options.path).series
    lines = []
    for series in map(replace, first_of_each_dataset(every, options.files)):
        results = [evaluate(series, one, options.max_eval) for one in contestants.values()]
        if not results[0].data.left_out:
            aucs = [result.metrics["auc_roc"] for result in results]
            lines.append([series.dataset, results[0].data.positives, *aucs])
    table = pd.DataFrame(lines, columns=["dataset", "positives", *contestants])

    print("| Dataset | Files | Positives |", " | ".join(contestants), "|")
    print("|---" * (3 + len(contestants)) + "|")
    for name, files in [*table.groupby("dataset"), ("**All**", table)]:
        aucs = np.average(files[list(contestants)], axis=0, weights=files.positives)
        cells = [name, str(len(files)), f"{files.positives.sum():,}", *(f"{x:.3f}" for x in aucs)]
        print("|", " | ".join(cells), "|")


if __name__ == "__main__":
    main()
