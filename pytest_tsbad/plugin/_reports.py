"""Reports for items that do not run: the aggregates, and the files that are resumed."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Literal

import pytest

from pytest_tsbad.plugin._private import tear_down_for


@dataclass(frozen=True)
class Aggregate:
    """An item that the controller reports for, once every file has a result."""

    nodeid: str
    location: tuple[str, int | None, str]
    keywords: tuple[str, ...] = ()
    selected: bool = True


class StandIn(pytest.Function):
    """Takes an aggregate's place, since xdist's controller has no items."""


class StandInHooks:
    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> bool | None:
        """Without a set-up, in which a conftest.py could skip it or start its fixtures."""
        if not isinstance(item, StandIn):
            return None
        reports = made_up_reports(item, item.obj, None)
        if reports[1].skipped and isinstance(reason := reports[1].longrepr, tuple):
            reports[1].longrepr = (str(item.path), (item.location[1] or 0) + 1, reason[2])
        log_reports(item, reports)
        return True


def report_for(aggregate: Aggregate, session: pytest.Session, outcome: str, message: str) -> None:
    """As if it had run, so that it counts wherever a test does."""

    def end() -> None:
        if outcome == "failed":
            pytest.fail(message, pytrace=False)
        if outcome == "skipped":
            pytest.skip(message)

    module, _, name = aggregate.nodeid.partition("::")
    path = session.config.rootpath / aggregate.location[0]
    parent = pytest.Module.from_parent(session, path=path, nodeid=module)
    keywords = dict.fromkeys(aggregate.keywords, 1)
    item = StandIn.from_parent(parent, name=name, callobj=end, keywords=keywords)
    item.location = aggregate.location
    session.testscollected += 1
    session.config.hook.pytest_runtest_protocol(item=item, nextitem=None)


def made_up_reports(
    item: pytest.Item, call: Callable[[], None], nextitem: pytest.Item | None
) -> list[pytest.TestReport]:
    """`call` stands for the test, and raises its outcome."""
    calls = [_call(lambda: None, "setup"), _call(call, "call"), tear_down(item, nextitem)]
    # For plugins such as Allure's, which watch this hook. What it returns is dropped, or
    # pytest-testmon would learn that the item depends on no code.
    for info in calls:
        with suppress(Exception):  # a conftest.py's hook may count on fixtures
            item.ihook.pytest_runtest_makereport(item=item, call=info)
    reports = [pytest.TestReport.from_item_and_call(item, info) for info in calls]
    for report in reports:
        report.nodeid = item.nodeid  # from pytest 9.2, that splits a stand-in's id into its parts
    return reports


def tear_down(item: pytest.Item, nextitem: pytest.Item | None) -> pytest.CallInfo[None]:
    """End the fixtures that the next item has no use for."""
    return _call(partial(tear_down_for, item.session, nextitem), "teardown")


def log_reports(item: pytest.Item, reports: Iterable[pytest.TestReport]) -> None:
    item.ihook.pytest_runtest_logstart(nodeid=item.nodeid, location=item.location)
    for report in reports:
        item.ihook.pytest_runtest_logreport(report=report)
    item.ihook.pytest_runtest_logfinish(nodeid=item.nodeid, location=item.location)


def _call(
    function: Callable[[], None], when: Literal["setup", "call", "teardown"]
) -> pytest.CallInfo[None]:
    return pytest.CallInfo.from_call(function, when, (KeyboardInterrupt, pytest.exit.Exception))
