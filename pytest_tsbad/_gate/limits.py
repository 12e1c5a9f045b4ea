"""Which figures moved by more than the detector's own noise. docs/gate.md explains the rules."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from statistics import fmean
from typing import Literal

from pytest_tsbad._base.errors import TsbadError, require_count, require_number
from pytest_tsbad._gate.average import average, shortfall
from pytest_tsbad._gate.baseline import DIGITS, Baseline, Entry, same_scores
from pytest_tsbad._gate.floor import require_honest
from pytest_tsbad._gate.paired import Paired, log_odds, variance
from pytest_tsbad.metrics import METRICS

Level = Literal["file", "dataset", "aggregate"]
# Why a figure is worse, where its drop alone does not tell.
Reason = Literal["constant", "chance", "suspects"]
Files = Mapping[str, Entry]

CHANCE_SIGMAS = 3  # random scores get no further than this many of their standard deviations
LOG_ODDS = 0.55  # times `sigmas`: the evidence at which many files that fell fail their group
MOST_SEEDS = 3  # times the baseline's, for a file that may have had a run of bad luck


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

    @property
    def bounds_cost(self) -> bool:
        return bool(self.max_slowdown or self.max_memory)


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
    reason: Reason | None = None
    suspects: tuple[str, ...] = ()  # files that each pass, but together fail this group

    @property
    def drop(self) -> float:
        return shortfall(self.metric, self.after, self.before)

    @property
    def limit(self) -> float:
        """The worst value that passes."""
        return max(0.0, self.before - self.allowed * METRICS[self.metric].sign)

    @property
    def remark(self) -> str:
        """The reason in brackets, to follow a name or a figure."""
        return {
            None: "",
            "constant": " (constant scores)",
            "chance": " (fell to chance)",
            "suspects": f" ({len(self.suspects)} files fell)",
        }[self.reason]

    def __str__(self) -> str:
        values = (self.before, self.after, self.limit)
        shown = (METRICS[self.metric].show(value, 4) for value in values)
        figures = "before {}, after {}, limit {}".format(*shown)
        return f"{self.name}: {self.metric} {figures}{self.remark}"


@dataclass(frozen=True)
class Limits:
    """Judges a run's entries by a baseline that fits them."""

    baseline: Baseline
    tolerance: Tolerance

    @cached_property
    def noisy(self) -> bool:
        """Whether the seed moves any of the baseline's figures."""
        return any(file.varies for file in self.baseline.files.values())

    def file_changes(self, name: str, entry: Entry) -> list[Change]:
        """Called when the file's item ends, so it rests on no other file of the run."""
        changes = [self.change("file", name, m, {name: entry}) for m in self.metrics(name, entry)]
        if not changes or not self._collapsed(name, entry):
            return changes
        # It fails even if its figures rose, as they do for a file that was below chance.
        worst = max(changes, key=lambda change: change.drop)
        return [
            replace(change, worse=True, better=False, reason="constant")
            if change.worse or change is worst
            else replace(change, better=False)
            for change in changes
        ]

    def group_changes(self, level: Level, name: str, entries: Files) -> list[Change]:
        """The changes of an average over several files."""
        changes = [
            self.change(level, name, metric, members)
            for metric in self.tolerance.metrics
            if (members := self.members(metric, entries))
        ]
        if not changes or any(change.worse for change in changes):
            return changes
        if suspects := self._suspects(level, entries):
            worst = max(changes, key=lambda change: change.drop)
            changes[changes.index(worst)] = replace(
                worst, worse=True, better=False, reason="suspects", suspects=suspects
            )
        return changes

    def unchanged(self, name: str, entry: Entry) -> bool:
        """Whether each seed that was run gave the baseline's scores."""
        stored = self.baseline.files[name]
        if not same_scores(stored, entry) or self._collapsed(name, entry):
            return False
        seeds = min(stored.seeds, entry.seeds)
        shared = stored.figures.keys() & entry.figures.keys()
        return all(stored.figures[m][:seeds] == entry.figures[m][:seeds] for m in shared)

    def may_be_unlucky(self, name: str, entry: Entry) -> bool:
        """Whether a file needs another seed, since it fails without its noise having counted.

        Two rules ignore the noise, and seeds that all gave the same figures have not shown it.
        """
        if not self.noisy or entry.seeds >= MOST_SEEDS * len(self.baseline.seeds):
            return False
        changes = (self.change("file", name, m, {name: entry}) for m in self.metrics(name, entry))
        reasons = {change.reason for change in changes if change.worse}
        if not reasons:
            return self._collapsed(name, entry)
        return reasons == {"chance"} or not (entry.varies or self.baseline.files[name].varies)

    def metrics(self, name: str, entry: Entry) -> list[str]:
        """Those by which the file is judged."""
        stored = self.baseline.files[name]
        return [m for m in self.tolerance.metrics if m in entry.figures and m in stored.figures]

    def members(self, metric: str, entries: Files) -> dict[str, Entry]:
        """The files that count in the metric's average."""
        return {
            name: entry
            for name, entry in entries.items()
            if entry.data.counts(metric) and metric in self.metrics(name, entry)
        }

    def change(self, level: Level, name: str, metric: str, entries: Files) -> Change:
        """The change of the files' average. A single file is an average of one."""
        tolerance, how = self.tolerance, self.baseline.setup.protocol.average
        sign = METRICS[metric].sign
        pairs = [self._paired(member, metric, entry) for member, entry in entries.items()]
        # A file that counts in no average is still judged on its own.
        weights = [entry.data.weight(metric, how) or 1 for entry in entries.values()]

        def mean(values: Sequence[float]) -> float:
            return average(values, weights)

        def combined(errors: Sequence[float]) -> float:
            """The error of the average, if the files' errors are independent."""
            parts = sorted(w * error for w, error in zip(weights, errors, strict=True))
            return math.hypot(*parts) / math.fsum(weights)

        def by_seed(files: Sequence[Sequence[float]]) -> list[float]:
            seeds = range(max(map(len, files)))
            return [mean([values[seed % len(values)] for values in files]) for seed in seeds]

        before, after = mean([p.before for p in pairs]), mean([p.after for p in pairs])
        # So that a dataset of one file is no stricter than that file.
        least = combined([_least(tolerance.min_file_drop, metric, p.before) for p in pairs])
        noise = tolerance.sigmas * combined([p.error for p in pairs])
        if level != "file":
            own = tolerance.min_dataset_drop if level == "dataset" else tolerance.min_aggregate_drop
            least = max(least, _least(own, metric, before))
            if self.baseline.shared_seeds:  # a bad seed may be bad for every file at once
                drops = by_seed([p.drops for p in pairs])
                noise = max(noise, tolerance.sigmas * math.sqrt(variance(drops) / len(drops)))
            else:
                noise = min(noise, tolerance.sigmas / 2 * combined([p.sign_error for p in pairs]))
        if not self.noisy and len(self.baseline.seeds) > 1:
            noise = 0  # any noise is the change's own doing, and no excuse for it
        allowed = max(least, noise)
        reason: Reason | None = None
        worse, better = before - after > allowed, after - before > allowed

        # However noisy a figure is, if it beat chance under every seed, it may not fall to chance.
        spreads = [self._chance(member, metric, entry) for member, entry in entries.items()]
        if noise > least and all(spreads):
            means, sds = zip(*filter(None, spreads), strict=True)
            chance = sign * mean(means) + CHANCE_SIGMAS * combined(sds)
            if before - noise < chance < (lowest := min(by_seed([p.old for p in pairs]))):
                allowed = max(least, before - chance)
                # One good seed shows that the others were bad luck.
                all_bad = max(by_seed([p.new for p in pairs])) < (chance + lowest) / 2
                if before - after > allowed and all_bad and not worse:
                    worse, reason = True, "chance"
        before, after = sign * before + 0.0, sign * after + 0.0  # never -0.0
        return Change(level, name, metric, before, after, allowed, worse, better, reason)

    def _suspects(self, level: Level, entries: Files) -> tuple[str, ...]:
        """The files that fell under nearly every seed, if they are too many for luck.

        An average misses them where other files gain, or are noisy and weigh more.
        """
        if self.baseline.shared_seeds or not self.noisy:
            return ()
        odds = {}
        for name, entry in entries.items():
            pairs = {m: self._paired(name, m, entry) for m in self.metrics(name, entry)}
            least = self.tolerance.min_file_drop
            each = [pair.odds(_least(least, metric, pair.before)) for metric, pair in pairs.items()]
            odds[name] = fmean(each or [1])
        datasets = {file.dataset for file in self.baseline.files.values()}
        tries = 1 + len(datasets) if level == "dataset" else 1
        if log_odds(odds.values()) <= LOG_ODDS * self.tolerance.sigmas + math.log(tries):
            return ()
        if any(
            change.worse for name in entries for change in self.file_changes(name, entries[name])
        ):
            return ()  # the run fails already, with a clearer reason
        fallen = sorted((-value, name) for name, value in odds.items() if value > 1)
        return tuple(name for value, name in fallen if value <= fallen[0][0] / 4)

    def _paired(self, name: str, metric: str, entry: Entry) -> Paired:
        stored, direction = self.baseline.files[name], METRICS[metric].sign
        old = [direction * value for value in stored.figures[metric]]
        if self.unchanged(name, entry):
            return Paired(old, old, 0)
        new = [direction * value for value in entry.figures[metric]]
        return Paired(old, new, self._typical[stored.dataset, metric])

    def _collapsed(self, name: str, entry: Entry) -> bool:
        """A series without anomalies cannot collapse: never to raise an alarm is right there."""
        stored = self.baseline.files[name]
        if not entry.scores.constant or not entry.data.positives or stored.scores.constant:
            return False
        # An entry may not say that it was constant, but then its figures cannot have moved.
        return stored.varies or not same_scores(stored, entry)

    def _chance(self, name: str, metric: str, entry: Entry) -> tuple[float, float] | None:
        """The mean and standard deviation of random scores. The baseline may lack them."""
        return self.baseline.files[name].chance_spread.get(metric, entry.chance_spread.get(metric))

    @cached_property
    def _typical(self) -> dict[tuple[str, str], float]:
        """The files' mean variance over the seeds, by dataset and metric."""
        groups: dict[tuple[str, str], list[float]] = {}
        for file in self.baseline.files.values():
            for metric, values in file.figures.items():
                groups.setdefault((file.dataset, metric), []).append(variance(values))
        return {key: fmean(variances) for key, variances in groups.items()}


def scale(metric: str, value: float) -> float:
    """What a drop is a share of: the range 0 to 1, or the value of a metric that has no bound."""
    return 1 if METRICS[metric].bounded else max(1, abs(value))


def _least(share: float, metric: str, value: float) -> float:
    """A minimum drop in the metric's own unit, and never below the baseline's rounding."""
    return max(share * scale(metric, value), 10.0**-DIGITS)
