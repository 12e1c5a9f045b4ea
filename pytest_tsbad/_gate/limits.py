"""Which figures moved by more than the detector's own noise. docs/gate.md explains the rules."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from statistics import fmean
from typing import Literal

from pytest_tsbad._gate.average import average, shortfall
from pytest_tsbad._gate.baseline import DIGITS, Baseline, Entries, Entry, Level, alike, same_scores
from pytest_tsbad._gate.paired import Paired, log_odds, variance
from pytest_tsbad._gate.tolerance import MIN_FILE_DROP, Tolerance
from pytest_tsbad.metrics import METRICS

# Why a figure is worse, where its drop alone does not tell.
Reason = Literal["constant", "lead", "chance", "suspects"]

CHANCE_SIGMAS = 3  # random scores get no further than this many of their standard deviations
CLEAR_LEAD = 0.3  # over chance, as a share of the metric's scale
LOG_ODDS = 0.55  # times `sigmas`: the evidence at which many files that fell fail their group
MOST_SEEDS = 3  # times the baseline's, for a file that may have had a run of bad luck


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
    chance: tuple[float, float] | None = None  # the mean and standard deviation of random scores

    @property
    def drop(self) -> float:
        return shortfall(self.metric, self.after, self.before)

    @property
    def limit(self) -> float:
        """The worst value that passes."""
        metric = METRICS[self.metric]
        return min(max(metric.least, self.before - self.allowed * metric.sign), metric.most)

    @property
    def broke(self) -> bool:
        """Whether a file lost what no gain elsewhere can make up for."""
        return self.reason in ("constant", "lead")

    @property
    def collapsed(self) -> bool:
        """Whether the aggregate was above chance, and lost most of that lead to come down to it."""
        # Random scores keep to a rate of false alarms too, so that is no lead.
        if self.level != "aggregate" or not self.chance or METRICS[self.metric].on_false_alarms:
            return False
        before, after = self.leads
        luck = CHANCE_SIGMAS * self.chance[1]
        return self.worse and after <= luck < before and after < before / 2

    @property
    def leads(self) -> tuple[float, float]:
        """Over the mean of random scores, before and after."""
        assert self.chance is not None
        mean = self.chance[0]
        return shortfall(self.metric, mean, self.before), shortfall(self.metric, mean, self.after)

    @property
    def remark(self) -> str:
        """The reason in brackets, to follow a name or a figure."""
        return {
            None: "",
            "constant": " (constant scores)",
            "lead": " (broke)",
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
        if not changes or not self._became_constant(name, entry):
            return _with_lost_lead(changes, self.baseline.files[name].best)
        # It fails even if its figures rose, as they do for a file that was below chance.
        worst = max(changes, key=lambda change: change.drop)
        return [
            replace(change, worse=True, better=False, reason="constant")
            if change.worse or change is worst
            else replace(change, better=False)
            for change in changes
        ]

    def group_changes(self, level: Level, name: str, entries: Entries) -> list[Change]:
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
        if not same_scores(stored, entry) or self._became_constant(name, entry):
            return False
        shared = stored.figures.keys() & entry.figures.keys()
        by_seed = (zip(stored.figures[m], entry.figures[m], strict=False) for m in shared)
        return all(map(alike, chain.from_iterable(by_seed)))

    def may_be_unlucky(self, name: str, entry: Entry) -> bool:
        """Whether a file needs another seed, since it fails without its noise having counted.

        Two rules ignore the noise, and seeds that all gave the same figures have not shown it.
        """
        if not self.noisy or entry.seeds >= MOST_SEEDS * len(self.baseline.seeds):
            return False
        changes = (self.change("file", name, m, {name: entry}) for m in self.metrics(name, entry))
        reasons = {change.reason for change in changes if change.worse}
        if not reasons:
            return self._became_constant(name, entry)
        return reasons == {"chance"} or not (entry.varies or self.baseline.files[name].varies)

    def metrics(self, name: str, entry: Entry) -> list[str]:
        """Those by which the file is judged."""
        stored = self.baseline.files[name]
        return [m for m in self.tolerance.metrics if m in entry.figures and m in stored.figures]

    def members(self, metric: str, entries: Entries) -> dict[str, Entry]:
        """The files that count in the metric's average."""
        return {
            name: entry
            for name, entry in entries.items()
            if entry.data.counts(metric) and metric in self.metrics(name, entry)
        }

    def change(self, level: Level, name: str, metric: str, entries: Entries) -> Change:
        """The change of the files' average. A single file is an average of one."""
        tolerance, how = self.tolerance, self.baseline.setup.protocol.average
        sign = METRICS[metric].sign
        pairs = [self._paired(level, member, metric, entry) for member, entry in entries.items()]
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
        # So that an average of one file is no stricter than that file. But a marker that gives
        # single files more room may not blind the aggregate.
        share = tolerance.min_file_drop
        if level == "aggregate":
            share = min(share, MIN_FILE_DROP)
        least = combined([_least(share, metric, p.before) for p in pairs])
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
        spread = None
        if all(spreads):
            means, sds = zip(*filter(None, spreads), strict=True)
            spread = mean(means), combined(sds)
        if noise > least and spread:
            chance = sign * spread[0] + CHANCE_SIGMAS * spread[1]
            if before - noise < chance < (lowest := min(by_seed([p.old for p in pairs]))):
                allowed = max(least, before - chance)
                # An average that lies near that line crosses it by luck, and gets no more seeds.
                if level != "file":
                    allowed = max(allowed, min(noise, (before - sign * spread[0]) / 2))
                # One good seed shows that the others were bad luck.
                all_bad = max(by_seed([p.new for p in pairs])) < (chance + lowest) / 2
                if before - after > allowed and all_bad and not worse:
                    worse, reason = True, "chance"
        before, after = sign * before + 0.0, sign * after + 0.0  # never -0.0
        return Change(
            level, name, metric, before, after, allowed, worse, better, reason, (), spread
        )

    def _suspects(self, level: Level, entries: Entries) -> tuple[str, ...]:
        """The files that fell under nearly every seed, if they are too many for luck.

        An average misses them where other files gain, or are noisy and weigh more.
        """
        if self.baseline.shared_seeds or not self.noisy:
            return ()
        odds = {}
        for name, entry in entries.items():
            if any(change.worse for change in self.file_changes(name, entry)):
                continue  # its loss counts as it is
            pairs = {m: self._paired(level, name, m, entry) for m in self.metrics(name, entry)}
            least = self.tolerance.min_file_drop
            each = [pair.odds(_least(least, metric, pair.before)) for metric, pair in pairs.items()]
            odds[name] = fmean(each or [1])
        datasets = {file.dataset for file in self.baseline.files.values()}
        tries = 1 + len(datasets) if level == "dataset" else 1
        if log_odds(odds.values()) <= LOG_ODDS * self.tolerance.sigmas + math.log(tries):
            return ()
        fallen = sorted((-value, name) for name, value in odds.items() if value > 1)
        return tuple(name for value, name in fallen if value <= fallen[0][0] / 4)

    def _paired(self, level: Level, name: str, metric: str, entry: Entry) -> Paired:
        stored, direction = self.baseline.files[name], METRICS[metric].sign
        old = [direction * value for value in stored.reference(level, metric)]
        now = stored if self.unchanged(name, entry) else entry  # that has every seed
        new = [direction * value for value in now.figures[metric]]
        same = now is stored and new == old
        return Paired(old, new, 0 if same else self._typical[stored.dataset, metric])

    def _became_constant(self, name: str, entry: Entry) -> bool:
        """A series without anomalies cannot break so: never to raise an alarm is right there."""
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
            for metric in file.figures:
                values = file.reference("file", metric)
                groups.setdefault((file.dataset, metric), []).append(variance(values))
        return {key: fmean(variances) for key, variances in groups.items()}


def _with_lost_lead(changes: list[Change], best: Mapping[str, float]) -> list[Change]:
    """Mark a file's losses if it lost three quarters of its clear leads over chance, together."""
    before = after = 0.0
    for change in (replace(one, before=best.get(one.metric, one.before)) for one in changes):
        size = scale(change.metric, change.chance[0]) if change.chance else 0
        if change.chance and change.leads[0] > max(
            CLEAR_LEAD * size, CHANCE_SIGMAS * change.chance[1]
        ):
            before += change.leads[0] / size
            after += change.leads[1] / size
    if not before or after >= before / 4:
        return changes
    return [replace(one, reason="lead") if one.worse else one for one in changes]


def scale(metric: str, value: float) -> float:
    """What a drop is a share of: the range 0 to 1, or the value of a metric that has no bound."""
    return 1 if METRICS[metric].bounded else max(1, abs(value))


def _least(share: float, metric: str, value: float) -> float:
    """A minimum drop in the metric's own unit, and never below the baseline's rounding."""
    return max(share * scale(metric, value), 10.0**-DIGITS)
