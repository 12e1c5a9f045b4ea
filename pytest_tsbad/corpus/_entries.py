"""Turning files into series that load when first used."""

from __future__ import annotations

from collections.abc import Iterable
from functools import partial
from importlib import import_module
from pathlib import Path

from pytest_tsbad._errors import TsbadError
from pytest_tsbad._series import Data, Series
from pytest_tsbad.corpus._columns import Roles, find_columns, named_like_clock
from pytest_tsbad.corpus._files import File, is_zip, list_files
from pytest_tsbad.corpus._kinds import NAB, TSB_UAD, Kind
from pytest_tsbad.corpus._locate import locate, series_name, tables
from pytest_tsbad.corpus._official import dataset_in, official_files


def public_series(kind: Kind, path: Path) -> tuple[Series, ...]:
    files, windows = locate(kind, path)
    return tuple(_series(kind, name, file, windows) for name, file in _by_name(files))


def own_series(path: Path, roles: Roles, train: float, missing: str | None) -> tuple[Series, ...]:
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
    return tuple(series)


def _read(reader: str, *arguments: object) -> Data:
    """Call a function of `readers`, which imports NumPy and pandas."""
    data: Data = getattr(import_module("pytest_tsbad.corpus._readers"), reader)(*arguments)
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
