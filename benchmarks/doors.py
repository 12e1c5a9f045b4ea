"""The commands and options that no other benchmark times, as whole processes on generated files.

    python benchmarks/doors.py data/doors

Each pair of corpora is ten times apart, to show how time and memory grow.
"""

import argparse
import shutil
import tempfile
from pathlib import Path

from processes import TSBAD, pytest_command, timed
from stand_in import many_shapes, write_stand_in

CORPORA = {
    "200 files of 2,000 x 8": many_shapes(200, 2000, 8),
    "2,000 files of 2,000 x 8": many_shapes(2000, 2000, 8),
    "1 file of 600,000 x 2": many_shapes(1, 600_000, 2),
    "1 file of 6,000,000 x 2": many_shapes(1, 6_000_000, 2),
}
TEST = """
import pytest
from rcf_core import RandomCutForest

@pytest.mark.tsb_ad_baseline
def test_it(tsb_ad_m_series, tsb_ad):
    tsb_ad.evaluate(RandomCutForest())
"""


def doors(corpus):
    """Each door's name and command, in an order in which each finds what it needs."""
    outputs = ["--tsb-ad-json=run.json", "--tsb-ad-html=run.html", "--tsb-ad-markdown=run.md"]
    yield "Save a baseline (5 seeds)", pytest_command(corpus, "--tsb-ad-save-baseline")
    yield "Check it", pytest_command(corpus)
    yield "Check it with `--tsb-ad-resume`", pytest_command(corpus, "--tsb-ad-resume")
    yield "Check it with `--tsb-ad-quick=10`", pytest_command(corpus, "--tsb-ad-quick=10")
    yield "Check it, with every output", pytest_command(corpus, *outputs, "--tsb-ad-scores=scores")
    for shard in (1, 2):
        yield (
            None,
            pytest_command(corpus, f"--tsb-ad-shard={shard}/2", f"--tsb-ad-json={shard}.json"),
        )
    yield "`tsbad merge`", [TSBAD, "merge", "1.json", "2.json", "--json=merged.json"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    root = parser.parse_args().folder.resolve()
    table = {}
    for number, shapes in enumerate(CORPORA.values()):
        corpus = write_stand_in(root / str(number), shapes)
        work = Path(tempfile.mkdtemp())
        (work / "test_it.py").write_text(TEST)
        for name, command in doors(corpus):
            timing = timed(command, cwd=work)
            table.setdefault(name, []).append(f"{timing.seconds:.1f} s, {timing.megabytes:.0f} MB")
        shutil.rmtree(work)

    print(f"| | {' | '.join(CORPORA)} |\n|---|{'---:|' * len(CORPORA)}")
    for name, cells in table.items():
        if name:
            print(f"| {name} | {' | '.join(cells)} |")
    print(f"\n`tsbad --help`: {min(timed([TSBAD, '--help']).seconds for _ in range(5)):.3f} s")


if __name__ == "__main__":
    main()
