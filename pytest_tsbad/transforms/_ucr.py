"""Classification sets in the UCR archive's format, and which of their classes are anomalous."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from pytest_tsbad._errors import TsbadError
from pytest_tsbad.transforms._common import scipy
from pytest_tsbad.transforms._shapes import distances

if TYPE_CHECKING:
    from pytest_tsbad._series import Floats

MAX_BYTES = 2**30
MAX_CLASSES = 500
COMPARED = 1200  # about this many instances are compared: the work grows with their square
_PART = re.compile(r"_(TRAIN|TEST)(\.(tsv|txt|csv))?$", re.IGNORECASE)


@dataclass(frozen=True, eq=False)
class ClassificationSet:
    name: str
    classes: Floats  # one for each instance
    instances: Floats  # count x rows

    @cached_property
    def anomalous_classes(self) -> Floats:
        """One of two sides, such that classes which a nearest neighbour confuses are opposed.

        The sides are the two colours of the confusion matrix's maximum spanning tree. The lowest
        class is normal.
        """
        names = np.unique(self.classes)
        step = -(-len(self.classes) // COMPARED)
        compared = np.concatenate([np.flatnonzero(self.classes == c)[::step] for c in names])
        member = (self.classes[compared, None] == names).astype(float)
        weight = member / member.sum(axis=0)

        apart = distances(self.instances[compared, :, None])
        mean_apart = weight.T @ apart @ weight
        np.fill_diagonal(apart, np.inf)
        confusion = weight.T @ member[apart.argmin(axis=1)]
        # Most pairs are never confused. Among equals, the more alike are joined first.
        cost = 3 - confusion - confusion.T + 1e-6 * mean_apart

        graphs = scipy("sparse.csgraph")
        tree = graphs.minimum_spanning_tree(np.triu(cost, 1))
        depth = graphs.shortest_path(tree, directed=False, unweighted=True, indices=0)
        anomalous: Floats = names[depth % 2 == 1]
        return anomalous


def read_ucr(path: str | os.PathLike[str]) -> ClassificationSet:
    """Read one file, or a folder's `*_TRAIN` and `*_TEST`: a class, then values, on each line."""
    path = Path(path).expanduser()
    files = _parts(path) if path.is_dir() else [path]
    rows: list[Floats] = []
    for file in files:
        for where, row in _rows(file):
            if rows and len(row) != len(rows[0]):
                raise TsbadError(
                    f"{where} has {len(row) - 1} values, but the first has {len(rows[0]) - 1}"
                )
            rows.append(row)
    found = len({row[0] for row in rows})
    if not 2 <= found <= MAX_CLASSES:
        raise TsbadError(
            f"{path} has {found} different classes in its first column; "
            f"it needs from 2 to {MAX_CLASSES}"
        )
    table = np.stack(rows)
    return ClassificationSet(_PART.sub("", files[0].stem), table[:, 0], table[:, 1:])


def _parts(folder: Path) -> list[Path]:
    files = sorted(file for file in folder.glob("[!.]*") if _PART.search(file.name))
    if not files:
        raise TsbadError(f"{folder} holds no file named like Symbols_TRAIN or Symbols_TEST.tsv")
    if len({(_PART.sub("", file.name), file.suffix) for file in files}) > 1:
        raise TsbadError(f"{folder} holds several sets, or one in several formats: name one file")
    return files


def _rows(file: Path) -> Iterator[tuple[str, Floats]]:
    """Each line's place and numbers. The archive's editions use commas, tabs or spaces."""
    if not file.is_file():
        raise TsbadError(f"{file} is not a file or folder")
    if file.stat().st_size > MAX_BYTES:
        raise TsbadError(f"{file} is over the limit of {MAX_BYTES // 2**20} MiB")
    with file.open(encoding="utf-8-sig", errors="replace") as lines:
        for number, raw in enumerate(lines, 1):
            line, where = raw.replace('"', "").rstrip(",; \t\n"), f"{file}, line {number}"
            if not line:
                continue
            separator = next((mark for mark in "\t;," if mark in line), None)
            try:
                row = np.array(line.split(separator), dtype=float)
            except ValueError as error:
                raise TsbadError(
                    f"{where}: {str(error)[:80]}. The format is UTF-8 text with no header: "
                    "on each line a class number, then values with decimal points"
                ) from None
            if len(row) < 3:
                raise TsbadError(f"{where} needs a class and at least two values")
            if not np.isfinite(row).all():
                raise TsbadError(f"{where} has missing values; instances must be whole and as long")
            yield where, row
