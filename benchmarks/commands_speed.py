"""Time `tsbad run`, `evaluate` and `compare` as whole processes.

python benchmarks/commands_speed.py forest data/TSB-AD-M
python benchmarks/commands_speed.py grid data/TSB-AD-M
python benchmarks/commands_speed.py growth data/commands
"""

import argparse
import statistics
import sys
import tempfile
from pathlib import Path

import numpy as np
from processes import TSBAD, pytest_command, timed
from stand_in import many_shapes, write_stand_in

FOREST = "pytest_tsbad.detectors:rcf"
TEST = """
import pytest
from pytest_tsbad.detectors import rcf

@pytest.mark.tsb_ad(protocol="{protocol}")
def test_it(tsb_ad_m_series, tsb_ad):
    tsb_ad.evaluate(rcf())
"""
DETECTOR = "lambda train, test: abs(test).sum(axis=1)"  # next to free, to show what a run adds
FROM_PYTHON = f"import sys, pytest_tsbad; pytest_tsbad.run({DETECTOR}, sys.argv[1])"
COUNTS, ROWS, DIMS, METHODS = (20, 200, 2000), 2000, 8, 40


def forest(corpus, work, repeats=3):
    """The same work through both doors, in turns. The first turn warms the caches."""
    print("| Protocol | pytest -n2 | `tsbad run` | Ratio |\n|---|--:|--:|--:|")
    for protocol in "frozen", "leaderboard":
        (work / "test_it.py").write_text(TEST.format(protocol=protocol))
        run = [TSBAD, "run", FOREST, f"--corpus={corpus}", f"--protocol={protocol}", "-j2"]
        turns = [
            [timed(command, work).seconds for command in (pytest_command(corpus), run)]
            for _ in range(repeats + 1)
        ]
        theirs, ours = map(statistics.median, zip(*turns[1:], strict=True))
        print(f"| `{protocol}` | {theirs:.2f} s | {ours:.2f} s | {ours / theirs:.2f} |", flush=True)


def commands(corpus):
    """In an order in which each finds what it needs."""
    data, paper = f"--corpus={corpus}", "--latex=t.tex --csv=t.csv --diagram=ranks.pdf"
    return {
        "`tsbad run`": [TSBAD, "run", "mine:score", data, "--csv=a.csv", "--json=a.json"],
        "`pytest_tsbad.run`": [sys.executable, "-c", FROM_PYTHON, corpus],
        "`tsbad evaluate`": [TSBAD, "evaluate", "scores", data, "--json=b.json"],
        "`tsbad compare`, two runs": [TSBAD, "compare", "a.json", "b.json"],
        f"`tsbad compare`, {METHODS} published methods, for a paper": [
            TSBAD,
            *f"compare a.json --published=VUS-PR.csv {paper}".split(),
        ],
    }


def growth(folder, work):
    rng, table = np.random.default_rng(0), {}
    (work / "scores").mkdir()
    (work / "mine.py").write_text(f"score = {DETECTOR}")
    for count in COUNTS:
        shapes = many_shapes(count, ROWS, DIMS)
        corpus = write_stand_in(folder / str(count), shapes)
        published = [["file", *(f"Method {number}" for number in range(METHODS))]]
        for name, *_ in shapes:
            np.save(work / "scores" / name, rng.random(ROWS))
            published.append([name, *map(str, rng.random(METHODS))])
        (work / "VUS-PR.csv").write_text("\n".join(map(",".join, published)))
        for name, command in commands(corpus).items():
            seconds, megabytes, _ = timed(command, work)
            table.setdefault(name, []).append(f"{seconds:.1f} s, {megabytes:.0f} MB")
    print(f"| | {' | '.join(f'{count:,} files' for count in COUNTS)} |\n|---|--:|--:|--:|")
    for name, cells in table.items():
        print(f"| {name} | {' | '.join(cells)} |")


def grid(corpus, work):
    for values in "10,20", ",".join(map(str, range(6, 26))):
        command = [TSBAD, "run", FOREST, f"--corpus={corpus}", f"--grid=n_trees={values}"]
        seconds, megabytes, _ = timed(command, work)
        print(f"{values.count(',') + 1} settings: {seconds:.1f} s, {megabytes:.0f} MB", flush=True)


if __name__ == "__main__":
    tables = {table.__name__: table for table in (forest, growth, grid)}
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("table", choices=tables)
    parser.add_argument("folder", type=Path, help="a corpus; for growth, where to write some")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as work:
        tables[args.table](args.folder.resolve(), Path(work))
