"""Seeing the whole run: on xdist's controller, or in the only process.

It gathers each file's result, has them judged, and reports each aggregate as a test's outcome.
"""

from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from copy import copy
from typing import Any

import pytest

from pytest_tsbad._base.errors import TsbadError, counted
from pytest_tsbad._base.files import claimed
from pytest_tsbad._gate.findings import Finding, note
from pytest_tsbad._gate.model import RunVerdict
from pytest_tsbad._gate.storage import decode
from pytest_tsbad._gate.verdict import WITHHELD, judge
from pytest_tsbad._report.outline import EVERY_FILE
from pytest_tsbad._report.outputs import write_baselines, write_outputs
from pytest_tsbad._report.terminal import summary, verdict_text
from pytest_tsbad.plugin._options import Options, claim_outputs
from pytest_tsbad.plugin._repeat import check_repeats
from pytest_tsbad.plugin._reports import Aggregate, StandInHooks, report_for
from pytest_tsbad.plugin._schedule import Schedule
from pytest_tsbad.plugin._worker import MESSAGE, Message

LAST_FAILED = "cache/lastfailed"
# Stands in the reports for what fails the run and belongs to no test.
WHOLE_RUN = Aggregate("tsb-ad::run", ("tsb-ad", None, "run"))
MOST_FAILED_LINES = 3  # of files, in pytest's short summary
COLOURS = {"passed": "green", "failed": "red", "not judged": "yellow", "measured": "bold"}


