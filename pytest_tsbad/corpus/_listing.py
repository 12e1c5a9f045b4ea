"""Finding a public corpus's files under a path, and listing them as series that load when used.

xdist's controller lists a corpus and loads none of it, so pandas is imported only to load.
"""

from __future__ import annotations

import os
from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from pytest_tsbad._base.errors import TsbadError
from pytest_tsbad._base.series import Data, Series
from pytest_tsbad.corpus._files import File, absolute, is_zip, list_files, table_files
from pytest_tsbad.corpus._kinds import (
    KINDS,
    NAB,
    TSB_AD_M,
    TSB_AD_U,
    TSB_UAD,
    Kind,
    dataset_in,
    kind_named,
    number_in,
    official_files,
)

NAB_WINDOWS = ("labels", "combined_windows.json")


@dataclass(frozen=True)
class Corpus:
    title: str
    series: tuple[Series, ...]  # sorted by name
    coverage: str  # as in "71 of 200 official files"
    kind: Kind | None = None  # None for a team's own data, and for the demo

    @property
    def lags(self) -> int:
        """The lag embedding that the corpus's protocol applies."""
        return self.kind.lags if self.kind else 1


def open_corpus(kind: Kind, path: str | os.PathLike[str]) -> Corpus:
    """List the `kind` of corpus in `path`: a folder, its parent or a zip. Series load later."""
    files, windows = locate(kind, absolute(path))
    series = by_name((_series(kind, file, windows), str(file)) for file in files)
    official = official_files(kind)
    others = sum(one.name not in official for one in series)
    coverage = f"{len(series) - others} of {len(official)} official files"
    if others:
        coverage += f", and {counted(others)} not on the official list"
    return Corpus(kind.title, series, coverage if official else counted(others), kind)


def guess_kind(path: str | os.PathLike[str]) -> Kind:
    """The one corpus that `path` holds."""
    kinds = kinds_in(absolute(path))
    if len(kinds) > 1:
        titles = ", ".join(kind.title for kind in kinds)
        raise TsbadError(f"{path} holds several corpora ({titles}); give the folder or zip of one")
    if not kinds:
        titles = ", ".join(kind.title for kind in KINDS.values())
        raise TsbadError(f"{path} holds no series of a known corpus ({titles}); say which it is")
    return kinds[0]


def counted(files: int) -> str:
    return "1 file" if files == 1 else f"{files} files"


def by_name(found: Iterable[tuple[Series, str]]) -> tuple[Series, ...]:
    """Sort series, each given with where it comes from, and refuse two of one name."""
    seen: dict[str, tuple[Series, str]] = {}
    for series, source in found:
        name = series.name.lower()  # score files are named after them, on any file system
        if name in seen:
            raise TsbadError(f"two series are named {series.name}: {seen[name][1]} and {source}")
        seen[name] = series, source
    return tuple(sorted((series for series, _ in seen.values()), key=lambda one: one.name))


def _series(kind: Kind, file: File, windows: File | None) -> Series:
    official, load = official_files(kind).get(file.stem), partial(_load, kind, file, windows)
    in_folders = kind in (NAB, TSB_UAD)  # which are univariate
    dims = partial(int, official.dims if official else 1)
    return Series(
        file.stem,
        file.folder if in_folders else dataset_in(file.stem),
        load,
        file.size,
        official.split if official else None,
        dims if official or in_folders else partial(_count_dims, file, load),
    )


def _load(kind: Kind, file: File, windows: File | None) -> Data:
    from pytest_tsbad.corpus._readers import read_public

    return read_public(kind, file, windows)


def _count_dims(file: File, load: partial[Data]) -> int:
    from pytest_tsbad.corpus._readers import PUBLIC, count_dims

    return count_dims(file, PUBLIC, load)


def locate(kind: Kind, path: Path) -> tuple[list[File], File | None]:
    """The series of `kind` in a folder, its parent or a zip; and for NAB, its file of labels."""
    everything = _corpus_files(kind, path)
    files, windows = table_files(everything, also=".out" if kind == TSB_UAD else ""), None
    _refuse_other_corpora(kind, files)
    if files and kind == NAB:
        files, windows = _nab_files(path, files, everything)
    if not files:
        others = " and ".join(other.title for other in kinds_in(path) if other != kind)
        raise TsbadError(f"{path} holds no {kind.title} series" + (others and f", only {others}"))
    return files, windows


