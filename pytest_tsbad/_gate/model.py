"""What a test has to cover, what a run found, and the verdict on it, as plain data."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property, reduce
from typing import Literal

from pytest_tsbad._base.seeds import SEEDS, series_generator
from pytest_tsbad._engine.result import FileResult
from pytest_tsbad._gate.baseline import Baseline, Setup
from pytest_tsbad._gate.floor import Floor
from pytest_tsbad._gate.limits import Change, Limits, Tolerance
from pytest_tsbad.metrics import METRICS
from pytest_tsbad.protocol import LEADERBOARD, Protocol

# "measured": the test has no floor and no baseline, so nothing could fail.
Status = Literal["failed", "not judged", "passed", "measured"]

DESELECTED = "the aggregate item was deselected"
STOPPED = "the run stopped early"
SKIPPED = "Skipped: "  # how pytest begins the reason of a skip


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

    @cached_property
    def limits(self) -> Limits:
        assert self.baseline is not None, "ask `unusable` first"
        return Limits(self.baseline, self.tolerance)

    @property
    def same_seeds(self) -> bool:
        old = self.baseline
        return old is not None and (old.seeds, old.shared_seeds) == (self.seeds, self.shared_seeds)

    def seed(self, name: str, position: int) -> int:
        """Each file has seeds of its own, so that the files' noise is independent."""
        seed = (self.seeds[0] + position) % SEEDS  # a file may need more than `seeds`
        return seed if self.shared_seeds else int(series_generator(seed, name).integers(SEEDS))

    def unusable(self, setup: Setup) -> str | None:
        """Why the baseline cannot judge a run with that setup."""
        if self.baseline is None:
            return self.problem or f"there is no baseline at {self.path}"
        if mismatch := self.baseline.setup.mismatch(setup):
            return f"the baseline {self.path} was made under another protocol: {mismatch}"
        if absent := [name for name in self.tolerance.metrics if name not in self.baseline.metrics]:
            return f"the baseline {self.path} does not hold {', '.join(absent)}"
        outdated = [name for name in self.tolerance.metrics if METRICS[name].needs_threshold]
        if outdated and self.baseline.setup.fitted_threshold and not setup.fitted_threshold:
            return (
                f"the baseline {self.path} holds {', '.join(outdated)} at a threshold that was "
                "chosen on the rows that the detector was fitted on. This release chooses it on "
                "train rows that the detector has not seen, which gives other figures"
            )
        return None

    def misfit(self, name: str, result: FileResult) -> str | None:
        """Why a usable baseline cannot judge that file."""
        baseline = self.limits.baseline
        cause = baseline.misfit(name, result, self.same_seeds)
        cause = cause or baseline.outdated(name, result, self.tolerance.metrics)
        return cause and f"the baseline {self.path} {cause}"


