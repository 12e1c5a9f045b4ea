"""The one way in for every table: find how the text is written, and let pandas parse it.

A file is parsed in blocks, which bounds the parser's memory. The csv module reads only the first
rows, a block whose rows are uneven, and the rows above one that a message has to name.
"""

from __future__ import annotations

import csv
import io
import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import chain, islice, pairwise
from numbers import Real
from pathlib import Path
from typing import TYPE_CHECKING, Any, TextIO

import numpy as np
import pandas as pd

from pytest_tsbad._base.errors import TsbadError
from pytest_tsbad.corpus._files import File

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from pytest_tsbad._base.series import Floats

MAX_COLUMNS = 10_000
MAX_ROW_CHARS = 10**6
MAX_TITLE_ROWS = 100

BLOCK_CHARS = 2**20  # small enough to stay in the cache, and to reuse the last block's memory
BLOCK_CHARS_PER_COLUMN = 2**14  # for wide files, as pandas spends time on each column of a block
MAX_BLOCK_CHARS = 2**24
PIECE_CHARS = 2**16  # one read of a whole block would copy it twice more

SEPARATORS = (";", "\t", "|", ",", " ")  # a comma or space may also stand inside a cell
TRUTH = {"true": 1.0, "false": 0.0}
MISSING = frozenset({"", "nan", "-nan", "na", "n/a", "#n/a", "<na>", "null", "none"})

# Python 3.10 has no pandas 3.1. Before that, the quick parser reads 0.00000000000000000012 as 0.
_EXACT: dict[str, Any] = {"float_precision": "round_trip"} if pd.__version__ < "3.1" else {}

