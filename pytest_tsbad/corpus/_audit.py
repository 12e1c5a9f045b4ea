"""What a corpus covers, and which of its series would mislead a benchmark."""

from __future__ import annotations

import hashlib
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np
from joblib import cpu_count

from pytest_tsbad import metrics
from pytest_tsbad._base.errors import OneSidedError, TsbadError
from pytest_tsbad._base.series import Series
from pytest_tsbad.corpus._kinds import NAB, dataset_in, number_in, official_files
from pytest_tsbad.corpus._listing import Corpus

EASY_AUC_ROC = 0.99
DENSE_VUS_PR = 0.5
MIN_POSITIVES = 5  # as the `frozen` protocol has it
GAP_STEPS = 3
MAX_THREADS = 4  # each holds a series in memory

UNREADABLE = "Files that cannot be read"
ONE_SIDED = "Not judged, since they lie on one side of train="
MISSING = "Missing official files"
TRAIN_ANOMALIES = "Anomalies inside the train split"
NO_POSITIVES = "No positives after the train split"
FEW_POSITIVES = f"Fewer than {MIN_POSITIVES} positives after it, too few to count in an aggregate"
NO_TIMES = "No column of dates and times, so gaps cannot be found"
GAPS = "Gaps in time"
DUPLICATES = "Duplicate series"
CONSTANT = "Constant columns"
WRONG_FIRST = "A wrong 1st_<N> in the name"
EASY = f"So easy that a one-line z-score reaches an AUC-ROC of {EASY_AUC_ROC}"
DENSE = f"So dense that random scores reach a VUS-PR of {DENSE_VUS_PR}"
CHECKS = (
    UNREADABLE,
    ONE_SIDED,
    MISSING,
    TRAIN_ANOMALIES,
    NO_POSITIVES,
    FEW_POSITIVES,
    NO_TIMES,
    GAPS,
    DUPLICATES,
    CONSTANT,
    WRONG_FIRST,
    EASY,
    DENSE,
)

_Key = TypeVar("_Key", bound=str | int)


@dataclass(frozen=True)
class Share:
    """The part of a corpus in one dataset, or of one dimension."""

    files: int
    official: int | None  # None where the official list does not tell
    rows: int
    positives: int


@dataclass(frozen=True)
class Audit:
    by_dataset: dict[str, Share]
    by_dims: dict[int, Share]
    findings: dict[str, dict[str, str]]  # each of CHECKS -> series name -> what was found


@dataclass(frozen=True)
class _Facts:
    dims: int
    rows: int
    positives: int
    digest: bytes
    findings: dict[str, str]


def audit(corpus: Corpus) -> Audit:
    """Read every series once, and compare a public corpus with its official list."""
    findings: dict[str, dict[str, str]] = {check: {} for check in CHECKS}
    datasets, dims, first_with = defaultdict(list), defaultdict(list), dict[bytes, str]()
    with ThreadPoolExecutor(min(cpu_count(), MAX_THREADS)) as pool:
        for series, facts in zip(corpus.series, pool.map(_inspect, corpus.series), strict=True):
            if isinstance(facts, TsbadError):
                check = ONE_SIDED if isinstance(facts, OneSidedError) else UNREADABLE
                findings[check][series.name] = str(facts)
                continue
            datasets[series.dataset].append(facts)
            dims[facts.dims].append(facts)
            for check, found in facts.findings.items():
                findings[check][series.name] = found
            if (original := first_with.setdefault(facts.digest, series.name)) != series.name:
                findings[DUPLICATES][series.name] = f"the same values as {original}"
    if corpus.kind:
        findings[NO_TIMES] = {}  # only NAB has any
    official = official_files(corpus.kind) if corpus.kind else {}
    present = {series.name for series in corpus.series}
    findings[MISSING] = {name: "" for name in official if name not in present}
    official_datasets = Counter(() if corpus.kind == NAB else map(dataset_in, official))
    official_dims = Counter(file.dims for file in official.values())
    return Audit(_shares(datasets, official_datasets), _shares(dims, official_dims), findings)


