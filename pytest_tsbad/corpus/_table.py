"""The one way in for every table: find how the text is written, and let pandas parse it.

The csv module reads only the first rows, a file whose rows are uneven, and the rows above one that
a message has to name.
"""

from __future__ import annotations

import csv
import io
import os
import re
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import partial
from itertools import chain, islice, pairwise
from numbers import Real
from pathlib import Path
from typing import TYPE_CHECKING, Any, TextIO
from unicodedata import normalize

import numpy as np
import pandas as pd

from pytest_tsbad._base.errors import TsbadError
from pytest_tsbad.corpus._files import MAX_FILES, SMALL_ZIP_BYTES, File

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from pytest_tsbad._base.series import Floats

    Groups = dict[str, NDArray[np.intp]]  # the rows of each series in a table

MAX_COLUMNS = 10_000
MAX_ROW_CHARS = 10**6
MAX_TITLE_ROWS = 100

SEPARATORS = (";", "\t", "|", ",", " ")  # a comma or space may also stand inside a cell
TRUTH = {"true": 1.0, "false": 0.0}
MISSING = frozenset(
    {"", "nan", "-nan", "na", "n/a", "#n/a", "<na>", "null", "none", "undefined", "unavailable"}
)
_GAPS = ["", "NaN", "nan", "NA", "null", "undefined"]  # for speed; `_number` knows the others

# Python 3.10 has no pandas 3.1. Before that, the quick parser reads 0.00000000000000000012 as 0.
_EXACT: dict[str, Any] = {"float_precision": "round_trip"} if pd.__version__ < "3.1" else {}
_TINY = ".00000000"