_NUMBER = re.compile(r"[-+]?(?:inf|(?=[.,]?\d)\d*(?:([.,])\d*)?(?:e[-+]?\d+)?)", re.IGNORECASE)
_DAMAGED = re.compile(r"#\S+[!?]|(.*\s)?[-+]?\d+\W\d+")  # as in #DIV/0! and "about 1.5"
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}([,.'\s])\d{3}(\1\d{3})*((?!\1)[.,]\d+)?")
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")  # or a number with three decimals


@dataclass(frozen=True)
class Header:
    """The names of a table's columns and, for a text file, how its rows are written."""

    source: str  # the file or DataFrame, for messages
    names: tuple[str, ...]
    row: int = 0  # the last row above the data
    separator: str = ","

    def find(self, name: str) -> list[int]:
        """The columns of that name, in any letter case."""
        return [i for i, have in enumerate(self.names) if have.casefold() == _fold(name)]

    def only(self, name: str) -> int:
        found = self.find(name)
        if len(found) != 1:
            count = f"{len(found)} columns" if found else "no column"
            holder = f"row {self.row}" if self.row else "it"
            raise TsbadError(
                f"{self.source}: has {count} named {name!r}; {holder} holds {self.listed()}"
            )
        return found[0]

    def listed(self) -> str:
        names = [repr(name[:40]) for name in self.names]
        return ", ".join(names if len(names) <= 8 else [*names[:5], "...", *names[-2:]])


@dataclass(frozen=True)
class Table:
    """The cells of a text file, a Parquet file or a DataFrame. Columns go by their position."""

    header: Header
    frame: pd.DataFrame
    # From a row's index in `frame` to its place, for messages, and its cells as they were written.
    locate: Callable[[int], tuple[str, Sequence[str]]]
    decimal: str | None = None  # None where no number shows the decimal mark
    dates: frozenset[int] = frozenset()  # the columns of pandas' own type for times

    @classmethod
    def of(cls, frame: pd.DataFrame, source: str) -> Table:
        """An index that has a name, or holds times, counts as a column."""
        if not isinstance(frame, pd.DataFrame):
            raise TsbadError(f"{source}: is a {type(frame).__name__}, not a pandas DataFrame")
        if frame.empty:
            raise TsbadError(f"{source}: has no rows, or no columns")
        names = [str(name).strip() for name in frame.columns]
        cells = frame.set_axis(range(len(names)), axis=1).reset_index(drop=True)
        for level, name in enumerate(frame.index.names):
            index = frame.index.get_level_values(level)
            if (name is not None or index.dtype.kind not in "iu") and name not in frame.columns:
                cells[len(names)] = index
                names.append("" if name is None else str(name).strip())
        dates = frozenset(i for i, dtype in enumerate(cells.dtypes) if dtype.kind == "M")
        locate = partial(_locate_in_frame, source)
        return cls(Header(source, tuple(names)), cells, locate, dates=dates)

    @cached_property
    def packed(self) -> Floats | None:
        """All cells as one array, column by column, if they are all floats."""
        if set(self.frame.dtypes) != {np.dtype(np.float64)}:
            return None
        return np.asfortranarray(self.frame.to_numpy())

    def fault(self, row: int, cause: str) -> TsbadError:
        return TsbadError(f"{self.locate(self.frame.index[row])[0]}: {cause}")

    def bad_cell(self, row: int, column: int, cause: str) -> TsbadError:
        place, cells = self.locate(self.frame.index[row])
        cell = cells[column] if cells else str(self.frame[column].iloc[row])
        name = self.header.names[column]
        return TsbadError(f"{place}: column {name!r} holds {cell[:40]!r}, {cause}")

    def numbers(self, columns: Sequence[int], advice: str = "") -> Floats:
        """Rows x columns, with NaN where a cell is empty. Text or infinity is an error."""
        mark = self.decimal or _usual_mark(self.header)
        if self.packed is not None:
            first, stop = columns[0], columns[-1] + 1
            together = list(columns) == list(range(first, stop))  # then a slice needs no copy
            numbers = self.packed[:, first:stop] if together else self.packed[:, columns]
        else:
            numbers = np.empty((len(self.frame), len(columns)), order="F")
            for values, column in zip(numbers.T, columns, strict=True):
                cells = self.frame[column]
                if cells.dtype.kind in "fiub" and isinstance(cells.dtype, np.dtype):
                    values[:] = cells.to_numpy()
                elif cells.dtype.kind in "fiub":
                    values[:] = cells.to_numpy(np.float64, na_value=np.nan)
                else:
                    values[:] = [_number(cell, mark, bool(self.decimal)) for cell in cells.tolist()]
        if (bad := np.isinf(numbers)).any():
            index = int(bad.any(axis=0).argmax())
            cause = "which is not a finite number"
            if mark == ",":
                cause += " with a decimal comma"
            raise self.bad_cell(int(bad[:, index].argmax()), columns[index], cause + advice)
        return numbers


def _number(cell: object, mark: str, mark_is_sure: bool) -> float:
    """A cell of a column that pandas left as text. Infinity stands for anything but a number."""
    if isinstance(cell, Real):
        return float(cell)
    text = str(cell).strip().lower()
    grouped = _GROUPED.fullmatch(text)
    if grouped and grouped[1] != mark and (mark_is_sure or not _THOUSANDS.fullmatch(text)):
        text = text.replace(grouped[1], "")
    if (number := _NUMBER.fullmatch(text)) and number[1] in (None, mark):
        return float(text.replace(",", "."))
    return np.nan if text in MISSING else TRUTH.get(text, np.inf)


def _locate_in_frame(source: str, index: int) -> tuple[str, Sequence[str]]:
    return f"{source}, position {index}", ()


# The header


def _fold(name: str) -> str:
    return name.strip().casefold()


def is_number(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell) or _GROUPED.fullmatch(cell)) or cell.lower() in TRUTH


def _lines(file: File, text: TextIO) -> Iterator[str]:
    while line := text.readline(MAX_ROW_CHARS + 1):
        if "\0" in line:
            raise TsbadError(f"{file}: is not plain UTF-8 text; unpack it, or save it as CSV UTF-8")
        if len(line) > MAX_ROW_CHARS:
            raise TsbadError(f"{file}: a row is over the limit of {MAX_ROW_CHARS:,} characters")
        yield line


def _split(lines: Iterable[str], separator: str, strict: bool = False) -> Iterator[list[str]]:
    """Each row's cells, without the spaces around them. May raise csv.Error."""
    for cells in csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict):
        yield [cell.strip() for cell in cells]


