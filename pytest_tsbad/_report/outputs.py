"""Writing a verdict to the files that pytest's options or a command's ask for."""

from collections.abc import Mapping
from pathlib import Path

from pytest_tsbad._base.errors import counted
from pytest_tsbad._base.files import write_text
from pytest_tsbad._gate.findings import note
from pytest_tsbad._gate.model import RunVerdict
from pytest_tsbad._gate.storage import dump_baseline, dump_results
from pytest_tsbad._report import html, markdown
from pytest_tsbad._report.claims import write_output

RENDERERS = {"json": dump_results, "html": html.render, "markdown": markdown.render}


def write_outputs(verdict: RunVerdict, paths: Mapping[str, Path]) -> None:
    """`paths` is keyed as OUTPUTS is."""
    for kind, path in paths.items():
        write_output(path, kind, RENDERERS[kind](verdict))


def write_baselines(verdict: RunVerdict, root: Path) -> None:
    """Write the baselines that a save has made, and add that to each test's notes."""
    for test_id, judged in verdict.tests.items():
        gate, baseline = verdict.results.tests[test_id].plan.gate, judged.new_baseline
        if gate and baseline:
            write_text(root / gate.path, dump_baseline(baseline))
            seeds = max(file.seeds for file in baseline.files.values())
            size = f"{counted(len(baseline.files), 'file')}, {counted(seeds, 'seed')}"
            judged.findings.append(note("saved", f"saved {gate.path}: {size}. Commit it"))