@dataclass(frozen=True)
class Plan:
    """What one test has to cover, and what it is judged by."""

    setup: Setup
    coverage: str  # such as "71 of 200 official files"
    files: dict[str, str]  # the dataset of each file that it expects
    floors: tuple[Floor, ...] = ()
    gate: Gate | None = None
    causal: bool = False  # no score may depend on later rows
    probed: tuple[str, ...] = ()  # the files on which that is tried
    quick: tuple[str, ...] = ()  # the only files to run, under --tsb-ad-quick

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
    def gated_metrics(self) -> list[str]:
        compared = self.gate.tolerance.metrics if self.gate else ()
        return list(dict.fromkeys([*(floor.metric for floor in self.floors), *compared]))

    @property
    def main_metric(self) -> str:
        """The one metric to rank by when the user names none."""
        if self.protocol.name == LEADERBOARD.name and "vus_pr" in self.protocol.measured:
            return "vus_pr"
        return (self.gated_metrics or self.protocol.measured)[0]

    def stored(self, name: str, result: FileResult) -> FileResult | None:
        """The baseline's entry for a file, if that can judge the result."""
        gate = self.gate
        if gate is None or gate.unusable(self.setup) or gate.misfit(name, result):
            return None
        return gate.limits.baseline.files[name]

    def unchanged(self, name: str, result: FileResult) -> FileResult | None:
        """The baseline's entry for a file, if it has the same scores."""
        stored = self.stored(name, result)
        return stored if stored and self.gate and self.gate.limits.unchanged(name, result) else None

    def reusable(self, name: str, result: FileResult) -> FileResult | None:
        """The baseline's entry for a file, if a save would store the same again."""
        stored = self.unchanged(name, result)
        complete = stored and stored.digest and stored.metrics.keys() == result.metrics.keys()
        return stored if complete and self.gate and self.gate.same_seeds else None

    def needs_another_seed(self, name: str, results: Sequence[FileResult]) -> bool:
        """Asked after each of a file's runs, with its result under each seed so far."""
        gate, so_far = self.gate, reduce(FileResult.with_rerun, results)
        if gate is None or not so_far.metrics:
            return False
        if len(results) >= len(gate.seeds):
            return bool(self.stored(name, so_far)) and gate.limits.may_be_unlucky(name, so_far)
        repeats = len(results) == 2 and so_far.same_scores(results[1])
        if self.saving:
            return (not repeats or so_far.constant) and not self.reusable(name, so_far)
        if not self.stored(name, so_far) or self.unchanged(name, so_far):
            return False
        return not repeats or gate.limits.noisy  # a noisy detector may repeat itself by luck


@dataclass
class Evaluation:
    """What one test found."""

    plan: Plan
    files: dict[str, FileResult] = field(default_factory=dict)
    failures: dict[str, str] = field(default_factory=dict)  # why a file's item did not pass
    withheld: str | None = None  # why the whole is not to be judged, which excuses missing files

    @property
    def by_dataset(self) -> dict[str, dict[str, FileResult]]:
        groups: dict[str, dict[str, FileResult]] = {}
        for name in sorted(self.files, key=lambda name: (self.plan.files[name].casefold(), name)):
            groups.setdefault(self.plan.files[name], {})[name] = self.files[name]
        return groups

    @property
    def complete_datasets(self) -> dict[str, dict[str, FileResult]]:
        """Those of which every file passed with a score."""
        scored = self.files.keys() - self.failures.keys()
        partial = {dataset for name, dataset in self.plan.files.items() if name not in scored}
        return {name: group for name, group in self.by_dataset.items() if name not in partial}

    @property
    def missing(self) -> list[str]:
        """The files that should have run, and did not."""
        expected = set(self.plan.quick or self.plan.files)
        return sorted(expected - self.files.keys() - self.failures.keys())

    @property
    def skipped(self) -> str | None:
        """The reason, if every file that ran was skipped."""
        causes = sorted(self.failures.values())
        if self.files or not causes or not all(cause.startswith(SKIPPED) for cause in causes):
            return None
        return causes[0].removeprefix(SKIPPED)


@dataclass
class Results:
    """One run of pytest or of `tsbad`, or several shards merged."""

    seed: int
    tests: dict[str, Evaluation] = field(default_factory=dict)  # by test id
    shard: tuple[int, int] | None = None  # the I-th of N
    problems: list[str] = field(default_factory=list)  # what else failed the run
    notes: list[str] = field(default_factory=list)
    not_run: dict[str, str] = field(default_factory=dict)  # why, by gated test or module


@dataclass
class Verdict:
    """On one test."""

    status: Status = "passed"
    headline: str | None = None  # what changed since the baseline, in one line
    problems: list[str] = field(default_factory=list)  # why it failed; each may span lines
    notes: list[str] = field(default_factory=list)  # what held, and what was not judged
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


@dataclass(frozen=True)
class RunVerdict:
    """On a whole run. The reports show this, and judge nothing themselves."""

    results: Results
    tests: dict[str, Verdict]
    problems: list[str]  # those that belong to no one test
    status: Status