def _head(file: File) -> str:
    with file.open() as text:
        head = "".join(islice(_lines(file, text), MAX_TITLE_ROWS + 2))
    if not head.strip():
        raise TsbadError(f"{file}: is empty")
    return head


def _head_rows(file: File, head: str, separator: str) -> Iterator[Header]:
    """Each row that is not blank, less the empty cells that spreadsheets leave at its end."""
    try:
        for row, cells in enumerate(_split(io.StringIO(head), separator), 1):
            while cells and not cells[-1]:
                cells.pop()
            if cells:
                yield Header(str(file), tuple(cells), row, separator)
    except csv.Error:  # under the wrong separator, a long row is one oversized cell
        return


def header_naming(file: File, column: str | None) -> Header:
    """The header that names `column` among others; with None, the first one above numbers."""
    head, doubtful = _head(file), None
    for separator in (separator for separator in SEPARATORS if separator in head):
        for header, below in pairwise(chain(_head_rows(file, head, separator), [Header("", ())])):
            fits = header.find(column) if column else len(header.names) >= len(below.names) > 0
            if fits and (width := len(header.names)) > 1:
                if width > MAX_COLUMNS:
                    raise TsbadError(
                        f"{file}: {width:,} columns is over the limit of {MAX_COLUMNS:,}"
                    )
                # A title, or a column's name, may hold the word too: a header has numbers below it.
                if len(below.names) > 1 and any(map(is_number, below.names)):
                    return header
                doubtful = doubtful or header
    if doubtful:
        return doubtful  # the reader will name what is wrong below it
    rows = _head_rows(file, head, max(SEPARATORS[:-1], key=head.count))
    widest = max(rows, key=lambda row: len(row.names), default=Header(str(file), ()))
    if column:
        widest.only(column)
    raise TsbadError(f"{file}: {column or widest.listed()!r} is the only column")


def header_by_position(file: File, names: tuple[str, ...] = ()) -> Header:
    """For a table of the columns `names`, or of any number of them, whose header is optional."""
    head = _head(file)
    last = head.strip().rpartition("\n")[2].strip()
    separator = next((separator for separator in SEPARATORS if separator in last), ",")
    above: tuple[str, ...] = ()
    for row in _head_rows(file, head, separator):
        cells = row.names
        # pandas writes its index under no name, and may number the other columns.
        indexed = len(cells) == len(names) + 1 and cells[0].lower() in ("", "unnamed: 0")
        if (indexed and not above) or not _is_data(cells):
            above = ("", *cells[1:]) if indexed else cells
            continue
        if len(names) == 1 == len(above) and separator == "," and not last.endswith(","):
            separator = ";"  # under a header of one cell, a comma is a decimal mark
        if len(above) == len(names) + 1 and not above[0]:
            names = ("", *names)
        if sorted(map(_fold, above)) == sorted(names):
            names = tuple(map(_fold, above))
        if len(names) == 1 < len(cells) and separator == ",":
            raise TsbadError(
                f"{file}, row {row.row}: {','.join(cells)[:40]!r} is several numbers, "
                "or has a decimal comma; write one number a line, with a decimal point"
            )
        names = names or tuple(str(i + 1) for i in range(len(cells)))
        return Header(str(file), names, row.row - 1, separator)
    raise TsbadError(f"{file}: has no numbers in its first {MAX_TITLE_ROWS} rows")


def _is_data(cells: tuple[str, ...]) -> bool:
    """A row with a bad cell is still data: taking it for a title would lose it in silence."""
    if all(cell.lower() in MISSING for cell in cells) or _DAMAGED.fullmatch(cells[0]):
        return True
    second_tells = len(cells) == 2 or cells[0].lower() in MISSING
    return is_number(cells[0]) or (second_tells and is_number(cells[1]))


# The rows below it


