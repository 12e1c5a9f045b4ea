"""Run TSB-AD's own HBOS and COPOD under `leaderboard`, and compare with the paper's VUS-PR.

    python benchmarks/reproduce_published.py data/TSB-AD-M data/multi_mergedTable_VUS-PR.csv

Beyond the test dependencies, those detectors import torch and hurst.
"""

import argparse
import warnings
from dataclasses import replace

import numpy as np
import pandas as pd
from TSB_AD.HP_list import Optimal_Multi_algo_HP_dict
from TSB_AD.model_wrapper import run_COPOD, run_HBOS

from pytest_tsbad import corpus, protocol
from pytest_tsbad._engine.detect import detect
from pytest_tsbad._engine.measure import measure

METHODS = {"HBOS": run_HBOS, "COPOD": run_COPOD}
PROTOCOL = replace(protocol.LEADERBOARD, fit_on="all", metrics=("vus_pr",), window_rule="1.5")


def vus_pr(series, method):
    def detector(train, test):
        # Column order, as the official runner has it. These detectors standardize each row, and
        # the order of that sum decides which values tie.
        return METHODS[method](np.asfortranarray(test), **Optimal_Multi_algo_HP_dict[method])

    scores = detect(PROTOCOL, series, detector, seed=0)
    return measure(PROTOCOL, series, scores, seed=0).metrics["vus_pr"]


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("path", help="TSB-AD-M")
    parser.add_argument("table", help="the paper's VUS-PR for each file and method")
    options = parser.parse_args()
    warnings.simplefilter("ignore")  # the detectors warn of constant columns
    published = pd.read_csv(options.table, index_col="file")
    results = pd.DataFrame(
        (method, published.loc[f"{one.name}.csv", method], vus_pr(one, method))
        for one in corpus.open_corpus(corpus.guess_kind(options.path), options.path).series
        if f"{one.name}.csv" in published.index
        for method in METHODS
    ).set_axis(["method", "published", "ours"], axis="columns")

    print("| Method | Files | Within 1e-9 | Largest difference | Mean published | Mean here |")
    print("|---" * 6 + "|")
    for method, files in results.groupby("method"):
        gaps = (files.ours - files.published).abs()
        print(
            f"| {method} | {len(files)} | {(gaps < 1e-9).sum()} | {gaps.max():.0e} "
            f"| {files.published.mean():.4f} | {files.ours.mean():.4f} |"
        )


if __name__ == "__main__":
    main()
