"""A baseline: what a detector did on each file, under several seeds."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from statistics import fmean
from typing import Literal

from pytest_tsbad._base.errors import TsbadError, require_count, require_number
from pytest_tsbad._engine.alerts import Alerts
from pytest_tsbad._engine.cost import Cost
from pytest_tsbad._engine.digests import same_probes
from pytest_tsbad._engine.lookahead import LookAhead
from pytest_tsbad._engine.result import DataFacts, FileResult, ScoreFacts
from pytest_tsbad._gate.tolerance import Tolerance
from pytest_tsbad.metrics import METRICS
from pytest_tsbad.metrics._own import Description, describe
from pytest_tsbad.protocol import Protocol

DIGITS = 5  # of a figure in a baseline
LAST_BITS = 1e-3  # how far a figure may move, as a share, while its scores count as the same

Level = Literal["file", "dataset", "aggregate"]
LEVELS: tuple[Level, ...] = ("file", "dataset", "aggregate")
Outcome = Literal["unchanged", "better", "trade-off", "regression", "collapse", "leak"]


@dataclass(frozen=True)
class Outdated:
    """Stored figures that this release measures in another way. Only the loader makes these."""

    metrics: tuple[str, ...]
    how: str  # they were measured, as the end of a sentence
    only_alarms: bool = False  # it matters only for scores that are all 0 or 1


@dataclass(frozen=True)
class Setup:
    """All that decides a test's figures, apart from the detector and the data."""

    corpus: str
    protocol: Protocol
    transform: str | None = None
    outdated: tuple[Outdated, ...] = ()
    # For whoever judges or shows the figures without the code that registers these metrics.
    own_metrics: dict[str, Description] = field(default_factory=dict, hash=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "own_metrics", describe(self.protocol.measured) | self.own_metrics)

    def mismatch(self, now: Setup) -> str | None:
        """How this setup, as one made earlier, differs from `now`. Fingerprints cover the data."""
        steps = self.protocol.differences(now.protocol)
        changes = [(s, getattr(self.protocol, s), getattr(now.protocol, s)) for s in steps]
        changes += [("transform", self.transform, now.transform)]
        for metric in sorted(self.own_metrics.keys() & now.own_metrics.keys()):
            was, new = self.own_metrics[metric], now.own_metrics[metric]
            changes += [(f"{metric}'s {key}", was[key], new[key]) for key in was if key != "title"]
        said = [f"{name} was {old!r} and is {new!r}" for name, old, new in changes if old != new]
        return "; ".join(said) or None

    def __str__(self) -> str:
        return f"protocol {self.protocol}" + (f", {self.transform}" if self.transform else "")


@dataclass(frozen=True)
class Entry:
    """One file in a baseline. The gate judges a run by the entries that it would store."""

    dataset: str
    data: DataFacts
    scores: ScoreFacts
    figures: dict[str, tuple[float, ...]]  # each metric under each seed that was run
    chance_spread: dict[str, tuple[float, float]] = field(default_factory=dict)
    alerts: Alerts | None = None
    look_ahead: LookAhead | None = None
    cost: Cost | None = None
    # Earlier figures on which a limit still rests, since no save has passed that limit.
    held: dict[Level, dict[str, tuple[float, ...]]] = field(default_factory=dict)
    best: dict[str, float] = field(default_factory=dict)  # the means before it lost in trade-offs

    @classmethod
    def of(cls, result: FileResult, dataset: str) -> Entry:
        """Rounded, and with nothing that differs between two runs but the cost."""
        runs = (result.metrics, *result.reruns)
        weights = {m: float(f"{size:.7g}") for m, size in result.data.weights.items()}
        spreads = result.chance_spread.items()
        return cls(
            dataset,
            replace(result.data, weights=weights),
            result.scores,
            {m: tuple(round(run[m], DIGITS) for run in runs) for m in result.metrics},
            {m: (round(mean, 3), round(sd, 3)) for m, (mean, sd) in spreads},
            result.alerts and replace(result.alerts, missed=()),
            result.look_ahead,
            result.cost,
        )

    def reference(self, level: Level, metric: str) -> tuple[float, ...]:
        """What a later run is compared with, alone or as a part of an average."""
        return self.held.get(level, {}).get(metric) or self.figures[metric]

    @property
    def metrics(self) -> dict[str, float]:
        """Under the first seed, as a result's are."""
        return {metric: values[0] for metric, values in self.figures.items()}

    @property
    def means(self) -> dict[str, float]:
        return {metric: fmean(values) for metric, values in self.figures.items()}

    @property
    def seeds(self) -> int:
        """How many were run. A file whose first two seeds agree may have no others."""
        return max(map(len, self.figures.values()), default=1)

    @property
    def varies(self) -> bool:
        return any(len(set(values)) > 1 for values in self.figures.values())


File = FileResult | Entry  # an average or a floor takes either
Entries = Mapping[str, Entry]  # by the name of the file


def same_scores(one: File, other: File) -> bool:
    """Whether their first seeds agree, but for the last bits."""
    ours, theirs = one.metrics, other.metrics
    pairs = [(ours[metric], theirs[metric]) for metric in ours if metric in theirs]
    if one.scores.probes and other.scores.probes:
        return same_probes(one.scores.probes, other.scores.probes) and all(map(alike, pairs))
    if one.scores.digest and other.scores.digest and one.scores.digest != other.scores.digest:
        return False
    return all(round(a, DIGITS) == round(b, DIGITS) for a, b in pairs)


def alike(figures: tuple[float, float]) -> bool:
    return abs(figures[0] - figures[1]) <= LAST_BITS * max(1, abs(figures[0]))


@dataclass(frozen=True)
class LastSave:
    """For whoever reviews the baseline's diff."""

    verdict: Outcome | Literal["first save"]
    reason: str | None = None
    summary: str | None = None
    losses: tuple[str, ...] = ()


@dataclass(frozen=True)
class Baseline:
    setup: Setup
    seeds: tuple[int, ...]
    files: dict[str, Entry]
    shared_seeds: bool = False  # every file had the same seeds, and so the same noise
    module: str | None = None  # of its test, from the baseline's folder
    # The marker's settings, for `tsbad diff`. A run goes by its own.
    tolerance: Tolerance | None = None
    causal: bool | None = None
    detector: str | None = None
    packages: dict[str, str] = field(default_factory=dict)  # the versions of those and of Python
    last_save: LastSave | None = None

    def __post_init__(self) -> None:
        if not self.seeds or not self.files:
            raise TsbadError("it has no seeds or no files")
        for name, file in self.files.items():
            require_count(f"{name}: positives", file.data.positives, 0 if file.data.left_out else 1)
            if any(len(values) != (file.seeds or 1) for values in file.figures.values()):
                raise TsbadError(f"{name} does not have one of each metric for each seed")
            if file.seeds > len(self.seeds):
                raise TsbadError(f"{name} has more figures than there are seeds")
            if not file.data.left_out and set(file.figures) != set(self.metrics):
                raise TsbadError(f"{name} does not have the metrics {', '.join(self.metrics)}")
            if not file.data.weights.keys() <= file.figures.keys():
                raise TsbadError(f"{name} has a weight for a metric that it lacks")
            held = [item for figures in file.held.values() for item in figures.items()]
            for metric, values in [*file.figures.items(), *held]:
                least, most = METRICS[metric].least, METRICS[metric].most
                for value in values:
                    require_number(f"{name}: {metric}", value, least, most)

    @property
    def metrics(self) -> tuple[str, ...]:
        return self.setup.protocol.measured
