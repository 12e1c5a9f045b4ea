"""How often the baseline gate, under default settings, misses a fault or fails a sound change.

    python benchmarks/gate.py TSB-AD-M --runs DIR [--detectors NAME ...] [--reshuffles N]

Each detector is measured once, sound and with each fault, and DIR keeps the figures. A trial draws
each file's seeds from those. The plugin's own code then decides how many of them to run, saves the
baseline and gives the verdict. See docs/measurements/gate.md.
"""

import argparse
import random
from dataclasses import replace
from functools import reduce
from pathlib import Path
from statistics import fmean

import numpy as np
from gate_faults import (
    DETECTORS,
    FAULTS,
    FAULTY_SEEDS,
    HELD_OUT_DETECTORS,
    HELD_OUT_FAULTS,
    HONEST,
    SOUND_SEEDS,
    measured,
)

from pytest_tsbad._engine.detect import Scores
from pytest_tsbad._engine.measure import measure
from pytest_tsbad._engine.result import FileResult, ScoreFacts
from pytest_tsbad._gate.average import averages
from pytest_tsbad._gate.baseline import Baseline, Entry, Setup
from pytest_tsbad._gate.model import Evaluation, Gate, Plan, Results
from pytest_tsbad._gate.reruns import needs_another_seed
from pytest_tsbad._gate.sensitivity import quick_files
from pytest_tsbad._gate.tolerance import Tolerance
from pytest_tsbad._gate.verdict import judge
from pytest_tsbad.corpus import KINDS, open_corpus
from pytest_tsbad.protocol import FROZEN

LONG_DATASETS = ("MITDB", "SVDB", "LTDB", "GECCO")  # left out, to save time
TOLERANCE, SETUP = Tolerance(FROZEN.measured), Setup("TSB-AD-M", FROZEN)
SEEDS = tuple(range(TOLERANCE.seeds))
HARMFUL, QUICK = 0.05, 10


class Trial:
    """One saved baseline, against which changes are then judged."""

    def __init__(self, runs, datasets, generator, *, paired, format_1=False, start="sound"):
        """With `paired`, the baseline has seeds under which the faults were measured too."""
        self.runs, self.generator, self.format_1 = runs, generator, format_1
        pool = range(FAULTY_SEEDS) if paired else range(SOUND_SEEDS)
        self.orders = self.shuffled(pool)
        plan = Plan(SETUP, "", datasets, gate=Gate("", TOLERANCE, seeds=SEEDS, mode="save"))
        files = {
            name: Entry.of(self.run(plan, name, start, self.orders), datasets[name])
            for name in runs
        }
        if format_1:
            for name, order in self.orders.items():
                every = [runs[name]["sound"][seed] for seed in order[: len(SEEDS)]]
                file = Entry.of(reduce(FileResult.with_rerun, every), datasets[name])
                files[name] = replace(file, scores=ScoreFacts(), chance_spread={})
        baseline = Baseline(SETUP, SEEDS, files, format_1)
        self.plan = replace(plan, gate=Gate("", TOLERANCE, baseline, None, SEEDS, format_1))

    def shuffled(self, seeds):
        """For each file, the order in which it takes its seeds. Format 1 gave all the same."""
        shared = self.generator.sample(seeds, len(seeds))
        return {
            name: shared if self.format_1 else self.generator.sample(seeds, len(seeds))
            for name in self.runs
        }

    def reshuffled(self, count):
        """Seeds below `count` that the baseline does not have."""
        orders = self.shuffled(range(count))
        taken = {name: order[: len(SEEDS)] for name, order in self.orders.items()}
        return {name: [s for s in orders[name] if s not in taken[name]] for name in orders}

    def run(self, plan, name, fault, orders):
        results, order, runs = [], orders[name], self.runs[name][fault]
        while not results or needs_another_seed(plan, name, results):
            results.append(runs[order[len(results) % len(order)] % len(runs)])
        return reduce(FileResult.with_rerun, results)

    def fails(self, *args, **options):
        return self.verdict(*args, **options).status == "failed"

    def verdict(self, fault, orders, *, only=None, quick=()):
        """On a run with the fault in every file, or `only` in some."""
        plan = replace(self.plan, quick=tuple(quick))
        files = {
            name: self.run(plan, name, fault if name in (only or [name]) else "sound", orders)
            for name in quick or self.runs
        }
        return judge(Results(0, {"": Evaluation(plan, files)})).tests[""]


def harm(runs, fault):
    """The most that the fault costs any file in any metric, as a mean over the measured seeds."""
    return max(
        fmean(
            sound.metrics[metric] - faulty.metrics[metric]
            for sound, faulty in zip(file["sound"], file[fault], strict=False)
        )
        for file in runs.values()
        for metric in FROZEN.measured
    )


def aggregates(runs, form):
    """Over the files and the seeds that every form was measured under."""
    results = (result for file in runs.values() for result in file[form][:FAULTY_SEEDS])
    return np.array(list(averages(results, FROZEN.average).values()))


def share(outcomes):
    return f"{fmean(outcomes):.1%} of {len(outcomes):,}" if outcomes else "-"


