"""A corpus as a list of series that have not been opened yet."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Literal

from pytest_tsbad.corpus.columns import Roles, find_columns, named_like_clock
from pytest_tsbad.corpus.demo import DEMO, read_demo
from pytest_tsbad.corpus.files import File, is_zip, list_files
from pytest_tsbad.corpus.kinds import KINDS, NAB, TSB_UAD, Kind
from pytest_tsbad.corpus.locate import kinds_in, locate, series_name, tables
from pytest_tsbad.corpus.official import dataset_in, official_files
from pytest_tsbad.errors import TsbadError, require_choice, require_count
from pytest_tsbad.series import Data, Series, train_rows


@dataclass(frozen=True)
class Corpus:
    title: str
    series: tuple[Series, ...]  # sorted by name
    coverage: str  # as in "71 of 200 official files"


def open_corpus(kind: Kind, path: str | os.PathLike[str]) -> Corpus:
    """List a public corpus in a folder, its parent or a zip. A bad file fails when it is loaded."""
    path = _absolute(path)
    files, windows = locate(kind, path)
    series = tuple(_series(kind, name, file, windows) for name, file in _by_name(files))
    return Corpus(kind.title, series, _coverage(kind, series))


def guess_kind(path: str | os.PathLike[str]) -> Kind:
    """The one corpus that `path` holds."""
    kinds = kinds_in(_absolute(path))
    if len(kinds) > 1:
        titles = ", ".join(kind.title for kind in kinds)
        raise TsbadError(f"{path} holds several corpora ({titles}); give the folder or zip of one")
    if not kinds:
        titles = ", ".join(kind.title for kind in KINDS.values())
        raise TsbadError(f"{path} holds no series of a known corpus ({titles}); say which it is")
    return kinds[0]


def csv_corpus(
    path: str | os.PathLike[str],
    *,
    label: str = "label",
    time: str | Sequence[str] | None = None,
    train: float = 0.2,
    missing: Literal["drop", "fill"] | None = None,
    ignore: str | Sequence[str] = (),
) -> Corpus:
    """List a team's own CSVs: one file, a folder or a zip. Each folder is a dataset."""
    if not isinstance(label, str) or not label.strip():
        raise TsbadError(f"label={label!r} must be the name of a column")
    roles = Roles(label, None if time is None else _names("time", time), _names("ignore", ignore))
    if missing is not None:
        require_choice("missing", missing, ("drop", "fill"))
    if isinstance(train, int):
        require_count("train", train)
    train_rows(train, 2**62, "train")  # refuses at once what no file could satisfy
    path = _absolute(path)
    files = list_files(path)
    if path.is_dir() or is_zip(path):
        files = tables(files)
    if not files:
        raise TsbadError(f"{path} holds no CSV files")
    series = []
    for name, file in _by_name(files):
        load = partial(_read, "read_own", file, roles, train, missing)
        dims = partial(_count_dims, file, roles, load)
        series.append(Series(name, _folder(file), load, file.size, count_dims=dims))
    return Corpus(path.name, tuple(series), _files(len(series)))


def demo_corpus() -> Corpus:
    """A small generated corpus in TSB-AD-M's format."""
    series = tuple(
        Series(
            demo.name,
            demo.dataset,
            partial(read_demo, demo),
            size=demo.rows * demo.dims * 6,
            split=demo.split,
            count_dims=partial(int, demo.dims),
        )
        for demo in DEMO
    )
    return Corpus("TSB-AD-M demo", series, f"{len(series)} synthetic series, not real data")


def _names(option: str, given: object) -> tuple[str, ...]:
    names = tuple(given) if isinstance(given, list | tuple) else (given,)
    if not all(isinstance(name, str) for name in names):
        raise TsbadError(f"{option}={given!r} must be the name of a column, or a list of names")
    return names


def _absolute(path: str | os.PathLike[str]) -> Path:
    """Series load later, when a test may have changed the working directory."""
    path = Path(path).expanduser()
    return path.resolve() if ".." in path.parts else path.absolute()


def _read(reader: str, *arguments: object) -> Data:
    """Call a function of `readers`, which imports NumPy and pandas."""
    data: Data = getattr(import_module("pytest_tsbad.corpus.readers"), reader)(*arguments)
    return data


def _series(kind: Kind, name: str, file: File, windows: File | None) -> Series:
    official = official_files(kind).get(name)
    dataset, dims = _folder(file), partial(int, official.dims if official else 1)
    if kind == NAB:
        load = partial(_read, "read_nab", file, windows, official)
    elif kind == TSB_UAD:
        load = partial(_read, "read_tsb_uad", file)
    else:
        dataset, load = dataset_in(name), partial(_read, "read_tsb_ad", file, official)
        if not official:
            dims = partial(_count_dims, file, Roles(), load)
    return Series(name, dataset, load, file.size, official.split if official else None, dims)


def _count_dims(file: File, roles: Roles, load: partial[Data]) -> int:
    """From the header where that settles it. A bad file counts 0, so no `max_dim=` hides it."""
    try:
        names = find_columns(file, roles).names
        return len(load().columns if any(map(named_like_clock, names)) else names)
    except TsbadError:
        return 0


def _folder(file: File) -> str:
    return file.location.parent.name.removesuffix(".zip")


def _by_name(files: Iterable[File]) -> list[tuple[str, File]]:
    seen: dict[str, tuple[str, File]] = {}
    for file in files:
        name = series_name(file) or file.location.stem
        if name.lower() in seen:  # score files are named after them, on any file system
            raise TsbadError(f"two series are named {name}: {seen[name.lower()][1]} and {file}")
        seen[name.lower()] = name, file
    return sorted(seen.values(), key=lambda pair: pair[0])


def _files(count: int) -> str:
    return f"{count} file{'s' * (count != 1)}"


def _coverage(kind: Kind, series: tuple[Series, ...]) -> str:
    official = official_files(kind)
    if not official:
        return _files(len(series))
    others = sum(one.name not in official for one in series)
    coverage = f"{len(series) - others} of {len(official)} official files"
    return f"{coverage}, and {_files(others)} not on the official list" if others else coverage
