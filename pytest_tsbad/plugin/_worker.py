"""Running one file's item, under as many seeds as it needs. On each worker, or the only process."""

from __future__ import annotations

from collections.abc import Generator, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal

import pytest

from pytest_tsbad._base.errors import TsbadError
from pytest_tsbad._base.seeds import States, globally_seeded, watching_generators
from pytest_tsbad._engine.result import FileResult
from pytest_tsbad._gate.baseline import Entry
from pytest_tsbad._gate.explain import worst_seed
from pytest_tsbad._gate.findings import Finding
from pytest_tsbad._gate.reruns import needs_another_seed
from pytest_tsbad._gate.stamp import Stamp
from pytest_tsbad._gate.storage import encode
from pytest_tsbad._gate.verdict import file_problem
from pytest_tsbad.plugin._evaluator import FileRun
from pytest_tsbad.plugin._fixtures import FILE_RUN
from pytest_tsbad.plugin._markers import own_marks
from pytest_tsbad.plugin._options import Options
from pytest_tsbad.plugin._private import run_unreported
from pytest_tsbad.plugin._reports import log_reports, made_up_reports, tear_down
from pytest_tsbad.plugin._resume import Journal
from pytest_tsbad.plugin._stamp import Stamper

MESSAGE = "tsb_ad_message"  # the attribute under which it rides on an item's report


@dataclass(frozen=True)
class Message:
    """From a file's item to the controller."""

    result: FileResult
    problem: Finding | None  # why that result failed the item
    resumed: bool
    not_resumed: str | None  # what has changed since its record
    stamp: Stamp  # by now, with what the detector imports as it runs


class Worker:
    """The hooks around each item of a corpus test."""

    def __init__(self, options: Options, runs: Sequence[FileRun]) -> None:
        self.stamper = Stamper(options.config)
        self.journal = Journal(options, self.stamper, runs)
        # The run's seed for each fixture in use. A baseline knows which it was saved under.
        self.fixture_seeds: dict[str, int] = {}
        for run in runs:
            for name in run.test.last.fixturenames:
                if run.plan.gate or name not in self.fixture_seeds:
                    self.fixture_seeds[name] = run.shared_seed
        self.running: FileRun | None = None
        self.host_states: States | None = None  # of the generators, while they are seeded
        # An earlier run's score files must not pass for this one's, should it fail or die. One
        # worker removes them, before any item runs. A worker that replaces another may not.
        if getattr(options.config, "workerinput", {}).get("workerid", "gw0") == "gw0":
            for run in runs:
                if run.scores_path and run not in self.journal.records and not run.trial:
                    run.scores_path.unlink(missing_ok=True)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_protocol(self, item: pytest.Item, nextitem: pytest.Item | None) -> Any:
        """Take over an item that may need several runs, or none."""
        if (run := item.stash.get(FILE_RUN, None)) is None:
            return None
        run.earlier, run.result = [], None
        if run in self.journal.records:
            run.not_resumed = self.journal.resume(run, partial(run_trial, kind="repeat"))
            if run.not_resumed and run.scores_path:
                run.scores_path.unlink(missing_ok=True)
        if run.result and not needs_another_seed(run.plan, run.name, run.results):
            run.resumed = True
            reports = made_up_reports(item, partial(_judge, run), nextitem)
            self._attach(reports[1], run)
            log_reports(item, reports)
        elif run.plan.gate and run.options.replay is None:
            log_reports(item, _run_seeds(item, run, nextitem))
        else:
            return None
        return True

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> Generator[None]:
        __tracebackhide__ = True
        if (run := item.stash.get(FILE_RUN, None)) is None:
            return (yield)
        run.result, run.problem, run.passed = None, None, True  # a plugin may run the item again
        with self._running(run):
            return (yield)

    # Not in pytest_runtest_call, inside which pytest-randomly sets seeds of its own.
    @pytest.hookimpl(wrapper=True)
    def pytest_pyfunc_call(self, pyfuncitem: pytest.Function) -> Generator[None, Any, Any]:
        __tracebackhide__ = True
        if (run := pyfuncitem.stash.get(FILE_RUN, None)) is None:
            return (yield)
        with self._running(run):
            outcome = yield
        if own_marks(pyfuncitem) != run.test.markers.marks:
            pytest.fail("a tsb_ad marker was added while the test ran, too late to count", False)
        if run.result is None and (run.plan.gate or run.plan.causal):
            pytest.fail("the test called neither tsb_ad.evaluate() nor tsb_ad.record()", False)
        judges = run.result and not run.trial and run.options.replay is None
        if judges and not needs_another_seed(run.plan, run.name, run.results):
            _judge(run)
        return outcome

    @pytest.hookimpl(wrapper=True)
    def pytest_fixture_setup(self, fixturedef: Any) -> Generator[None, Any, Any]:
        """What items share may not depend on the one that happens to set it up."""
        __tracebackhide__ = True
        seed = self.fixture_seeds.get(fixturedef.argname)
        if seed is None and self.running:  # reached through `request.getfixturevalue`
            seed = self.running.shared_seed
        if fixturedef.scope == "function" or seed is None:
            return (yield)
        # Other tests may count on what it does to the generators, so that outlives our seed.
        with self._seeded(seed) as host_states, watching_generators(host_states):
            return (yield)

    @contextmanager
    def _running(self, run: FileRun) -> Iterator[None]:
        """No result depends on the items that ran before, and bad input shows no traceback."""
        __tracebackhide__ = True
        self.running = run
        try:
            with self._seeded(run.seed):
                yield
        except TsbadError as error:
            raise pytest.fail.Exception(str(error), pytrace=False) from None
        finally:
            self.running = None

    @contextmanager
    def _seeded(self, seed: int) -> Iterator[States]:
        """Yields the states that come back when the outermost of these blocks ends."""
        __tracebackhide__ = True
        outer = self.host_states
        with globally_seeded(seed) as states:
            self.host_states = outer or states
            try:
                yield self.host_states
            finally:
                self.host_states = outer

    # Outermost, so that it sees the outcome as xfail and other plugins leave it.
    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self, item: pytest.Item) -> Generator[None, Any, Any]:
        report = yield
        run = item.stash.get(FILE_RUN, None)
        if run is None or run.resumed:
            return report
        judged_worse = report.when == "call" and run.problem is not None
        run.passed = run.passed and (report.passed or judged_worse)
        if report.when == "call" and run.result and not run.trial:
            self._attach(report, run)
        if report.when == "teardown" and not run.trial and run.options.replay is None:
            self.journal.write(run)
        return report

    def _attach(self, report: pytest.TestReport, run: FileRun) -> None:
        stamp = self.stamper.update()
        message = Message(run.joined, run.problem, run.resumed, run.not_resumed, stamp)
        setattr(report, MESSAGE, encode(message))