def _shares(groups: Mapping[_Key, list[_Facts]], official: Counter[_Key]) -> dict[_Key, Share]:
    return {
        key: Share(
            len(facts := groups.get(key, [])),
            official[key] if official else None,
            sum(one.rows for one in facts),
            sum(one.positives for one in facts),
        )
        for key in sorted({*groups, *official})
    }


def _inspect(listed: Series) -> _Facts | TsbadError:
    series = replace(listed)  # so that the corpus does not keep the data
    try:
        rows, dims = series.values.shape
    except TsbadError as error:
        return type(error)(str(error))  # without the traceback, which holds the data
    digest = hashlib.sha256(f"{rows} {dims}".encode())
    for column in series.values.T:
        digest.update((column + 0.0).data)  # a contiguous copy, in which -0.0 is 0.0
    checks = _label_faults, _gaps, _constant_columns, _too_easy
    findings = dict(found for check in checks for found in check(series))
    return _Facts(dims, rows, int(np.count_nonzero(series.labels)), digest.digest(), findings)


def _label_faults(series: Series) -> Iterator[tuple[str, str]]:
    if early := np.count_nonzero(series.labels[: series.train_end]):
        yield TRAIN_ANOMALIES, f"{early:,} of {series.train_end:,} train rows"
    if (positives := np.count_nonzero(series.test_labels)) < MIN_POSITIVES:
        found = f"{positives or 'none'} in {len(series.test_labels):,} test rows"
        yield FEW_POSITIVES if positives else NO_POSITIVES, found
    named, first = number_in(series.name, "1st"), int(series.labels.argmax())
    if named not in (None, first):
        found = f"the first anomaly is at {first}" if series.labels[first] else "it has no anomaly"
        yield WRONG_FIRST, found


def _gaps(series: Series) -> Iterator[tuple[str, str]]:
    if series.times is None:
        yield NO_TIMES, ""
        return
    times = series.times.astype("datetime64[us]")  # which `item` gives as Python's own types
    steps = np.diff(times)
    usual = np.sort(steps)[len(steps) // 2]
    if count := np.count_nonzero(steps > GAP_STEPS * usual):
        after = str(times[steps.argmax()].item())
        if series.timezone:
            after += " UTC"
        usually = f"{count:,} of over {GAP_STEPS} times the usual step of {usual.item()}"
        yield GAPS, f"{usually}; the longest is {steps.max().item()}, after {after}"


def _constant_columns(series: Series) -> Iterator[tuple[str, str]]:
    at_first = (series.train == series.values[0]).all(axis=0)
    if count := np.count_nonzero(at_first):
        always = np.count_nonzero(at_first & (series.test == series.values[0]).all(axis=0))
        yield CONSTANT, f"{count} of {len(series.columns)} in the train split, {always} throughout"


def _too_easy(series: Series) -> Iterator[tuple[str, str]]:
    labels = series.test_labels
    if not labels.any():
        return
    if labels.all():
        yield DENSE, "every test row is anomalous"
        return
    largest_z = np.zeros(len(labels))
    with np.errstate(all="ignore"):  # values near the largest float overflow
        for train, test in zip(series.train.T, series.test.T, strict=True):
            spread = train.std() if train.min() < train.max() else 1.0
            np.fmax(largest_z, np.abs(test - train.mean()) / spread, out=largest_z)
    if (auc := metrics.auc_roc(labels, np.nan_to_num(largest_z, copy=False))) >= EASY_AUC_ROC:
        yield EASY, f"{auc:.3f}"
    chance = np.random.default_rng(0).random(len(labels))
    vus = metrics.vus_pr(labels, chance, window=metrics.find_window(series.values))
    if vus >= DENSE_VUS_PR:
        yield DENSE, f"{vus:.3f}, with {labels.mean():.0%} of the test rows anomalous"
