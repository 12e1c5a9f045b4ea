"""AUC-PR of stream_rcf() on the unsmoothed test rows, beside the streaming forest.

python benchmarks/stream_accuracy.py data/TSB-AD-M
"""

import argparse
from dataclasses import replace

import pandas as pd
from detector_tables import by_dataset, listed_series, print_table

from pytest_tsbad import detectors, metrics, protocol
from pytest_tsbad._base.seeds import DEFAULT_SEED
from pytest_tsbad._engine.detect import detect

STREAM = replace(protocol.FROZEN, fit_on="stream", smoothing=None, lags=1)


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("path", help="TSB-AD-M, TSB-AD-U, or files in their format")
    parser.add_argument("--split", choices=["eval", "tuning", "all"], default="eval")
    parser.add_argument("--seed", type=int, default=DEFAULT_SEED)
    parser.add_argument("--forest", action="store_true", help="also run rcf(), which is slow")
    options = parser.parse_args()
    methods = {"`stream_rcf()`": detectors.stream_rcf()}
    if options.forest:
        methods["`rcf()`, streaming"] = detectors.rcf()

    figures, datasets = {}, {}
    for series in listed_series(options.path, options.split):
        labels = series.test_labels
        if not labels.any():
            continue
        datasets[series.name] = series.dataset
        figures[series.name] = {
            name: metrics.auc_pr(labels, detect(STREAM, series, one, options.seed).test)
            for name, one in methods.items()
        } | {"Chance": labels.mean()}
    print_table(by_dataset(pd.DataFrame(figures).T, datasets))


if __name__ == "__main__":
    main()
