"""The end of a run: each aggregate as a real test outcome, then baselines and results files."""

from contextlib import ExitStack
from pathlib import Path
from typing import Any

import pytest

from pytest_tsbad._errors import TsbadError, some
from pytest_tsbad._report.outputs import claimed, write_outputs, write_text
from pytest_tsbad._report.tables import caption
from pytest_tsbad._report.terminal import summary
from pytest_tsbad._results.baseline import dump_baseline
from pytest_tsbad._results.model import Evaluation, Results
from pytest_tsbad._results.saving import new_baseline
from pytest_tsbad._results.verdict import Status, judge
from pytest_tsbad.plugin.messages import Aggregate, Announcement
from pytest_tsbad.plugin.options import Settings
from pytest_tsbad.plugin.tally import Tally

LAST_FAILED = "cache/lastfailed"
# Stands in the reports for the writing of the results files, if that fails.
WRITING = Aggregate("tsb-ad::results", ("tsb-ad", None, "results"), (), selected=True)


class Run:
    def __init__(
        self, settings: Settings, session: pytest.Session, announced: Announcement
    ) -> None:
        self.settings, self.session, self.config = settings, session, settings.config
        self.usage_errors = announced.usage_errors
        self.written: list[str] = []  # a line for each file
        self.tallies = {
            test_id: Tally(schedule, settings.saving)
            for test_id, schedule in announced.schedules.items()
        }
        self.owners = {nodeid: t for t in self.tallies.values() for nodeid in t.schedule.items}
        self.stopped = False
        self.failed: set[str] = set()  # node ids
        self.results = Results(settings.seed, shard=settings.shard, notes=announced.notes)
        self.cache: pytest.Cache | None = getattr(self.config, "cache", None)
        self.failed_before = self.cache.get(LAST_FAILED, {}) if self.cache else {}
        if self.tallies and self.config.getoption("dist", None) == "each":  # no worker knows
            self.usage_errors.append("--dist each gives each file several results: use --dist load")
        if self.tallies or settings.insists:
            self._claim_outputs()

    def _claim_outputs(self) -> None:
        claims = ExitStack()
        self.config.add_cleanup(claims.close)
        baselines = [self._baseline_path(t) for t in self.tallies.values() if t.gate_to_save]
        try:
            for path in (*self.settings.outputs.values(), *baselines):
                claims.enter_context(claimed(path))
            if self.settings.scores:
                claims.enter_context(claimed(self.settings.scores, is_folder=True))
        except TsbadError as error:
            self.usage_errors.append(str(error))

    def _baseline_path(self, tally: Tally) -> Path:
        assert tally.gate_to_save is not None
        return self.config.rootpath / tally.gate_to_save.path

    def raise_usage_errors(self) -> None:
        if self.usage_errors:
            raise pytest.UsageError(*self.usage_errors)

    def hear(self, report: pytest.TestReport) -> None:
        self.raise_usage_errors()
        if report.nodeid in self.owners:
            self.owners[report.nodeid].hear(report)
        if report.failed:
            self.failed.add(report.nodeid)

    def finish(self) -> None:
        """Every item has run."""
        self.raise_usage_errors()
        self._gather()
        verdicts = {test_id: judge(test) for test_id, test in self.results.tests.items()}
        run_failed = self.session.testsfailed or any(v.problems for v in verdicts.values())
        # Deselecting an aggregate hides no failure, such as a file that skipped.
        failed = {test_id for test_id, verdict in verdicts.items() if verdict.problems}
        aggregates = {
            test_id: aggregate
            for test_id, tally in self.tallies.items()
            if (aggregate := tally.schedule.aggregate)
            and (aggregate.selected or (test_id in failed and not self.session.testsfailed))
        }
        # A shard that got no file has still done its part.
        self.session.testscollected += len(aggregates) or bool(self.settings.shard)
        for test_id, aggregate in aggregates.items():
            tally = self.tallies[test_id]
            if self.session.shouldfail:  # -x
                break
            verdict = verdicts[test_id]
            if verdict.problems:
                about = caption(self.results.tests[test_id])
                self._emit(aggregate, "failed", "\n".join([*verdict.problems, f"Run on {about}"]))
            elif tally.gate_to_save:
                self._save(tally, aggregate, bool(run_failed))
            elif verdict.status == "not judged":
                self._emit(aggregate, "skipped", verdict.notes[0])
            else:
                self._emit(aggregate, "passed")
        self._write()

    def stop(self, error: BaseException) -> None:
        """The run ended early: by -x, Ctrl-C, `pytest.exit` or an error."""
        if self.usage_errors:
            return
        self.stopped = True
        self._gather()
        self.results.problems.append("the run stopped early")
        if self.session.testsfailed and type(error) is not KeyboardInterrupt:
            self._write()  # so that an earlier, green report does not stand for this run
        judged = any(tally.schedule.plan.judged for tally in self.tallies.values())
        if isinstance(error, pytest.exit.Exception) and not error.returncode and judged:
            error.returncode = pytest.ExitCode.INTERRUPTED

    def _gather(self) -> None:
        measured = any(tally.recordings for tally in self.tallies.values())
        for test_id, tally in self.tallies.items():
            evaluation = tally.evaluation(self.stopped)
            if self.settings.shard and evaluation.unselected and not self.stopped:
                evaluation.withheld = "`tsbad merge` judges all shards together"
            # A marker may skip a whole test, but not all that a run was meant to judge.
            excused = (measured or self.settings.shard) and not tally.gate_to_save
            if tally.schedule.skip is not None and not evaluation.files and excused:
                evaluation = Evaluation(evaluation.plan, skipped=tally.schedule.skip)
            if evaluation.files or tally.schedule.plan.judged:
                self.results.tests[test_id] = evaluation
        listed = [self.tallies[test_id].schedule.items for test_id in self.results.tests]
        if failed := self.failed.difference(*listed):
            self.results.problems.append(
                f"{len(failed)} other test(s) failed, such as {min(failed)}"
            )

    def _save(self, tally: Tally, aggregate: Aggregate, run_failed: bool) -> None:
        gate, schedule = tally.gate_to_save, tally.schedule
        assert gate is not None
        try:
            if run_failed:
                raise TsbadError("other tests failed in this run")
            baseline = new_baseline(schedule.plan, gate, schedule.seeds, tally.runs())
            write_text(self._baseline_path(tally), dump_baseline(baseline))
        except TsbadError as error:
            problem = f"the baseline {gate.path} was not saved: {error}"
            self.results.problems.append(problem)
            self._emit(aggregate, "failed", problem)
            return
        size = f"{len(baseline.files)} files, {len(baseline.seeds)} seeds"
        self.written.append(f"saved {gate.path}: {size}. Commit it")
        if gate.baseline and (gone := sorted(gate.baseline.files.keys() - baseline.files.keys())):
            self.written.append(f"it no longer has the files that this run lacks: {some(gone)}")
        self._emit(aggregate, "passed")

    def _write(self) -> None:
        failed_early = self.results.problems and self.settings.insists
        if not (self.results.tests or self.settings.shard or failed_early):
            return
        try:
            write_outputs(self.results, self.settings.outputs)
        except TsbadError as error:
            self.session.testscollected += 1
            self._emit(WRITING, "failed", str(error))
        else:
            self.written += [f"wrote {path}" for path in self.settings.outputs.values()]

    def _emit(self, item: Aggregate, outcome: str, message: str = "") -> None:
        """Report for an item as if it had run, so that it counts wherever a test does."""
        hook, nodeid, location = self.config.hook, item.nodeid, item.location
        path, line = str(self.config.rootpath / location[0]), (location[1] or 0) + 1
        reasons: dict[str, Any] = {
            "failed": message,
            "skipped": (path, line, f"Skipped: {message}"),
        }
        keywords: dict[str, Any] = dict.fromkeys(item.keywords, 1)
        hook.pytest_runtest_logstart(nodeid=nodeid, location=location)
        for when in ("setup", "call", "teardown"):
            phase: Any = outcome if when == "call" else "passed"
            report = pytest.TestReport(nodeid, location, keywords, phase, reasons.get(phase), when)
            hook.pytest_runtest_logreport(report=report)
        hook.pytest_runtest_logfinish(nodeid=nodeid, location=location)

    def remember_failures(self) -> None:
        """Make --lf run all files of a failed or unreached aggregate, until it is judged green.

        With only some of them nothing would be judged, and the run would pass.
        """
        if not self.cache:
            return
        again = []
        for test_id, evaluation in self.results.tests.items():
            schedule, status = self.tallies[test_id].schedule, judge(evaluation).status
            if aggregate := schedule.aggregate:
                owed = aggregate.nodeid in self.failed_before or (
                    self.stopped and aggregate.selected
                )
                still_open = status == "not judged" and owed
                if still_open or (status == "failed" and aggregate.selected):
                    again += [aggregate.nodeid, *schedule.every_nodeid]
        if again:
            self.cache.set(
                LAST_FAILED, self.cache.get(LAST_FAILED, {}) | dict.fromkeys(again, True)
            )

    def summary(self) -> list[tuple[str, Status | None]]:
        lines = list(summary(self.results)) if self.results.tests or self.results.notes else []
        return lines + [(line, None) for line in self.written]
