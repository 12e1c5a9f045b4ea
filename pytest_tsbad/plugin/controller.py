"""The hooks that see the whole run. They run on xdist's controller, or in the only process."""

from __future__ import annotations

import os
from collections.abc import Generator
from typing import TYPE_CHECKING, Any

import pytest

from pytest_tsbad._errors import TsbadError
from pytest_tsbad.plugin.options import Settings
from pytest_tsbad.plugin.worker import ANNOUNCEMENT

if TYPE_CHECKING:
    from pytest_tsbad.plugin.messages import Announcement
    from pytest_tsbad.plugin.run import Run

THREAD_VARIABLES = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "NUMBA_NUM_THREADS",
)


class Controller:
    """Stays idle, and light, until a collection announces corpus tests."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.config = settings.config
        self.run: Run | None = None
        self.uncollected: set[str] = set()  # under xdist, a run goes on after such an error
        self.unheard: list[pytest.TestReport] = []  # crashes before any worker's first report

    @property
    def workers(self) -> list[str]:
        """xdist's specifications of them."""
        distributed = self.config.pluginmanager.has_plugin("dsession")
        return self.config.option.tx if distributed else []

    @property
    def shares_files(self) -> bool:
        """Whether the paths given mean the same here as on the workers."""
        return all(spec.rpartition("*")[2] == "popen" for spec in self.workers)

    def learn(self, announcement: Announcement) -> None:
        from pytest_tsbad.plugin.run import Run

        self.run = Run(self.settings, self.session, announcement)
        for report in self.unheard:
            self.run.hear(report)
        if not self.workers:
            self.run.raise_usage_errors()

    def _learn_from(self, text: str | None) -> None:
        if text and not self.run:
            from pytest_tsbad.plugin.messages import Announcement, decode

            self.learn(decode(text, Announcement))

    # First, so that a bad path stops the run before xdist starts its workers.
    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionstart(self, session: pytest.Session) -> None:
        self.session = session
        if self.shares_files:
            try:
                for source in self.settings.active:
                    source.open()
            except TsbadError as error:
                raise pytest.UsageError(str(error)) from None
        if self.workers and (self.settings.active or "tsb_ad" in self.settings.named):
            self._tune_xdist()

    def _tune_xdist(self) -> None:
        # Files differ a thousandfold in size, so each worker takes one at a time.
        if self.config.option.maxschedchunk is None:
            self.config.option.maxschedchunk = 1
        # Workers inherit these. Left alone, each would start a thread for every core.
        if self.shares_files and not any(name in os.environ for name in THREAD_VARIABLES):
            patch = pytest.MonkeyPatch()
            self.config.add_cleanup(patch.undo)
            for name in THREAD_VARIABLES:
                patch.setenv(name, str(max(1, (os.cpu_count() or 1) // len(self.workers))))

    def pytest_report_header(self) -> list[str]:
        if not self.settings.active:
            return []
        if not self.shares_files:
            return ["tsb-ad: each worker reads its own corpus and picks its own rcf_core kernel"]
        from rcf_core import KERNEL

        corpora = (source.open() for source in self.settings.active)
        described = "; ".join(f"{corpus.title}, {corpus.coverage}" for corpus in corpora)
        return [f"tsb-ad: {described}; seed {self.settings.seed}; rcf_core kernel: {KERNEL}"]

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any) -> None:
        self._learn_from(getattr(node, "workeroutput", {}).get(ANNOUNCEMENT))

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        self._learn_from(vars(report).pop(ANNOUNCEMENT, None))
        if self.run:
            self.run.hear(report)
        elif report.failed and self.workers:
            self.unheard.append(report)

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if report.failed:
            self.uncollected.add(report.nodeid)

    # Innermost, so that the aggregates come before other plugins close the run.
    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_runtestloop(self) -> Generator[None, object, object]:
        if self.config.option.collectonly or self.config.option.setuponly:
            return (yield)
        try:
            result = yield
        except BaseException as error:
            if self.run:
                self.run.stop(error)
            raise
        if self.run:
            self.run.failed |= self.uncollected
            self.run.finish()
        return result

    # Last, so that the cache plugin has written its own list.
    @pytest.hookimpl(trylast=True)
    def pytest_sessionfinish(self) -> None:
        if self.run:
            self.run.remember_failures()

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        lines = self.run.summary() if self.run else []
        if lines:
            terminalreporter.section("tsb-ad")
        colours = {"passed": "green", "failed": "red", "not judged": "yellow", "measured": "bold"}
        for line, status in lines:
            terminalreporter.write_line(line, **({colours[status]: True} if status else {}))
