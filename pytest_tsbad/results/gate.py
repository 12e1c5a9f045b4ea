"""The regression gate: how far a figure may fall below its baseline, and which ones did."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from pytest_tsbad.errors import TsbadError, require_count, require_number
from pytest_tsbad.metrics import METRICS
from pytest_tsbad.protocol import FileResult
from pytest_tsbad.results.average import average, shortfall
from pytest_tsbad.results.baseline import Baseline, Setup
from pytest_tsbad.results.floor import require_honest

Level = Literal["file", "dataset", "aggregate"]


@dataclass(frozen=True)
class Tolerance:
    """The settings of the `tsb_ad_baseline` marker."""

    metrics: tuple[str, ...]
    seeds: int = 5
    sigmas: float = 6.0
    min_file_drop: float = 0.02
    min_dataset_drop: float = 0.01
    min_aggregate_drop: float = 0.005

    def __post_init__(self) -> None:
        if not self.metrics:
            raise TsbadError("there is no metric to compare")
        for metric in self.metrics:
            require_honest(metric)
        require_count("seeds", self.seeds)
        require_number("sigmas", self.sigmas, 0)
        for name in ("min_file_drop", "min_dataset_drop", "min_aggregate_drop"):
            require_number(name, getattr(self, name), 0, 1)


@dataclass(frozen=True)
class Change:
    """One figure, beside its baseline."""

    level: Level
    name: str
    metric: str
    before: float  # the mean over the baseline's seeds
    after: float
    allowed: float  # the drop that noise explains

    @property
    def drop(self) -> float:
        return shortfall(self.metric, self.after, self.before)

    @property
    def limit(self) -> float:
        """The worst value that passes."""
        return self.before + self.allowed * (1 if METRICS[self.metric].lower_is_better else -1)

    @property
    def worse(self) -> bool:
        return self.drop > self.allowed

    @property
    def better(self) -> bool:
        return -self.drop > self.allowed

    def __str__(self) -> str:
        return (
            f"{self.name}: {self.metric} before {self.before:.4f}, after {self.after:.4f}, "
            f"limit {self.limit:.4f}"
        )


@dataclass(frozen=True)
class Gate:
    """A test's baseline and tolerance. It travels with the results, for `tsbad merge`."""

    path: str  # from pytest's rootdir
    tolerance: Tolerance
    baseline: Baseline | None = None
    problem: str | None = None  # why there is no baseline to judge by

    def unusable(self, setup: Setup) -> str | None:
        """Why this baseline cannot judge a run with that setup."""
        if self.baseline is None:
            return self.problem or f"there is no baseline at {self.path}"
        if mismatch := self.baseline.setup.mismatch(setup):
            return f"the baseline {self.path} was made under another protocol: {mismatch}"
        if absent := [name for name in self.tolerance.metrics if name not in self.baseline.metrics]:
            return f"the baseline {self.path} does not hold {', '.join(absent)}"
        return None

    def unknown(self, name: str, result: FileResult) -> str | None:
        """Why this baseline cannot judge that file."""
        stored = self._stored.files.get(name)
        if stored is None:
            return f"the baseline {self.path} does not have {name}"
        same_rows = (stored.positives, stored.counted) == (result.positives, not result.left_out)
        same_kind = bool(stored.metrics) == bool(result.metrics)
        if stored.fingerprint != result.fingerprint or not same_rows or not same_kind:
            return (
                f"the baseline {self.path} was made on other data: "
                f"the values, labels or train split of {name} have changed"
            )
        return None

    def file_changes(self, name: str, result: FileResult) -> list[Change]:
        stored = self._stored.files[name]
        return [
            self._change(
                "file", name, metric, stored.metrics[metric], result.metrics[metric], [name]
            )
            for metric in self.tolerance.metrics
            if result.metrics
        ]

    def group_changes(
        self, level: Level, name: str, results: Mapping[str, FileResult]
    ) -> list[Change]:
        """The changes of an average over several files."""
        members = [member for member, result in results.items() if not result.left_out]
        positives = [results[member].positives for member in members]
        how = self._stored.setup.protocol.average
        changes = []
        for metric in self.tolerance.metrics if members else ():
            per_file = [self._stored.files[member].metrics[metric] for member in members]
            per_seed = [average(seed, positives, how) for seed in zip(*per_file, strict=True)]
            after = average([results[member].metrics[metric] for member in members], positives, how)
            changes.append(self._change(level, name, metric, per_seed, after, members))
        return changes

    @property
    def _stored(self) -> Baseline:
        assert self.baseline is not None, "ask `unusable` first"
        return self.baseline

    def _change(
        self,
        level: Level,
        name: str,
        metric: str,
        per_seed: Sequence[float],
        after: float,
        members: Sequence[str],
    ) -> Change:
        before = math.fsum(per_seed) / len(per_seed)
        noise = max(_spread(per_seed), self._expected_spread(metric, members))
        least: float = getattr(self.tolerance, f"min_{level}_drop")
        if not METRICS[metric].bounded:
            least *= max(1, before)  # a delay in rows has no scale of its own
        # A baseline's values are rounded, which must not fail a tolerance of 0.
        allowed = max(least, self.tolerance.sigmas * noise, 1e-5)
        return Change(level, name, metric, before, after, allowed)

    def _expected_spread(self, metric: str, members: Sequence[str]) -> float:
        """The spread of the members' average, were each as noisy as its dataset's typical file.

        Among hundreds of figures, some show far too little spread over five seeds by luck alone.
        """
        files = [self._stored.files[member] for member in members]
        weighted = self._stored.setup.protocol.average == "weighted"
        weights = [file.positives if weighted else 1 for file in files]
        spreads = [
            max(_spread(file.metrics[metric]), self._typical[file.dataset, metric])
            for file in files
        ]
        return math.hypot(*(w * s for w, s in zip(weights, spreads, strict=True))) / sum(weights)

    @cached_property
    def _typical(self) -> dict[tuple[str, str], float]:
        spreads: dict[tuple[str, str], list[float]] = {}
        for file in self._stored.files.values():
            for metric, values in file.metrics.items():
                spreads.setdefault((file.dataset, metric), []).append(_spread(values))
        return {key: math.fsum(group) / len(group) for key, group in spreads.items()}


def _spread(values: Sequence[float]) -> float:
    mean = math.fsum(values) / len(values)
    return math.sqrt(math.fsum((value - mean) ** 2 for value in values) / max(1, len(values) - 1))
