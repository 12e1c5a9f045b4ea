"""What a test has to cover, what a run found, and the verdict on it, as plain data."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, TypeVar

from pytest_tsbad._base.errors import some
from pytest_tsbad._base.seeds import SEEDS, series_generator
from pytest_tsbad._engine.result import FileResult
from pytest_tsbad._gate.baseline import Baseline, Entry, Outcome, Setup
from pytest_tsbad._gate.findings import HasFindings
from pytest_tsbad._gate.floor import Floor
from pytest_tsbad._gate.limits import Change, Limits
from pytest_tsbad._gate.stamp import Stamp
from pytest_tsbad._gate.tolerance import Tolerance
from pytest_tsbad.protocol import LEADERBOARD, Protocol

T = TypeVar("T")

# "measured": the test has no floor and no baseline, so nothing could fail.
Status = Literal["failed", "not judged", "passed", "measured"]
# Why a test is not to be judged as a whole, which excuses its missing files.
Withheld = Literal["deselected", "shard", "stopped", "replay"]


@dataclass(frozen=True)
class Gate:
    """A test's baseline, and how this run uses it. It travels with the results."""

    path: str  # from pytest's rootdir
    tolerance: Tolerance
    baseline: Baseline | None = None
    problem: str | None = None  # why the file at `path` cannot be read
    seeds: tuple[int, ...] = ()  # of this run
    shared_seeds: bool = False  # as in `Baseline`
    mode: Literal["check", "save", "accept"] = "check"
    module: str | None = None  # as in `Baseline`
    reason: str | None = None  # for what a save accepts
    merged: Baseline | None = None  # judges a save in the place of one side of a conflict
    renamed: str | None = None  # a `git mv` that would give it a baseline that has lost its test

    @cached_property
    def limits(self) -> Limits:
        assert self.baseline is not None, "ask `misfit` first"
        return Limits(self.merged or self.baseline, self.tolerance)

    @property
    def same_seeds(self) -> bool:
        old = self.baseline
        return old is not None and (old.seeds, old.shared_seeds) == (self.seeds, self.shared_seeds)

    def seed(self, name: str, position: int) -> int:
        """Each file has seeds of its own, so that the files' noise is independent."""
        seed = (self.seeds[0] + position) % SEEDS  # a file may need more than `seeds`
        return seed if self.shared_seeds else int(series_generator(seed, name).integers(SEEDS))


@dataclass(frozen=True)
class Plan:
    """What one test has to cover, and what it is judged by."""

    setup: Setup
    coverage: str  # such as "71 of 200 official files"
    files: dict[str, str]  # the dataset of each file that it expects
    floors: tuple[Floor, ...] = ()
    gate: Gate | None = None
    causal: bool | None = None  # whether no score may depend on later rows. None: as the baseline
    probed: tuple[str, ...] = ()  # the files on which that is tried
    quick: tuple[str, ...] = ()  # the only files to run, under --tsb-ad-quick
    one_sided: dict[str, str] = field(default_factory=dict)  # why each series is not in `files`

    @property
    def protocol(self) -> Protocol:
        return self.setup.protocol

    @property
    def gated(self) -> bool:
        return bool(self.floors or self.gate)

    @property
    def saving(self) -> bool:
        return self.gate is not None and self.gate.mode != "check"

    @property
    def metered(self) -> bool:
        return self.gate is not None and self.gate.tolerance.bounds_cost

    @property
    def gated_metrics(self) -> list[str]:
        compared = self.gate.tolerance.metrics if self.gate else ()
        return list(dict.fromkeys([*(floor.metric for floor in self.floors), *compared]))

    @property
    def main_metric(self) -> str:
        """The one metric to rank by when the user names none."""
        if self.protocol.name == LEADERBOARD.name and "vus_pr" in self.protocol.measured:
            return "vus_pr"
        return (self.gated_metrics or self.protocol.measured)[0]

    def by_dataset(self, files: Mapping[str, T]) -> dict[str, dict[str, T]]:
        groups: dict[str, dict[str, T]] = {}
        for name in sorted(files, key=lambda name: (self.files[name].casefold(), name)):
            groups.setdefault(self.files[name], {})[name] = files[name]
        return groups

    def complete_datasets(self, files: Mapping[str, T]) -> dict[str, dict[str, T]]:
        """Those of which every file is at hand."""
        partial = {dataset for name, dataset in self.files.items() if name not in files}
        return {name: one for name, one in self.by_dataset(files).items() if name not in partial}


@dataclass
class Evaluation:
    """What one test found."""

    plan: Plan
    files: dict[str, FileResult] = field(default_factory=dict)
    failures: dict[str, str] = field(default_factory=dict)  # why a file's item did not pass
    skips: dict[str, str] = field(default_factory=dict)  # the reason, for those that skipped
    withheld: Withheld | None = None
    nodeids: dict[str, str] = field(default_factory=dict)  # by file, to run it again

    @property
    def detector(self) -> str | None:
        return (
            some(sorted({file.detector for file in self.files.values() if file.detector})) or None
        )

    @property
    def entries(self) -> dict[str, Entry]:
        files = sorted(self.files.items())
        return {name: Entry.of(result, self.plan.files[name]) for name, result in files}

    @property
    def missing(self) -> list[str]:
        """The files that should have run, and did not."""
        expected = set(self.plan.quick or self.plan.files)
        return sorted(expected - self.files.keys() - self.failures.keys())

    @property
    def skipped(self) -> str | None:
        """The reason, if every file that ran was skipped."""
        if self.files or self.failures.keys() != self.skips.keys():
            return None
        return min(self.skips.values(), default=None)


@dataclass
class Results(HasFindings):
    """One run of pytest or of `tsbad`, or several shards merged. The findings are no test's."""

    seed: int
    tests: dict[str, Evaluation] = field(default_factory=dict)  # by test id
    shard: tuple[int, int] | None = None  # the I-th of N
    not_run: dict[str, str] = field(default_factory=dict)  # why, by gated test or skipped module
    stamp: Stamp | None = None  # only pytest knows the project
    corpus_options: tuple[str, ...] = ()  # that named its corpora, for a command to run it again


@dataclass
class Verdict(HasFindings):
    """On one test."""

    status: Status = "passed"
    outcome: Outcome | None = None  # if a baseline judged it
    headline: str | None = None  # what changed since the baseline, in one line
    changes: list[Change] = field(default_factory=list)  # against the baseline, largest drop first
    new_baseline: Baseline | None = None  # what a save should write

    def moved(self, level: str, *, worse: bool) -> list[Change]:
        """Each file or dataset that got worse, or only better, by the metric that moved most."""
        largest: dict[str, Change] = {}
        for change in self.changes if worse else reversed(self.changes):
            if change.level == level and (change.worse if worse else change.better):
                largest.setdefault(change.name, change)
        lost = set() if worse else {change.name for change in self.moved(level, worse=True)}
        return [change for name, change in largest.items() if name not in lost]


@dataclass
class RunVerdict(HasFindings):
    """On a whole run. The reports show this, and judge nothing themselves."""

    results: Results
    tests: dict[str, Verdict]
    status: Status = "passed"
