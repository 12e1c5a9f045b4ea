"""What workers tell the controller. It travels as JSON text, which xdist always carries."""

from dataclasses import dataclass, field
from typing import TypeVar

import msgspec

from pytest_tsbad._results.model import Plan
from pytest_tsbad._results.storage import builtins
from pytest_tsbad._trace import Trace
from pytest_tsbad.protocol import FileResult

T = TypeVar("T")


@dataclass(frozen=True)
class Recording:
    """What one item measured."""

    result: FileResult
    trace: Trace | None = None
    regressed: bool = False  # the item failed against its baseline, and for nothing else


@dataclass(frozen=True)
class Aggregate:
    """The item that the controller reports for."""

    nodeid: str
    location: tuple[str, int | None, str]
    keywords: tuple[str, ...]
    selected: bool


@dataclass(frozen=True)
class Schedule:
    """One test: its plan, and the items to expect."""

    plan: Plan
    seeds: tuple[int, ...]
    items: dict[str, tuple[str, int]]  # each selected node id's file and seed, seeds in order
    every_nodeid: tuple[str, ...]  # selected or not, for --lf
    aggregate: Aggregate | None
    skip: str | None = None  # the reason of a skip marker on the whole test


@dataclass
class Announcement:
    """The outcome of the collection. Every worker makes the same one."""

    schedules: dict[str, Schedule] = field(default_factory=dict)  # by test id
    notes: list[str] = field(default_factory=list)
    usage_errors: list[str] = field(default_factory=list)


def encode(message: Recording | Announcement) -> str:
    return msgspec.json.encode(builtins(message)).decode()


def decode(text: str, kind: type[T]) -> T:
    return msgspec.json.decode(text, type=kind)
