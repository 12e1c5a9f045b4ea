"""A table of TSB-AD's published results: a row for each file, a column for each method."""

import csv
import math
from dataclasses import dataclass
from pathlib import Path

from pytest_tsbad._errors import TsbadError
from pytest_tsbad.metrics import LEADERBOARD, METRICS
from pytest_tsbad.protocol import FileResult

MAX_BYTES = 16 * 2**20  # the published ones take under 0.3 MiB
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


@dataclass(frozen=True)
class Published:
    metric: str
    methods: list[str]
    values: dict[str, list[float]]  # by file, for each method
    facts: dict[str, dict[str, float]]  # by file

    def fits(self, name: str, file: FileResult) -> bool:
        """Whether that result is of the same data, as far as the table tells."""
        ours = {"ts_len": file.rows, "anomaly_len": file.positives}
        return all(self.facts[name].get(fact, value) == value for fact, value in ours.items())


def load_published(path: Path, metric: str | None) -> Published:
    """The table's metric is told by its name, as in `multi_mergedTable_VUS-PR.csv`, or given."""
    metric = _metric(path, metric)
    (_, header), *rows = _rows(path)
    columns = [name.lower() if name.lower() in ("file", *FACTS) else name for name in header]
    named = list(filter(None, columns))  # a spreadsheet adds columns without a name
    methods = [name for name in named if name not in ("file", *FACTS)]
    if not methods or len(set(named)) < len(named):
        raise TsbadError(f"{path}: each method needs a column, with a name of its own")

    table = Published(metric, methods, {}, {})
    for line, cells in rows:
        where = f"{path}, line {line}"
        if len(cells) != len(columns):
            raise TsbadError(f"{where} has {len(cells)} cells, and the header {len(columns)}")
        row = dict(zip(columns, cells, strict=True))
        if (name := row["file"].removesuffix(".csv")) in table.values:
            raise TsbadError(f"{where} repeats {name}")
        table.values[name] = [_number(row[method], method, where) for method in methods]
        table.facts[name] = {fact: _number(row[fact], fact, where) for fact in FACTS if fact in row}
    return table


def _metric(path: Path, given: str | None) -> str:
    def plain(text: str | None) -> str:
        return str(text).lower().replace("_", "-")

    named = [name for name in LEADERBOARD if plain(METRICS[name].official) in plain(path.stem)]
    if given and named and given not in named:
        raise TsbadError(f"{path} holds {named[0]}, by its name, and --metric is {given}")
    if not given and len(named) != 1:
        raise TsbadError(f"the name of {path} does not tell which metric it holds: give --metric")
    return given or named[0]


def _rows(path: Path) -> list[tuple[int, list[str]]]:
    """The header and each row below it that is not blank, with its line number."""
    if path.stat().st_size > MAX_BYTES:
        raise TsbadError(f"{path} is larger than the limit of {MAX_BYTES >> 20} MiB")
    lines = path.read_text(encoding="utf-8-sig", errors="replace").splitlines()
    for separator in ",;\t":
        try:
            rows = [
                [cell.strip() for cell in row] for row in csv.reader(lines, delimiter=separator)
            ]
        except csv.Error as error:
            raise TsbadError(f"{path} is not a CSV table: {error}") from None
        for top, row in enumerate(rows):
            if len(row) > 1 and "file" in map(str.lower, row):
                return [(line, row) for line, row in enumerate(rows[top:], top + 1) if any(row)]
    raise TsbadError(f"{path} has no header, in UTF-8, with `file` and a column for each method")


def _number(cell: str, column: str, where: str) -> float:
    try:
        number = float(cell)
    except ValueError:
        number = math.nan
    # Rounding takes some published values a hair past 1.
    if not (math.isfinite(number) if column in FACTS else 0 <= number <= 1 + 1e-9):
        wanted = "a number" if column in FACTS else "a number from 0 to 1 with a decimal point"
        raise TsbadError(f"{where}: {column} is {cell!r}, not {wanted}")
    return number