def _refuse_other_corpora(kind: Kind, files: list[File]) -> None:
    for file in files:
        if file.ending == ".out":  # TSB-UAD has its own copies of NAB's series
            continue
        for other in KINDS.values():
            if other != kind and file.stem in official_files(other):
                raise TsbadError(
                    f"{file} belongs to {other.title}, not {kind.title}; "
                    f"keep each corpus in its own folder, and give that one as {other.option}"
                )


def _corpus_files(kind: Kind, path: Path) -> list[File]:
    """Every file of `kind`, labels and notes included. A folder is preferred to a zip."""
    groups = _by_corpus(path)
    own, loose = groups.get(kind, []), groups.get(None, [])
    # The other folders of a parent are not the corpus, but series lying beside it may be.
    inside = kind_named(path.name) == kind
    beside = _surely_series(kind, [f for f in loose if inside or f.location.parent == path])
    if table_files(own, also=".out"):
        return own + beside
    zips = [file.path for file in own if file.member is None and is_zip(file.path)]
    if zips and not beside:
        if len(zips) > 1:
            raise TsbadError(f"{zips[0]} and {zips[1]} both look like {kind.title}; give one")
        return _corpus_files(kind, zips[0])
    # Among other corpora, loose tables are more likely lists or results than series.
    return loose if _surely_series(kind, loose) or groups.keys() <= {kind, None} else []


def _by_corpus(path: Path) -> dict[Kind | None, list[File]]:
    """Files by the outermost folder or zip below `path` that is named after a corpus."""
    groups: dict[Kind | None, list[File]] = {}
    for file in list_files(path):
        parts = file.location.parts[len(path.parts) :]
        holders = parts if is_zip(file.location) else parts[:-1]
        kinds = filter(None, map(kind_named, holders))
        kind = next(kinds, None)
        if kind == NAB and any(_surely_series(other, [file]) for other in (TSB_AD_U, TSB_UAD)):
            kind = next(kinds, None)  # both of those have a dataset called NAB
        groups.setdefault(kind, []).append(file)
    return groups


def _surely_series(kind: Kind, files: list[File]) -> list[File]:
    if kind == TSB_UAD:
        return [file for file in files if file.ending == ".out"]
    if kind == NAB:
        return [file for file in files if file.ending and file.stem in official_files(NAB)]
    return [file for file in files if file.ending and number_in(file.stem, "tr") is not None]


def _nab_files(path: Path, files: list[File], everything: list[File]) -> tuple[list[File], File]:
    """NAB's series and labels. Its repository also holds detectors' results, as CSV files."""
    found = [file for file in everything if file.location.parts[-2:] == NAB_WINDOWS]
    above = (folder.joinpath(*NAB_WINDOWS) for folder in path.parents[:3])
    found = found or [File.at(windows) for windows in above if windows.is_file()]
    if not found:
        raise TsbadError(f"{path} has no {'/'.join(NAB_WINDOWS)}, which holds NAB's labels")
    roots = {windows.location.parent.parent / "data" for windows in found}
    return [file for file in files if roots.intersection(file.location.parents)], found[0]


def kinds_in(path: Path) -> list[Kind]:
    """The corpora that `path` seems to hold, going by names alone."""
    groups = _by_corpus(path)
    loose = groups.pop(None, [])
    names = {file.stem for file in loose if file.ending}
    found = {kind for kind in KINDS.values() if kind in groups or names & {*official_files(kind)}}
    if _surely_series(TSB_UAD, loose):
        found.add(TSB_UAD)
    if not found and (named := kind_named(path.name)):
        found.add(named)
    if not found & {TSB_AD_M, TSB_AD_U} and _surely_series(TSB_AD_M, loose):
        found.add(TSB_AD_M)
    return [kind for kind in KINDS.values() if kind in found]