class Controller:
    def __init__(self, options: Options, session: pytest.Session, schedule: Schedule | str) -> None:
        self.options, self.session, self.config = options, session, options.config
        self.schedule = decode(schedule, Schedule) if isinstance(schedule, str) else schedule
        self.results = self.schedule.results
        self.unfinished = set(self.schedule.files)  # all three hold node ids
        self.failed_ids: set[str] = set()
        self.explained: dict[str, str] = {}  # failures that our summary explains, each in a line
        self.verdict: RunVerdict | None = None
        self.written: list[str] = []
        self.first_files: dict[tuple[str, str], str] = {}  # by worker and test
        self.resumed = 0  # files
        self.not_resumed = Counter[str]()  # files, by what has changed
        self.config.pluginmanager.register(StandInHooks())
        self.failed: list[pytest.TestReport] = []  # as the terminal has them
        if self.results.tests and self.config.getoption("dist", None) == "each":  # no worker knows
            error = "--dist each gives each file several results: use --dist load"
            self.schedule.usage_errors.append(error)
        if self.results.tests or self.results.not_run:
            self._claim_files()

    def _claim_files(self) -> None:
        claims = ExitStack()
        self.config.add_cleanup(claims.close)
        try:
            claim_outputs(self.config, self.config.option, certain=True)
            for test in self.results.tests.values():
                if test.plan.gate and test.plan.saving and not self.options.shard:
                    claims.enter_context(claimed(self.config.rootpath / test.plan.gate.path))
            if self.options.scores:
                claims.enter_context(claimed(self.options.scores, is_folder=True))
        except (TsbadError, pytest.UsageError) as error:
            self.schedule.usage_errors.append(str(error))

    def raise_usage_errors(self) -> None:
        if self.schedule.usage_errors:
            raise pytest.UsageError(*self.schedule.usage_errors)

    def add_report(self, report: pytest.TestReport) -> None:
        """Called for every report, before any other plugin sees it."""
        self.raise_usage_errors()
        text = vars(report).pop(MESSAGE, None)
        if report.failed:
            self.failed_ids.add(report.nodeid)
        if report.nodeid not in self.schedule.files:
            return
        test_id, name = self.schedule.files[report.nodeid]
        test = self.results.tests[test_id]
        if str(report.outcome) == "rerun":  # pytest-rerunfailures starts the item afresh
            test.files.pop(name, None)
            test.failures.pop(name, None)
            test.skips.pop(name, None)
            return
        message = decode(text, Message) if text else None
        if message:
            test.files[name] = message.result
            self.first_files.setdefault((getattr(report, "worker_id", ""), test_id), name)
            self._take_note(message)
        skipped = report.skipped and not hasattr(report, "context")  # the item, not a subtest
        needed = test.plan.gated or (test.plan.causal and name in test.plan.probed)
        if report.failed and message and message.problem:
            self.explained[report.nodeid] = message.problem.text.partition("\n")[0]
        elif report.failed or (skipped and needed):
            if skipped and not hasattr(report, "wasxfail") and name not in test.failures:
                test.skips[name] = _skip_reason(report)
            test.failures.setdefault(name, _cause(report))
        if report.when == "teardown":
            self.unfinished.discard(report.nodeid)

    def _take_note(self, message: Message) -> None:
        if self.results.stamp:
            self.results.stamp.add(message.stamp)
        self.resumed += message.resumed
        if message.not_resumed:
            self.not_resumed[message.not_resumed] += 1

    def finish(self) -> None:
        """Every item has run."""
        self.raise_usage_errors()
        for nodeid in self.unfinished:
            test_id, name = self.schedule.files[nodeid]
            self.results.tests[test_id].failures.setdefault(name, "it never finished")
        first = {(test_id, name) for (_, test_id), name in self.first_files.items()}
        self.results.findings += check_repeats(self.config, self.results.tests, first)
        own_problems = bool(self.results.problems)
        verdict = self._judge()
        errors = self._write(verdict)
        # A shard that got no file has still done its part.
        self.session.testscollected += bool(self.options.shard and not self.session.testscollected)
        failed_before = self.session.testsfailed
        for test_id, aggregate in self.schedule.aggregates.items():
            judged = verdict.tests[test_id]
            # Deselecting an aggregate hides no failure, such as a file that skipped.
            if judged.problems and (aggregate.selected or not failed_before):
                self.explained[aggregate.nodeid] = judged.problems[0].partition("\n")[0]
                self._report(aggregate, "failed", verdict_text(self.results.tests[test_id], judged))
            elif aggregate.selected:
                unjudged = judged.status == "not judged"
                reason = next(iter(judged.notes), "")
                self._report(aggregate, "skipped" if unjudged else "passed", reason)
        if errors or own_problems or (verdict.status == "failed" and not self.session.testsfailed):
            # A test without a gate has no aggregate to fail.
            problems = verdict.problems or [
                p for one in verdict.tests.values() for p in one.problems
            ]
            if not errors:
                self.explained[WHOLE_RUN.nodeid] = problems[0].partition("\n")[0]
            self._report(WHOLE_RUN, "failed", "\n".join([*errors, *problems]))

    def stop(self, error: BaseException) -> None:
        """The run ended early: by -x, Ctrl-C, `pytest.exit` or an error."""
        if self.schedule.usage_errors:
            return
        for test in self.results.tests.values():
            test.withheld = "stopped"
        if self.results.tests or self.options.for_corpus_tests:
            self.results.findings.append(Finding("stopped", WITHHELD["stopped"]))
        if any(test.files for test in self.results.tests.values()):
            text = "to keep the files that it finished, add --tsb-ad-resume"
            self.results.findings.append(note("stopped", text))
        self.written += self._write(self._judge())
        if self.schedule.aggregates and isinstance(error, pytest.exit.Exception):
            error.returncode = error.returncode or pytest.ExitCode.INTERRUPTED

    def _judge(self) -> RunVerdict:
        results = self.results
        for nodeid, (test_id, name) in self.schedule.files.items():
            test = results.tests[test_id]
            if test.plan.gated and name not in test.files and nodeid not in self.unfinished:
                cause = "it never recorded a score: call tsb_ad.evaluate() or tsb_ad.record()"
                test.failures.setdefault(name, cause)
        results.tests = {n: t for n, t in results.tests.items() if t.files or t.plan.gated}
        listed = {
            nodeid for nodeid, (test, _) in self.schedule.files.items() if test in results.tests
        }
        ours = results.tests or self.options.for_corpus_tests
        if (failed := self.failed_ids - listed) and ours:
            text = f"{counted(len(failed), 'other test')} failed, such as {min(failed)}"
            results.findings.append(Finding("other-test-failed", text))
        if self.resumed:
            text = f"resumed with {counted(self.resumed, 'finished file')}"
            results.findings.append(note("resumed", text))
        for change, count in sorted(self.not_resumed.items()):
            text = f"{counted(count, 'file')} started afresh, because of a change in {change}"
            results.findings.append(note("not-resumed", text))
        self.verdict = judge(results)
        return self.verdict

    def _write(self, verdict: RunVerdict) -> list[str]:
        """Write the baselines and the outputs, and return what went wrong."""
        errors = []
        try:
            write_baselines(verdict, self.config.rootpath)
        except TsbadError as error:
            errors.append(str(error))
            self.results.findings.append(Finding("cannot-write", str(error)))
            verdict = self.verdict = judge(self.results)
        if verdict.tests or verdict.problems or self.options.shard:
            try:
                write_outputs(verdict, self.options.outputs)
                self.written += [f"wrote {path}" for path in self.options.outputs.values()]
            except TsbadError as error:
                errors.append(str(error))
        return errors

    def _report(self, item: Aggregate, outcome: str, message: str) -> None:
        if not self.session.shouldfail:  # -x
            report_for(item, self.session, outcome, message)

    @contextmanager
    def remembering_failures(self) -> Iterator[None]:
        """Keep a failed or unreached aggregate for --lf, until it has been judged green."""
        cache: pytest.Cache | None = getattr(self.config, "cache", None)
        failed_before = cache.get(LAST_FAILED, {}) if cache else {}
        yield  # pytest writes its own list
        again = []
        for test_id, aggregate in self.schedule.aggregates.items():
            status = self.verdict.tests[test_id].status if self.verdict else "not judged"
            unreached = aggregate.selected and "stopped" in self.results.codes
            owed = aggregate.nodeid in failed_before or unreached
            if status == "failed" or (owed and (status != "passed" or self.options.quick)):
                again.append(aggregate.nodeid)
        if cache and again:
            cache.set(LAST_FAILED, cache.get(LAST_FAILED, {}) | dict.fromkeys(again, True))

    @contextmanager
    def failures_unrepeated(self, stats: dict[str, list[Any]]) -> Iterator[None]:
        """Keep what our summary explains out of pytest's list of failures, but not its counts."""
        failed = self.failed = stats.get("failed", [])
        if self.verdict and failed:
            stats["failed"] = [report for report in failed if not self._explains(report)]
        try:
            yield
        finally:
            if failed:
                stats["failed"] = failed

    def print_summary(self, reporter: Any) -> None:
        """Called between pytest's list of failures and its short summary."""
        lines = (
            list(summary(self.verdict, min(self.config.option.verbose, EVERY_FILE)))
            if self.verdict
            else []
        )
        if lines:
            reporter.section("tsb-ad")
        for line, status in [*lines, *((line, None) for line in self.written)]:
            reporter.write_line(line, **({COLOURS[status]: True} if status else {}))
        ours = [copy(report) for report in self.failed if self._explains(report)]
        files = sum(report.nodeid in self.schedule.files for report in ours)
        for report in ours if self.verdict else []:
            report.longrepr = self.explained[report.nodeid].removesuffix(":")
            if files <= MOST_FAILED_LINES or report.nodeid not in self.schedule.files:
                reporter.stats["failed"].append(report)

    def _explains(self, report: pytest.TestReport) -> bool:
        return report.nodeid in self.explained and report.when == "call"


def _skip_reason(report: pytest.TestReport) -> str:
    reason = str(report.longrepr[2]) if isinstance(report.longrepr, tuple) else ""
    return reason.removeprefix("Skipped: ")


def _cause(report: pytest.TestReport) -> str:
    if hasattr(report, "wasxfail"):
        return "xfailed"
    if report.skipped:
        return f"Skipped: {_skip_reason(report)}"
    # xdist's message names the worker, which differs from run to run.
    if report.when not in ("setup", "call", "teardown"):
        return "it crashed its worker"
    crash = getattr(report.longrepr, "reprcrash", None)
    message = crash.message if crash else str(report.longrepr)
    return message.removeprefix("Failed: ").strip().partition("\n")[0][:300] or "failed"
