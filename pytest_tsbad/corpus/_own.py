"""A team's own data as a corpus: text files, Parquet files and DataFrames."""

from __future__ import annotations

import os
import re
import threading
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, get_args
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd

from pytest_tsbad._base.errors import TsbadError, require_choice, some
from pytest_tsbad._base.series import Data, Series, Train, check_train, is_moment, safe_name
from pytest_tsbad._base.spelling import Spelling
from pytest_tsbad.corpus._columns import Roles, named_like_clock, read_data, without_gaps
from pytest_tsbad.corpus._demo import demo_corpus
from pytest_tsbad.corpus._files import File, absolute, is_zip, list_files, table_files
from pytest_tsbad.corpus._kinds import KINDS
from pytest_tsbad.corpus._listing import Corpus, by_name, counted, guess_kind, kinds_in, open_corpus
from pytest_tsbad.corpus._log import Log, read_logs, within_export
from pytest_tsbad.corpus._options import (
    DEFAULT_TRAIN,
    Frame,
    Frames,
    Missing,
    Names,
    Options,
    PathLike,
)
from pytest_tsbad.corpus._parquet import read_parquet
from pytest_tsbad.corpus._readers import count_dims
from pytest_tsbad.corpus._table import Table, header_naming, read_table

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from pytest_tsbad.corpus._table import Groups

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
    time_format: str | None = None,
    dayfirst: bool | None = None,
    timezone: str | None = None,
    by: Names | None = None,
    columns: Names | None = None,
    ignore: Names | None = None,
    keep: Names | None = None,
    train: Train = DEFAULT_TRAIN,
    missing: Missing | None = None,
) -> Corpus:
    """List a team's own files. `path` is one, a folder, a zip or a pattern.

    `label`, `anomalous`, `events`, `time`, `time_format`, `dayfirst`, `timezone`, `by`, `columns`,
    `ignore`, `keep`, `train` and `missing` are as for `csv_series`.
    Relative paths start at `root`.
    """
    options = Options.among(locals())
    return _file_corpus(path, root, options, only_parquet=False)


def frame_corpus(
    source: Frames,
    *,
    root: Path = Path(),
    label: str | None = None,
    anomalous: object = None,
    events: Frame | PathLike | None = None,
    time: Names | None = None,
    time_format: str | None = None,
    dayfirst: bool | None = None,
    timezone: str | None = None,
    by: Names | None = None,
    columns: Names | None = None,
    ignore: Names | None = None,
    keep: Names | None = None,
    train: Train = DEFAULT_TRAIN,
    missing: Missing | None = None,
) -> Corpus:
    """List the series of `source`: a DataFrame, a function that returns one, a mapping, or Parquet.

    `label`, `anomalous`, `events`, `time`, `time_format`, `dayfirst`, `timezone`, `by`, `columns`,
    `ignore`, `keep`, `train` and `missing` are as for `csv_series`.
    Relative paths start at `root`.
    """
    options = Options.among(locals())
    if isinstance(source, str | os.PathLike):
        return _file_corpus(source, root, options, only_parquet=True)
    roles, entries = _roles(options), []
    frames = source if isinstance(source, Mapping) else {"frame": source}
    if not frames:
        raise TsbadError("the mapping of names to DataFrames is empty")
    for key, frame in frames.items():
        name = safe_name(str(key))
        title = f"the DataFrame {key!r}" if frames is source else "DataFrame"
        part = partial(_frame_table, frame, title)
        if not roles.by:
            size = 0 if callable(frame) else 8 * part().frame.size
            entries.append(_Entry(name, "frames", size, (part,)))
            continue
        table = _joined([part()])
        # Split at once, so that a series takes only its own rows to a worker process.
        for value, rows in _groups(table, roles).items():
            own = partial(replace, _take(table, rows, value))
            member = f"{name}-{value}" if frames is source else value
            entries.append(_Entry(member, name, 8 * len(rows) * table.frame.shape[1], (own,)))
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
    if (form := options.time_format) is not None:
        try:
            pd.to_datetime(["?"], format=form, errors="coerce")
            if "%" not in form:  # pandas has words such as "mixed", under which it guesses
                raise ValueError("it has no directive, such as %Y")
        except (ValueError, TypeError, re.error) as error:
            raise TsbadError(f"time_format={form!r} is no format for strptime: {error}") from None
        if options.events is not None and not re.search("%[YyGcx]", form):  # it would be 1900
            raise TsbadError(
                f"time_format={form!r} has no year, so the incidents of events= cannot be placed. "
                "Add the year to the times"
            )
    if (zone := options.timezone) is not None:
        try:
            zone = ZoneInfo(str(zone)).key
        except (KeyError, ValueError, OSError) as error:
            raise TsbadError(
                f"timezone={zone!r} is not the name of a zone, such as 'Europe/Berlin' or 'UTC'"
            ) from error

    spelling = Spelling(form, options.dayfirst, zone)
    check_train(options.train, spelling)
    lists = [_names(name, getattr(options, name)) for name in ("by", "columns", "ignore", "keep")]
    if options.columns is not None and not options.columns:
        raise TsbadError("columns= names no column")
    time = None if options.time is None else _names("time", options.time)
    by, columns, ignore, keep = lists
    return Roles(label, _listed(options.anomalous), time, spelling, by, columns, ignore, keep)


