"""The one reader of numbers from text.

A file is read in blocks, which bounds the parser's memory. pandas reads each block at full speed;
only a block that is not plainly regular is read again cell by cell, to tidy it or name its fault.
"""

from __future__ import annotations

import csv
import io
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, TextIO

import numpy as np
import pandas as pd

from pytest_tsbad.corpus.files import File
from pytest_tsbad.corpus.layout import (
    MAX_COLUMNS,
    MAX_ROW_CHARS,
    MISSING,
    TRUTH,
    Layout,
    decimal_mark,
    layout_by_position,
    lines,
    split_rows,
    ungrouped,
)
from pytest_tsbad.errors import TsbadError

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from pytest_tsbad.series import Floats

BLOCK_CHARS = 2**20  # small enough to stay in the cache, and to reuse the last block's memory
BLOCK_CHARS_PER_COLUMN = 2**14  # for wide files, as pandas spends time on each column of a block
MAX_BLOCK_CHARS = 2**24


class NotANumber(TsbadError):
    """A cell holds text where a number belongs."""


@dataclass(frozen=True)
class Table:
    file: File
    numbers: Floats  # the columns asked for x rows; NaN where a cell is empty
    times: NDArray[Any]  # the cells of the time column, if one was asked for
    rows: list[Sequence[int]]  # block by block, the row of the file that each came from
    has_gaps: bool

    def row(self, index: int) -> int:
        """The row of the file, counted from 1 as an editor or spreadsheet shows it."""
        return next(islice(chain.from_iterable(self.rows), index, None))

    def fault(self, index: int, cause: str) -> TsbadError:
        return TsbadError(f"{self.file}, row {self.row(index)}: {cause}")


def read_table(file: File, layout: Layout, columns: list[int], time: int | None = None) -> Table:
    """Read `columns` as numbers, less blank rows. Text, infinity or a ragged row is an error."""
    reader = _Reader(file, layout, columns, time, decimal_mark(file, layout, columns))
    parts, row = [], layout.skip + 1
    size = min(max(BLOCK_CHARS, BLOCK_CHARS_PER_COLUMN * len(layout.names)), MAX_BLOCK_CHARS)
    with file.open() as text:
        list(islice(split_rows(lines(file, text), layout.separator), layout.skip))
        for block in _blocks(file, text, size):
            part, row = reader.read_regular(block, row) or reader.read_by_cell(block, row)
            if part.numbers.size:
                parts.append(part)
    if not parts:
        raise TsbadError(f"{file}: has no rows below its header")
    if len(parts) == 1:
        return parts[0]
    return Table(
        file,
        np.concatenate([part.numbers for part in parts], axis=1),
        np.concatenate([part.times for part in parts]),
        [part.rows[0] for part in parts],
        any(part.has_gaps for part in parts),
    )


def read_numbers(path: str | os.PathLike[str]) -> Floats:
    """A file of one number a line, with or without a header. A gap among them is an error."""
    file = File.at(Path(path))
    layout = layout_by_position(file, ("score",))
    if layout.separator == "," and len(layout.first) > len(layout.names):
        raise TsbadError(
            f"{file}, row {layout.skip + 1}: {','.join(layout.first)[:40]!r} is several numbers, "
            "or has a decimal comma; write one number a line, with a decimal point"
        )
    table = read_table(file, layout, layout.find("score"))
    numbers: Floats = table.numbers[0]
    if table.has_gaps:
        raise table.fault(int(np.isnan(numbers).argmax()), "the number is missing or NaN")
    first = layout.skip + 1
    if table.rows[-1][-1] - first >= len(numbers):
        rows = enumerate(chain.from_iterable(table.rows), first)
        blank = next(expected for expected, row in rows if row != expected)
        raise TsbadError(f"{file}, row {blank}: is blank, so a number may be missing")
    return numbers


def _blocks(file: File, text: TextIO, size: int) -> Iterator[str]:
    """Whole rows, about `size` characters at a time."""
    rest = lines(file, text)
    while block := text.read(size):
        pieces, extra = [block, next(rest, "")], 0
        quoted = sum(piece.count('"') for piece in pieces if '"' in piece) % 2
        while quoted and extra < MAX_ROW_CHARS and (line := next(rest, "")):
            pieces.append(line)  # a quoted cell may span lines
            quoted, extra = (quoted + line.count('"')) % 2, extra + len(line)
        yield "".join(pieces)


