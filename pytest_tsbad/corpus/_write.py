"""Writing series in TSB-AD's format."""

from __future__ import annotations

import csv
import io
import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from pytest_tsbad._base.errors import TsbadError
from pytest_tsbad.corpus._kinds import dataset_in, number_in
from rcf_core.atomic import replacing

if TYPE_CHECKING:
    from pytest_tsbad._base.series import Floats, Labels, Series

_CELLS_PER_PIECE = 100_000


def write_corpus(series: Iterable[Series], folder: str | os.PathLike[str]) -> list[Path]:
    """Write each of the `series` into `folder` for `open_corpus`, and return their paths."""
    Path(folder).mkdir(parents=True, exist_ok=True)
    paths: dict[Path, None] = {}
    for number, one in enumerate(series, 1):
        path = Path(folder, f"{_name(number, one)}.csv")
        if path in paths:
            raise TsbadError(f"two series would be written to {path}")
        header = io.StringIO()
        csv.writer(header, lineterminator="\n").writerow([*one.columns, "Label"])
        with replacing(path) as file:
            file.write(header.getvalue().encode())
            file.writelines(csv_rows(one.values, one.labels))
        paths[path] = None
    return list(paths)


def csv_rows(values: Floats, labels: Labels | None = None) -> Iterator[bytes]:
    """Rows as CSV text with every digit, in pieces, for `write_corpus` and `command` detectors."""
    ends = np.array([",0\n", ",1\n"], dtype=object)
    step = _CELLS_PER_PIECE // values.shape[1] + 1
    for start in range(0, len(values), step):
        block = np.asarray(values[start : start + step], np.float64)
        # Formatting is the cost, and sensors repeat their values: format each one once.
        # Compared as bits, so that -0.0 stays.
        bits, which = np.unique(block.ravel().view(np.int64), return_inverse=True)
        texts = np.array([*map(repr, bits.view(np.float64).tolist())], dtype=object)
        cells = np.full((len(block), 2 * block.shape[1]), np.array(",", dtype=object))
        cells[:, ::2] = texts[which].reshape(block.shape)
        cells[:, -1] = "\n" if labels is None else ends[labels[start : start + step].astype(int)]
        yield "".join(cells.ravel().tolist()).encode()


def _name(number: int, series: Series) -> str:
    """The series' own name if it already tells its dataset and split; else one that does."""
    name, dataset = (re.sub(r"[^\w.@+-]+", "-", text) for text in (series.name, series.dataset))
    if dataset_in(name) == dataset and number_in(name, "tr") == series.train_end:
        return name
    first = int(series.labels.argmax())
    return f"{number:03}_{dataset}_id_{number}_{name}_tr_{series.train_end}_1st_{first}"
