"""VUS-PR of multiscale_rcf() under `leaderboard`, beside simple detectors and published ones.

python benchmarks/multiscale_accuracy.py data/TSB-AD-M data/multi_mergedTable_VUS-PR.csv
python benchmarks/multiscale_accuracy.py data/TSB-AD-M --split tuning --ablation
python benchmarks/multiscale_accuracy.py data/wide --split all
"""

import argparse
from dataclasses import replace

import numpy as np
import pandas as pd
from detector_tables import by_dataset, listed_series, print_table

from pytest_tsbad import detectors, metrics, protocol, transforms
from pytest_tsbad._base.preprocessing import standardized
from pytest_tsbad._base.seeds import DEFAULT_SEED
from pytest_tsbad._base.series import Data
from pytest_tsbad._engine.detect import detect

OURS = detectors.multiscale_rcf()
ABLATIONS = {
    "No shape view": {"shape": 0},
    "No statistics view": {"statistics": 0},
    "No relations view": {"relations": 0},
    "No spike term": {"spikes": 0},
    "Shapes weigh the same whether or not they repeat": {"regularity": 0},
    "Normal windows from the train split only": {"calm_share": 0},
    "Normal windows from any row": {"calm_share": 1},
    "Two-valued columns weigh as much as others": {"switch_weight": 1},
}
PUBLISHED_SHOWN = 5
INJECTED_ROWS = 4000


def chance(train, test):
    return np.random.default_rng(0).random(len(test))


def mahalanobis(train, test):
    """Each row's distance from the train split, averaged over a centred window of 25 rows."""
    train, test = standardized(train, by=train), standardized(test, by=train)
    inverse = np.linalg.inv(np.cov(train.T) + 0.001 * np.eye(train.shape[1]))
    distances = np.sqrt((test @ inverse * test).sum(axis=1))
    return np.convolve(distances, np.ones(25) / 25, "same")


def vus_pr(series, detector, seed):
    scores = detect(protocol.LEADERBOARD, series, detector, seed).test
    window = metrics.find_window(series.values, rule="1.5")  # that of the published tables
    return metrics.vus_pr(series.labels, scores, window=window)


def with_outliers(series):
    """The start of the train split as a series of its own, with one row in 100 an outlier."""
    values = series.train[:INJECTED_ROWS]
    clean = Data(series.columns, values, np.zeros(len(values), np.int8), len(values) // 4)
    return transforms.point_outliers(series.with_data(clean))


def outlier_auc_pr(series, detector, seed):
    scores = detect(protocol.LEADERBOARD, series, detector, seed).test
    return metrics.auc_pr(series.labels, scores)


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("path", help="TSB-AD-M, TSB-AD-U, or files in their format")
    parser.add_argument("table", nargs="?", help="the paper's VUS-PR for each file and method")
    parser.add_argument("--split", choices=["eval", "tuning", "all"], default="eval")
    parser.add_argument("--seed", type=int, default=DEFAULT_SEED)
    parser.add_argument("--ablation", action="store_true", help="take out one part at a time")
    parser.add_argument("--outliers", action="store_true", help="also score injected outliers")
    options = parser.parse_args()
    methods = {"`multiscale_rcf()`": OURS}
    if options.ablation:
        methods |= {name: replace(OURS, **change) for name, change in ABLATIONS.items()}
    else:
        methods |= {"`rcf()`": detectors.rcf(), "Mahalanobis": mahalanobis, "Chance": chance}

    figures, datasets, outliers = {}, {}, []
    for series in listed_series(options.path, options.split):
        file = f"{series.name}.csv"
        datasets[file] = series.dataset
        figures[file] = {name: vus_pr(series, one, options.seed) for name, one in methods.items()}
        if options.outliers and series.train_end >= INJECTED_ROWS:
            spiked = with_outliers(series)
            outliers.append(
                {n: outlier_auc_pr(spiked, m, options.seed) for n, m in methods.items()}
            )
    files = pd.DataFrame(figures).T
    if options.table:
        published = pd.read_csv(options.table, index_col="file").loc[files.index, :"ts_len"]
        best = published.drop(columns="ts_len").mean().nlargest(PUBLISHED_SHOWN).index
        files = files.join(published[best])

    table = by_dataset(files, datasets)
    print_table(table.sort_values(table.columns[0], ascending=False) if options.table else table)
    if outliers:
        title = f"AUC-PR on injected one-row outliers ({len(outliers)} files)"
        print_table(pd.DataFrame(outliers).mean().to_frame(title))


if __name__ == "__main__":
    main()
