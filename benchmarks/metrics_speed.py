"""Time the metrics beside TSB-AD's own code and scikit-learn, and check that they agree.

python benchmarks/metrics_speed.py official data/TSB-AD-M
python benchmarks/metrics_speed.py corpus data/TSB-AD-M
python benchmarks/metrics_speed.py growth
"""

import argparse
import time
import timeit
import tracemalloc
import warnings
from functools import partial
from unittest import mock

import numpy as np
from sklearn.ensemble import IsolationForest
from sklearn.metrics import average_precision_score, roc_auc_score
from TSB_AD.evaluation import metrics as official
from TSB_AD.utils.slidingWindows import find_length_rank

from pytest_tsbad import corpus, metrics, protocol
from pytest_tsbad._engine.detect import detect

FILES = ["002", "003", "144", "001", "057", "024"]
DEFAULT_FOUR = protocol.FROZEN.measured


def best_time(function, *arguments, repeat=3, **options):
    call = partial(function, *arguments, **options)
    return min(timeit.repeat(call, timer=time.process_time, number=1, repeat=repeat))


def row(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def header(*titles):
    row(*titles)
    row(*["---"] * len(titles))


def scored_files(path, prefixes=("",)):
    """Each series with an isolation forest's scores, as the leaderboard would make them."""
    everything = corpus.open_corpus(corpus.guess_kind(path), path).series
    for prefix in prefixes:
        for series in everything:
            if series.name.startswith(prefix):
                forest = IsolationForest(n_estimators=25)
                yield series, detect(protocol.LEADERBOARD, series, forest, seed=0).test


def run_official(labels, scores, window):
    """The nine values, the seconds for all, and the part of those spent on VUS."""
    generate_curve, vus_seconds = official.generate_curve, []

    def timed_curve(*arguments):
        started = time.process_time()
        curve = generate_curve(*arguments)
        vus_seconds.append(time.process_time() - started)
        return curve

    with mock.patch.object(official, "generate_curve", timed_curve):
        started = time.process_time()
        values = official.get_metrics(scores, labels, slidingWindow=window)
        return list(values.values()), time.process_time() - started, sum(vus_seconds)


def versus(theirs, ours):
    return f"{theirs:.3g} s", f"{ours * 1e3:.3g} ms", f"{theirs / ours:,.0f}x"


def against_official(path, files):
    warnings.simplefilter("ignore")  # the official code warns at each threshold that flags nothing
    times = ("Nine: official", "ours", "ratio", "VUS: official", "ours", "ratio")
    header("File", "Rows", "Window", *times, "Largest difference")
    total = np.zeros((2, 2))
    for series, scores in scored_files(path, files):
        labels, window = series.labels.astype(int), metrics.find_window(series.values, "1.5")
        assert window == find_length_rank(series.values[:, 0])
        expected, their_nine, their_vus = run_official(labels, scores, window)
        got = list(metrics.evaluate(labels, scores, window).values())
        difference = np.abs(np.subtract(got, expected)).max()
        assert difference < 1e-9, (series.name, got, expected)
        nine = their_nine, best_time(metrics.evaluate, labels, scores, window)
        pair = ("vus_roc", "vus_pr")
        vus = their_vus, best_time(metrics.compute, labels, scores, pair, window=window)
        total += nine, vus
        name = " ".join(series.name.split("_")[:2])
        row(name, f"{len(labels):,}", window, *versus(*nine), *versus(*vus), f"{difference:.0e}")
    row("Total", "", "", *versus(*total[0]), *versus(*total[1]), "")


def over_corpus(path):
    files = [(series.labels, scores, series.values) for series, scores in scored_files(path)]
    windows = [metrics.find_window(values) for *_, values in files]
    rows = sum(len(labels) for labels, *_ in files)

    def times(function):
        return np.array([best_time(function, labels, scores) for labels, scores, _ in files])

    def report(title, ours, *ratios):
        row(title, f"{sum(ours) * 1e3:.0f} ms", f"{sum(ours) / rows * 1e9:.1f}", *ratios)

    print(f"{len(files)} files, {rows:,} rows\n")
    header("Call", "All files", "ns a row", "Against scikit-learn", "On the worst file")
    pairs = (metrics.auc_roc, roc_auc_score), (metrics.auc_pr, average_precision_score)
    for function, peer in pairs:
        ours, theirs = times(function), times(peer)
        ratios = theirs.sum() / ours.sum(), (theirs / ours).min()
        report(f"`{function.__name__}`", ours, *(f"{ratio:.1f}x" for ratio in ratios))
    for title, names in ("Both AUCs and both VUS", DEFAULT_FOUR), ("All nine", metrics.LEADERBOARD):
        ours = [
            best_time(metrics.compute, labels, scores, names, window=window)
            for (labels, scores, _), window in zip(files, windows, strict=True)
        ]
        report(title, ours, "", "")
    report("`find_window`", [best_time(metrics.find_window, file[2]) for file in files], "", "")


def growth():
    header("Rows", "Events", "AUCs and VUS: ns a row", "All nine: ns a row", "Peak bytes a row")
    for rows in 10**5, 10**6, 10**7:
        for events, length in (10, rows // 200), (rows // 10, 1):
            labels = np.arange(rows) % (rows // events) < length
            scores = np.random.default_rng(0).normal(size=rows) + labels
            call = partial(metrics.compute, labels, scores, window=125)
            seconds = [
                best_time(call, names, repeat=1 if rows > 10**6 else 3)
                for names in (DEFAULT_FOUR, metrics.LEADERBOARD)
            ]
            tracemalloc.start()
            call(metrics.LEADERBOARD)
            peak = tracemalloc.get_traced_memory()[1]
            tracemalloc.stop()
            per_row = [seconds[0] * 1e9 / rows, seconds[1] * 1e9 / rows, peak / rows]
            row(f"{rows:,}", f"{events:,}", *(f"{figure:,.0f}" for figure in per_row))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    tables = parser.add_subparsers(required=True)
    table = tables.add_parser("official", help="a few files, beside the official code")
    table.add_argument("path")
    table.add_argument("--files", nargs="+", default=FILES, help="how their names start")
    table.set_defaults(run=against_official)
    table = tables.add_parser("corpus", help="every file, beside scikit-learn")
    table.add_argument("path")
    table.set_defaults(run=over_corpus)
    tables.add_parser("growth", help="generated series of up to 10 M rows").set_defaults(run=growth)
    options = vars(parser.parse_args())
    options.pop("run")(**options)