def read_table(
    file: File,
    header: Header,
    numeric: Sequence[int],
    text: Sequence[int] = (),
    exact: bool = False,
) -> Table:
    """All rows that are not blank. `numeric` columns show the decimal mark; `text` stay as written.

    `exact` is for numbers whose last bit matters, as it does where scores tie.
    """
    width = len(header.names)
    decimal = _decimal_mark(file, header, numeric)
    parse: Callable[..., Any] = partial(
        pd.read_csv,
        sep=header.separator,
        decimal=decimal or _usual_mark(header),
        header=None,
        low_memory=False,  # in low-memory mode, some overlong rows pass unnoticed
    )
    if text:  # a host may be called 007, or NA
        gaps = {i: ["", "NaN", "nan", "NA", "null"] for i in range(width + 1) if i not in text}
        parse = partial(
            parse, dtype=dict.fromkeys(text, str), keep_default_na=False, na_values=gaps
        )
    frames: list[pd.DataFrame] = []
    for block in _blocks(file, header):
        digits = _EXACT if _EXACT and (exact or ".00000000" in block) else {}
        frame = _parse_even(block, header, partial(parse, **digits))
        if frame is None and (block := _evened(block, file, header)):
            frame = parse(io.BytesIO(block.encode()), **digits)
        if frame is not None:
            frames.append(_packed(frame))
    if not frames:
        raise TsbadError(f"{file}: has no rows below its header")
    whole = pd.concat(frames, ignore_index=True) if len(frames) > 1 else frames[0]
    for column in text:
        whole[column] = whole[column].str.strip()
    return Table(header, whole, partial(_locate, file, header), decimal)


def _packed(frame: pd.DataFrame) -> pd.DataFrame:
    """With its columns together in memory, which halves their size and makes joining them quick."""
    if any(dtype.kind not in "fiub" for dtype in frame.dtypes):
        return frame.copy()
    return pd.DataFrame(frame.to_numpy(np.float64), copy=False)


