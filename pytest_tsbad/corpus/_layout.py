"""How a text table is written, told from its first rows: separator, header and decimal mark."""

from __future__ import annotations

import csv
import io
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, islice, pairwise
from typing import TextIO

from pytest_tsbad._errors import TsbadError
from pytest_tsbad.corpus._files import File

MAX_COLUMNS = 10_000
MAX_ROW_CHARS = 10**6
MAX_TITLE_ROWS = 100

SEPARATORS = (";", "\t", "|", ",", " ")  # a comma or space may also stand inside a cell
TRUTH = {"true": "1", "false": "0"}
MISSING = frozenset({"", "nan", "-nan", "na", "n/a", "#n/a", "<na>", "null", "none"})

_NUMBER = re.compile(r"[-+]?(?:inf|(?=[.,]?\d)\d*(?:([.,])\d*)?(?:e[-+]?\d+)?)", re.IGNORECASE)
_DAMAGED = re.compile(r"#\S+[!?]|(.*\s)?[-+]?\d+\W\d+")  # as in #DIV/0! and "about 1.5"
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}(?:([,.'\s])\d{3})(?:\1\d{3})*(?!\1)[.,]\d+")
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")


@dataclass(frozen=True)
class Layout:
    separator: str
    names: tuple[str, ...]
    skip: int  # rows above the data: any title, and the header
    first: tuple[str, ...]  # the first row of data

    def find(self, name: str) -> list[int]:
        """The columns of that name, in any letter case."""
        return [i for i, have in enumerate(self.names) if have.casefold() == _fold(name)]

    def listed(self) -> str:
        names = [repr(name[:40]) for name in self.names]
        return ", ".join(names if len(names) <= 8 else [*names[:5], "...", *names[-2:]])


def _fold(name: str) -> str:
    return name.strip().casefold()


def is_number(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(ungrouped(cell))) or cell.lower() in TRUTH


def ungrouped(cell: str) -> str:
    """Without its thousands separators, where a decimal mark shows that they are that."""
    grouped = _GROUPED.fullmatch(cell)
    return cell.replace(grouped[1], "") if grouped else cell


def lines(file: File, text: TextIO) -> Iterator[str]:
    while line := text.readline(MAX_ROW_CHARS + 1):
        if "\0" in line:
            raise TsbadError(f"{file}: is not plain UTF-8 text; unpack it, or save it as CSV UTF-8")
        if len(line) > MAX_ROW_CHARS:
            raise TsbadError(f"{file}: a row is over the limit of {MAX_ROW_CHARS:,} characters")
        yield line


def split_rows(source: Iterable[str], separator: str, strict: bool = False) -> Iterator[list[str]]:
    """Each row's cells, without the spaces around them. May raise csv.Error."""
    for cells in csv.reader(source, delimiter=separator, skipinitialspace=True, strict=strict):
        yield [cell.strip() for cell in cells]


def _trimmed(cells: list[str]) -> tuple[str, ...]:
    """Without the empty cells that spreadsheets leave at the end of a row."""
    return tuple(cells[: max((i + 1 for i, cell in enumerate(cells) if cell), default=0)])


def _head(file: File) -> str:
    with file.open() as text:
        head = "".join(islice(lines(file, text), MAX_TITLE_ROWS + 2))
    if not head.strip():
        raise TsbadError(f"{file}: is empty")
    return head


def _head_rows(head: str, separator: str) -> Iterator[tuple[str, ...]]:
    try:
        yield from map(_trimmed, split_rows(io.StringIO(head), separator))
    except csv.Error:  # under the wrong separator, a long row is one oversized cell
        return


def layout_by_header(file: File, column: str) -> Layout:
    """The layout of a table whose header names `column` among others."""
    head = _head(file)
    doubtful = None
    for layout in _headers(head, column):
        if len(layout.names) > MAX_COLUMNS:
            raise TsbadError(
                f"{file}: {len(layout.names):,} columns is over the limit of {MAX_COLUMNS:,}"
            )
        # A title, or a column's name, may hold the word too: a header has numbers below it.
        if len(layout.first) > 1 and any(map(is_number, layout.first)):
            return layout
        doubtful = doubtful or layout
    if doubtful is None:
        raise _no_header(file, head, column)
    return doubtful  # the reader will name what is wrong below it


def _headers(head: str, column: str) -> Iterator[Layout]:
    for separator in (separator for separator in SEPARATORS if separator in head):
        rows = ((row, cells) for row, cells in enumerate(_head_rows(head, separator), 1) if cells)
        for (row, names), (_, first) in pairwise(chain(rows, [(0, ())])):
            if len(names) > 1 and _fold(column) in map(_fold, names):
                yield Layout(separator, names, row, first)


def _no_header(file: File, head: str, column: str) -> TsbadError:
    separator = max(SEPARATORS[:-1], key=head.count)
    rows = list(_head_rows(head, separator)) or [()]
    widest = Layout(separator, max(rows, key=len), 0, ())
    if len(widest.names) == 1 and widest.find(column):
        return TsbadError(f"{file}: {column!r} is the only column")
    return TsbadError(
        f"{file}: has no column named {column!r}; "
        f"row {rows.index(widest.names) + 1} holds {widest.listed()}"
    )


def layout_by_position(file: File, names: tuple[str, ...]) -> Layout:
    """The layout of a table of the columns `names`, whose header is optional."""
    head = _head(file)
    last = head.strip().rpartition("\n")[2]
    separator = next((separator for separator in SEPARATORS if separator in last.strip()), ",")
    header: tuple[str, ...] = ()
    skip = 0
    for row, cells in enumerate(_head_rows(head, separator), 1):
        # pandas writes its index under no name, and may number the other columns.
        indexed = len(cells) == len(names) + 1 and cells[0].lower() in ("", "unnamed: 0")
        if cells and ((indexed and not header) or not _is_data(cells)):
            header, skip = ("", *cells[1:]) if indexed else cells, row
        elif cells:
            if len(names) == 1 == len(header) and separator == "," and not last.endswith(","):
                separator = ";"  # under a header of one cell, a comma is a decimal mark
            if len(header) == len(names) + 1 and not header[0]:
                names = ("", *names)
            if sorted(map(_fold, header)) == sorted(names):
                names = tuple(map(_fold, header))
            return Layout(separator, names, skip, cells)
    raise TsbadError(f"{file}: has no numbers in its first {MAX_TITLE_ROWS} rows")


def _is_data(cells: tuple[str, ...]) -> bool:
    """A row with a bad cell is still data: taking it for a title would lose it in silence."""
    if all(cell.lower() in MISSING for cell in cells) or _DAMAGED.fullmatch(cells[0]):
        return True
    return is_number(cells[0]) or (len(cells) == 2 and is_number(cells[1]))


def decimal_mark(file: File, layout: Layout, columns: list[int]) -> str:
    """The mark of the first number in `columns` that cannot be a group of thousands."""
    usual = "," if layout.separator == ";" else "."
    doubt = None
    with file.open() as text:
        rows = islice(split_rows(lines(file, text), layout.separator), layout.skip, None)
        if layout.separator == ",":  # only quoted cells can hold a comma, and those show at once
            rows = islice(rows, 20)
        try:
            for row, cells in enumerate(rows, layout.skip + 1):
                for cell in (cells[i] for i in columns if i < len(cells)):
                    number = _NUMBER.fullmatch(ungrouped(cell))
                    if not number or not number[1]:
                        continue
                    if not _THOUSANDS.fullmatch(cell):
                        return number[1]
                    if number[1] != usual:
                        doubt = doubt or f"{file}, row {row}: {cell!r}"
        except csv.Error:  # the reader will come to this row, and name it
            pass
    if doubt:
        raise TsbadError(
            f"{doubt} may be a decimal or a group of thousands; "
            "save the file with commas between cells, and no thousands separator"
        )
    return usual
