"""A baseline: what a detector did on each file, under several seeds."""

from collections.abc import Collection
from dataclasses import dataclass, replace

from pytest_tsbad._base.errors import TsbadError, require_count, require_number
from pytest_tsbad._engine.digests import same_checksum
from pytest_tsbad._engine.result import DIGITS, FileResult
from pytest_tsbad.metrics import METRICS
from pytest_tsbad.protocol import Protocol


@dataclass(frozen=True)
class Setup:
    """All that decides a test's figures, apart from the detector and the data."""

    corpus: str
    protocol: Protocol
    transform: str | None = None
    fitted_threshold: bool = False  # format 1 chose it on rows that the detector was fitted on

    def mismatch(self, now: "Setup") -> str | None:
        """How this setup, as one made earlier, differs from `now`. Fingerprints cover the data."""
        steps = self.protocol.differences(now.protocol)
        changes = [(s, getattr(self.protocol, s), getattr(now.protocol, s)) for s in steps]
        changes += [("transform", self.transform, now.transform)]
        said = [f"{name} was {old!r} and is {new!r}" for name, old, new in changes if old != new]
        return "; ".join(said) or None

    def __str__(self) -> str:
        return f"protocol {self.protocol}" + (f", {self.transform}" if self.transform else "")


@dataclass(frozen=True)
class Baseline:
    setup: Setup
    seeds: tuple[int, ...]
    files: dict[str, FileResult]  # a file whose first two seeds agree may have no others
    datasets: dict[str, str]  # of each file
    shared_seeds: bool = False  # format 1 gave every file the same seeds, and so the same noise

    def __post_init__(self) -> None:
        if not self.seeds or not self.files or self.files.keys() != self.datasets.keys():
            raise TsbadError("it has no seeds or no files")
        for name, file in self.files.items():
            require_count(f"{name}: positives", file.positives, int(not file.left_out))
            if len(file.reruns) >= len(self.seeds):
                raise TsbadError(f"{name} has more figures than there are seeds")
            for figures in (file.metrics, *file.reruns):
                if not file.left_out and set(figures) != set(self.metrics):
                    raise TsbadError(f"{name} does not have the metrics {', '.join(self.metrics)}")
                if not file.weights.keys() <= figures.keys():
                    raise TsbadError(f"{name} has a weight for a metric that it lacks")
                for metric, value in figures.items():
                    most = 1 if METRICS[metric].bounded else float("inf")
                    require_number(f"{name}: {metric}", value, 0, most)

    @property
    def metrics(self) -> tuple[str, ...]:
        return self.setup.protocol.measured

    def misfit(self, name: str, result: FileResult, same_seeds: bool) -> str | None:
        """Why this baseline cannot judge that file, as the end of a sentence about it."""
        stored = self.files.get(name)
        if stored is None:
            return f"does not have {name}"
        if stored.fingerprint != result.fingerprint:
            return f"was made on other data: the values, labels or train split of {name} changed"
        same_rows = (stored.positives, not stored.left_out) == (
            result.positives,
            not result.left_out,
        )
        # Under other seeds, a transform that draws random numbers rightly gives other data.
        old, new = stored.transform_checksum, result.transform_checksum
        if not same_rows or (same_seeds and old and new and not same_checksum(old, new)):
            return f"was made on other data: the transform of {name} has changed"
        return None

    def outdated(self, name: str, result: FileResult, gated: Collection[str]) -> str | None:
        """As `misfit`, for an entry that format 1 measured in another way."""
        stored = self.files[name]
        if lacking := [m for m in gated if m in result.metrics and m not in stored.metrics]:
            return f"has no {lacking[0]} for {name}: false alarms now count without an incident too"
        # It has no digests. Scores that fell to a constant are a regression, whatever it held.
        smoothed_alarms = not stored.digest and self.setup.protocol.smoothing and result.alarms
        if smoothed_alarms and not result.constant and not stored.same_scores(result):
            return f"smoothed the scores of {name}. They are all 0 or 1, and now judged as given"
        return None


def stored(result: FileResult) -> FileResult:
    """What a baseline keeps of a result: nothing that differs between two runs, but its cost."""

    def rounded(figures: dict[str, float]) -> dict[str, float]:
        return {metric: round(value, DIGITS) for metric, value in figures.items()}

    spread = {m: (round(mean, 3), round(sd, 3)) for m, (mean, sd) in result.chance_spread.items()}
    rounded_weights = {m: float(f"{size:.7g}") for m, size in result.weights.items()}
    return replace(
        result,
        metrics=rounded(result.metrics),
        reruns=tuple(map(rounded, result.reruns)),
        chance={},
        chance_spread=spread,
        seconds=None,
        weights=rounded_weights,
        alerts=result.alerts and replace(result.alerts, missed=()),
        trace=None,
    )
