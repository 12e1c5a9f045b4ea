"""TSB-AD's published tables as rows of the frame."""

import re
from collections.abc import Collection, Iterable
from dataclasses import replace
from pathlib import Path

import pandas as pd

from pytest_tsbad._base.errors import TsbadError
from pytest_tsbad._compare.comparison import NOT_STATED
from pytest_tsbad._gate.baseline import Setup
from pytest_tsbad.corpus._files import File, list_files
from pytest_tsbad.corpus._kinds import dataset_in
from pytest_tsbad.corpus._table import Table, read_cells
from pytest_tsbad.metrics import LEADERBOARD as NINE
from pytest_tsbad.metrics import METRICS
from pytest_tsbad.protocol import LEADERBOARD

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
# The columns that count rows, and their names in the frame.
COUNTS = {
    "ts_len": "rows",
    "anomaly_len": "positives",
    "aligned_length": "rows_used",
    "sliding_window": "window",
}
SUMMARY_ROWS = ("mean", "average", "avg", "median", "total")
# How the leaderboard's tables start their names: Uni_SHADE.csv, Multi_SHADE.csv.
_TRACK = re.compile("^(uni|multi)_", re.IGNORECASE)


def published_methods(paths: Iterable[Path], metric: str | None) -> list[pd.DataFrame]:
    """The rows of each method in the tables, or in each CSV of a folder or zip. Names may repeat.

    `metric` is for a table of methods whose name does not tell what it holds.
    """
    methods = []
    for path in paths:
        files = list_files(path)
        if [file.location for file in files] != [path]:
            files = [file for file in files if file.ending == ".csv"]
        if not files:
            raise TsbadError(f"{path} holds no CSV table")
        for file in sorted(files, key=str):
            methods += [rows for _, rows in _table_rows(file, metric).groupby("method", sort=False)]
    return methods


def _table_rows(file: File, metric: str | None) -> pd.DataFrame:
    """A table has a row for each file, and a column either for each metric or for each method."""
    if file.size > MAX_TABLE_BYTES:
        raise TsbadError(f"{file} is larger than the limit of {MAX_TABLE_BYTES >> 20} MiB")
    table = read_cells(file, "file", "filename")
    known = {_plain(METRICS[name].official): name for name in NINE}
    known |= {_plain(name): name for name in (*FACTS, *COUNTS)}
    known |= {"file": "file", "filename": "file"}
    titles = [known.get(_plain(title), title) for title in table.header.names]
    columns = {title: i for i, title in enumerate(titles) if title}  # pandas' index has none
    metrics = [name for name in NINE if name in columns]
    methods = [title for title in columns if title not in known.values()]
    if len(columns) < sum(map(bool, titles)) or not (metrics or methods):
        raise TsbadError(f"{file}: each method or metric needs a column, with a name of its own")

    if metrics:
        method = _TRACK.sub("", file.stem) or file.stem
        holders = [(method, name, columns[name]) for name in metrics]
    else:
        metrics = [_metric_held(file, metric, columns)]
        holders = [(name, metrics[0], columns[name]) for name in methods]

    summary = table.frame[columns["file"]].str.lower().isin(SUMMARY_ROWS)
    if summary.all():
        raise TsbadError(f"{file}: has no row for a file, only a summary")
    table = replace(table, frame=table.frame[~summary])
    layout = pd.DataFrame(holders, columns=["method", "metric", "column"])
    rows = layout.merge(_file_facts(table, columns), how="cross")
    return rows.assign(
        value=[value for *_, column in holders for value in _figures(table, column)],
        setup=pd.Series([Setup("", LEADERBOARD)] * len(rows)),
        kind="table",
        table=file.stem,
        main_metric="vus_pr" if "vus_pr" in metrics else metrics[0],
        window_rule="1.5" if "mergedtable" in file.stem.lower() else NOT_STATED,
    )


def _plain(text: str | None) -> str:
    return re.sub("[_ ]", "-", str(text).lower())


def _metric_held(table: File, given: str | None, titles: Collection[str]) -> str:
    """The metric in a table of methods, as in `multi_mergedTable_VUS-PR.csv`."""
    stem = table.stem
    named = [name for name in NINE if _plain(METRICS[name].official) in _plain(stem)]
    if not named and set(FACTS) <= set(titles) and _TRACK.match(stem):
        return "vus_pr"  # by which the leaderboard ranks
    if given and (given in named or not named):
        return given
    if len(named) != 1:
        raise TsbadError(f"the name of {table} does not tell which metric it holds: give --metric")
    return named[0]


def _file_facts(table: Table, columns: dict[str, int]) -> pd.DataFrame:
    names = table.frame[columns["file"]].str.removesuffix(".csv")
    _refuse(table, columns["file"], names == "", "which is no name")
    _refuse(table, columns["file"], names.duplicated(), "a second time")
    facts = pd.DataFrame({"file": names, "dataset": names.map(dataset_in)})
    for title, fact in COUNTS.items():
        if title in columns:
            facts[fact] = table.numbers([columns[title]])[:, 0]
            bad = (facts[fact] < 0) | (facts[fact] % 1 != 0)
            _refuse(table, columns[title], bad, "which is not a number of rows")
    if "positives" in facts:
        facts["weight"] = facts["positives"].where(facts["positives"] > 0)
    return facts


def _figures(table: Table, column: int) -> "pd.Series[float]":
    """NaN where a cell is empty or NaN, as the official code gives at times."""
    values = pd.Series(table.numbers([column])[:, 0])
    bad = (values < 0) | (values > 1 + 1e-9)  # some are rounded to a hair past 1
    _refuse(table, column, bad, "which is not from 0 to 1")
    return values


def _refuse(table: Table, column: int, bad: "pd.Series[bool]", cause: str) -> None:
    if bad.any():
        raise table.bad_cell(int(bad.argmax()), column, cause)
