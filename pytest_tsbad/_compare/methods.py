"""The methods that `tsbad compare` lines up: from results, baselines and published tables."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING

from pytest_tsbad._base.errors import TsbadError
from pytest_tsbad._engine.result import FileResult
from pytest_tsbad._gate.average import counts, weight
from pytest_tsbad._gate.baseline import Baseline, Setup
from pytest_tsbad._gate.model import Evaluation
from pytest_tsbad._gate.storage import as_evaluation, load_results_or_baseline
from pytest_tsbad.corpus._files import File, list_files
from pytest_tsbad.corpus._kinds import dataset_in
from pytest_tsbad.metrics import LEADERBOARD as NINE
from pytest_tsbad.metrics import METRICS
from pytest_tsbad.protocol import LEADERBOARD

if TYPE_CHECKING:
    from pytest_tsbad.corpus._table import Table

MAX_TABLE_BYTES = 16 * 2**20  # the published ones take under 0.3 MiB
# Columns that describe the file and are no method.
FACTS = (
    "ts_len",
    "anomaly_len",
    "num_anomaly",
    "avg_anomaly_len",
    "anomaly_ratio",
    "point_anomaly",
    "seq_anomaly",
)
SUMMARY_ROWS = ("mean", "average", "avg", "median", "total")
# How the leaderboard's tables start their names: Uni_SHADE.csv, Multi_SHADE.csv.
_TRACK = re.compile("^(uni|multi)_", re.IGNORECASE)


@dataclass(frozen=True)
class Entry:
    """One method's figures on one file. What its source does not tell is None or empty."""

    dataset: str
    metrics: Mapping[str, float]  # of a run, only those in whose averages the file counts
    weights: Mapping[str, float]  # its part in each metric's weighted average
    rows: int | None = None
    positives: int | None = None
    fingerprint: str | None = None
    first_seed: FileResult | None = None
    chance: Mapping[str, float] = field(default_factory=dict)
    # What a few tables admit to:
    rows_used: int | None = None  # if it measured only some of the rows
    window: int | None = None  # of VUS


@dataclass(frozen=True)
class Method:
    """A test's results, a baseline, or a method of a published table."""

    setup: Setup
    files: dict[str, Entry]
    measured: tuple[str, ...]
    main_metric: str
    window_rule: str | None  # None where a table does not tell
    table: str | None = None  # the name of the table that it comes from
    is_baseline: bool = False  # its figures are rounded means over several seeds
    failed: Sequence[str] = ()  # the files that it could not score


def stored_methods(path: Path) -> dict[str, Method]:
    """The methods in a results file, by test id. A baseline's one method has the id ""."""
    stored = load_results_or_baseline(path)
    if isinstance(stored, Baseline):
        return {"": run_method(as_evaluation(stored), stored)}
    return {name: run_method(run) for name, run in stored.tests.items()}


def run_method(run: Evaluation, baseline: Baseline | None = None) -> Method:
    plan = run.plan
    files = {}
    for name, file in run.files.items():
        weights = {m: weight(file, m, "weighted") for m in file.metrics if counts(file, m)}
        files[name] = Entry(
            plan.files[name],
            {metric: file.metrics[metric] for metric in weights},
            weights,
            file.rows or None,  # a baseline of format 1 has 0
            file.positives,
            file.fingerprint,
            baseline.files[name] if baseline else file,
            file.chance,
        )
    return Method(
        plan.setup,
        files,
        plan.protocol.measured,
        plan.main_metric,
        plan.protocol.window_rule,
        is_baseline=baseline is not None,
        failed=sorted(run.failures.keys() - run.files.keys()),
    )


def published_methods(paths: Iterable[Path], metric: str | None) -> list[tuple[str, Method]]:
    """The methods of each table, or of each CSV in a folder or zip. Names may repeat.

    `metric` is for a table of methods whose name does not tell what it holds.
    """
    methods: list[tuple[str, Method]] = []
    for path in paths:
        tables = list_files(path)
        if [file.location for file in tables] != [path]:
            tables = [file for file in tables if file.ending == ".csv"]
        if not tables:
            raise TsbadError(f"{path} holds no CSV table")
        for table in sorted(tables, key=str):
            methods += _read_table(table, metric).items()
    return methods


