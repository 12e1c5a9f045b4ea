"""A team's own data as a corpus: text files, Parquet files and DataFrames."""

from __future__ import annotations

import os
import re
import threading
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, get_args
from unicodedata import normalize
from urllib.parse import unquote
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd

from pytest_tsbad._base.errors import TsbadError, require_choice, some
from pytest_tsbad._base.series import Data, Series, Train, as_moment, check_train
from pytest_tsbad.corpus._columns import Roles, read_data, without_gaps
from pytest_tsbad.corpus._demo import demo_corpus
from pytest_tsbad.corpus._files import MAX_FILES, File, absolute, is_zip, list_files, table_files
from pytest_tsbad.corpus._kinds import KINDS
from pytest_tsbad.corpus._listing import Corpus, by_name, counted, guess_kind, kinds_in, open_corpus
from pytest_tsbad.corpus._options import (
    DEFAULT_TRAIN,
    Frame,
    Frames,
    Missing,
    Names,
    Options,
    PathLike,
)
from pytest_tsbad.corpus._readers import count_dims
from pytest_tsbad.corpus._table import Header, Table, header_naming, read_table
from pytest_tsbad.corpus._times import Incident, read_incidents

if TYPE_CHECKING:
    from numpy.typing import NDArray

    Groups = dict[str, NDArray[np.intp]]  # the rows of each series that `by=` finds in a table

