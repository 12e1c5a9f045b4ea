"""A series that tells when its test rows are read.

A detector that was prepared from them has looked ahead before any experiment can see it.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, fields
from typing import TYPE_CHECKING, Any

from pytest_tsbad._base.series import Series

if TYPE_CHECKING:
    from pytest_tsbad._base.series import Floats


@dataclass(frozen=True, eq=False)
class _Watched(Series):
    on_read: Callable[[], None] = field(default=lambda: None, repr=False)

    @property
    def values(self) -> "Floats":  # `test` comes this way too
        self.on_read()
        return self.data.values

    @property
    def train(self) -> "Floats":
        return self.data.values[: self.train_end]


def watched(series: Series, on_read: Callable[[], None]) -> Series:
    return _Watched(**_same_data(series), on_read=on_read)


def unwatched(series: Series) -> Series:
    return Series(**_same_data(series))


def _same_data(series: Series) -> dict[str, Any]:
    parts = {one.name: getattr(series, one.name) for one in fields(Series)}
    return parts | {"load": lambda: series.data}
