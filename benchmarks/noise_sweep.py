"""The forest's weighted AUC-ROC under the frozen protocol, as white noise grows.

python benchmarks/noise_sweep.py data/TSB-AD-M
"""

import argparse
from dataclasses import replace

from pytest_tsbad._base.seeds import DEFAULT_SEED
from pytest_tsbad._engine.detect import detect
from pytest_tsbad._engine.measure import measure
from pytest_tsbad._gate.average import averages
from pytest_tsbad.corpus import guess_kind, open_corpus
from pytest_tsbad.detectors import rcf
from pytest_tsbad.protocol import FROZEN
from pytest_tsbad.transforms import white_noise

STRENGTHS = (0, 0.5, 1, 2, 4)
PROTOCOL = replace(FROZEN, metrics=("auc_roc",))


def result(series):
    scores = detect(PROTOCOL, series, rcf(), DEFAULT_SEED)
    return measure(PROTOCOL, series, scores, DEFAULT_SEED)


def row(title, sweeps, how="weighted"):
    figures = [averages(files, how)["auc_roc"] for files in zip(*sweeps, strict=True)]
    print(f"| {title} | {len(sweeps)} | " + " | ".join(f"{x:.3f}" for x in figures) + " |")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus")
    path = parser.parse_args().corpus

    by_dataset = {}
    for listed in open_corpus(guess_kind(path), path).series:
        series = replace(listed)  # so that its data goes once it is measured
        sweep = [result(white_noise(series, strength=strength)) for strength in STRENGTHS]
        if not sweep[0].data.left_out:
            by_dataset.setdefault(series.dataset, []).append(sweep)

    print("| strength | files | " + " | ".join(map(str, STRENGTHS)) + " |")
    print("|---|--:|" + "--:|" * len(STRENGTHS))
    for dataset, sweeps in sorted(by_dataset.items()):
        row(dataset, sweeps)
    everything = [sweep for sweeps in by_dataset.values() for sweep in sweeps]
    row("**weighted**", everything)
    row("**mean**", everything, "mean")


if __name__ == "__main__":
    main()
