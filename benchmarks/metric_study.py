"""How far each metric moves when the labels lag, the scores get noise, or anomalies get commoner.

    python benchmarks/metric_study.py data/TSB-AD-M

The study of the measures in TSB-UAD (Paparrizos et al., VLDB 2022). A metric that ignored the
scores would never move, so the table also sets the movement against the metric's lead over chance.
"""

import argparse
from dataclasses import replace

import numpy as np
from scipy.ndimage import distance_transform_cdt
from sklearn.ensemble import IsolationForest

from pytest_tsbad import corpus, metrics, protocol
from pytest_tsbad._base.preprocessing import smoothed
from pytest_tsbad._engine.detect import detect

# Those that need no threshold. Each lies in 0..1, so their movements can be compared.
NAMES = [name for name, metric in metrics.METRICS.items() if not metric.needs_threshold]
VARIANTS = 9


def lagged(labels, scores, window):
    """The labels, up to a quarter of the window early or late."""
    reach = max(window // 4, 1)
    padded = np.pad(labels, reach, mode="edge")
    for start in np.linspace(0, 2 * reach, VARIANTS).round().astype(int):
        yield padded[start : start + len(labels)], scores


def noisy(labels, scores, rng):
    """The scores, with uniform noise from none up to 5 % of their range."""
    for share in np.linspace(0, 0.05, VARIANTS):
        yield labels, scores + rng.uniform(-share, share, len(scores)) * np.ptp(scores)


def denser(labels, scores):
    """The events with all, down to a tenth, of the normal rows: those nearest to them."""
    distance = distance_transform_cdt(labels == 0)
    for limit in np.quantile(distance[labels == 0], np.geomspace(0.1, 1, VARIANTS)):
        yield labels[distance <= limit], scores[distance <= limit]


def study(series, rng):
    """Per metric: its value, its value by chance, and its three standard deviations."""
    frozen, window = protocol.FROZEN, metrics.find_window(series.values)
    raw = detect(frozen, series, IsolationForest(n_estimators=50), seed=0).test
    labels, scores = series.test_labels, smoothed(raw, frozen.smoothing)
    chance = smoothed(rng.random(len(raw)), frozen.smoothing)

    def measure(labels, scores):
        return list(metrics.compute(labels, scores, NAMES, window=window).values())

    changes = lagged(labels, scores, window), noisy(labels, scores, rng), denser(labels, scores)
    spreads = [np.std([measure(*variant) for variant in change], axis=0) for change in changes]
    return [measure(labels, scores), measure(labels, chance), *spreads]


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("path")
    path = parser.parse_args().path
    rng = np.random.default_rng(0)
    results = []
    for series in corpus.open_corpus(corpus.guess_kind(path), path).series:
        series = replace(series)  # so that only one is in memory
        if protocol.FROZEN.min_positives <= series.test_labels.sum() < len(series.test_labels):
            results.append(study(series, rng))

    print(f"Means over {len(results)} files\n")
    print("| Metric | Detector | Chance | Lag | Noise | Ratio | (Lag + noise) / lead |")
    print("|---" * 7 + "|")
    means = np.mean(results, axis=0)
    detector, chance, lag, noise, _ = means
    wobble = np.where(detector > chance, (lag + noise) / (detector - chance), np.inf)
    for index in np.argsort(wobble):
        figures = " | ".join(f"{figure:.3f}" for figure in means[:, index])
        verdict = f"{wobble[index]:.2f}" if np.isfinite(wobble[index]) else "no lead"
        print(f"| `{NAMES[index]}` | {figures} | {verdict} |")


if __name__ == "__main__":
    main()
