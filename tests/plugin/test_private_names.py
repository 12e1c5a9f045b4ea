"""Each private name of pytest that the plugin uses. If a new pytest breaks one, its test fails."""

import re
from pathlib import Path

import pytest

import pytest_tsbad
from pytest_tsbad.plugin import _private

SOURCE = """
import pytest

log = []

@pytest.fixture(scope="module")
def wide():
    yield
    log.append("wide ended")

@pytest.fixture
def narrow(wide):
    log.append("narrow")

@pytest.mark.slow
def test_first(narrow): ...

def test_second(): ...
"""


@pytest.fixture
def items(pytester):
    return pytester.getitems(SOURCE)


def test_metafunc_arg2fixturedefs(pytester):
    class Plugin:
        def pytest_generate_tests(self, metafunc):
            found.update(_private.fixtures_of(metafunc))

    found = {}
    pytester.inline_run(pytester.makepyfile(SOURCE), "--collect-only", plugins=[Plugin()])
    assert [found[name].func.__name__ for name in ("narrow", "wide")] == ["narrow", "wide"]


def test_expression_and_keyword_matcher(items):
    assert [_private.matches_keyword(item, "not second") for item in items] == [True, False]


def test_expression_and_mark_matcher(items):
    assert [_private.matches_markers(item.iter_markers(), "slow") for item in items] == [
        True,
        False,
    ]
    assert [_private.matches_names({"slow"}, one) for one in ("slow", "not slow")] == [True, False]


def test_runtestprotocol_and_setupstate_teardown_exact(pytester):
    class Plugin:
        def pytest_runtestloop(self, session):
            first, second = session.items
            for _ in range(2):
                assert [one.passed for one in _private.run_unreported(first, second)] == [True] * 3
            _private.tear_down_for(session, None)
            logs.append(first.module.log)
            return True

    logs = []
    pytester.inline_run(pytester.makepyfile(SOURCE), plugins=[Plugin()])
    assert logs == [["narrow", "narrow", "wide ended"]]


def test_no_other_module_imports_a_private_name():
    modules = Path(pytest_tsbad.__file__).parent.rglob("*.py")
    users = [path.name for path in modules if re.search(rb"\b_pytest\b", path.read_bytes())]
    assert users == ["_private.py"]
