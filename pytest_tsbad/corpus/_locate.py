"""Which of the files under a path belong to a corpus."""

from __future__ import annotations

import re
from pathlib import Path

from pytest_tsbad._errors import TsbadError
from pytest_tsbad.corpus._files import File, is_zip, list_files
from pytest_tsbad.corpus._kinds import KINDS, NAB, TSB_AD_M, TSB_AD_U, TSB_UAD, Kind, kind_named
from pytest_tsbad.corpus._official import number_in, official_files

NAB_WINDOWS = ("labels", "combined_windows.json")

_TEXT = re.compile(r"(?!readme|licen[cs]e|notice)(.+)\.txt|(.+)\.[ct]sv", re.IGNORECASE)
_UAD = re.compile(r"(.+)\.out", re.IGNORECASE)
_UNREADABLE = re.compile(
    r"(.+)\.(?:(?:[ct]sv|txt|out)\.(?:gz|bz2|xz|zst|zip)|xlsx?|ods|parquet)", re.IGNORECASE
)


def series_name(file: File) -> str:
    """Its name less the extension; empty if it is no kind of table."""
    name = file.location.name
    found = _TEXT.fullmatch(name) or _UAD.fullmatch(name) or _UNREADABLE.fullmatch(name)
    return found[found.lastindex or 0] if found else ""


def tables(files: list[File], *, out_files: bool = False) -> list[File]:
    """The files that may be a series. One in a form that cannot be read is kept, to fail aloud."""
    named = [file for file in files if series_name(file)]
    if not out_files:
        named = [file for file in named if not _UAD.fullmatch(file.location.name)]
    packed = {file for file in named if _UNREADABLE.fullmatch(file.location.name)}
    readable = {series_name(file) for file in named if file not in packed}
    return [file for file in named if file not in packed or series_name(file) not in readable]


def locate(kind: Kind, path: Path) -> tuple[list[File], File | None]:
    """The series of `kind` in a folder, its parent or a zip; and for NAB, its file of labels."""
    everything = _corpus_files(kind, path)
    files, windows = tables(everything, out_files=kind == TSB_UAD), None
    _refuse_other_corpora(kind, files)
    if files and kind == NAB:
        files, windows = _nab_files(path, files, everything)
    if not files:
        others = " and ".join(other.title for other in kinds_in(path) if other != kind)
        raise TsbadError(f"{path} holds no {kind.title} series" + (others and f", only {others}"))
    return files, windows


def _refuse_other_corpora(kind: Kind, files: list[File]) -> None:
    for file in files:
        if _UAD.fullmatch(file.location.name):  # TSB-UAD has its own copies of NAB's series
            continue
        name = series_name(file)
        for other in KINDS.values():
            if other != kind and name in official_files(other):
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
    if any(map(series_name, own)):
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
        return [file for file in files if _UAD.fullmatch(file.location.name)]
    if kind == NAB:
        return [file for file in files if series_name(file) in official_files(NAB)]
    return [file for file in files if number_in(series_name(file), "tr") is not None]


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
    names = set(map(series_name, loose))
    found = {kind for kind in KINDS.values() if kind in groups or names & {*official_files(kind)}}
    if _surely_series(TSB_UAD, loose):
        found.add(TSB_UAD)
    if not found and (named := kind_named(path.name)):
        found.add(named)
    if not found & {TSB_AD_M, TSB_AD_U} and _surely_series(TSB_AD_M, loose):
        found.add(TSB_AD_M)
    return [kind for kind in KINDS.values() if kind in found]
