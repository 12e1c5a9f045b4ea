"""The parts of a report. They hold plain text, which each format escapes in its own way."""

from dataclasses import dataclass

from pytest_tsbad._report.tables import Table
from pytest_tsbad._results.verdict import Status
from pytest_tsbad._trace import Trace


@dataclass(frozen=True)
class Heading:
    level: int
    text: str
    status: Status | None = None


@dataclass(frozen=True)
class Problem:
    """Why something failed: a line, and perhaps indented lines of detail."""

    text: str


@dataclass(frozen=True)
class Plot:
    """One file's signal, events and score. Only the page shows it."""

    name: str
    caption: str
    trace: Trace


@dataclass(frozen=True)
class Picture:
    """Only the page shows it."""

    description: str
    svg: bytes


Block = str | Heading | Problem | Table | Plot | Picture  # a str is a paragraph
