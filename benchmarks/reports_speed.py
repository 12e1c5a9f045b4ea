"""Time `tsbad report` as a whole process, on generated results.

python benchmarks/reports_speed.py
"""

import tempfile
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np
from processes import TSBAD, timed

from pytest_tsbad._engine.result import DataFacts, FileResult, ScoreFacts
from pytest_tsbad._engine.trace import BINS, Band, Trace
from pytest_tsbad._gate.baseline import Baseline, Entry, Setup
from pytest_tsbad._gate.model import Evaluation, Gate, Plan, Results
from pytest_tsbad._gate.storage import dump_results
from pytest_tsbad._gate.tolerance import Tolerance
from pytest_tsbad._gate.verdict import judge
from pytest_tsbad.protocol import FROZEN

COMMAND = "report a.json --html page.html --markdown summary.md"


def generated(count, seed):
    """A run with a baseline that about half its figures miss, and noise for every plot."""
    rng = np.random.default_rng(seed)

    def result():
        figures = dict(zip(FROZEN.measured, rng.random(4).tolist(), strict=True))
        data = DataFacts(100_000, 25, 1000, "0" * 16)
        return FileResult(data, ScoreFacts(), figures, figures, reruns=(figures,) * 4)

    def trace():
        score = Band("score", 0, 1, rng.bytes(BINS), rng.bytes(BINS))
        return Trace(0, 100_000, (rng.random(BINS) < 0.1).tobytes(), (), score)

    datasets = {f"{n:04}_Set{n % 17}_id_{n}_tr_500_1st_900": f"Set{n % 17}" for n in range(count)}
    setup, seeds = Setup("generated", FROZEN), tuple(range(5))
    baseline = Baseline(
        setup, seeds, {name: Entry.of(result(), datasets[name]) for name in datasets}
    )
    gate = Gate("baseline.json", Tolerance(FROZEN.measured), baseline, seeds=seeds)
    files = {name: replace(result(), seconds=0.1, trace=trace()) for name in datasets}
    evaluation = Evaluation(Plan(setup, f"{count} files", datasets, gate=gate), files)
    return Results(seed, {"test": evaluation})


def write_run(count, folder):
    Path(folder, "a.json").write_text(dump_results(judge(generated(count, seed=0))))


def main():
    columns = []
    for count in (200, 2000):
        with tempfile.TemporaryDirectory() as folder:
            # In a process of its own, since a child's peak memory starts at its parent's.
            with ProcessPoolExecutor(1) as pool:
                pool.submit(write_run, count, folder).result()
            command = [TSBAD, *COMMAND.split()]  # it fails, as the generated run did
            seconds, peak, _ = min(timed(command, folder, exit_code=1) for _ in range(2))
            column = [f"{seconds:.2f} s, {peak:.0f} MB"]
            for name in ("a.json", "page.html", "summary.md"):
                column.append(f"{Path(folder, name).stat().st_size / 1000:,.0f} kB")
            columns.append(column)
    titles = [f"`tsbad {COMMAND}`", "results file", "HTML page", "Markdown"]
    print("| | 200 files | 2,000 files |\n|---|--:|--:|")
    for row in zip(titles, *columns, strict=True):
        print(f"| {' | '.join(row)} |")


if __name__ == "__main__":
    main()
