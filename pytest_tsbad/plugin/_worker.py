"""Running one file's item, under as many seeds as it needs. On each worker, or the only process."""

from __future__ import annotations

import warnings
from collections.abc import Generator, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, field, replace
from functools import partial, reduce
from pathlib import Path
from typing import Any

import numpy as np
import pytest

from pytest_tsbad._base.errors import TsbadError
from pytest_tsbad._base.files import file_name, writing
from pytest_tsbad._base.seeds import globally_seeded
from pytest_tsbad._base.series import Data, Series
from pytest_tsbad._engine.detect import Scores, accept, detect, look_ahead
from pytest_tsbad._engine.digests import fingerprint
from pytest_tsbad._engine.lookahead import LookAhead
from pytest_tsbad._engine.measure import measure
from pytest_tsbad._engine.result import FileResult
from pytest_tsbad._gate.model import Plan
from pytest_tsbad._gate.storage import encode
from pytest_tsbad.plugin._fixtures import FILE_RUN
from pytest_tsbad.plugin._markers import own_marks
from pytest_tsbad.plugin._options import Options
from pytest_tsbad.plugin._plan import CorpusTest
from pytest_tsbad.plugin._private import run_unreported, tear_down_for
from pytest_tsbad.plugin._resume import Journal

RESULT = "tsb_ad_result"  # the attribute under which a file's result rides on its report
REPORTS = pytest.StashKey[list[pytest.TestReport]]()  # of an item that is reported for, not run
RECORDED = LookAhead("unknown", explanation="tsb_ad.record() has no detector to try it on")


class ConstantScoresWarning(UserWarning):
    """A detector gave every row of a file the same score."""


@dataclass(eq=False)
class FileRun:
    """One item: a corpus test on one file."""

    options: Options
    test: CorpusTest
    plan: Plan
    name: str
    earlier: list[FileResult] = field(default_factory=list)  # under the seeds before this one
    result: FileResult | None = None  # under this seed
    passed: bool = False  # every phase so far
    original: Series | None = None  # before any transform, while the fixture lives

    @property
    def source(self) -> Series:
        return self.test.series[self.name]

    @property
    def seed(self) -> int:
        gate = self.plan.gate
        return gate.seed(self.name, len(self.earlier)) if gate else self.options.seed

    @property
    def results(self) -> list[FileResult]:
        return [*self.earlier, *filter(None, [self.result])]

    @contextmanager
    def opened(self) -> Iterator[Series]:
        """The series as the test sees it. It loads when first used, and goes with the fixture."""
        markers, original = self.test.markers, replace(self.source)
        if markers.train is not None:
            original = original.with_train(markers.train)

        def load() -> Data:
            series = markers.transform(original) if markers.transform else original
            if not isinstance(series, Series):
                raise TsbadError(f"transform= returned a {type(series).__name__}, not a series")
            return series.data

        self.original = original
        yield replace(self.source, load=load, count_dims=None)
        self.original = None

    def evaluator(self, series: Series) -> Evaluator:
        return Evaluator(self, series)


