"""The gate's statistics: which figures moved by more than the detector's own noise."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Literal

from pytest_tsbad._errors import TsbadError, require_count, require_number
from pytest_tsbad._results.average import average, shortfall, weight
from pytest_tsbad._results.baseline import Baseline
from pytest_tsbad._results.floor import require_honest
from pytest_tsbad.metrics import METRICS
from pytest_tsbad.protocol import DIGITS, FileResult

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
    max_slowdown: float | None = None
    max_memory: float | None = None

    def __post_init__(self) -> None:
        if not self.metrics:
            raise TsbadError("there is no metric to compare")
        for metric in self.metrics:
            require_honest(metric)
        require_count("seeds", self.seeds)
        require_number("sigmas", self.sigmas, 0)
        for name in ("min_file_drop", "min_dataset_drop", "min_aggregate_drop"):
            require_number(name, getattr(self, name), 0, 1)
        for name in ("max_slowdown", "max_memory"):
            if getattr(self, name) is not None:
                require_number(name, getattr(self, name), 1)


@dataclass(frozen=True)
class Change:
    """One figure, beside its baseline. Both are means over the seeds."""

    level: Level
    name: str
    metric: str
    before: float
    after: float
    allowed: float  # the drop that noise explains
    worse: bool
    better: bool
    remark: str = ""  # a few words for the report, where the figures do not tell why it is worse

    @property
    def drop(self) -> float:
        return shortfall(self.metric, self.after, self.before)

    @property
    def limit(self) -> float:
        """The worst value that passes."""
        return self.before + self.allowed * (1 if METRICS[self.metric].lower_is_better else -1)

    def __str__(self) -> str:
        figures = f"before {self.before:.4f}, after {self.after:.4f}, limit {self.limit:.4f}"
        return f"{self.name}: {self.metric} {figures}" + f" ({self.remark})" * bool(self.remark)


@dataclass(frozen=True)
class Limits:
    """Judges results by a baseline that fits them."""

    baseline: Baseline
    tolerance: Tolerance

    @property
    def noisy(self) -> bool:
        """Whether the seed moves any of the baseline's figures."""
        files = self.baseline.files.values()
        return any(rerun != file.metrics for file in files for rerun in file.reruns)

    def file_changes(self, name: str, result: FileResult) -> list[Change]:
        """Called when the file's item ends, so it rests on no other file of the run."""
        least, metrics = self.tolerance.min_file_drop, self._metrics(name, result)
        return [self._change("file", name, m, {name: result}, least) for m in metrics]

    def group_changes(
        self, level: Level, name: str, results: Mapping[str, FileResult]
    ) -> list[Change]:
        """The changes of an average over several files."""
        counted = {member: result for member, result in results.items() if not result.left_out}
        tolerance = self.tolerance
        least = tolerance.min_dataset_drop if level == "dataset" else tolerance.min_aggregate_drop
        metrics = tolerance.metrics if counted else ()
        return [self._change(level, name, metric, counted, least) for metric in metrics]

    def sensitivity(self) -> list[str]:
        """What a save says that the gate can see, and where it is blind."""
        return []

    def sees_nothing(self) -> bool:
        """Whether no detector, however bad, could fail."""
        return False

    def quick_files(self, count: int, sizes: Mapping[str, int]) -> list[str]:
        """The files for `--tsb-ad-quick`, from those that `sizes` gives in bytes."""
        return sorted(sizes, key=lambda name: (sizes[name], name))[:count]

    def _metrics(self, name: str, result: FileResult) -> list[str]:
        stored = self.baseline.files[name]
        return [m for m in self.tolerance.metrics if m in result.metrics and m in stored.metrics]

    def _change(
        self, level: Level, name: str, metric: str, results: Mapping[str, FileResult], least: float
    ) -> Change:
        how = self.baseline.setup.protocol.average
        weights = [weight(result, metric, how) or 1 for result in results.values()]
        befores, afters, variances = [], [], []
        for member, result in results.items():
            stored = self.baseline.files[member]
            old = stored.by_seed(metric)
            new = old if stored.same_scores(result) else result.by_seed(metric)
            befores.append(fmean(old))
            afters.append(fmean(new))
            variances.append(_variance(old) / len(old) + _variance(new) / len(new))
        before, after = average(befores, weights), average(afters, weights)
        noise = math.hypot(*(w * math.sqrt(v) for w, v in zip(weights, variances, strict=True)))
        least *= 1 if METRICS[metric].bounded else max(1, before)
        allowed = max(least, 10.0**-DIGITS, self.tolerance.sigmas * noise / sum(weights))
        drop = shortfall(metric, after, before)
        return Change(level, name, metric, before, after, allowed, drop > allowed, -drop > allowed)


def _variance(values: Sequence[float]) -> float:
    mean = fmean(values)
    return math.fsum((value - mean) ** 2 for value in values) / max(1, len(values) - 1)
