"""Writing series in TSB-AD's format."""

from __future__ import annotations

import csv
import io
import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from pytest_tsbad._errors import TsbadError
from pytest_tsbad.corpus._official import dataset_in, number_in

if TYPE_CHECKING:
    from pytest_tsbad._series import Data, Series

_CELLS_PER_PIECE = 100_000


def write_corpus(series: Iterable[Series], folder: str | os.PathLike[str]) -> list[Path]:
    """Write each series as a file that `open_corpus` reads back, and return their paths."""
    from rcf_core.atomic import replacing  # rcf_core imports NumPy

    Path(folder).mkdir(parents=True, exist_ok=True)
    paths: dict[Path, None] = {}
    for number, one in enumerate(series, 1):
        path = Path(folder, f"{_name(number, one)}.csv")
        if path in paths:
            raise TsbadError(f"two series would be written to {path}")
        with replacing(path) as file:
            file.writelines(csv_pieces(one.data))
        paths[path] = None
    return list(paths)


def csv_pieces(data: Data) -> Iterator[bytes]:
    """The text of a TSB-AD file, with each number in the fewest digits that identify it."""
    header = io.StringIO()
    csv.writer(header, lineterminator="\n").writerow([*data.columns, "Label"])
    yield header.getvalue().encode()
    line = "%r," * len(data.columns) + "%d\n"
    step = _CELLS_PER_PIECE // len(data.columns) + 1
    for start in range(0, len(data.labels), step):
        rows = slice(start, start + step)
        cells = zip(*data.values[rows].T.tolist(), data.labels[rows].tolist(), strict=True)
        yield "".join(map(line.__mod__, cells)).encode()


def _name(number: int, series: Series) -> str:
    """The series' own name if it already tells its dataset and split; else one that does."""
    name, dataset = (re.sub(r"[^\w.@+-]+", "-", text) for text in (series.name, series.dataset))
    if dataset_in(name) == dataset and number_in(name, "tr") == series.train_end:
        return name
    first = int(series.labels.argmax())
    return f"{number:03}_{dataset}_id_{number}_{name}_tr_{series.train_end}_1st_{first}"
