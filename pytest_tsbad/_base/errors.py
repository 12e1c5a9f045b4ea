"""The one exception for faults in what a user gave us, and checks of settings that raise it."""

import math
from collections.abc import Sequence
from numbers import Integral, Real


class TsbadError(ValueError):
    """Bad input. The message names the cause, so it is shown without a traceback."""


class OneSidedError(TsbadError):
    """A series lies wholly before or after the time in `train=`, so it cannot be judged.

    The message goes into the plan, which shards on several machines share, so it holds no path.
    """


def require_choice(name: str, value: object, choices: Sequence[str]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise TsbadError(f"unknown {name} {value!r}: choose from {', '.join(choices)}")


def require_count(name: str, value: object, least: int = 1) -> None:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise TsbadError(f"{name}={value!r} must be a whole number, {least} or more")


def require_number(
    name: str, value: object, least: float = -math.inf, most: float = math.inf
) -> None:
    if isinstance(value, bool) or not isinstance(value, Real) or not math.isfinite(value):
        raise TsbadError(f"{name}={value!r} must be a finite number")
    if not least <= float(value) <= most:
        raise TsbadError(f"{name}={value!r} must lie between {least:g} and {most:g}")


def some(names: Sequence[str], most: int = 5) -> str:
    """The first few names, for a message."""
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more


def listed(title: str, entries: Sequence[object], most: int = 10) -> str:
    """A title, and the first few entries on lines of their own."""
    lines = [f"{title}:", *map(str, entries[:most])]
    if len(entries) > most:
        lines.append(f"and {len(entries) - most} more")
    return "\n  ".join(lines)


def counted(count: int, noun: str) -> str:
    """As in "1 file" and "2 files"."""
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"
