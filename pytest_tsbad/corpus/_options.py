"""How to read a team's own data. Every pytest run imports this, so it imports no pandas."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, TypeAlias

if TYPE_CHECKING:
    import pandas as pd

    from pytest_tsbad._base.series import Train

PathLike: TypeAlias = "str | os.PathLike[str]"
Frame: TypeAlias = "pd.DataFrame | Callable[[], pd.DataFrame]"
Frames: TypeAlias = "Frame | Mapping[str, Frame] | PathLike"
Names: TypeAlias = str | Sequence[str]
Missing: TypeAlias = Literal["drop", "fill"]

DEFAULT_TRAIN = 0.2


class Options(NamedTuple):
    """The keywords of `csv_series`, not yet checked."""

    label: str | None
    anomalous: object
    events: Frame | PathLike | None
    time: Names | None
    time_format: str | None
    dayfirst: bool | None
    timezone: str | None
    by: Names | None
    columns: Names | None
    ignore: Names | None
    keep: Names | None
    train: Train
    missing: Missing | None

    @classmethod
    def among(cls, arguments: Mapping[str, Any]) -> Options:
        """From the arguments of a function that takes them all."""
        return cls(*(arguments[name] for name in cls._fields))
