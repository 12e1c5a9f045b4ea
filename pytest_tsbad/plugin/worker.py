"""The hooks around each item. They run on each xdist worker, or in the only process."""

from __future__ import annotations

from collections.abc import Generator, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import pytest

from pytest_tsbad._errors import TsbadError
from pytest_tsbad._seeds import globally_seeded
from pytest_tsbad.plugin.fixtures import CASE

if TYPE_CHECKING:
    from pytest_tsbad.plugin.case import Case
    from pytest_tsbad.plugin.messages import Announcement

# The names under which messages ride on a report or in a worker's output.
ANNOUNCEMENT, RECORDING = "tsb_ad_announcement", "tsb_ad_recording"


class Worker:
    def __init__(self, config: pytest.Config) -> None:
        self.config = config
        self.unsent: str | None = None

    def forward(self, announcement: Announcement) -> None:
        """Send it twice: a worker that crashes has no output, and an idle one has no report."""
        from pytest_tsbad.plugin.messages import encode

        self.unsent = self.config.workeroutput[ANNOUNCEMENT] = encode(announcement)  # type: ignore[attr-defined]

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> Generator[None]:
        __tracebackhide__ = True
        with _around(item):
            return (yield)

    # Not in pytest_runtest_call, inside which pytest-randomly sets seeds of its own.
    @pytest.hookimpl(wrapper=True)
    def pytest_pyfunc_call(self, pyfuncitem: pytest.Function) -> Generator[None, Any, Any]:
        __tracebackhide__ = True
        with _around(pyfuncitem):
            result = yield
        if CASE in pyfuncitem.stash:
            _check(pyfuncitem, pyfuncitem.stash[CASE])
        return result

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        if self.unsent:
            setattr(report, ANNOUNCEMENT, self.unsent)
            self.unsent = None
        case = item.stash.get(CASE, None)
        if case and case.recording and call.when == "call":
            from pytest_tsbad.plugin.messages import encode

            setattr(report, RECORDING, encode(case.recording))
        return report


def _around(item: pytest.Item) -> AbstractContextManager[None]:
    return _seeded_and_plain(item.stash[CASE].seed) if CASE in item.stash else nullcontext()


@contextmanager
def _seeded_and_plain(seed: int) -> Iterator[None]:
    """No result depends on the items that ran before, and bad input shows no traceback."""
    __tracebackhide__ = True
    try:
        with globally_seeded(seed):
            yield
    except TsbadError as error:
        raise pytest.fail.Exception(str(error), pytrace=False) from None


def _check(item: pytest.Item, case: Case) -> None:
    """Fail a file that got worse in its own item, so that it can be run again alone."""
    from pytest_tsbad._results.verdict import judge_file
    from pytest_tsbad.plugin.markers import own_marks

    test = case.test
    if own_marks(item) != test.spec.marks:
        pytest.fail(
            "a tsb_ad marker was added while the test ran, too late to count", pytrace=False
        )
    if test.plan.gate is None:
        return
    if case.recording is None:
        pytest.fail("the test called neither tsb_ad.evaluate() nor tsb_ad.record()", pytrace=False)
    if not test.settings.saving and (
        problem := judge_file(test.plan, case.source.name, case.recording.result)
    ):
        case.recording = replace(case.recording, regressed=True)
        pytest.fail(problem, pytrace=False)
