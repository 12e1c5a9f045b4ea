"""The regression gate: how far a figure may fall below its baseline, and which ones did."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean
from typing import Literal

from pytest_tsbad._errors import TsbadError, require_count, require_number
from pytest_tsbad._results.average import average, shortfall, weight
from pytest_tsbad._results.baseline import DIGITS, Baseline, Setup
from pytest_tsbad._results.floor import require_honest
from pytest_tsbad.metrics import METRICS
from pytest_tsbad.protocol import FileResult

Level = Literal["file", "dataset", "aggregate"]


@dataclass(frozen=True)
class Tolerance:
    """The settings of the `tsb_ad_baseline` marker."""

    metrics: tuple[str, ...]
    seeds: int = 5
    sigmas: float = 7.0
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
    def cannot_fail(self) -> bool:
        return METRICS[self.metric].bounded and self.limit <= 0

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
        stored, after = self._stored.files[name], result.metrics
        return [
            Change("file", name, m, fmean(stored.metrics[m]), after[m], self._allowed[name, m])
            for m in self.tolerance.metrics
            if after
        ]

    def group_changes(
        self, level: Level, name: str, results: Mapping[str, FileResult]
    ) -> list[Change]:
        """The changes of an average over several files."""
        counted = {member: result for member, result in results.items() if not result.left_out}
        files = [self._stored.files[member] for member in counted]
        how = self._stored.setup.protocol.average
        weights = [weight(result.positives, how) for result in counted.values()]
        tolerance = self.tolerance
        least = tolerance.min_dataset_drop if level == "dataset" else tolerance.min_aggregate_drop
        changes = []
        for metric in tolerance.metrics if counted else ():
            per_file = (file.metrics[metric] for file in files)
            per_seed = [average(values, weights) for values in zip(*per_file, strict=True)]
            # What the files may lose, were their noise independent. So a dataset of one file is
            # no stricter than that file.
            shares = (w * self._allowed[n, metric] for n, w in zip(counted, weights, strict=True))
            allowed = max(
                _scaled(least, metric, per_seed),
                tolerance.sigmas * math.sqrt(_variance(per_seed)),
                math.hypot(*shares) / sum(weights),
            )
            after = average([result.metrics[metric] for result in counted.values()], weights)
            changes.append(Change(level, name, metric, fmean(per_seed), after, allowed))
        return changes

    @property
    def _stored(self) -> Baseline:
        assert self.baseline is not None, "ask `unusable` first"
        return self.baseline

    @cached_property
    def _allowed(self) -> dict[tuple[str, str], float]:
        """The drop that noise explains, by file and metric.

        Among hundreds of figures, some vary far too little over five seeds by luck alone. So the
        mean variance of a dataset's files is added to each one's own.
        """
        groups: dict[tuple[str, str], dict[str, tuple[float, ...]]] = {}
        for name, file in self._stored.files.items():
            for metric, values in file.metrics.items():
                groups.setdefault((file.dataset, metric), {})[name] = values
        allowed = {}
        for (_, metric), files in groups.items():
            variances = {name: _variance(values) for name, values in files.items()}
            typical = fmean(variances.values())
            for name, values in files.items():
                least = _scaled(self.tolerance.min_file_drop, metric, values)
                noise = math.sqrt(variances[name] + typical)
                allowed[name, metric] = max(least, self.tolerance.sigmas * noise)
        return allowed


def _scaled(least: float, metric: str, values: Sequence[float]) -> float:
    """A minimum drop in the metric's own unit, and never below the baseline's rounding."""
    scale = 1 if METRICS[metric].bounded else max(1, fmean(values))
    return max(least * scale, 10.0**-DIGITS)


def _variance(values: Sequence[float]) -> float:
    """As `statistics.variance`, which is far slower and refuses a single seed."""
    mean = fmean(values)
    return math.fsum((value - mean) ** 2 for value in values) / max(1, len(values) - 1)
