"""A corpus as a list of series that have not been opened yet.

Every pytest run imports this module, so each function imports its work when it is called.
"""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from pytest_tsbad._errors import TsbadError, require_choice, require_count
from pytest_tsbad.corpus._kinds import KINDS, Kind
from pytest_tsbad.corpus._official import official_files

if TYPE_CHECKING:
    from pytest_tsbad._series import Series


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
    """List a public corpus in a folder, its parent or a zip. A bad file fails when it is loaded."""
    from pytest_tsbad.corpus._entries import public_series

    series = public_series(kind, _absolute(path))
    return Corpus(kind.title, series, _coverage(kind, series), kind)


def guess_kind(path: str | os.PathLike[str]) -> Kind:
    """The one corpus that `path` holds."""
    from pytest_tsbad.corpus._locate import kinds_in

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
    root: Path = Path(),
) -> Corpus:
    """List a team's own CSVs: one file, a folder or a zip. Each folder is a dataset."""
    from pytest_tsbad._series import train_rows
    from pytest_tsbad.corpus._columns import Roles
    from pytest_tsbad.corpus._entries import own_series

    if not isinstance(label, str) or not label.strip():
        raise TsbadError(f"label={label!r} must be the name of a column")
    roles = Roles(label, None if time is None else _names("time", time), _names("ignore", ignore))
    if missing is not None:
        require_choice("missing", missing, ("drop", "fill"))
    if isinstance(train, int):
        require_count("train", train)
    train_rows(train, 2**62, "train")  # refuses at once what no file could satisfy
    path = _absolute(root / Path(path).expanduser())
    series = own_series(path, roles, train, missing)
    return Corpus(path.name, series, _files(len(series)))


def any_corpus(path: str | os.PathLike[str], kind: str | None = None, **options: Any) -> Corpus:
    """Whatever `path` holds, for `tsbad` and `pytest_tsbad.run`. The word `demo` is the demo.

    `kind` is a key of `KINDS`, or "csv" for a team's own data, which `options` also imply.
    """
    from pytest_tsbad.corpus._locate import kinds_in

    if kind in KINDS:
        if options:
            raise TsbadError(f"{next(iter(options))} is for a team's own data, not for {kind}")
        return open_corpus(KINDS[kind], path)
    if os.fspath(path) == "demo" and not Path(path).exists():
        return demo_corpus()
    if kind or options or not kinds_in(_absolute(path)):
        return csv_corpus(path, **options)
    return open_corpus(guess_kind(path), path)


def demo_corpus() -> Corpus:
    """A small generated corpus in TSB-AD-M's format."""
    from pytest_tsbad.corpus._demo import demo_series

    series = demo_series()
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


def _files(count: int) -> str:
    return f"{count} file{'s' * (count != 1)}"


def _coverage(kind: Kind, series: tuple[Series, ...]) -> str:
    official = official_files(kind)
    if not official:
        return _files(len(series))
    others = sum(one.name not in official for one in series)
    coverage = f"{len(series) - others} of {len(official)} official files"
    return f"{coverage}, and {_files(others)} not on the official list" if others else coverage
