"""One test's items, as their reports arrive in any order."""

from dataclasses import replace

import pytest

from pytest_tsbad._results.model import Evaluation
from pytest_tsbad.plugin.messages import Recording, Schedule, decode
from pytest_tsbad.plugin.worker import RECORDING
from pytest_tsbad.protocol import FileResult


class Tally:
    def __init__(self, schedule: Schedule, saving: bool) -> None:
        self.schedule = schedule
        self.gate_to_save = schedule.plan.gate if saving else None
        self.recordings: dict[str, Recording] = {}  # all three by node id
        self.failures: dict[str, str] = {}
        self.finished: set[str] = set()

    def hear(self, report: pytest.TestReport) -> None:
        nodeid = report.nodeid
        text = vars(report).pop(RECORDING, None)
        if str(report.outcome) == "rerun":  # pytest-rerunfailures starts the item afresh
            self.recordings.pop(nodeid, None)
            self.failures.pop(nodeid, None)
            return
        recording = decode(text, Recording) if text else None
        if recording:
            self.recordings[nodeid] = recording
        if report.when == "teardown":
            self.finished.add(nodeid)
        regressed = recording and recording.regressed and report.failed  # the gate says the rest
        skipped = report.skipped and not hasattr(report, "context")  # the item, not a subtest
        # Only a floor or a baseline needs every file.
        if (report.failed and not regressed) or (skipped and self.schedule.plan.judged):
            self.failures.setdefault(nodeid, _cause(report))

    def evaluation(self, stopped: bool = False) -> Evaluation:
        """What is known now. Items that a `stopped` run never reached count as not selected."""
        schedule = self.schedule
        evaluation = Evaluation(
            replace(schedule.plan, gate=None) if self.gate_to_save else schedule.plan
        )
        for nodeid, (name, seed) in schedule.items.items():
            recording, failure = self.recordings.get(nodeid), self.failures.get(nodeid)
            if not failure and nodeid not in self.finished:
                failure = None if stopped else "it never finished"
            elif not failure and not recording and schedule.plan.judged:
                failure = "it never recorded a score: call tsb_ad.evaluate() or tsb_ad.record()"
            if failure:
                evaluation.failures.setdefault(name, failure)
            if recording and seed == schedule.seeds[0]:
                evaluation.files[name] = recording.result
                if recording.trace:
                    evaluation.traces[name] = recording.trace
        if stopped:
            evaluation.withheld = "the run stopped early"
        elif schedule.aggregate and not schedule.aggregate.selected and not evaluation.unselected:
            evaluation.withheld = "the aggregate item was deselected"
        return evaluation

    def runs(self) -> dict[str, list[FileResult]]:
        """Each file's results, in the order of the seeds. Every item has to have passed."""
        runs: dict[str, list[FileResult]] = {}
        for nodeid, (name, _) in self.schedule.items.items():
            runs.setdefault(name, []).append(self.recordings[nodeid].result)
        return runs


def _cause(report: pytest.TestReport) -> str:
    if hasattr(report, "wasxfail"):
        return "xfailed"
    if report.skipped:
        return str(report.longrepr[2] if isinstance(report.longrepr, tuple) else "skipped")
    crash = getattr(report.longrepr, "reprcrash", None)
    message = crash.message if crash else str(report.longrepr)
    # xdist's message names the worker, which differs from run to run.
    if report.when not in ("setup", "call", "teardown"):
        return "it crashed its worker"
    return message.removeprefix("Failed: ").strip().partition("\n")[0][:300] or "failed"
