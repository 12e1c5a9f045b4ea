"""How often the look-ahead experiment gives the right answer on real files, and what it costs.

    python benchmarks/look_ahead.py CORPUS [CORPUS ...]

It takes the two smallest files of each dataset, and then times the experiment on the first corpus.
docs/measurements/checks.md has the results.
"""

import sys
import time
from collections import Counter, defaultdict
from dataclasses import replace

import numpy as np
import pandas as pd

from pytest_tsbad import detectors, protocol
from pytest_tsbad._engine.detect import detect, look_ahead
from pytest_tsbad.corpus import any_corpus
from pytest_tsbad.plugin._plan import PROBED_FILES

MOST_CELLS = 500_000
BASES = {
    "distance": lambda train, test: np.linalg.norm(test - train.mean(axis=0), axis=1),
    "forest": detectors.rcf(n_trees=10),
}


def rolling(scores, window, center):
    return pd.Series(scores).rolling(window, 1, center)


# What is done to the scores, and the right answer.
STEPS = {
    "Nothing": (lambda s: s, "none"),
    "Trailing mean of 25": (lambda s: rolling(s, 25, False).mean(), "none"),
    "Centred mean of 25": (lambda s: rolling(s, 25, True).mean(), "rows"),
    "Centred median of 25": (lambda s: rolling(s, 25, True).median(), "rows"),
    "Moved 40 rows earlier": (lambda s: np.pad(s[40:], (0, 40), "edge"), "rows"),
    "Z-scored": (lambda s: (s - s.mean()) / (s.std() or 1), "whole"),
    "Scaled to between 0 and 1": (lambda s: (s - s.min()) / (np.ptp(s) or 1), "whole"),
}


def smallest(path):
    by_dataset = defaultdict(list)
    for series in sorted(any_corpus(path).series, key=lambda series: series.size):
        by_dataset[series.dataset].append(series)
    return [s for group in by_dataset.values() for s in group[:2] if s.values.size <= MOST_CELLS]


def look(series, base, step):
    def detector(train, test):
        return step(base(train, test))

    scores = detect(protocol.FROZEN, series, detector, 0)
    return look_ahead(protocol.FROZEN, series, detector, 0, scores)


def cost(path, detector):
    """The CPU seconds of the experiment, and of the detector on every file."""
    experiment = corpus = 0
    for number, series in enumerate(sorted(any_corpus(path).series, key=lambda one: one.size)):
        series = series.with_data(replace(series).data)  # read before the clock starts
        started = time.process_time()
        scores = detect(protocol.FROZEN, series, detector, 0)
        detected = time.process_time()
        corpus += detected - started
        if number < PROBED_FILES:
            look_ahead(protocol.FROZEN, series, detector, 0, scores)
            experiment += time.process_time() - detected
    return experiment, corpus


def main(paths):
    files = [series for path in paths for series in smallest(path)]
    print(f"{len(files)} files\n\n| Scores | Right answer | {' | '.join(BASES)} | Further |")
    print("|---" * (3 + len(BASES)) + "|")
    for name, (step, right) in STEPS.items():
        ones, others = ([look(series, base, step) for series in files] for base in BASES.values())
        cells = [
            ", ".join(f"{n} {kind}" for kind, n in Counter(a.kind for a in answers).most_common())
            for answers in (ones, others)
        ]
        pairs = zip(ones, others, strict=True)
        further = sum(one.further_than(other) or other.further_than(one) for one, other in pairs)
        print(f"| {name} | {right} | {' | '.join(cells)} | {further} |", flush=True)
    experiment, corpus = cost(paths[0], detectors.rcf())
    print(f"\nrcf(): the experiment takes {experiment:.3f} s, and every file {corpus:.1f} s")


if __name__ == "__main__":
    main(sys.argv[1:])
