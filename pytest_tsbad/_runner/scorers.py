"""Where the commands get scores from: a detector named as MODULE:NAME, or a folder of files."""

from __future__ import annotations

import importlib
import inspect
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial, reduce
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pytest_tsbad._base.errors import TsbadError, some
from pytest_tsbad._base.series import Series, safe_name
from pytest_tsbad._engine.detect import Scores, accept, detect
from pytest_tsbad._runner.run import Scorer, describe_error
from pytest_tsbad.corpus._table import read_numbers
from pytest_tsbad.protocol import Protocol

SUFFIXES = (".npy", ".txt", ".csv")
TEST_ROWS_ONLY = (
    "there are scores for the test rows only, as a run under the frozen protocol writes them, and "
    "the leaderboard protocol needs one for every row: give --protocol frozen"
)


@dataclass(frozen=True)
class NamedDetector:
    """`tsbad run`'s detector. Each worker imports it, so it need not be picklable."""

    target: str  # MODULE:NAME
    settings: Mapping[str, object]  # one point of the grid

    def __str__(self) -> str:
        settings = ", ".join(f"{key}={value!r}" for key, value in self.settings.items())
        return f"{self.target}({settings})" if settings else self.target

    def __call__(self, protocol: Protocol, series: Series, seed: int) -> Scores:
        return detect(protocol, series, self.load(), seed)

    def load(self) -> object:
        """The detector or its factory, with the settings."""
        found: Any = self._imported()
        if not self.settings:
            return found
        if not (inspect.isclass(found) or inspect.isroutine(found) or isinstance(found, partial)):
            raise TsbadError(
                f"--grid needs a class or a function to pass its settings to, and "
                f"{self.target} is an instance of {type(found).__name__}"
            )
        try:
            inspect.signature(found).bind_partial(**self.settings)
        except TypeError as error:
            raise TsbadError(f"{self.target} does not fit --grid: it {error}") from None
        return partial(found, **self.settings)

    def _imported(self) -> object:
        module, _, name = self.target.rpartition(":")
        if not module or not name:
            raise TsbadError(f"{self.target!r} is not MODULE:NAME, such as detector:score")
        folder = Path.cwd()
        if module.endswith(".py"):
            path = Path(module).expanduser().absolute()
            if not path.is_file():
                raise TsbadError(f"{module} does not exist")
            folder, module = path.parent, path.stem
        if str(folder) not in sys.path:
            sys.path.insert(0, str(folder))
        try:
            return reduce(getattr, name.split("."), importlib.import_module(module))
        except (Exception, SystemExit) as error:
            raise TsbadError(f"cannot import {self.target}: {describe_error(error)}") from error


def score_files(folder: Path, series: Sequence[Series]) -> tuple[Path, dict[str, Scorer]]:
    """For `tsbad evaluate`: the folder that holds the scores, and a reader for each series.

    That may be a folder inside `folder`, since `--tsb-ad-scores` makes one for each test.
    """
    found = {folder: _list_scores(folder, series)}
    if not found[folder]:
        inside = sorted(filter(Path.is_dir, folder.iterdir()))
        found = {one: files for one in inside if (files := _list_scores(one, series))}
    if not found:
        raise TsbadError(
            f"{folder} has no score file for this corpus, such as {series[0].name}.npy"
        )
    if len(found) > 1:
        names = some([str(one) for one in found])
        raise TsbadError(f"{folder} holds the scores of several tests: give one of {names}")
    ((folder, files),) = found.items()
    return folder, {one.name: partial(_accept_file, files.get(one.name, [])) for one in series}


def _accept_file(paths: list[Path], protocol: Protocol, series: Series, seed: int) -> Scores:
    if len(paths) != 1:
        names = " and ".join(path.name for path in paths)
        raise TsbadError(f"it has two score files: {names}" if paths else "it has no score file")
    scores = np.squeeze(_read_scores(paths[0]))  # a column will do
    rows, train_end = len(series.labels), series.train_end
    if protocol.score_train:
        if scores.shape == (rows - train_end,):
            raise TsbadError(TEST_ROWS_ONLY)
    elif scores.shape == (rows,):
        return accept(protocol, series, scores[train_end:], scores[protocol.lags - 1 : train_end])
    return accept(protocol, series, scores)


def _list_scores(folder: Path, series: Sequence[Series]) -> dict[str, list[Path]]:
    """A series' file is `<name>.npy`, and may also be `<name>.csv.npy` or a bare `<name>`."""
    names = {one.name for one in series}
    found: dict[str, list[Path]] = {}
    # The name of a team's own series may hold folders.
    for depth in sorted({name.count("/") for name in names}):
        for path in sorted(filter(Path.is_file, folder.glob("*/" * depth + "*"))):
            stem = path.relative_to(folder)
            while stem.as_posix() not in names and stem.suffix.lower() in SUFFIXES:
                stem = stem.with_suffix("")
            # The host 10.0.0.1:9100 is the series 10.0.0.1-9100, and its file may have either name.
            name = stem.as_posix() if stem.as_posix() in names else safe_name(stem.as_posix())
            if name in names:
                found.setdefault(name, []).append(path.absolute())
    return found


def _read_scores(path: Path) -> NDArray[Any]:
    if path.suffix.lower() != ".npy":
        return read_numbers(path)
    try:
        # Mapped, so that a header which claims a huge array allocates nothing.
        return np.asarray(np.lib.format.open_memmap(path, mode="r"))
    except (ValueError, EOFError, OSError) as error:  # Windows raises the last for a cut-off file
        raise TsbadError(f"{path.name} is not a NumPy array of numbers: {error}") from None