_NUMBER = re.compile(r"[-+]?(?:inf|(?=[.,]?\d)\d*(?:([.,])\d*)?(?:e[-+]?\d+)?)", re.IGNORECASE)
_DAMAGED = re.compile(r"#\S+[!?]|(.*\s)?[-+]?\d+\W\d+")  # as in #DIV/0! and "about 1.5"
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}([,.'\s])\d{3}(\1\d{3})*((?!\1)[.,]\d+)?")
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")  # or a number with three decimals
_NOT_TEXT = "is not plain UTF-8 text; unpack it, or save it as CSV UTF-8"
_UNSURE = (
    "may be a decimal or a group of thousands; "
    "save the file with commas between cells, decimal points, and no thousands separator"
)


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

    def matching(self, patterns: Iterable[str]) -> list[int]:
        """The columns that each name or pattern stands for, in that order. Each has to find one."""
        found: list[int] = []
        for pattern in patterns:
            wild = _fold(pattern).replace("[", "[[]")  # brackets hold units, as in "Time [s]"
            matches = [i for i, name in enumerate(self.names) if fnmatchcase(name.casefold(), wild)]
            found += self.find(pattern) or matches or [self.only(pattern)]
        return list(dict.fromkeys(found))

    def listed(self) -> str:
        names = [repr(name[:40]) for name in self.names]
        return ", ".join(names if len(names) <= 8 else [*names[:5], "...", *names[-2:]])


@dataclass(frozen=True)
class Table:
    """The cells of a text file, a Parquet file or a DataFrame. Columns go by their position."""

    header: Header
    frame: pd.DataFrame  # it may have empty columns after the header's
    # From a row's index in `frame` to its place, for messages, and its cells as they were written.
    locate: Callable[[int], tuple[str, Sequence[str]]]
    decimal: str | None = None  # None where no number shows the decimal mark

    @classmethod
    def of(cls, frame: pd.DataFrame, source: str) -> Table:
        """An index that has a name, or holds times, counts as a column."""
        if not isinstance(frame, pd.DataFrame):
            raise TsbadError(f"{source}: is a {type(frame).__name__}, not a pandas DataFrame")
        names = [str(name).strip() for name in frame.columns]
        cells = frame.set_axis(range(len(names)), axis=1).reset_index(drop=True)
        for level, name in enumerate(frame.index.names):
            index = frame.index.get_level_values(level)
            if (name is not None or index.dtype.kind not in "iu") and name not in frame.columns:
                cells[len(names)] = index
                names.append("" if name is None else str(name).strip())
        return cls(Header(source, tuple(names)), cells, partial(_locate_in_frame, source))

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
        numbers = np.empty((len(self.frame), len(columns)), order="F")
        for values, column in zip(numbers.T, columns, strict=True):
            cells = self.frame[column]
            if cells.dtype.kind in "fiub" and isinstance(cells.dtype, np.dtype):
                values[:] = cells.to_numpy()
            elif cells.dtype.kind in "fiub":
                values[:] = cells.to_numpy(np.float64, na_value=np.nan)
            else:
                values[:] = [_number(cell, mark) for cell in cells.tolist()]
                self._require_sure_mark(column, values)
        if (bad := np.isinf(numbers)).any():
            index = int(bad.any(axis=0).argmax())
            cause = "which is not a finite number"
            if mark == ",":
                cause += " with a decimal comma"
            raise self.bad_cell(int(bad[:, index].argmax()), columns[index], cause + advice)
        return numbers

    def _require_sure_mark(self, column: int, values: Floats) -> None:
        """1,097 is a count beside 964. Among its own kind alone, it may have three decimals."""
        cells = self.frame[column][~np.isnan(values)]
        if self.decimal or cells.empty or _usual_mark(self.header) in str(cells.iloc[0]):
            return
        if all(_THOUSANDS.fullmatch(str(cell).strip()) for cell in cells):
            raise self.bad_cell(int(np.isnan(values).argmin()), column, f"which {_UNSURE}")

    def groups(self, columns: list[int]) -> Groups:
        """The rows of each series, by the name that the `columns` give it."""
        keys, source = self.frame[columns], self.header.source
        if (empty := (keys.isna() | (keys == "")).to_numpy(bool)).any():
            row, column = divmod(int(empty.argmax()), len(columns))
            name = self.header.names[columns[column]]
            raise self.fault(row, f"column {name!r} is empty, so the row has no series")
        # pandas is five times quicker on one categorical column if it may list unused values too.
        indices = keys.groupby(columns, observed=len(columns) > 1, sort=len(columns) == 1).indices
        found = {key: rows for key, rows in indices.items() if len(rows)}
        if len(found) > MAX_FILES:
            raise TsbadError(f"{source}: by= gives over the limit of {MAX_FILES:,} series")
        spellings = defaultdict(list)
        for key, rows in found.items():
            cells = key if isinstance(key, tuple) else (key,)
            spellings[tuple(normalize("NFKC", str(cell)).strip() for cell in cells)].append(rows)
        groups = {
            "-".join(key): np.sort(np.concatenate(rows)) if rows[1:] else np.asarray(rows[0])
            for key, rows in spellings.items()
        }
        if len(groups) < len(spellings):
            raise TsbadError(f"{source}: the columns in by= give two series the same name")
        return groups


def _number(cell: object, mark: str) -> float:
    """A cell of a column that pandas left as text. Infinity stands for anything but a number."""
    if isinstance(cell, Real):
        return float(cell)
    text = str(cell).strip().lower()
    grouped = _GROUPED.fullmatch(text)
    if grouped and grouped[1] != mark:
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
    chars = 0
    while line := text.readline(MAX_ROW_CHARS + 1):
        if (chars := chars + len(line)) > SMALL_ZIP_BYTES:
            file.check_size(chars)
        if "\0" in line:
            raise TsbadError(f"{file}: {_NOT_TEXT}")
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
    may_be_empty: bool = False,
) -> Table:
    """All rows that are not blank. `numeric` columns show the decimal mark; `text` stay as written.

    `exact` is for numbers whose last bit matters, as it does where scores tie.
    """
    decimal = _decimal_mark(file, header, numeric)
    parse: Callable[..., Any] = partial(
        pd.read_csv,
        sep=header.separator,
        decimal=decimal or _usual_mark(header),
        header=None,
        index_col=False,
        dtype=dict.fromkeys(text, str) or None,
        keep_default_na=False,
        # A host may be called 007, or NA.
        na_values={i: _GAPS for i in range(len(header.names)) if i not in text} if text else _GAPS,
    )
    with warnings.catch_warnings():  # `numbers` deals with a column of numbers and text
        warnings.simplefilter("ignore", pd.errors.DtypeWarning)
        frame = _parse_even(file, header, parse, exact)
        if frame is None:
            even = _evened(file, header)
            digits = _EXACT if exact or _TINY.encode() in even else {}
            frame = parse(io.BytesIO(even), names=range(len(header.names)), **digits)
    if frame.empty and not may_be_empty:
        raise TsbadError(f"{file}: has no rows below its header")
    for column in text:
        frame[column] = frame[column].str.strip()
    return Table(header, frame, partial(_locate, file, header), decimal)


class _Body(io.TextIOBase):
    """The text below a file's header, which is checked as pandas reads it."""

    def __init__(self, file: File, header: Header, text: TextIO) -> None:
        lines = _lines(file, text)
        list(islice(_split(lines, header.separator), header.row))
        self.top = "".join(islice(filter(str.strip, lines), 1))
        self.file, self.text, self.chars, self.has_tiny_numbers = file, text, 0, False

    def read(self, size: int | None = -1) -> str:
        piece, self.top = self.top or self.text.read(size or -1), ""
        self.chars += len(piece)
        self.file.check_size(self.chars)
        if "\0" in piece:  # at which pandas would end the cell
            raise TsbadError(f"{self.file}: {_NOT_TEXT}")
        self.has_tiny_numbers |= bool(_EXACT) and _TINY in piece
        return piece


def _parse_even(
    file: File, header: Header, parse: Callable[..., pd.DataFrame], exact: bool
) -> pd.DataFrame | None:
    """None unless each row plainly has the header's cells, and at most empty ones after them."""
    width, separator = len(header.names), header.separator
    with file.open() as text:
        body = _Body(file, header, text)
        try:
            cells = len(next(_split([body.top], separator), ()))
            if not width <= cells <= 4 * MAX_COLUMNS:
                return None
            # Skipping spaces slows pandas by a quarter.
            padded = separator == " " or f"{separator} " in separator + body.top
            # Without a spare column, pandas cuts off some overlong rows in silence.
            options = {"names": range(cells + 1), "skipinitialspace": padded}
            frame = parse(body, **options, **(_EXACT if exact else {}))
        except (csv.Error, pd.errors.ParserError):
            return None
    if body.has_tiny_numbers and not exact:
        return _parse_even(file, header, parse, exact=True)
    if not all(_is_empty(frame[spare]).all() for spare in range(width, cells + 1)):
        return None
    if not _is_empty(frame[width - 1]).any():  # as it would be in a short or a blank row
        return frame
    with file.open() as text:
        lines = chain([_Body(file, header, text).top], text)
        rows = (line for line in lines if line.strip(separator + " \n"))
        whole = ['"' not in row and row.count(separator) == cells - 1 for row in rows]
    frame = frame[~np.all([_is_empty(frame[i]) for i in range(width)], axis=0)]
    plain = separator != " " and all(whole) and len(whole) == len(frame)
    return frame.reset_index(drop=True) if plain else None


def _is_empty(cells: pd.Series[Any]) -> NDArray[np.bool_]:
    empty: NDArray[np.bool_] = pd.isna(cells.array)
    return empty | (cells == "").to_numpy() if cells.dtype.kind == "O" else empty


def _evened(file: File, header: Header) -> bytes:
    """The rows without blank ones and surplus empty cells. A ragged row is an error."""
    text = io.TextIOWrapper(even := io.BytesIO(), "utf-8", newline="")
    writer = csv.writer(text, delimiter=header.separator, quoting=csv.QUOTE_ALL)
    writer.writerows(cells for _, cells in _rows(file, header))
    text.flush()
    return even.getvalue()


def _rows(file: File, header: Header) -> Iterator[tuple[int, list[str]]]:
    """The number and cells of each row below the header that is not blank."""
    width, row = len(header.names), header.row
    with file.open() as text:
        lines = _lines(file, text)
        list(islice(_split(lines, header.separator), header.row))
        try:
            # Strictly, or a quote that is never closed would swallow all the rows after it.
            for cells in _split(lines, header.separator, strict=True):
                row += 1
                if not any(cells):
                    continue
                if len(cells) < width or any(cells[width:]):
                    cause = f"expected {width} cells, found {len(cells)}"
                    raise TsbadError(f"{file}, row {row}: {cause}")
                yield row, cells[:width]
        except csv.Error as error:
            cause = f"cannot be split into cells ({error}); is a quote open?"
            raise TsbadError(f"{file}, row {row + 1}: {cause}") from error


def _locate(file: File, header: Header, index: int) -> tuple[str, Sequence[str]]:
    """Rows are counted from 1, as an editor or spreadsheet shows them."""
    row, cells = next(islice(_rows(file, header), index, None), (header.row + index + 1, []))
    return f"{file}, row {row}", cells


def _usual_mark(header: Header) -> str:
    return "," if header.separator == ";" else "."


def _decimal_mark(file: File, header: Header, columns: Sequence[int]) -> str | None:
    """The mark of the first number in `columns` that cannot be a group of thousands."""
    doubt = None
    # Between commas, only quoted cells can hold a comma, and those show at once.
    rows = islice(_rows(file, header), 20 if header.separator == "," else None)
    for row, cells in rows if columns else ():
        for cell in (cells[i] for i in columns):
            if _THOUSANDS.fullmatch(cell):
                if _usual_mark(header) not in cell:
                    doubt = doubt or f"{file}, row {row}: {cell!r}"
            elif (grouped := _GROUPED.fullmatch(cell)) and grouped[3]:
                return grouped[3][0]
            elif (number := _NUMBER.fullmatch(cell)) and number[1]:
                return number[1]
    if doubt and header.separator != ",":  # there, `numbers` lets each column tell
        raise TsbadError(f"{doubt} {_UNSURE}")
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
