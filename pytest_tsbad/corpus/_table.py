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
from functools import partial
from itertools import chain, compress, islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, TextIO

import numpy as np
import pandas as pd

from pytest_tsbad._errors import TsbadError
from pytest_tsbad.corpus._files import File
from pytest_tsbad.corpus._layout import (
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

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from pytest_tsbad._series import Floats

    Rows = Sequence[int] | NDArray[np.intp]

BLOCK_CHARS = 2**20  # small enough to stay in the cache, and to reuse the last block's memory
BLOCK_CHARS_PER_COLUMN = 2**14  # for wide files, as pandas spends time on each column of a block
MAX_BLOCK_CHARS = 2**24
PIECE_CHARS = 2**16  # one read of a whole block would copy it twice more

# Before 3.1, pandas' quick parser keeps 17 digits, leading zeros included, and rounds loosely.
QUICK_IS_EXACT = tuple(map(int, pd.__version__.split(".")[:2])) >= (3, 1)
EXACT: dict[str, Any] = {} if QUICK_IS_EXACT else {"float_precision": "round_trip"}
TINY = ".00000000"


class NotANumber(TsbadError):
    """A cell holds text where a number belongs."""


@dataclass(frozen=True)
class Table:
    file: File
    numbers: Floats  # the columns asked for x rows; NaN where a cell is empty
    times: NDArray[Any]  # the cells of the time column, if one was asked for
    rows: list[Rows]  # block by block, the row of the file that each came from
    has_gaps: bool

    def row(self, index: int) -> int:
        """The row of the file, counted from 1 as an editor or spreadsheet shows it."""
        return int(next(islice(chain(*self.rows), index, None)))

    def fault(self, index: int, cause: str) -> TsbadError:
        return TsbadError(f"{self.file}, row {self.row(index)}: {cause}")


def read_table(
    file: File, layout: Layout, columns: list[int], time: int | None = None, exact: bool = False
) -> Table:
    """Read `columns` as numbers, less blank rows. Text, infinity or a ragged row is an error.

    `exact` is for numbers whose last bit matters, as it does where scores tie.
    """
    reader = _Reader(file, layout, columns, time, decimal_mark(file, layout, columns), exact)
    size = min(max(BLOCK_CHARS, BLOCK_CHARS_PER_COLUMN * len(layout.names)), MAX_BLOCK_CHARS)
    numbers, times, rows, has_gaps = np.empty((len(columns), 0)), [], [], False
    row, filled, chars = layout.skip + 1, 0, 0
    with file.open() as text:
        list(islice(split_rows(lines(file, text), layout.separator), layout.skip))
        for block in _blocks(file, text, size):
            part, row = reader.read_regular(block, row) or reader.read_by_cell(block, row)
            end, chars = filled + part.numbers.shape[1], chars + len(block)
            if end == filled:
                continue
            if not filled:
                numbers = part.numbers  # most files are one block, and need no copy
            else:
                if end > numbers.shape[1]:
                    expected = end * max(file.size / chars, 1)
                    numbers = _widened(numbers[:, :filled], int(1.1 * expected))
                numbers[:, filled:end] = part.numbers
            times.append(part.times)
            rows += part.rows
            filled, has_gaps = end, has_gaps or part.has_gaps
    if not filled:
        raise TsbadError(f"{file}: has no rows below its header")
    return Table(file, numbers[:, :filled], np.concatenate(times), rows, has_gaps)


def _widened(numbers: Floats, room: int) -> Floats:
    """Room for all the rows that the file seems to hold. What is never written costs no memory."""
    wider = np.empty((len(numbers), room))
    wider[:, : numbers.shape[1]] = numbers
    return wider


def read_numbers(path: str | os.PathLike[str]) -> Floats:
    """A file of one number a line, with or without a header. NaN is an error.

    Blank rows are passed over: one that stands for a number shows when the caller counts them.
    """
    file = File.at(Path(path))
    layout = layout_by_position(file, ("score",))
    if layout.separator == "," and len(layout.first) > len(layout.names):
        raise TsbadError(
            f"{file}, row {layout.skip + 1}: {','.join(layout.first)[:40]!r} is several numbers, "
            "or has a decimal comma; write one number a line, with a decimal point"
        )
    table = read_table(file, layout, layout.find("score"), exact=True)
    numbers: Floats = table.numbers[0]
    if table.has_gaps:
        raise table.fault(int(np.isnan(numbers).argmax()), "the number is missing or NaN")
    return numbers


def _blocks(file: File, text: TextIO, size: int) -> Iterator[str]:
    """Whole rows, about `size` characters at a time."""
    rest = lines(file, text)
    while pieces := list(islice(iter(partial(text.read, PIECE_CHARS), ""), size // PIECE_CHARS)):
        pieces.append(next(rest, ""))
        extra = 0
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
    exact: bool

    def read_regular(self, block: str, row: int) -> tuple[Table, int] | None:
        """None unless every row is blank, or has its cells and a finite number or gap in each."""
        text = block.lstrip("\n")
        frame = self._frame(text)
        if frame is None:
            return None
        chosen = frame if self.columns == list(range(frame.shape[1])) else frame[self.columns]
        if any(dtype.kind not in "fiub" for dtype in chosen.dtypes):
            return None
        numbers = chosen.to_numpy(np.float64).T
        times = np.empty(0) if self.time is None else np.asarray(frame[self.time])
        start = row + len(block) - len(text)
        rows: Rows = range(start, start + len(frame))
        finite, last = bool(np.isfinite(numbers).all()), len(self.layout.names) - 1
        if not finite and np.isinf(numbers).any():
            return None
        if not (finite and last in self.columns) and (short := frame[last].isna().to_numpy()).any():
            if not self._only_blank(text, short):
                return None
            numbers, times = numbers[:, ~short], times if self.time is None else times[~short]
            rows = np.flatnonzero(~short) + start
            finite = bool(np.isfinite(numbers).all())
        return Table(self.file, numbers, times, [rows], not finite), start + len(frame)

    def _frame(self, text: str) -> pd.DataFrame | None:
        """One row for each of the text's, if none has more cells than the header."""
        if "\0" in text:  # pandas would end the cell there, and keep what came before
            return None
        # pandas pads every row to the width of the first, so short rows could cost any amount.
        first_width = text.count(self.layout.separator, 0, text.find("\n")) + 1
        if first_width > MAX_COLUMNS:
            return None
        too_many = len(text) // first_width + 2
        try:
            frame: pd.DataFrame = pd.read_csv(
                io.BytesIO(text.encode()),
                sep=self.layout.separator,
                decimal=self.decimal,
                header=None,
                nrows=too_many,
                skip_blank_lines=False,
                low_memory=False,  # in low-memory mode, some overlong rows pass unnoticed
                **(EXACT if EXACT and (self.exact or TINY in text) else {}),
            )
        except ValueError:
            return None
        width = len(self.layout.names)
        if len(frame) == too_many or frame.shape[1] < width:
            return None
        if frame.shape[1] > width and frame.iloc[:, width:].notna().to_numpy().any():
            return None
        return frame

    def _only_blank(self, text: str, rows: NDArray[np.bool_]) -> bool:
        """Whether these rows are blank. pandas shows one that is cut short in the same way."""
        each = text.removesuffix("\n").split("\n")
        cells = "".join(compress(each, rows.tolist()))
        return len(each) == len(rows) and not cells.strip(self.layout.separator)

    def read_by_cell(self, block: str, row: int) -> tuple[Table, int]:
        width = len(self.layout.names)
        kept, rows = [], []
        text = io.StringIO(block.replace("\0", "\N{REPLACEMENT CHARACTER}"))
        try:
            # Strictly, or a quote that is never closed would swallow all the rows after it.
            for cells in split_rows(text, self.layout.separator, strict=True):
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
        numbers = np.array(pd.to_numeric(cells, errors="coerce"), dtype=np.float64)
        for index in np.flatnonzero(np.isfinite(numbers)).tolist() if EXACT else ():
            if self.exact or TINY in cells[index]:
                numbers[index] = float(cells[index])
        return numbers
