"""Which column is the label, which tell the time or count the rows, and which are features."""

from __future__ import annotations

import re
from dataclasses import dataclass

from pytest_tsbad._errors import TsbadError
from pytest_tsbad.corpus._files import File
from pytest_tsbad.corpus._layout import MISSING, Layout, is_number, layout_by_header

# pandas writes its index under no name, and reads that back as "Unnamed: 0".
_CLOCK_NAME = re.compile(
    r"|unnamed: [\d.]+|index|[@_]?(time|date|date[ _]?time|time[ _]?stamp|ts|epoch|unix[ _]?time)s?"
    r"([ _]\(?(s|ms|us|ns|utc)\)?)?",
    re.IGNORECASE,
)


def named_like_clock(name: str) -> bool:
    return bool(_CLOCK_NAME.fullmatch(name))


@dataclass(frozen=True)
class Roles:
    """What is known of a table's columns, by name, before it is opened."""

    label: str = "Label"
    time: tuple[str, ...] | None = None  # None when nobody has said
    ignore: tuple[str, ...] = ()


@dataclass(frozen=True)
class Columns:
    layout: Layout
    label: int
    times: list[int]  # left out for certain
    features: list[int]  # numeric, so any of them may yet turn out to be a clock

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(self.layout.names[i] for i in self.features)


def only_column(file: File, layout: Layout, name: str) -> int:
    found = layout.find(name)
    if len(found) != 1:
        count = f"{len(found)} columns" if found else "no column"
        raise TsbadError(
            f"{file}: has {count} named {name!r}; row {layout.skip} holds {layout.listed()}"
        )
    return found[0]


def find_columns(file: File, roles: Roles) -> Columns:
    layout = layout_by_header(file, roles.label)
    label_at = only_column(file, layout, roles.label)
    times = [only_column(file, layout, name) for name in roles.time or ()]
    ignored = [only_column(file, layout, name) for name in roles.ignore]
    for i, (name, cell) in enumerate(zip(layout.names, layout.first, strict=False)):
        is_text = not is_number(cell) and (cell.lower() not in MISSING or name == cell == "")
        if is_text and named_like_clock(name) and i not in (label_at, *ignored):
            times.append(i)
    features = [i for i in range(len(layout.names)) if i not in (label_at, *times, *ignored)]
    if not features:
        raise TsbadError(f"{file}: has no column of values, only {layout.listed()}")
    return Columns(layout, label_at, times, features)
