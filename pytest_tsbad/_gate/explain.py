"""What helps to find the cause of a red run."""

import shlex
from collections.abc import Iterator, Mapping, Sequence

from pytest_tsbad._base.errors import some
from pytest_tsbad._gate.average import shortfall
from pytest_tsbad._gate.baseline import Baseline, Entry
from pytest_tsbad._gate.findings import Finding, note
from pytest_tsbad._gate.limits import Change
from pytest_tsbad._gate.model import Gate
from pytest_tsbad.metrics import METRICS


def what_else_changed(
    old: Baseline, detector: str | None, packages: Mapping[str, str], *, failed: bool
) -> Iterator[Finding]:
    if old.detector and detector and old.detector != detector:
        yield note("other-detector", f"the baseline was saved by {old.detector}, now {detector}")
    upgrades = [
        f"{name} {version} -> {packages[name]}"
        for name, version in sorted(old.packages.items())
        if packages.get(name, version) != version
    ]
    if upgrades and failed:
        yield note("other-packages", f"since the baseline was saved: {some(upgrades, 12)}")


def worst_seed(gate: Gate, change: Change, new: Entry, arguments: Sequence[str]) -> Finding:
    """A file's figure under each seed, and the command for the seed that lost most.

    `arguments` select the file's item and name its corpus.
    """
    name, metric = change.name, change.metric
    before, after = gate.limits.baseline.files[name].reference("file", metric), new.figures[metric]
    drops = [shortfall(metric, v, before[seed % len(before)]) for seed, v in enumerate(after)]
    seed = gate.seed(name, drops.index(max(drops)))
    old, now = (", ".join(map(METRICS[metric].show, values)) for values in (before, after))
    command = shlex.join(["pytest", *arguments, f"--tsb-ad-replay={seed}"])
    replay = f"\nTo run its worst seed alone: {command}" if arguments else ""
    return note("worst-seed", f"{metric} of {name} by seed: {old} -> {now}{replay}")
