"""How often the baseline gate, under default settings, misses a fault or raises a false alarm.

    python benchmarks/gate.py data/TSB-AD-M [--detector forest|isolation-forest] [--runs DIR]

Every run is measured by the plugin's own protocol, and judged by its own verdict.
"""

import argparse
import pickle
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.ensemble import IsolationForest

from pytest_tsbad._preprocessing import fingerprint
from pytest_tsbad._results.average import averages
from pytest_tsbad._results.baseline import Baseline, Setup, stored_file
from pytest_tsbad._results.gate import Gate, Tolerance
from pytest_tsbad._results.model import Evaluation, Plan
from pytest_tsbad._results.verdict import judge
from pytest_tsbad._seeds import DEFAULT_SEED
from pytest_tsbad.corpus import KINDS, open_corpus
from pytest_tsbad.protocol import FROZEN, detect, measure
from rcf_core import RandomCutForest

TOLERANCE = Tolerance(FROZEN.measured)
SAVED = range(DEFAULT_SEED, DEFAULT_SEED + TOLERANCE.seeds)


def forest(train, test, seed, trees=100, sample=256):
    return RandomCutForest(trees, sample, seed=seed).fit(train).score(test)


def isolation_forest(train, test, seed, trees=100, sample=256):
    model = IsolationForest(
        n_estimators=trees, max_samples=min(sample, len(train)), random_state=seed
    )
    # The same scores several times sooner: most files are ECGs, whose rows repeat.
    groups = pd.DataFrame(test).groupby(list(range(test.shape[1]))).ngroup().to_numpy()
    _, firsts = np.unique(groups, return_index=True)
    return -model.fit(train).score_samples(test[firsts])[groups]


def on_inputs(change):
    return lambda detector, train, test: detector(change(train), change(test))


def late(detector, train, test):
    scores = detector(train, test)
    return np.concatenate([np.full(50, scores[0]), scores[:-50]])


DETECTORS = {"forest": forest, "isolation-forest": isolation_forest}
# The first three break a step around the detector, which a user's own pipeline would hold.
BROKEN_STEPS = {
    "no smoothing": {"smoothing": None},
    "alpha 0.2": {"smoothing": 0.2},
    "no z-score": {"standardize": False},
}
BROKEN_DETECTORS = {
    "3 trees": lambda detector, train, test: detector(train, test, trees=3),
    "samples of 16": lambda detector, train, test: detector(train, test, sample=16),
    "first column dropped": on_inputs(lambda rows: rows[:, 1:]),
    "only the last 16 columns": on_inputs(lambda rows: rows[:, -16:]),
    "scores 50 rows late": late,
    "100 train rows": lambda detector, train, test: detector(train[:100], test),
    "inputs clipped to 2 sigma": on_inputs(lambda rows: rows.clip(-2, 2)),
}
FAULTS = [*BROKEN_STEPS, *BROKEN_DETECTORS]


def measure_file(series, name, runs, folder):
    """The file's result for each (fault, seed). `folder` keeps them, so that a run can resume."""
    kept = folder and folder / f"{name}.{series.name}.pickle"
    results = pickle.loads(kept.read_bytes()) if kept and kept.exists() else {}
    for fault, seed in (run for run in runs if run not in results):
        protocol = replace(FROZEN, **BROKEN_STEPS.get(fault, {}))
        detector = partial(DETECTORS[name], seed=seed)
        if fault in BROKEN_DETECTORS:
            detector = partial(BROKEN_DETECTORS[fault], detector)
        scores = detect(protocol, series, detector, seed)
        results[fault, seed] = measure(protocol, series, scores, seed, fingerprint(series))
    if kept:
        kept.write_bytes(pickle.dumps(results))
    return results


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--detector", choices=DETECTORS, default="forest")
    parser.add_argument("--fresh", type=int, nargs=2, default=(1, 20), metavar=("FIRST", "LAST"))
    parser.add_argument("--runs", type=Path, help="a folder in which to keep the measurements")
    args = parser.parse_args()
    corpus = open_corpus(KINDS["tsb-ad-m"], args.corpus)
    fresh = range(args.fresh[0], args.fresh[1] + 1)
    runs = [(None, seed) for seed in (*SAVED, *fresh)] + [(fault, DEFAULT_SEED) for fault in FAULTS]
    with ProcessPoolExecutor() as pool:
        work = partial(measure_file, name=args.detector, runs=runs, folder=args.runs)
        measured = dict(zip(corpus.series, pool.map(work, corpus.series), strict=True))

    setup = Setup(corpus.title, FROZEN)
    stored = {
        series.name: stored_file(series.dataset, [results[None, seed] for seed in SAVED])
        for series, results in measured.items()
    }
    gate = Gate("baseline.json", TOLERANCE, Baseline(setup, tuple(SAVED), stored))
    plan = Plan(setup, corpus.coverage, {s.name: s.dataset for s in corpus.series}, gate=gate)

    def check(run):
        files = {series.name: results[run] for series, results in measured.items()}
        verdict = judge(Evaluation(plan, files))
        failed = {c.name for c in verdict.changes if c.worse and c.level == "file"}
        nearest = max(change.drop / change.allowed for change in verdict.changes)
        return verdict.status, len(failed), averages(files.values(), "weighted")["auc_roc"], nearest

    print(f"{args.detector}, {corpus.coverage}\n")
    print("| Fault | Weighted AUC | Gate | Files named | Largest drop / its limit |")
    print("|---|---:|---|---:|---:|")
    for fault in (None, *FAULTS):
        status, files, auc, nearest = check((fault, DEFAULT_SEED))
        print(f"| {fault or 'none'} | {auc:.3f} | {status} | {files} | {nearest:.1f} |")
    reseeds = [check((None, seed)) for seed in fresh]
    alarms = sum(status == "failed" for status, *_ in reseeds)
    nearest = max(row[-1] for row in reseeds)
    print(
        f"\nFalse alarms: {alarms} of {len(fresh)} fresh seeds; largest drop / limit {nearest:.2f}"
    )


if __name__ == "__main__":
    main()