class Evaluator:
    """The object behind the `tsb_ad` fixture. It measures one detector on one series, once."""

    def __init__(self, run: FileRun, series: Series) -> None:
        self._run, self._series, self._plan = run, series, run.plan
        self._used = False

    @property
    def seed(self) -> int:
        """`--tsb-ad-seed`. In a test with a baseline, each of this file's own seeds in turn."""
        return self._run.seed

    def evaluate(self, detector: object) -> dict[str, float]:
        """Run the detector under the test's protocol, and return this file's metrics."""
        __tracebackhide__ = True
        self._begin()
        plan, series, seed = self._plan, self._series, self.seed
        metered = plan.gate is not None and not self._run.earlier
        scores = detect(plan.protocol, series, detector, seed, metered=metered)
        result = self._measure(scores)
        if self._probed:
            stored = plan.unchanged(self._run.name, result)  # the same scores, the same answer
            known = stored.look_ahead if stored and stored.look_ahead != RECORDED else None
            found = known or look_ahead(plan.protocol, series, detector, seed, scores)
            result = replace(result, look_ahead=found)
        self._run.result = result
        return dict(result.metrics)

    def record(self, scores: object, train_scores: object = None) -> dict[str, float]:
        """Measure raw scores that the test made itself, one for each row that the protocol scores.

        `train_scores` are for metrics that need a threshold. They are the same model's scores of
        the last train rows, which it must not have been fitted on.
        """
        __tracebackhide__ = True
        self._begin()
        result = self._measure(accept(self._plan.protocol, self._series, scores, train_scores))
        self._run.result = replace(result, look_ahead=RECORDED if self._probed else None)
        return dict(result.metrics)

    @property
    def _probed(self) -> bool:
        return self._run.name in self._plan.probed and not self._run.earlier

    def _begin(self) -> None:
        if self._used:
            pytest.fail(
                "a second evaluate() or record() in one item: each file has one result. "
                "Parametrize the test to measure several detectors",
                pytrace=False,
            )
        self._used = True

    def _measure(self, scores: Scores) -> FileResult:
        run, first = self._run, not self._run.earlier
        result = measure(
            self._plan.protocol,
            self._series,
            scores,
            self.seed,
            original=run.original,
            gated=self._plan.gated_metrics if first else (),
            traced=first and bool(run.options.outputs.keys() & {"json", "html"}),
        )
        if first and result.constant and result.positives and result.rows > 1:
            message = f"{run.name}: every score is {scores.test[0] + 0:g}, so nothing is detected"
            warnings.warn(ConstantScoresWarning(message), stacklevel=3)
        if first and (path := _scores_path(run.options, run.test, run.name)):
            with writing(path) as file:
                np.save(file, scores.test)
        return result


class Worker:
    """The hooks around each item of a corpus test."""

    def __init__(self, options: Options, journal: Journal, tests: Iterable[CorpusTest]) -> None:
        self.options = options
        self.journal = journal
        self.aggregates: dict[str, pytest.Item] = {}  # by node id
        # The run's seed for each fixture in use. A baseline knows which it was saved under.
        self.fixture_seeds: dict[str, int] = {}
        for test in tests:
            for name in test.last.fixturenames:
                self.fixture_seeds.setdefault(name, options.seed)
                if test.plan and test.plan.gate:
                    self.fixture_seeds[name] = test.plan.gate.seeds[0]

    def clear_scores(self, test: CorpusTest, names: Iterable[str]) -> None:
        """An earlier run's score files must not pass for this one's, should it fail or die."""
        # One worker does it for all, before any item runs. A worker that replaces another may not.
        if getattr(self.options.config, "workerinput", {}).get("workerid", "gw0") == "gw0":
            for name in names:
                path = _scores_path(self.options, test, name)
                if path and not self.journal.finished(test, name):
                    path.unlink(missing_ok=True)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_protocol(self, item: pytest.Item, nextitem: pytest.Item | None) -> Any:
        """Take over an item that may need several runs, or none."""
        run = item.stash.get(FILE_RUN, None)
        reports: Iterable[pytest.TestReport]
        if REPORTS in item.stash:
            reports = item.stash[REPORTS]
        elif run and self._resume(run):
            reports = _resumed_reports(item, run, nextitem)
        elif run and run.plan.gate:
            reports = _run_seeds(item, run, nextitem)
        else:
            return None
        log_reports(item.ihook, item, reports)
        return True

    def _resume(self, run: FileRun) -> bool:
        """Take over what the last run finished of this file, and tell whether that is all."""
        results = self.journal.finished(run.test, run.name)
        path = _scores_path(self.options, run.test, run.name)
        run.earlier, run.result = [], None
        if not results or (path and not path.exists()):
            return False
        try:
            with run.opened():
                if run.original is None or fingerprint(run.original) != results[0].fingerprint:
                    return False
        except (TsbadError, OSError):  # the item will say so
            return False
        run.earlier = list(results)
        return not run.plan.needs_another_seed(run.name, results)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> Generator[None]:
        __tracebackhide__ = True
        if run := item.stash.get(FILE_RUN, None):
            run.result, run.passed = None, True  # a plugin may run the item again
        with _around(run):
            return (yield)

    @pytest.hookimpl(wrapper=True)
    def pytest_fixture_setup(self, fixturedef: Any) -> Generator[None, Any, Any]:
        """What items share may not depend on the one that happens to set it up."""
        __tracebackhide__ = True
        seed = self.fixture_seeds.get(fixturedef.argname)
        shared = fixturedef.scope != "function"
        with globally_seeded(seed) if shared and seed is not None else nullcontext():
            return (yield)

    # Not in pytest_runtest_call, inside which pytest-randomly sets seeds of its own.
    @pytest.hookimpl(wrapper=True)
    def pytest_pyfunc_call(self, pyfuncitem: pytest.Function) -> Generator[None, Any, Any]:
        __tracebackhide__ = True
        run = pyfuncitem.stash.get(FILE_RUN, None)
        with _around(run):
            outcome = yield
        if run and own_marks(pyfuncitem) != run.test.markers.marks:
            pytest.fail("a tsb_ad marker was added while the test ran, too late to count", False)
        if run and (run.plan.gate or run.plan.causal) and run.result is None:
            pytest.fail("the test called neither tsb_ad.evaluate() nor tsb_ad.record()", False)
        return outcome

    # Outermost, so that it sees the outcome as xfail and other plugins leave it.
    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self, item: pytest.Item) -> Generator[None, Any, Any]:
        report = yield
        run = item.stash.get(FILE_RUN, None)
        if run and run.result and report.when == "call":
            _attach(report, run)
        if run:
            run.passed = run.passed and report.passed
        if run and run.result and report.when == "teardown":
            self.journal.record(run.test, run.name, run.results if run.passed else [])
        return report


