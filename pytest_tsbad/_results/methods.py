"""The methods that `tsbad compare` lines up: from results, baselines and published tables."""

import csv
import math
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from pytest_tsbad._errors import TsbadError
from pytest_tsbad._results.baseline import Setup
from pytest_tsbad._results.model import Evaluation
from pytest_tsbad._results.storage import load_results_or_baseline
from pytest_tsbad.corpus._files import File, list_files
from pytest_tsbad.corpus._kinds import dataset_in
from pytest_tsbad.metrics import LEADERBOARD as NINE
from pytest_tsbad.metrics import METRICS
from pytest_tsbad.protocol import LEADERBOARD

MAX_TABLE_BYTES = 16 * 2**20  # the published ones take under 0.3 MiB
NAME_COLUMNS = ("file", "filename")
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
# How the leaderboard's tables start their names: Uni_SHADE.csv, Multi_SHADE.csv.
_TRACK = re.compile("^(uni|multi)_", re.IGNORECASE)


@dataclass(frozen=True)
class Entry:
    """One method's figures on one file. What its source does not tell is None or empty."""

    dataset: str
    metrics: Mapping[str, float]
    rows: int | None = None
    positives: int | None = None
    fingerprint: str | None = None
    digest: str | None = None  # of the scores
    chance: Mapping[str, float] = field(default_factory=dict)
    counted: bool = True  # it has enough positives and negatives
    rows_used: int | None = None  # where a table admits to measuring only some of the rows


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
    methods = {name: run_method(run) for name, run in load_results_or_baseline(path).tests.items()}
    return {"" if method.is_baseline else name: method for name, method in methods.items()}


def run_method(run: Evaluation) -> Method:
    plan = run.plan
    files = {
        name: Entry(
            plan.files[name],
            file.metrics,
            file.rows or None,  # a baseline of format 1 has 0
            file.positives,
            file.fingerprint,
            file.digest,
            file.chance,
            counted=not file.left_out,
        )
        for name, file in run.files.items()
    }
    return Method(
        plan.setup,
        files,
        plan.protocol.measured,
        plan.main_metric,
        plan.protocol.window_rule,
        is_baseline=any(file.metrics and not file.chance for file in run.files.values()),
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
            tables = [file for file in tables if file.location.suffix.lower() == ".csv"]
        if not tables:
            raise TsbadError(f"{path} holds no CSV table")
        for table in sorted(tables, key=str):
            methods += _read_table(table, metric).items()
    return methods


def _read_table(table: File, metric: str | None) -> dict[str, Method]:
    """A table has a row for each file, and a column either for each metric or for each method."""
    (_, header), *rows = _rows(table)
    stem = table.location.stem
    known = {_plain(METRICS[name].official): name for name in NINE}
    known |= {_plain(name): name for name in (*FACTS, "aligned_length")}
    known |= dict.fromkeys(NAME_COLUMNS, "file")
    columns = [known.get(_plain(name), name) for name in header]
    named = list(filter(None, columns))  # a spreadsheet adds columns without a name
    others = [name for name in named if name not in known.values()]
    if len(set(named)) < len(named) or not (others or set(named) & set(NINE)):
        raise TsbadError(f"{table}: each method or metric needs a column, with a name of its own")

    # For each method, the column that holds each of its metrics.
    layout = {_TRACK.sub("", stem) or stem: {name: name for name in NINE if name in named}}
    if not any(layout.values()):
        held = _metric_held(table, metric, as_on_leaderboard=set(FACTS) <= set(named))
        layout = {method: {held: method} for method in others}

    entries: dict[str, dict[str, Entry]] = {method: {} for method in layout}
    for line, cells in rows:
        where = f"{table}, line {line}"
        if len(cells) != len(columns):
            raise TsbadError(f"{where} has {len(cells)} cells, and the header {len(columns)}")
        row = dict(zip(columns, cells, strict=True))
        name = row["file"].removesuffix(".csv")
        length, positives, used = (
            _count(row[fact], fact, where) if fact in row else None
            for fact in ("ts_len", "anomaly_len", "aligned_length")
        )
        for method, holders in layout.items():
            if name in entries[method]:
                raise TsbadError(f"{where} repeats {name}")
            figures = {
                key: _figure(row[column], column, where)
                for key, column in holders.items()
                if row[column].lower() not in ("", "nan")  # as the official code gives at times
            }
            entries[method][name] = Entry(
                dataset_in(name), figures, length, positives, rows_used=used
            )

    return {
        method: Method(
            Setup("", LEADERBOARD),
            entries[method],
            tuple(holders),
            "vus_pr" if "vus_pr" in holders else next(iter(holders)),
            window_rule="1.5" if "mergedtable" in stem.lower() else None,
            table=stem,
        )
        for method, holders in layout.items()
    }


def _plain(text: str | None) -> str:
    return str(text).lower().replace("_", "-")


def _metric_held(table: File, given: str | None, as_on_leaderboard: bool) -> str:
    """The metric in a table of methods, as in `multi_mergedTable_VUS-PR.csv`."""
    stem = table.location.stem
    named = [name for name in NINE if _plain(METRICS[name].official) in _plain(stem)]
    if not named and as_on_leaderboard and _TRACK.match(stem):
        return "vus_pr"  # by which the leaderboard ranks
    if given and (given in named or not named):
        return given
    if len(named) != 1:
        raise TsbadError(f"the name of {table} does not tell which metric it holds: give --metric")
    return named[0]


def _rows(table: File) -> list[tuple[int, list[str]]]:
    """The header and each row below it that is not blank, with its line number."""
    if table.size > MAX_TABLE_BYTES:
        raise TsbadError(f"{table} is larger than the limit of {MAX_TABLE_BYTES >> 20} MiB")
    with table.open() as text:
        lines = text.read().splitlines()
    for separator in ",;\t":
        try:
            rows = [
                [cell.strip() for cell in row] for row in csv.reader(lines, delimiter=separator)
            ]
        except csv.Error as error:
            raise TsbadError(f"{table} is not a CSV table: {error}") from None
        for top, row in enumerate(rows):
            if len(row) > 1 and set(NAME_COLUMNS) & set(map(str.lower, row)):
                return [(line, row) for line, row in enumerate(rows[top:], top + 1) if any(row)]
    raise TsbadError(f"{table} has no header, in UTF-8, with `file` and a column for each method")


def _number(cell: str) -> float:
    try:
        return float(cell)
    except ValueError:
        return math.nan


def _count(cell: str, column: str, where: str) -> int:
    if not (_number(cell) >= 1 and _number(cell).is_integer()):
        raise TsbadError(f"{where}: {column} is {cell!r}, not a number of rows")
    return int(_number(cell))


def _figure(cell: str, column: str, where: str) -> float:
    if not 0 <= _number(cell) <= 1 + 1e-9:  # rounding takes some published values a hair past 1
        raise TsbadError(
            f"{where}: {column} is {cell!r}, not a number from 0 to 1 with a decimal point"
        )
    return _number(cell)