@dataclass(frozen=True)
class _Reader:
    """Reads one file's blocks. Each method gives a block's table and the next row's number."""

    file: File
    layout: Layout
    columns: list[int]
    time: int | None
    decimal: str

    def read_regular(self, block: str, row: int) -> tuple[Table, int] | None:
        width = len(self.layout.names)
        if "\0" in block:  # pandas would end the cell there, and keep what came before
            return None
        # pandas pads every row to the width of the first, so short rows could cost any amount.
        first_width = block.count(self.layout.separator, 0, block.find("\n")) + 1
        if first_width > MAX_COLUMNS:
            return None
        too_many = len(block) // first_width + 2
        try:
            frame = pd.read_csv(
                io.BytesIO(block.encode()),
                sep=self.layout.separator,
                decimal=self.decimal,
                header=None,
                nrows=too_many,
                skip_blank_lines=False,
                low_memory=False,  # in low-memory mode, some overlong rows pass unnoticed
            )
        except ValueError:
            return None
        if len(frame) == too_many or frame.shape[1] < width:
            return None
        if frame.shape[1] > width and frame.iloc[:, width:].notna().to_numpy().any():
            return None
        kinds = [dtype.kind for dtype in frame.dtypes]
        if any(kinds[i] not in "fiub" for i in self.columns):
            return None
        chosen = frame if self.columns == list(range(frame.shape[1])) else frame[self.columns]
        numbers = chosen.to_numpy(np.float64).T
        has_gaps = not np.isfinite(numbers).all()
        if has_gaps and np.isinf(numbers).any():
            return None
        if (has_gaps or width - 1 not in self.columns) and frame[width - 1].isna().any():
            return None  # a short or blank row looks like this
        times = np.empty(0) if self.time is None else frame[self.time].to_numpy()
        end = row + len(frame)
        return Table(self.file, numbers, times, [range(row, end)], has_gaps), end

    def read_by_cell(self, block: str, row: int) -> tuple[Table, int]:
        width = len(self.layout.names)
        kept, rows = [], []
        try:
            for cells in split_rows(io.StringIO(block), self.layout.separator):
                if any(cells):
                    if len(cells) < width or any(cells[width:]):
                        raise TsbadError(
                            f"{self.file}, row {row}: expected {width} cells, found {len(cells)}"
                        )
                    kept.append(cells[:width])
                    rows.append(row)
                row += 1
        except csv.Error as error:
            raise TsbadError(
                f"{self.file}, row {row}: cannot be split into cells ({error}); is a quote open?"
            ) from error
        grid = np.array(kept, dtype=object).reshape(-1, width)
        numbers = self._numbers(grid[:, self.columns], rows).T
        has_gaps = bool(np.isnan(numbers).any())
        times = np.empty(0) if self.time is None else grid[:, self.time].copy()
        return Table(self.file, numbers, times, [rows], has_gaps), row

    def _numbers(self, grid: NDArray[Any], rows: list[int]) -> Floats:
        cells = grid.ravel().tolist()
        numbers = self._parse(cells)
        odd = np.flatnonzero(~np.isfinite(numbers)).tolist()
        odd = [index for index in odd if cells[index].lower() not in MISSING]
        numbers[odd] = self._parse(
            [TRUTH.get(cells[i].lower()) or ungrouped(cells[i]) for i in odd]
        )
        if not (finite := np.isfinite(numbers[odd])).all():
            index = odd[finite.argmin()]
            row, column = divmod(index, len(self.columns))
            mark = " with a decimal comma" if self.decimal == "," else ""
            raise NotANumber(
                f"{self.file}, row {rows[row]}: "
                f"column {self.layout.names[self.columns[column]]!r} "
                f"holds {cells[index][:40]!r}, which is not a finite number{mark}"
            )
        return numbers.reshape(grid.shape)

    def _parse(self, cells: list[str]) -> Floats:
        """With pandas' own conversion, so that each digit counts as it does in a regular block."""
        if self.decimal == ",":
            cells = [cell.replace(".", "?").replace(",", ".") for cell in cells]
        cells = [cell.replace("\0", "?") for cell in cells]
        return np.array(pd.to_numeric(cells, errors="coerce"), dtype=np.float64)