def _judge(run: FileRun) -> None:
    """A file that got worse fails in its own item, so that it can be run again alone."""
    __tracebackhide__ = True
    run.judged, run.problem = True, file_problem(run.plan, run.name, run.joined)
    if run.problem:
        text, gate = run.problem.text, run.plan.gate
        if gate and run.problem.code == "regression":  # under --pdb, no summary may follow
            new = Entry.of(run.joined, run.source.dataset)
            worst = max(gate.limits.file_changes(run.name, new), key=lambda change: change.drop)
            arguments = [
                run.options.argument(run.test.items[run.name]),
                *run.options.corpus_options,
            ]
            text += f"\n{worst_seed(gate, worst, new, arguments).text}"
        pytest.fail(text, pytrace=False)


def _run_once(item: pytest.Item, run: FileRun) -> list[pytest.TestReport]:
    # As if the aggregate's item came next, so that fixtures of a wider scope live on.
    reports = run_unreported(item, run.test.last)
    getattr(run.test.items[run.name].instance, "__dict__", {}).clear()  # a method's `self`
    return reports


def run_trial(run: FileRun, kind: Literal["warm-up", "repeat"]) -> FileResult | None:
    """Run the file's item unseen. Its fixtures and detector are made afresh, and then dropped."""
    item, plugins = run.test.items[run.name], run.options.config.pluginmanager
    trial = FileRun(run.options, run.test, run.plan, run.name, kind)
    if kind == "repeat" and run.plan.metered:
        run_trial(run, "warm-up")
    # Subtests would log reports of their own.
    silent = plugins.subset_hook_caller("pytest_runtest_logreport", plugins.get_plugins())
    with pytest.MonkeyPatch.context() as patch:
        for hooks in (item.config.hook, plugins.hook):
            patch.setattr(hooks, "pytest_runtest_logreport", silent)
        item.stash[FILE_RUN] = trial
        try:
            _run_once(item, trial)
        finally:
            item.stash[FILE_RUN] = run
    return trial.result if trial.passed else None


def _run_seeds(
    item: pytest.Item, run: FileRun, nextitem: pytest.Item | None
) -> Iterator[pytest.TestReport]:
    """Run the item afresh for each seed that it needs, and yield the last run's reports."""
    if run.plan.metered and not run.results:
        run_trial(run, "warm-up")
    seconds = 0.0
    while True:
        run.earlier, run.judged = run.results, False
        reports = _run_once(item, run)
        if run.judged or not run.passed or not run.result:
            break
        seconds += sum(report.duration for report in reports)
    reports[len(reports) - 2].duration += seconds
    teardown = pytest.TestReport.from_item_and_call(item, tear_down(item, nextitem))
    if teardown.failed and reports[-1].passed:
        reports[-1] = teardown
    for report in reports:
        if report.failed:
            report.sections.append(("tsb-ad", f"tsb_ad.seed was {run.seed}"))
        yield report
