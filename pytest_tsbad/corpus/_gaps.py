"""What `missing=` does about empty cells."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from pytest_tsbad._errors import TsbadError
from pytest_tsbad._series import Data

if TYPE_CHECKING:
    from pytest_tsbad.corpus._table import Table

MAX_POSITIVES_DROPPED = 0.1


def refuse_gaps(table: Table, data: Data, advice: str = "") -> None:
    if table.has_gaps and (gaps := np.isnan(data.values)).any():
        row, column = divmod(int(gaps.argmax()), gaps.shape[1])
        raise table.fault(row, f"column {data.columns[column]!r} is empty or NaN{advice}")


def fill_gaps(table: Table, data: Data) -> Data:
    """Carry each column's last value forward; a gap at the very start takes its first value."""
    for name, empty in zip(data.columns, np.isnan(data.values[: data.train_end]).T, strict=True):
        if empty.all():
            raise TsbadError(f"{table.file}: column {name!r} is empty throughout the train split")
    values = pd.DataFrame(data.values).ffill().bfill().to_numpy()
    return Data(data.columns, values, data.labels, data.train_end)


def drop_gaps(table: Table, data: Data) -> Data:
    """Drop the rows with a gap, unless the anomalies would go with them. The split stays put."""
    keep = np.asarray(~np.isnan(data.values).any(axis=1))
    for side, rows in ("train", keep[: data.train_end]), ("test", keep[data.train_end :]):
        if not rows.any():
            raise TsbadError(f"{table.file}: missing='drop' would leave no {side} rows")
    positive = data.labels == 1
    positive[: data.train_end] = False  # only the test rows are scored
    lost = int((positive & ~keep).sum())
    if lost > MAX_POSITIVES_DROPPED * positive.sum():
        raise table.fault(
            int((positive & ~keep).argmax()),
            f"missing='drop' would remove this and in all {lost} of the {positive.sum()} anomalous "
            f"test rows, over the limit of {MAX_POSITIVES_DROPPED:.0%}; use missing='fill'",
        )
    train_end = int(keep[: data.train_end].sum())
    return Data(data.columns, data.values[keep], data.labels[keep], train_end)
