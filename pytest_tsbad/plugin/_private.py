"""The private names of pytest that the plugin needs, for want of public ones.

tests/plugin/test_private_names.py tries each, and so names the one that a new pytest breaks.
"""

from collections.abc import Collection, Iterable, Iterator
from typing import Any

import pytest
from _pytest.mark import KeywordMatcher, MarkMatcher
from _pytest.mark.expression import Expression
from _pytest.runner import runtestprotocol


def fixtures_of(metafunc: pytest.Metafunc) -> Iterator[tuple[str, pytest.FixtureDef[object]]]:
    """Each fixture that a test uses, by name: an override, and then what it builds on."""
    for name, definitions in metafunc._arg2fixturedefs.items():
        for definition in reversed(definitions):
            yield name, definition
            if name not in definition.argnames:
                break


def matches_keyword(item: pytest.Item, expression: str) -> bool:
    """Whether `-k expression` keeps the item."""
    return _matches(expression, KeywordMatcher.from_item(item))


def matches_markers(marks: Iterable[pytest.Mark], expression: str) -> bool:
    """Whether `-m expression` keeps an item that has these markers."""
    return _matches(expression, MarkMatcher.from_markers(marks))


def matches_names(markers: Collection[str], expression: str) -> bool:
    """The same for markers of these names, without arguments."""
    return _matches(expression, lambda name, /, **arguments: name in markers and not arguments)


def _matches(expression: str, matcher: Any) -> bool:
    try:
        return Expression.compile(expression).evaluate(matcher)
    except Exception:  # pytest reports a wrong expression itself. Its type differs by release
        return True


def run_unreported(item: pytest.Item, nextitem: pytest.Item | None) -> list[pytest.TestReport]:
    """Run the item with fresh fixtures, and return its reports without logging them."""
    return runtestprotocol(item, log=False, nextitem=nextitem)


def tear_down_for(session: pytest.Session, nextitem: pytest.Item | None) -> None:
    """End the fixtures that the next item has no use for."""
    session._setupstate.teardown_exact(nextitem)