def study(runs, datasets, sizes, faults, args):
    """Each row of the table, as the outcomes of its trials."""
    generator, rows = random.Random(args.seed), {}

    def note(row, outcome):
        rows.setdefault(row, []).append(outcome)

    for number in range(args.reshuffles):
        trial = Trial(runs, datasets, generator, paired=False)
        note("False alarms", trial.fails("sound", trial.reshuffled(SOUND_SEEDS)))
        if number % 2:
            quick = quick_files(trial.plan.gate.limits, QUICK, sizes)
            note("Quick: share of the bytes", sum(map(sizes.get, quick)) / sum(sizes.values()))
            orders = trial.reshuffled(SOUND_SEEDS)
            note("False alarms, quick", trial.fails("sound", orders, quick=quick))
        else:
            trial = Trial(runs, datasets, generator, paired=False, format_1=True)
            note("False alarms, format 1", trial.fails("sound", trial.reshuffled(SOUND_SEEDS)))

    for number in range(args.baselines if faults else 0):
        trial = Trial(runs, datasets, generator, paired=True)
        old = Trial(runs, datasets, generator, paired=True, format_1=True)
        quick = quick_files(trial.plan.gate.limits, QUICK, sizes)
        for fault in faults:
            verdict = trial.verdict(fault, trial.orders)
            caught = verdict.status == "failed"
            note("Caught, with trade_offs=False", caught or verdict.outcome == "trade-off")
            note(
                "Caught, held-out faults" if fault in HELD_OUT_FAULTS else "Caught, others", caught
            )
            note("Caught, all", caught)
            note("Caught, draws reshuffled too", trial.fails(fault, trial.reshuffled(FAULTY_SEEDS)))
            note("Caught, quick", trial.fails(fault, trial.orders, quick=quick))
            note("Caught, format 1", old.fails(fault, old.orders))
            if args.each_fault:
                note(f"- {fault}", caught)
        for name, file in trial.plan.gate.baseline.files.items() if not number else ():
            if not file.scores.constant:  # else nothing collapses
                note("One file constant", trial.fails("constant", trial.orders, only=[name]))
            note("One file random", trial.fails("random", trial.orders, only=[name]))
        for dataset in sorted(set(datasets.values())):
            only = [name for name in datasets if datasets[name] == dataset]
            note("One dataset constant", trial.fails("constant", trial.orders, only=only))
        note("Every file random", trial.fails("random", trial.orders))
        note("Every file random, format 1", old.fails("random", old.orders))

    # Each step from one honest form of the detector to another, if it raises every aggregate.
    forms = {form: aggregates(runs, form) for form in ["sound", *HONEST] if faults}
    for start, before in forms.items():
        trial = Trial(runs, datasets, generator, paired=True, start=start)
        for change in (form for form, after in forms.items() if (after > before).all()):
            verdict = trial.verdict(change, trial.orders)
            if all(one.drop < 0 for one in verdict.changes if one.level == "aggregate"):
                note("Honest gains that pass", verdict.status == "passed")
                note("The same, with trade_offs=False", verdict.outcome in ("unchanged", "better"))
    return rows


def template(series):
    """What all of a file's results share."""
    scores = Scores(np.arange(len(series.labels) - series.train_end, dtype=float))
    return measure(FROZEN, series, scores, 0, gated=FROZEN.measured)


def filled(template, metrics, digest, constant):
    return replace(template, metrics=metrics, scores=ScoreFacts(digest, constant=constant))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--runs", type=Path, required=True, help="keeps the measurements")
    parser.add_argument("--detectors", nargs="+", choices=DETECTORS, default=DETECTORS)
    parser.add_argument("--reshuffles", type=int, default=400, help="trials of no fault")
    parser.add_argument("--baselines", type=int, default=8, help="trials of each fault")
    parser.add_argument("--tuning", action="store_true", help="leave out all that is held out")
    parser.add_argument("--each-fault", action="store_true", help="add a row for each")
    parser.add_argument("--all-files", action="store_true", help="the long ones too, but no fault")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    args.runs.mkdir(parents=True, exist_ok=True)
    corpus = open_corpus(KINDS["tsb-ad-m"], args.corpus)
    files = [
        series for series in corpus.series if args.all_files or series.dataset not in LONG_DATASETS
    ]
    templates = {series.name: template(series) for series in files}
    datasets = {series.name: series.dataset for series in files}
    sizes = {series.name: series.size for series in files}

    hidden = [*HELD_OUT_DETECTORS, *HELD_OUT_FAULTS] * args.tuning + FAULTS * args.all_files
    for detector in (name for name in args.detectors if name not in hidden):
        runs = {
            name: {f: [filled(templates[name], **run) for run in file[f]] for f in file}
            for name, file in measured(detector, files, args.runs, not args.all_files).items()
        }
        faults = [f for f in FAULTS if f not in hidden and harm(runs, f) >= HARMFUL]
        held_out = ", held out" * (detector in HELD_OUT_DETECTORS)
        print(f"\n{detector}{held_out}: {len(files)} files, {len(faults)} harmful faults")
        for row, outcomes in study(runs, datasets, sizes, faults, args).items():
            print(f"  {row:36}{share(outcomes)}", flush=True)


if __name__ == "__main__":
    main()