# Nobody keeps a series in these, so passing over them needs no word.
_NO_DATA = re.compile(
    r"(readme|licen[cs]e|notice|_success)(\.\w+)?|.*\.(md|rst|pdf|html|png|jpe?g|svg|pyc?|ipynb)",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class _Entry:
    """A series that has been listed. Its parts are files, or its own rows of a DataFrame."""

    name: str
    dataset: str
    size: int
    parts: tuple[Callable[[], Table], ...]
    text_file: File | None = None  # if one header tells its columns


def csv_corpus(
    path: PathLike,
    *,
    root: Path = Path(),
    label: str | None = None,
    anomalous: object = None,
    events: Frame | PathLike | None = None,
    time: Names | None = None,
    dayfirst: bool | None = None,
    timezone: str | None = None,
    by: Names | None = None,
    ignore: Names | None = None,
    keep: Names | None = None,
    train: Train = DEFAULT_TRAIN,
    missing: Missing | None = None,
) -> Corpus:
    """List a team's own files. `path` is one, a folder, a zip or a pattern.

    `label`, `anomalous`, `events`, `time`, `dayfirst`, `timezone`, `by`, `ignore`, `keep`, `train`
    and `missing` are as for `csv_series`. Relative paths start at `root`.
    """
    options = Options(
        label, anomalous, events, time, dayfirst, timezone, by, ignore, keep, train, missing
    )
    return _file_corpus(path, root, options, only_parquet=False)


def frame_corpus(
    source: Frames,
    *,
    root: Path = Path(),
    label: str | None = None,
    anomalous: object = None,
    events: Frame | PathLike | None = None,
    time: Names | None = None,
    dayfirst: bool | None = None,
    timezone: str | None = None,
    by: Names | None = None,
    ignore: Names | None = None,
    keep: Names | None = None,
    train: Train = DEFAULT_TRAIN,
    missing: Missing | None = None,
) -> Corpus:
    """List the series of `source`: a DataFrame, a function that returns one, a mapping, or Parquet.

    `label`, `anomalous`, `events`, `time`, `dayfirst`, `timezone`, `by`, `ignore`, `keep`, `train`
    and `missing` are as for `csv_series`. Relative paths start at `root`.
    """
    options = Options(
        label, anomalous, events, time, dayfirst, timezone, by, ignore, keep, train, missing
    )
    if isinstance(source, str | os.PathLike):
        return _file_corpus(source, root, options, only_parquet=True)
    roles, entries = _roles(options), []
    frames = source if isinstance(source, Mapping) else {"frame": source}
    for key, frame in frames.items():
        name, title = _safe(str(key)), f"the DataFrame {key!r}" if frames is source else "DataFrame"
        part = partial(_frame_table, frame, title)
        if not roles.by:
            size = 0 if callable(frame) else 8 * part().frame.size
            entries.append(_Entry(name, "frames", size, (part,)))
            continue
        table = part()
        # Split at once, so that a series takes only its own rows to a worker process.
        for value, rows in _groups(table, roles).items():
            own = partial(replace, _take(table, rows, value))
            member = f"{name}-{value}" if frames is source else value
            entries.append(_Entry(member, name, 8 * len(rows) * table.frame.shape[1], (own,)))
    if not entries:
        raise TsbadError("the mapping of names to DataFrames is empty")
    series = _series(entries, roles, root, options)
    return Corpus("DataFrames", series, f"{len(series)} series")


def any_corpus(
    path: PathLike, kind: str | None = None, options: Mapping[str, Any] | None = None
) -> Corpus:
    """Whatever `path` holds, for `tsbad` and `pytest_tsbad.run`. The word `demo` is the demo.

    `kind` is a key of `KINDS`, or "csv" for a team's own data, which `options` also imply. Those
    are the keywords for `csv_corpus` that the user gave.
    """
    if kind in KINDS:
        if options:
            raise TsbadError(f"{next(iter(options))} is for a team's own data, not for {kind}")
        return open_corpus(KINDS[kind], path)
    exists = absolute(path).exists()
    if os.fspath(path) == "demo" and not exists:
        return demo_corpus()
    if kind or options or not exists or not kinds_in(absolute(path)):
        return csv_corpus(path, **(options or {}))
    return open_corpus(guess_kind(path), path)


def _roles(options: Options) -> Roles:
    """Check the options at once, as the series load much later."""
    label = options.label
    if options.events is not None:
        if label is not None or options.anomalous is not None:
            raise TsbadError(
                "the labels come from events=, or from label= and anomalous=; not both"
            )
    elif label is None:
        label = "label"
    elif not isinstance(label, str) or not label.strip():
        raise TsbadError(f"label={label!r} must be the name of a column")
    if options.missing is not None:
        require_choice("missing", options.missing, get_args(Missing))
    if options.dayfirst not in (None, True, False):
        raise TsbadError(f"dayfirst={options.dayfirst!r} must be True or False")
    check_train(options.train)
    if (zone := options.timezone) is not None:
        try:
            zone = ZoneInfo(str(zone)).key
        except (KeyError, ValueError, OSError) as error:
            raise TsbadError(
                f"timezone={zone!r} is not the name of a zone, such as 'Europe/Berlin' or 'UTC'"
            ) from error

    by, ignore, keep = (_names(name, getattr(options, name)) for name in ("by", "ignore", "keep"))
    time = None if options.time is None else _names("time", options.time)
    return Roles(label, _listed(options.anomalous), time, options.dayfirst, by, ignore, keep, zone)


def _names(option: str, given: Names | None) -> tuple[str, ...]:
    names = _listed(given)
    if not all(isinstance(name, str) for name in names):
        raise TsbadError(f"{option}={given!r} must be the name of a column, or a list of names")
    return names


def _listed(given: Any) -> tuple[Any, ...]:
    if given is None:
        return ()
    return tuple(given) if isinstance(given, list | tuple | set) else (given,)


def _safe(name: str) -> str:
    """Score files are named after series, on any file system."""
    return re.sub(r"[^\w.@+=-]+", "-", name.strip())


# Listing


def _file_corpus(given: PathLike, root: Path, options: Options, only_parquet: bool) -> Corpus:
    roles, path = _roles(options), absolute(given, root)
    if not path.exists() and re.search(r"[*?[]", str(path)):
        folder = next(parent for parent in path.parents if parent.exists())
        matches = folder.glob(str(path.relative_to(folder)))
        listed, path = [file for match in matches for file in list_files(match)], folder
    else:
        listed = list_files(path)
    if isinstance(events := options.events, str | os.PathLike):
        listed = [file for file in listed if file.path != absolute(events, root)]
    files = listed
    if path.is_dir() or is_zip(path):
        files = table_files([f for f in listed if f.is_parquet or not only_parquet], also=".dat")
    if not files:
        raise TsbadError(f"{given} holds no {'Parquet' if only_parquet else 'CSV'} files")
    # In the order of their names, with day=2 before day=10.
    files.sort(key=lambda file: re.sub(r"\d+", lambda number: number[0].zfill(30), str(file)))
    title = File(path).stem
    if roles.by:
        entries = _entries_by(files, roles, title)
    elif path.is_dir() and File(path).is_parquet:  # as Spark writes one table
        parts = tuple(partial(_file_table, file, roles) for file in files)
        entries = [_Entry(title, path.parent.name, sum(file.size for file in files), parts)]
    else:
        entries = _file_entries(files, roles, path)
    series = _series(entries, roles, root, options)
    coverage = counted(len(files))
    if len(series) != len(files):
        coverage = f"{len(series)} series in {coverage}"
    others = (file.location.name for file in {*listed} - {*files})
    if passed_over := sorted(name for name in others if not _NO_DATA.fullmatch(name)):
        coverage += f" (not read: {some(passed_over)})"
    return Corpus(path.name, series, coverage)


def _file_entries(files: list[File], roles: Roles, top: Path) -> list[_Entry]:
    """A series for each file. Files that share a name are told apart by their folders."""
    counts, entries = Counter(file.stem.lower() for file in files), []
    for file in files:
        name = file.stem
        if counts[name.lower()] > 1:
            name = "-".join([*file.location.parent.relative_to(top).parts, name])
        parts = (partial(_file_table, file, roles),)
        entries.append(
            _Entry(name, file.folder, file.size, parts, None if file.is_parquet else file)
        )
    return entries


def _entries_by(files: list[File], roles: Roles, dataset: str) -> list[_Entry]:
    """A series for each value of the `by` column, with its rows from all the files."""
    parts, sizes = defaultdict(list), Counter[str]()
    for file in files:
        # Listing happens in every process, also in those that will load nothing.
        keys = _read_parquet(file, roles, only_by=True) if file.is_parquet else None
        groups = _groups(keys, roles) if keys else _grouped(file, roles)[1]
        total = sum(map(len, groups.values()))
        for value, rows in groups.items():
            parts[value].append(partial(_group_table, file, roles, value))
            sizes[value] += file.size * len(rows) // total
    return [_Entry(value, dataset, sizes[value], tuple(parts[value])) for value in parts]


def _series(
    entries: list[_Entry], roles: Roles, root: Path, options: Options
) -> tuple[Series, ...]:
    incidents = _incidents(options.events, roles, root, [entry.name for entry in entries])
    train, series = options.train, []
    if roles.timezone and (moment := as_moment(train)) and not moment.tzinfo:
        train = moment.replace(tzinfo=ZoneInfo(roles.timezone)).isoformat()
    for entry in entries:
        load = partial(_load, entry.parts, roles, incidents[entry.name], train, options.missing)
        file = entry.text_file
        dims = partial(count_dims, file, roles, load) if file else partial(_loaded_dims, load)
        name = _safe(entry.name) if roles.by else entry.name
        one = Series(name, entry.dataset, load, entry.size, count_dims=dims)
        series.append((one, str(file or repr(entry.name))))
    return by_name(series)


def _incidents(
    events: Frame | PathLike | None, roles: Roles, root: Path, names: list[str]
) -> dict[str, list[Incident]]:
    """Each series' incidents, from a table of `start`, `end` and the columns that name it."""
    found: dict[str, list[Incident]] = {name: [] for name in names}
    if events is None:
        return found
    if not isinstance(events, str | os.PathLike):
        table = _frame_table(events, "events=")
    elif (file := File.at(absolute(events, root))).is_parquet:
        table = _read_parquet(file, Roles())
    else:
        header = header_naming(file, "start")
        keys = [i for name in (*roles.by, "series") for i in header.find(name)]
        table = read_table(file, header, [], keys)
    key = ("series",) if table.header.find("series") or not roles.by else roles.by
    if len(names) == 1 and not table.header.find(key[0]):
        groups = {names[0]: np.arange(len(table.frame))}
    else:
        groups = _groups(table, Roles(by=key))
    incidents = read_incidents(table, roles.dayfirst, roles.timezone)
    for name, rows in groups.items():
        if name not in found:
            cause = f"the incident is for {name!r}, but the series are {some(names)}"
            raise table.fault(int(rows[0]), cause)
        found[name] = [incidents[row] for row in rows]
    return found


# Loading


def _load(
    parts: Sequence[Callable[[], Table]],
    roles: Roles,
    incidents: list[Incident],
    train: Train,
    missing: str | None,
) -> Data:
    table = _joined([part() for part in parts])
    if roles.label is None and any(
        i in roles.others(table.header) for i in table.header.find("label")
    ):
        raise TsbadError(
            f"{table.header.source}: has a column 'label', but events= gives the labels; "
            "name it in ignore="
        )
    data = read_data(table, roles, incidents).split(train, table.header.source)
    advice = "; pass missing='fill' or missing='drop' to allow that"
    return without_gaps(table, data, missing, advice)


def _loaded_dims(load: Callable[[], Data]) -> int:
    try:
        return len(load().columns)
    except TsbadError:
        return 0  # so that no `max_dim=` hides a bad series


def _frame_table(frame: Frame, title: str) -> Table:
    return Table.of(frame() if callable(frame) else frame, title)


def _file_table(file: File, roles: Roles) -> Table:
    if file.is_parquet:
        return _read_parquet(file, roles)
    header = header_naming(
        file, next(filter(None, (roles.label, *roles.by, *(roles.time or ()))), None)
    )
    words = [roles.label] if roles.label and roles.anomalous else []
    return read_table(file, header, roles.others(header), [*map(header.only, (*roles.by, *words))])


def _read_parquet(file: File, roles: Roles, only_by: bool = False) -> Table:
    """A folder such as `host=web1` above the file stands for a `by` column, as in Hive's layout."""
    try:
        import pyarrow
        import pyarrow.parquet
    except ImportError as error:
        raise TsbadError(f"{file}: Parquet needs pyarrow: pip install pyarrow") from error
    with file.open_bytes() as stream:
        try:
            source = stream if file.member else str(file.path)  # a path is read without the GIL
            header = Header(str(file), tuple(pyarrow.parquet.read_schema(source).names))
            keys = [header.names[i] for name in roles.by for i in header.find(name)]
            parquet = pyarrow.parquet.ParquetFile(source, read_dictionary=keys)
            cells = parquet.read(keys or header.names[:1] if only_by else None)
            frame = cells.to_pandas(ignore_metadata=only_by, split_blocks=True)
        except pyarrow.ArrowException as error:
            raise TsbadError(f"{file}: cannot be read as Parquet: {error}") from error
    folders = dict(part.split("=", 1) for part in file.location.parent.parts if "=" in part)
    for name in (name for name in roles.by if not header.find(name)):
        if name not in folders:
            header.only(name)
        frame[name] = pd.Categorical.from_codes(
            np.zeros(len(frame), int), pd.Index([unquote(folders[name])])
        )
    return Table.of(frame, str(file))


def _groups(table: Table, roles: Roles) -> Groups:
    columns = [*map(table.header.only, roles.by)]
    keys = table.frame[columns]
    if (empty := (keys.isna() | (keys == "")).to_numpy()).any():
        row, column = divmod(int(empty.argmax()), len(columns))
        raise table.fault(row, f"column {roles.by[column]!r} is empty, so the row has no series")
    # pandas is five times quicker on one categorical column if it may list unused values too.
    indices = keys.groupby(columns, observed=len(columns) > 1, sort=len(columns) == 1).indices
    found = {key: rows for key, rows in indices.items() if len(rows)}
    if len(found) > MAX_FILES:
        raise TsbadError(f"{table.header.source}: by= gives over the limit of {MAX_FILES:,} series")
    spellings = defaultdict(list)
    for key, rows in found.items():
        spellings[tuple(normalize("NFKC", str(cell)).strip() for cell in _listed(key))].append(rows)
    groups = {
        "-".join(key): np.sort(np.concatenate(rows)) if rows[1:] else np.asarray(rows[0])
        for key, rows in spellings.items()
    }
    if len(groups) < len(spellings):
        raise TsbadError(f"{table.header.source}: two series in by={roles.by} have the same name")
    return groups


_tables: dict[tuple[Path, Roles], tuple[int, Table, Groups]] = {}
_reading = threading.Lock()  # `tsbad audit` loads in threads


def _grouped(file: File, roles: Roles) -> tuple[Table, Groups]:
    """A file that holds several series is read once in each process, unless it changes."""
    with _reading:
        key, changed = (file.location, roles), file.path.exists() and file.path.stat().st_mtime_ns
        if key not in _tables or _tables[key][0] != changed:
            table = _file_table(file, roles)
            _tables[key] = changed, table, _groups(table, roles)
        return _tables[key][1:]


def _group_table(file: File, roles: Roles, value: str) -> Table:
    table, groups = _grouped(file, roles)
    if value not in groups:
        raise TsbadError(f"{file}: has changed, and holds no rows of {value!r} any more")
    return _take(table, groups[value], value)


def _take(table: Table, rows: NDArray[np.intp], value: str) -> Table:
    header = replace(table.header, source=f"{table.header.source} ({value})")
    together = rows[-1] - rows[0] < len(rows)  # then a slice has them, without a copy
    frame = table.frame.iloc[rows[0] : rows[-1] + 1] if together else table.frame.take(rows)
    return replace(table, header=header, frame=frame)


def _joined(tables: list[Table]) -> Table:
    """One series' rows from several files."""
    first, *others = tables
    if not others:
        return first
    for other in others:
        if other.header.names != first.header.names:
            raise TsbadError(
                f"{other.header.source}: has the columns {other.header.listed()}, "
                f"but {first.header.source} has {first.header.listed()}"
            )
    starts = np.cumsum([0, *(len(table.frame) for table in tables)])

    def locate(row: int) -> tuple[str, Sequence[str]]:
        which = int(starts.searchsorted(row, "right")) - 1
        return tables[which].locate(tables[which].frame.index[row - starts[which]])

    frame = pd.concat([table.frame for table in tables], ignore_index=True)
    marks = {table.decimal for table in tables} - {None}
    decimal = marks.pop() if len(marks) == 1 else None
    return replace(first, frame=frame, locate=locate, decimal=decimal)