def _names(option: str, given: Names | None) -> tuple[str, ...]:
    names = _listed(given)
    if not all(isinstance(name, str) for name in names):
        raise TsbadError(f"{option}={given!r} must be the name of a column, or a list of names")
    return names


def _listed(given: Any) -> tuple[Any, ...]:
    if given is None:
        return ()
    return tuple(given) if isinstance(given, list | tuple | set) else (given,)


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
    if any(file.is_parquet for file in listed):
        listed = [file for file in listed if not _is_scaffolding(file, path)]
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


def _is_scaffolding(file: File, top: Path) -> bool:
    """Spark keeps unfinished parts in `_temporary`, and reads no folder that is named so."""
    folders = file.location.parts[len(top.parts) : -1]
    return (file.is_parquet or not file.ending) and any(
        re.fullmatch("_[^=]*", one) for one in folders
    )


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
        keys = read_parquet(file, roles.by, only_by=True) if file.is_parquet else None
        groups = _groups(keys, roles) if keys else _grouped(file, roles)[1]
        total = sum(map(len, groups.values()))
        for value, rows in groups.items():
            parts[value].append(partial(_group_table, file, roles, value))
            sizes[value] += file.size * len(rows) // total
    if not parts:
        raise TsbadError(f"{files[0]}: has no rows, and no other file has any")
    return [_Entry(value, dataset, sizes[value], tuple(parts[value])) for value in parts]


def _series(
    entries: list[_Entry], roles: Roles, root: Path, options: Options
) -> tuple[Series, ...]:
    logs, series = {}, []
    if options.events is not None:
        table = _log_table(options.events, roles, root)
        logs = read_logs(table, [entry.name for entry in entries], roles.by, roles.spelling)
    train, by_time = options.train, is_moment(options.train)
    fleet_end = _FleetEnd(entries, roles) if any(log.named for log in logs.values()) else None
    for entry in entries:
        log = logs.get(entry.name)
        load = partial(_load, entry.parts, roles, log, fleet_end, train, options.missing)
        file = entry.text_file
        dims = partial(count_dims, file, roles, load) if file else partial(_loaded_dims, load)
        name = safe_name(entry.name) if roles.by else entry.name
        one = Series(name, entry.dataset, load, entry.size, count_dims=dims, split_by_time=by_time)
        series.append((one, str(file or repr(entry.name))))
    return by_name(series)


def _log_table(events: Frame | PathLike, roles: Roles, root: Path) -> Table:
    if not isinstance(events, str | os.PathLike):
        return _frame_table(events, "events=")
    if (file := File.at(absolute(events, root))).is_parquet and file.size:
        return read_parquet(file)
    header = header_naming(file, "start")
    return read_table(file, header, [], range(len(header.names)), may_be_empty=True)


# Loading


class _FleetEnd:
    """Gives the last time of any host. That takes a load of each, so it is found when asked for."""

    def __init__(self, entries: list[_Entry], roles: Roles) -> None:
        self.entries, self.roles = entries, roles

    def __call__(self) -> int:
        return self.tick

    @cached_property
    def tick(self) -> int:
        ends, no_log = [0], Log(np.empty((0, 2), np.int64), False, "")
        for entry in self.entries:
            with suppress(TsbadError):  # which that host's own load will raise
                _, data = read_data(_joined([part() for part in entry.parts]), self.roles, no_log)
                assert data.times is not None
                ends.append(data.times.view(np.int64).max())
        return max(ends)

    def __getstate__(self) -> dict[str, int]:
        """A worker process is not sent the other hosts."""
        return {"tick": self.tick}


def _load(
    parts: Sequence[Callable[[], Table]],
    roles: Roles,
    log: Log | None,
    fleet_end: _FleetEnd | None,
    train: Train,
    missing: str | None,
) -> Data:
    table = _joined([part() for part in parts])
    if log and {*table.header.find("label")} & {*roles.wanted(table.header)}:
        raise TsbadError(
            f"{table.header.source}: has a column 'label', but events= gives the labels; "
            "name it in ignore="
        )
    table, data = read_data(table, roles, log)
    if log and data.times is not None:
        log = within_export(log, data.times.view(np.int64).max(), fleet_end)
        data = replace(data, incidents=log.spans.view("datetime64[ns]"))
    data = data.split(train, table.header.source)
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
        return read_parquet(file, roles.by)
    header = header_naming(
        file, next(filter(None, (roles.label, *roles.by, *(roles.time or ()))), None)
    )
    words = [roles.label] if roles.label and roles.anomalous else []
    text = [header.only(name) for name in (*roles.by, *words)]
    if roles.spelling.time_format:  # 010326 would lose its first digit as a number
        clocks = [name for name in header.names if name and named_like_clock(name)]
        text += [i for name in roles.time or clocks[:1] for i in header.find(name)]
    return read_table(file, header, roles.wanted(header), text)


def _groups(table: Table, roles: Roles) -> Groups:
    return {} if table.frame.empty else table.groups([*map(table.header.only, roles.by)])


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
    """One series' rows from several files, some of which Spark may have left empty."""
    source = tables[0].header.source
    tables = [table for table in tables if not table.frame.empty]
    if not tables:
        raise TsbadError(f"{source}: has no rows, or no columns")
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
