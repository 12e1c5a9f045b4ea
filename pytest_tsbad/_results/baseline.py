"""The stored baseline: each file's metrics under several seeds."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec

from pytest_tsbad._errors import TsbadError, require_count, require_number
from pytest_tsbad._results import storage
from pytest_tsbad.metrics import METRICS
from pytest_tsbad.protocol import FileResult, Protocol

DIGITS = 5


@dataclass(frozen=True)
class Setup:
    """All that decides a test's figures, apart from the detector and the data."""

    corpus: str
    protocol: Protocol
    transform: str | None = None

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
class StoredFile:
    dataset: str
    fingerprint: str
    positives: int
    counted: bool  # in the aggregates
    metrics: dict[str, tuple[float, ...]]  # one value for each seed


@dataclass(frozen=True)
class Baseline:
    setup: Setup
    seeds: tuple[int, ...]
    files: dict[str, StoredFile]

    def __post_init__(self) -> None:
        if not self.seeds or not self.files:
            raise TsbadError("it has no seeds or no files")
        for name, file in self.files.items():
            require_count(f"{name}: positives", file.positives, int(file.counted))
            if (file.metrics or file.counted) and set(file.metrics) != set(self.metrics):
                raise TsbadError(f"{name} does not have the metrics {', '.join(self.metrics)}")
            for metric, values in file.metrics.items():
                if len(values) != len(self.seeds):
                    raise TsbadError(f"{name} does not have one {metric} for each seed")
                most = 1 if METRICS[metric].bounded else float("inf")
                for value in values:
                    require_number(f"{name}: {metric}", value, 0, most)

    @property
    def metrics(self) -> tuple[str, ...]:
        return self.setup.protocol.measured


def stored_file(dataset: str, runs: Sequence[FileResult]) -> StoredFile:
    """One file's entry, from its result under each seed."""
    first = runs[0]
    metrics = {
        name: tuple(round(run.metrics[name], DIGITS) for run in runs) for name in first.metrics
    }
    return StoredFile(dataset, first.fingerprint, first.positives, not first.left_out, metrics)


def dump_baseline(baseline: Baseline) -> str:
    document = storage.builtins(baseline)
    return storage.dump(_with_files(document, storage.flattened))


def load_baseline(path: Path) -> Baseline:
    def build(document: dict[str, Any]) -> Baseline:
        return msgspec.convert(_with_files(document, storage.nested), Baseline)

    return storage.load(path, "baseline", build)


def _with_files(document: Mapping[str, Any], reshape: Any) -> dict[str, Any]:
    return {**document, "files": {name: reshape(file) for name, file in document["files"].items()}}
