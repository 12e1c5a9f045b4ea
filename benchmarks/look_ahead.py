"""How often the look-ahead experiment gives the right answer on real files, and what it costs.

    python benchmarks/look_ahead.py CORPUS [CORPUS ...]

It takes the two smallest files of each dataset, and then times the experiment on the first corpus.
docs/measurements/checks.md has the results.
"""

import sys
import time
from collections import Counter, defaultdict
from dataclasses import replace
from itertools import combinations

import numpy as np
import pandas as pd
from scipy import ndimage, signal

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


def closed(scores, level):
    return ndimage.binary_closing(scores > level, np.ones(11)) | (scores > level)


def without_short(scores, level):
    return ndimage.binary_opening(scores > level, np.ones(3))


def run_maximum(scores, level):
    runs, _ = ndimage.label(scores > level)
    return np.where(runs, pd.Series(scores).groupby(runs).transform("max"), scores)


def peaks(scores, level):
    return np.isin(np.arange(len(scores)), signal.find_peaks(scores, level, distance=10)[0])


def held(scores, level):
    return pd.Series(scores > level).rolling(10, 1).max()


def confirmed(scores, level):
    return pd.Series(scores > level).rolling(3).min().fillna(0)


def running_maximum(scores, level):
    runs, _ = ndimage.label(scores > level)
    return np.where(runs, pd.Series(scores).groupby(runs).cummax(), scores)


def alerting(logic):
    """The level is passed by 1 % of the train rows."""

    def wrap(base):
        def detector(train, test):
            scores = base(train, np.vstack([train, test]))
            return logic(scores[len(train) :], np.quantile(scores[: len(train)], 0.99))

        return detector

    return wrap


def despiking(fill):
    """A spike is a value over six of the train rows' standard deviations from their mean."""

    def wrap(base):
        def detector(train, test):
            gappy = pd.DataFrame(np.where(np.abs(test) > 6, np.nan, test))
            return base(train, fill(gappy).fillna(0).to_numpy())

        return detector

    return wrap


def after_smoothing(wrap):
    return lambda base: wrap(then(base, lambda s: rolling(s, 10, False).mean().to_numpy()))


# Alert logic around a detector, and whether it looks ahead.
LOGIC = {
    "Gaps of up to 10 rows are closed": (alerting(closed), True),
    "Alarms of under 3 rows are dropped": (alerting(without_short), True),
    "A run gets its maximum": (alerting(run_maximum), True),
    "`find_peaks`": (alerting(peaks), True),
    "Spikes are interpolated over": (despiking(pd.DataFrame.interpolate), True),
    "A trailing mean of 10, then gaps closed": (after_smoothing(alerting(closed)), True),
    "A trailing mean of 10, then short ones dropped": (
        after_smoothing(alerting(without_short)),
        True,
    ),
    "An alarm is held for 10 rows": (alerting(held), False),
    "An alarm waits for its third row": (alerting(confirmed), False),
    "A run gets its maximum so far": (alerting(running_maximum), False),
    "Spikes take the value before them": (despiking(pd.DataFrame.ffill), False),
}


def smallest(path):
    by_dataset = defaultdict(list)
    for series in sorted(any_corpus(path).series, key=lambda series: series.size):
        by_dataset[series.dataset].append(series)
    return [s for group in by_dataset.values() for s in group[:2] if s.values.size <= MOST_CELLS]


def then(base, step):
    return lambda train, test: step(base(train, test))


def look(series, detector, calls):
    """`calls` counts the trials by their answer and their number of extra calls."""
    made = []

    def counted(train, test):
        made.append(1)
        return detector(train, test)

    scores = detect(protocol.FROZEN, series, detector, 0)
    answer = look_ahead(protocol.FROZEN, series, counted, 0, scores)
    calls[answer.kind, len(made)] += 1
    return answer


def kinds(answers):
    return ", ".join(f"{n} {kind}" for kind, n in Counter(a.kind for a in answers).most_common())


def further(ones, others):
    pairs = zip(ones, others, strict=True)
    return sum(one.further_than(other) or other.further_than(one) for one, other in pairs)


def found_on_either(*bases):
    """Of every two files under one detector, as a test tries two."""
    found = [one.found or other.found for base in bases for one, other in combinations(base, 2)]
    return f"{np.mean(found):.1%}"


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
    print(f"{len(files)} files\n")
    print(f"| Scores | Right answer | {' | '.join(BASES)} | Found on two files | Further |")
    print("|---" * (4 + len(BASES)) + "|")
    calls = Counter()

    def row(name, right, wrapped):
        both = [[look(series, detector, calls) for series in files] for detector in wrapped]
        cells = [name, right, *map(kinds, both), found_on_either(*both), further(*both)]
        print("|", " | ".join(map(str, cells)), "|", flush=True)

    for name, (step, right) in STEPS.items():
        row(name, right, [then(base, step) for base in BASES.values()])
    for name, (wrap, leaks) in LOGIC.items():
        row(name, "found" if leaks else "none", map(wrap, BASES.values()))
    for (kind, made), trials in sorted(calls.items()):
        print(f"{kind} after {made} extra calls: {trials} trials")
    experiment, corpus = cost(paths[0], detectors.rcf())
    print(f"\nrcf(): the experiment takes {experiment:.3f} s, and every file {corpus:.1f} s")


if __name__ == "__main__":
    main(sys.argv[1:])