def log_reports(hook: Any, item: Any, reports: Iterable[pytest.TestReport]) -> None:
    hook.pytest_runtest_logstart(nodeid=item.nodeid, location=item.location)
    for report in reports:
        hook.pytest_runtest_logreport(report=report)
    hook.pytest_runtest_logfinish(nodeid=item.nodeid, location=item.location)


def _run_seeds(
    item: pytest.Item, run: FileRun, nextitem: pytest.Item | None
) -> Iterator[pytest.TestReport]:
    """Run the item afresh for each seed that it needs, and yield the last run's reports."""
    seconds = 0.0
    while True:
        # As if the aggregate's item came next, so that fixtures of a wider scope live on.
        reports = run_unreported(item, run.test.last)
        if not (run.passed and run.result and run.plan.needs_another_seed(run.name, run.results)):
            break
        run.earlier.append(run.result)
        getattr(run.test.items[run.name].instance, "__dict__", {}).clear()  # a method's `self`
        seconds += sum(report.duration for report in reports)
    reports[len(reports) - 2].duration += seconds
    if (teardown := _tear_down(item, nextitem)).failed and reports[-1].passed:
        reports[-1] = teardown
    for report in reports:
        if report.failed:
            report.sections.append(("tsb-ad", f"tsb_ad.seed was {run.seed}"))
        yield report


def _resumed_reports(
    item: pytest.Item, run: FileRun, nextitem: pytest.Item | None
) -> list[pytest.TestReport]:
    calls = [
        pytest.CallInfo.from_call(lambda: None, "setup"),
        pytest.CallInfo.from_call(lambda: None, "call"),
    ]
    reports = [pytest.TestReport.from_item_and_call(item, call) for call in calls]
    _attach(reports[1], run)
    return [*reports, _tear_down(item, nextitem)]


def _tear_down(item: pytest.Item, nextitem: pytest.Item | None) -> pytest.TestReport:
    """End the fixtures that the next item has no use for."""
    end = partial(tear_down_for, item.session, nextitem)
    call = pytest.CallInfo.from_call(end, "teardown", (KeyboardInterrupt, pytest.exit.Exception))
    return pytest.TestReport.from_item_and_call(item, call)


def _attach(report: pytest.TestReport, run: FileRun) -> None:
    setattr(report, RESULT, encode(reduce(FileResult.with_rerun, run.results)))


def _scores_path(options: Options, test: CorpusTest, name: str) -> Path | None:
    return options.scores and options.scores / file_name(test.id) / f"{name}.npy"


def _around(run: FileRun | None) -> AbstractContextManager[None]:
    return _seeded_and_plain(run.seed) if run else nullcontext()


@contextmanager
def _seeded_and_plain(seed: int) -> Iterator[None]:
    """No result depends on the items that ran before, and bad input shows no traceback."""
    __tracebackhide__ = True
    try:
        with globally_seeded(seed):
            yield
    except TsbadError as error:
        raise pytest.fail.Exception(str(error), pytrace=False) from None
