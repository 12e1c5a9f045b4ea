"""The pytest plugin.

It loads in every pytest run of every repository that has it installed. So the hooks here and in
_collect.py are light, and NumPy is imported only once a test uses a series fixture.

PYTEST_DONT_REWRITE
"""

from __future__ import annotations

import os
from collections.abc import Generator
from contextlib import nullcontext
from typing import TYPE_CHECKING, Any

import pytest

from pytest_tsbad._base.errors import TsbadError
from pytest_tsbad.plugin._collect import Collection
from pytest_tsbad.plugin._fixtures import (
    nab_series,
    tsb_ad,
    tsb_ad_m_series,
    tsb_ad_u_series,
    tsb_uad_series,
)
from pytest_tsbad.plugin._options import Options, claim_outputs, pytest_addoption

if TYPE_CHECKING:
    from pytest_tsbad.plugin._controller import Controller
    from pytest_tsbad.plugin._schedule import Schedule

__all__ = [
    "nab_series",
    "pytest_addoption",
    "pytest_configure",
    "pytest_load_initial_conftests",
    "tsb_ad",
    "tsb_ad_m_series",
    "tsb_ad_u_series",
    "tsb_uad_series",
]

MARKERS = (
    "slow: a slow test. pytest-tsbad adds it to every test that uses a series fixture",
    "tsb_ad(protocol=, split=, dataset=, max_dim=, max_eval=, fit_on=, metrics=, train=, "
    "transform=, causal=, window_rule=): which files a test runs on, and how they are evaluated",
    "tsb_ad_floor(<metric>=value, dataset=, average=, min_files=): the aggregate must exceed value",
    "tsb_ad_baseline(path=, metrics=, seeds=, sigmas=, min_file_drop=, min_dataset_drop=, "
    "min_aggregate_drop=, max_slowdown=, max_memory=, trade_offs=): detection may not get "
    "worse than the stored baseline",
)
SCHEDULE = "tsb_ad_schedule"  # its name on a report, and in a worker's output


def pytest_load_initial_conftests(early_config: pytest.Config) -> None:
    """Before any of the user's code runs, since even a conftest's imports may crash."""
    if "PYTEST_XDIST_WORKER" not in os.environ:
        claim_outputs(early_config, early_config.known_args_namespace, certain=False)


def pytest_configure(config: pytest.Config) -> None:
    for marker in MARKERS:
        config.addinivalue_line("markers", marker)
    options = Options(config)
    hooks = _WorkerHooks(config) if hasattr(config, "workerinput") else _ControllerHooks(options)
    config.pluginmanager.register(hooks, "tsbad-hooks")
    config.pluginmanager.register(Collection(options, hooks.set_schedule), "tsbad-collection")


class _WorkerHooks:
    """Sends an xdist worker's schedule to the controller, which collects nothing itself."""

    def __init__(self, config: Any) -> None:
        self.config = config
        self.unsent: str | None = None

    def set_schedule(self, schedule: Schedule) -> None:
        """Send it twice: a worker that crashes has no output, and an idle one has no report."""
        from pytest_tsbad._gate.storage import encode

        self.unsent = self.config.workeroutput[SCHEDULE] = encode(schedule)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if self.unsent:
            setattr(report, SCHEDULE, self.unsent)
            self.unsent = None


class _ControllerHooks:
    """On xdist's controller, or in the only process. A schedule starts the `Controller`."""

    def __init__(self, options: Options) -> None:
        self.options, self.config = options, options.config
        self.controller: Controller | None = None
        self.early_failures: list[pytest.TestReport] = []  # crashes before any schedule has come
        self.uncollected: set[str] = set()  # under xdist, a run goes on after such an error

    @property
    def workers(self) -> list[str]:
        """xdist's specifications of them."""
        distributed = self.config.pluginmanager.has_plugin("dsession")
        return self.config.option.tx if distributed else []

    @property
    def shares_files(self) -> bool:
        """Whether the paths given mean the same here as on the workers."""
        return all(spec.rpartition("*")[2] == "popen" for spec in self.workers)

    def set_schedule(self, schedule: Schedule | str | None) -> None:
        if not schedule or self.controller:
            return
        from pytest_tsbad.plugin._controller import Controller

        self.controller = Controller(self.options, self.session, schedule)
        self.controller.failed_ids |= self.uncollected
        for report in self.early_failures:
            self.controller.add_report(report)
        if not self.workers:
            self.controller.raise_usage_errors()

    # First, so that a bad path stops the run before xdist starts its workers.
    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionstart(self, session: pytest.Session) -> None:
        self.session = session
        claim_outputs(self.config, self.config.option, certain=False)
        try:
            for kind in self.options.expected_kinds if self.shares_files else []:
                self.options.open(kind)
        except TsbadError as error:
            raise pytest.UsageError(str(error)) from None
        if self.workers and (self.options.expected_kinds or self.options.picks_tsb_ad):
            self._tune_xdist()

    def _tune_xdist(self) -> None:
        # Files differ a thousandfold in size, so each worker takes one at a time.
        if self.config.option.maxschedchunk is None:
            self.config.option.maxschedchunk = 1
        if self.shares_files:
            from pytest_tsbad._base.cores import thread_limits

            patch = pytest.MonkeyPatch()  # the workers inherit our environment
            self.config.add_cleanup(patch.undo)
            for name, threads in thread_limits(len(self.workers)).items():
                patch.setenv(name, threads)

    def pytest_report_header(self) -> list[str]:
        if not self.options.expected_kinds:
            return []
        if not self.shares_files:
            return ["tsb-ad: each worker reads its own corpus and picks its own rcf_core kernel"]
        from rcf_core import KERNEL

        corpora = map(self.options.open, self.options.expected_kinds)
        described = "; ".join(f"{corpus.title}, {corpus.coverage}" for corpus in corpora)
        return [f"tsb-ad: {described}; seed {self.options.seed}; rcf_core kernel: {KERNEL}"]

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any) -> None:
        self.set_schedule(getattr(node, "workeroutput", {}).get(SCHEDULE))

    # A wrapper, so that no other plugin sees what rides on the report.
    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_logreport(self, report: pytest.TestReport) -> Generator[None]:
        self.set_schedule(vars(report).pop(SCHEDULE, None))
        if self.controller:
            self.controller.add_report(report)
        elif report.failed and self.workers:
            self.early_failures.append(report)
        return (yield)

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if report.failed:
            (self.controller.failed_ids if self.controller else self.uncollected).add(report.nodeid)

    # Innermost, so that the aggregates come before other plugins close the run.
    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_runtestloop(self) -> Generator[None, object, object]:
        if self.config.option.collectonly or self.config.option.setuponly:
            return (yield)
        try:
            result = yield
        except BaseException as error:
            if self.controller:
                self.controller.stop(error)
            raise
        if self.controller:
            self.controller.finish()
        return result

    # A wrapper, so that the cache plugin has written its own list.
    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_sessionfinish(self) -> Generator[None]:
        with self.controller.remembering_failures() if self.controller else nullcontext():
            return (yield)

    # Around the terminal's own hook, which prints the failures, ours, and the short summary.
    @pytest.hookimpl(wrapper=True, tryfirst=True, specname="pytest_terminal_summary")
    def pytest_terminal_summary_around(self, terminalreporter: Any) -> Generator[None]:
        controller = self.controller
        with (
            controller.failures_unrepeated(terminalreporter.stats) if controller else nullcontext()
        ):
            return (yield)

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        if self.controller:
            self.controller.print_summary(terminalreporter)