def _blocks(file: File, header: Header) -> Iterator[str]:
    """The text below the header, in whole rows."""
    size = min(max(BLOCK_CHARS, BLOCK_CHARS_PER_COLUMN * len(header.names)), MAX_BLOCK_CHARS)
    with file.open() as text:
        rest, read, chars = _lines(file, text), partial(text.read, PIECE_CHARS), 0
        list(islice(_split(rest, header.separator), header.row))
        while pieces := list(islice(iter(read, ""), size // PIECE_CHARS)):
            pieces.append(next(rest, ""))
            quoted, extra = sum(piece.count('"') for piece in pieces if '"' in piece) % 2, 0
            while quoted and extra < MAX_ROW_CHARS and (line := next(rest, "")):
                pieces.append(line)  # a quoted cell may span lines
                quoted, extra = (quoted + line.count('"')) % 2, extra + len(line)
            file.check_size(chars := chars + sum(map(len, pieces)))
            yield "".join(pieces)


def _parse_even(
    block: str, header: Header, parse: Callable[..., pd.DataFrame]
) -> pd.DataFrame | None:
    """None unless each row plainly has the header's cells, and at most empty ones after them."""
    block, width = block.lstrip(" \n"), len(header.names)
    # pandas pads every row to the width of the first, so short rows could cost any amount.
    first_width = block.count(header.separator, 0, block.find("\n")) + 1
    if "\0" in block or first_width > 4 * MAX_COLUMNS:  # pandas would end a cell at a zero byte
        return None
    too_many = len(block) // first_width + 2
    # Skipping spaces slows pandas by a quarter, so only where a cell begins with one.
    chars, padded = np.frombuffer(encoded := block.encode(), np.uint8), False
    if " " in block:
        before = chars[np.flatnonzero(chars == ord(" ")) - 1].tobytes()
        padded = header.separator == " " or header.separator.encode() in before or b"\n" in before
    try:
        frame = parse(io.BytesIO(encoded), nrows=too_many, skipinitialspace=padded)
    except ValueError:
        return None
    if len(frame) == too_many or frame.shape[1] < width:
        return None
    if (open_ended := _is_empty(frame[width - 1])).any():  # as a short or blank row would be
        countable = '"' not in block and header.separator != " "
        whole = countable and block.count(header.separator) == frame.size - len(frame)
        if not whole or (open_ended & _is_empty(frame[0])).any():
            return None
    if frame.shape[1] == width:
        return frame
    return None if frame.iloc[:, width:].notna().to_numpy().any() else frame.iloc[:, :width]


def _is_empty(cells: pd.Series[Any]) -> NDArray[np.bool_]:
    empty: NDArray[np.bool_] = pd.isna(cells.array)
    return empty | (cells == "").to_numpy() if cells.dtype.kind == "O" else empty


def _evened(block: str, file: File, header: Header) -> str:
    """The block without blank rows and surplus empty cells. A ragged row is an error."""
    even = io.StringIO()
    writer = csv.writer(even, delimiter=header.separator, quoting=csv.QUOTE_ALL)
    try:
        writer.writerows(cells for _, cells in _rows(_lines(file, io.StringIO(block)), header))
    except TsbadError:
        for _ in _file_rows(file, header):  # to fail with the row's number in the whole file
            pass
        raise
    return even.getvalue()


def _rows(lines: Iterable[str], header: Header, row: int = 0) -> Iterator[tuple[int, list[str]]]:
    """The number and cells of each row that is not blank, counting on from `row`."""
    width = len(header.names)
    try:
        # Strictly, or a quote that is never closed would swallow all the rows after it.
        for cells in _split(lines, header.separator, strict=True):
            row += 1
            if not any(cells):
                continue
            if len(cells) < width or any(cells[width:]):
                raise TsbadError(
                    f"{header.source}, row {row}: expected {width} cells, found {len(cells)}"
                )
            yield row, cells[:width]
    except csv.Error as error:
        raise TsbadError(
            f"{header.source}, row {row + 1}: cannot be split into cells ({error}); "
            "is a quote open?"
        ) from error


def _file_rows(file: File, header: Header) -> Iterator[tuple[int, list[str]]]:
    with file.open() as text:
        lines = _lines(file, text)
        list(islice(_split(lines, header.separator), header.row))
        yield from _rows(lines, header, header.row)


def _locate(file: File, header: Header, index: int) -> tuple[str, Sequence[str]]:
    """Rows are counted from 1, as an editor or spreadsheet shows them."""
    row, cells = next(islice(_file_rows(file, header), index, None), (header.row + index + 1, []))
    return f"{file}, row {row}", cells


def _usual_mark(header: Header) -> str:
    return "," if header.separator == ";" else "."


def _decimal_mark(file: File, header: Header, columns: Sequence[int]) -> str | None:
    """The mark of the first number in `columns` that cannot be a group of thousands."""
    doubt = None
    # Between commas, only quoted cells can hold a comma, and those show at once.
    rows = islice(_file_rows(file, header), 20 if header.separator == "," else None)
    for row, cells in rows if columns else ():
        for cell in (cells[i] for i in columns):
            if _THOUSANDS.fullmatch(cell):
                if _usual_mark(header) not in cell:
                    doubt = doubt or f"{file}, row {row}: {cell!r}"
            elif (grouped := _GROUPED.fullmatch(cell)) and grouped[3]:
                return grouped[3][0]
            elif (number := _NUMBER.fullmatch(cell)) and number[1]:
                return number[1]
    if doubt:
        raise TsbadError(
            f"{doubt} may be a decimal or a group of thousands; "
            "save the file with commas between cells, and no thousands separator"
        )
    return None


def read_numbers(path: str | os.PathLike[str]) -> Floats:
    """A file of one score a line, with or without a header. NaN is an error.

    Blank rows are passed over: one that stands for a number shows when the caller counts them.
    """
    file = File.at(Path(path))
    header = header_by_position(file, ("score",))
    table = read_table(file, header, header.find("score"), exact=True)
    numbers = table.numbers(header.find("score"))[:, 0]
    if (gaps := np.isnan(numbers)).any():
        raise table.fault(int(gaps.argmax()), "the number is missing or NaN")
    return numbers


def read_cells(file: File, key: str, other_key: str) -> Table:
    """A table whose rows are named in the column `key`, or else in `other_key`."""
    try:
        header = header_naming(file, other_key)
    except TsbadError:
        header = header_naming(file, key)
    keys = header.find(key) + header.find(other_key)
    figures = [i for i in range(len(header.names)) if i not in keys]
    return read_table(file, header, figures, keys, exact=True)
