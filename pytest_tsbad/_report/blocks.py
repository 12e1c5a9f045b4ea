"""The parts of a report. They hold plain text, which each format escapes in its own way."""

from collections.abc import Sequence
from dataclasses import dataclass

from pytest_tsbad._engine.trace import Trace
from pytest_tsbad._gate.model import Status


@dataclass(frozen=True)
class Heading:
    level: int
    text: str
    status: Status | None = None
    remark: str = ""  # all that a terminal shows of a test that passed


class Headline(str):
    """A paragraph that the page sets apart."""


@dataclass(frozen=True)
class Problem:
    """Why something failed: a line, and perhaps indented lines of detail."""

    text: str


@dataclass(frozen=True)
class Table:
    """The first column holds names, the others figures."""

    headings: Sequence[str]
    rows: Sequence[Sequence[str]]
    totals: Sequence[Sequence[str]] = ()  # rows below a rule


@dataclass(frozen=True)
class Plot:
    """One file's signal, events and score. Only the page shows it."""

    name: str
    caption: str
    trace: Trace
    before: str | None = None  # the baseline's sketch of the score


@dataclass(frozen=True)
class Picture:
    """Only the page shows it."""

    description: str
    svg: bytes


Block = str | Heading | Problem | Table | Plot | Picture  # a str is a paragraph