def _read_table(file: File, metric: str | None) -> dict[str, Method]:
    """A table has a row for each file, and a column either for each metric or for each method."""
    from pytest_tsbad.corpus._table import read_cells  # late: only tables need pandas

    if file.size > MAX_TABLE_BYTES:
        raise TsbadError(f"{file} is larger than the limit of {MAX_TABLE_BYTES >> 20} MiB")
    table = read_cells(file, "file", "filename")
    known = {_plain(METRICS[name].official): name for name in NINE}
    known |= {_plain(name): name for name in (*FACTS, "aligned_length", "sliding_window")}
    known |= {"file": "file", "filename": "file"}
    titles = [known.get(_plain(title), title) for title in table.header.names]
    columns = {title: i for i, title in enumerate(titles) if title}  # pandas' index has none
    others = [title for title in columns if title not in known.values()]
    if len(columns) < sum(map(bool, titles)) or not (others or columns.keys() & NINE):
        raise TsbadError(f"{file}: each method or metric needs a column, with a name of its own")

    # For each method, the column that holds each of its metrics.
    if metrics := {name: columns[name] for name in NINE if name in columns}:
        layout = {_TRACK.sub("", file.stem) or file.stem: metrics}
    else:
        held = _metric_held(file, metric, as_on_leaderboard=columns.keys() >= set(FACTS))
        layout = {method: {held: columns[method]} for method in others}

    summary = table.frame[columns["file"]].str.lower().isin(SUMMARY_ROWS)
    table = replace(table, frame=table.frame[~summary])
    names = table.frame[columns["file"]].str.removesuffix(".csv")
    for bad, cause in (names == "", "which is no name"), (names.duplicated(), "a second time"):
        if bad.any():
            raise table.bad_cell(int(bad.argmax()), columns["file"], cause)
    rows, positives, rows_used, windows = (
        _row_counts(table, columns.get(title))
        for title in ("ts_len", "anomaly_len", "aligned_length", "sliding_window")
    )
    methods, datasets = {}, {name: dataset_in(name) for name in names}
    for method, holders in layout.items():
        entries, figures = {}, _figures(table, holders)
        for i, name in enumerate(datasets):
            weights = dict.fromkeys(holders, positives[i] or 0)
            entries[name] = Entry(
                datasets[name],
                figures[i],
                weights,
                rows[i],
                positives[i],
                rows_used=rows_used[i],
                window=windows[i],
            )
        methods[method] = Method(
            Setup("", LEADERBOARD),
            entries,
            tuple(holders),
            "vus_pr" if "vus_pr" in holders else next(iter(holders)),
            window_rule="1.5" if "mergedtable" in file.stem.lower() else None,
            table=file.stem,
        )
    return methods


def _plain(text: str | None) -> str:
    return re.sub("[_ ]", "-", str(text).lower())


def _metric_held(table: File, given: str | None, as_on_leaderboard: bool) -> str:
    """The metric in a table of methods, as in `multi_mergedTable_VUS-PR.csv`."""
    stem = table.stem
    named = [name for name in NINE if _plain(METRICS[name].official) in _plain(stem)]
    if not named and as_on_leaderboard and _TRACK.match(stem):
        return "vus_pr"  # by which the leaderboard ranks
    if given and (given in named or not named):
        return given
    if len(named) != 1:
        raise TsbadError(f"the name of {table} does not tell which metric it holds: give --metric")
    return named[0]


def _row_counts(table: Table, column: int | None) -> Sequence[int | None]:
    if column is None:
        return [None] * len(table.frame)
    numbers = table.numbers([column])[:, 0]
    if (bad := (numbers < 0) | (numbers % 1 != 0)).any():
        raise table.bad_cell(int(bad.argmax()), column, "which is not a number of rows")
    return [int(number) for number in numbers]


def _figures(table: Table, columns: Mapping[str, int]) -> list[dict[str, float]]:
    """Each row's metrics, less those that are empty or NaN, as the official code gives at times."""
    figures = table.numbers(list(columns.values()))
    for values, column in zip(figures.T, columns.values(), strict=True):
        if (bad := (values < 0) | (values > 1 + 1e-9)).any():  # some are rounded to a hair past 1
            raise table.bad_cell(int(bad.argmax()), column, "which is not from 0 to 1")
    return [
        {metric: value for metric, value in zip(columns, row, strict=True) if not math.isnan(value)}
        for row in figures.tolist()
    ]
