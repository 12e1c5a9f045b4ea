"""A run's results, as plain data."""

from dataclasses import dataclass, field

from pytest_tsbad._results.baseline import Setup
from pytest_tsbad._results.floor import Floor
from pytest_tsbad._results.gate import Gate
from pytest_tsbad._trace import Trace
from pytest_tsbad.protocol import FileResult, Protocol


@dataclass(frozen=True)
class Plan:
    """What one test has to cover, and what it is judged by."""

    setup: Setup
    coverage: str  # such as "71 of 200 official files"
    files: dict[str, str]  # the dataset of each file that it expects
    floors: tuple[Floor, ...] = ()
    gate: Gate | None = None

    @property
    def protocol(self) -> Protocol:
        return self.setup.protocol

    @property
    def judged(self) -> bool:
        return bool(self.floors or self.gate)


@dataclass
class Evaluation:
    """What one test found. A file of the plan that is in neither dict was not selected."""

    plan: Plan
    files: dict[str, FileResult] = field(default_factory=dict)
    failures: dict[str, str] = field(default_factory=dict)  # why a file's item did not pass
    traces: dict[str, Trace] = field(default_factory=dict)
    withheld: str | None = None  # why the aggregate is not to be judged, whatever ran
    skipped: str | None = None  # the reason of a skip marker on the whole test

    @property
    def by_dataset(self) -> dict[str, dict[str, FileResult]]:
        groups: dict[str, dict[str, FileResult]] = {}
        for name in sorted(self.files, key=lambda name: (self.plan.files[name].casefold(), name)):
            groups.setdefault(self.plan.files[name], {})[name] = self.files[name]
        return groups

    @property
    def unselected(self) -> list[str]:
        return sorted(self.plan.files.keys() - self.files.keys() - self.failures.keys())


@dataclass
class Results:
    """One run of pytest, or of `tsbad evaluate`, or several shards merged."""

    seed: int
    tests: dict[str, Evaluation] = field(default_factory=dict)  # by test id
    shard: tuple[int, int] | None = None  # the I-th of N
    problems: list[str] = field(default_factory=list)  # what else failed the run
    notes: list[str] = field(default_factory=list)  # such as tests that lacked their corpus
