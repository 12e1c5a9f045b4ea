"""Classification sets in the UCR archive's format, and which of their classes are anomalous."""

from __future__ import annotations

import os
import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from pytest_tsbad._base.errors import TsbadError
from pytest_tsbad.corpus._files import File
from pytest_tsbad.transforms._common import scipy
from pytest_tsbad.transforms._shapes import distances

if TYPE_CHECKING:
    from pytest_tsbad._base.series import Floats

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
    """Read the file at `path`, or that folder's `*_TRAIN` and `*_TEST`: lines of class, values."""
    path = Path(path).expanduser()
    files = _parts(path) if path.is_dir() else [path]
    parts = [*map(_read_part, files)]
    for file, part in zip(files, parts, strict=True):
        if part.shape[1] != parts[0].shape[1]:
            raise TsbadError(
                f"{file} has {part.shape[1] - 1} values a line, "
                f"but {files[0].name} has {parts[0].shape[1] - 1}"
            )
    table = np.ascontiguousarray(np.concatenate(parts))
    if not 2 <= (found := len(np.unique(table[:, 0]))) <= MAX_CLASSES:
        raise TsbadError(
            f"{path} has {found} different classes in its first column; "
            f"it needs from 2 to {MAX_CLASSES}"
        )
    return ClassificationSet(_PART.sub("", files[0].stem), table[:, 0], table[:, 1:])


def _parts(folder: Path) -> list[Path]:
    files = sorted(file for file in folder.glob("[!.]*") if _PART.search(file.name))
    if not files:
        raise TsbadError(f"{folder} holds no file named like Symbols_TRAIN or Symbols_TEST.tsv")
    if len({(_PART.sub("", file.name), file.suffix) for file in files}) > 1:
        raise TsbadError(f"{folder} holds several sets, or one in several formats: name one file")
    return files


def _read_part(path: Path) -> Floats:
    from pytest_tsbad.corpus._table import header_by_position, read_table  # which imports pandas

    if not path.is_file():
        raise TsbadError(f"{path} is not a file or folder")
    if (file := File.at(path)).size > MAX_BYTES:
        raise TsbadError(f"{file} is over the limit of {MAX_BYTES // 2**20} MiB")
    header = header_by_position(file)
    if len(columns := range(len(header.names))) < 3:
        raise TsbadError(f"{file}: each line needs a class and at least two values")
    table = read_table(file, header, columns, exact=True)
    numbers = table.numbers(columns)
    if (gaps := np.isnan(numbers).any(axis=1)).any():
        raise table.fault(int(gaps.argmax()), "has missing values; instances must be equally long")
    return numbers
