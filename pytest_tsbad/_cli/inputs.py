"""Checks of the files that a command is given."""

from collections.abc import Iterable
from pathlib import Path

from pytest_tsbad._errors import TsbadError


def require_distinct(paths: Iterable[Path | None]) -> None:
    """So that no output replaces an input or another output, and no input counts twice."""
    seen = set()
    for path in filter(None, paths):
        if path.resolve() in seen:
            raise TsbadError(f"{path} is given twice: each input and output needs its own file")
        seen.add(path.resolve())
