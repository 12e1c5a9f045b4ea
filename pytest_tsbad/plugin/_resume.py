"""A record of each finished file in pytest's cache, for `--tsb-ad-resume`.

A record is reused if its plan, its data and its stamp are as they were, and if one file of the run
that wrote it gives the same scores again. That trial stands in for all that no stamp can know.
"""

import hashlib
import secrets
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import msgspec
import numpy as np

from pytest_tsbad._base.errors import TsbadError
from pytest_tsbad._engine.cost import is_traced
from pytest_tsbad._engine.digests import fingerprint, labelling_digest, scores_digest
from pytest_tsbad._engine.result import FileResult
from pytest_tsbad._gate.baseline import same_scores
from pytest_tsbad._gate.cost import similar_costs
from pytest_tsbad._gate.stamp import Stamp
from pytest_tsbad._gate.storage import decode, encode
from pytest_tsbad.plugin._evaluator import FileRun
from pytest_tsbad.plugin._options import Options
from pytest_tsbad.plugin._stamp import Origin, Stamper

Trial = Callable[[FileRun], FileResult | None]  # runs a file under its first seed


@dataclass(frozen=True)
class Record:
    run: str  # the id of the pytest run that wrote it
    plan: str
    labelling: str  # the data's names and times. The result has the fingerprint of the rest
    stamp: Stamp
    origins: dict[str, Origin]
    results: Sequence[FileResult]  # one for each seed


class Journal:
    def __init__(self, options: Options, stamper: Stamper, runs: Sequence[FileRun]) -> None:
        self._stamper = stamper
        worker = getattr(options.config, "workerinput", {})
        self._id: str = worker.get("testrunuid") or secrets.token_hex(16)
        self.folder: Path | None = None
        with suppress(OSError):  # a read-only checkout
            if cache := getattr(options.config, "cache", None):
                self.folder = cache.mkdir("tsbad")
        # Read before any item runs, so that every worker finds the same ones.
        found = ((run, self._read(run)) for run in runs if options.resume)
        self.records = {run: record for run, record in found if record}
        self._trials: dict[tuple[str, str], str | None] = {}  # by test and earlier run

    def write(self, run: FileRun) -> None:
        if not (path := self._path(run)):
            return
        with suppress(OSError):  # a record that is missing or cut off only costs a run
            if not run.passed or not run.results:
                path.unlink(missing_ok=True)
                return
            results = [replace(r, trace=r.trace and r.trace.without_values()) for r in run.results]
            stamp, origins = self._stamper.stamp, self._stamper.origins
            record = Record(self._id, _plan_digest(run), run.labelling, stamp, origins, results)
            path.write_text(encode(record), encoding="utf-8")

    def resume(self, run: FileRun, trial: Trial) -> str | None:
        """Give the file the results in its record, or else say why not."""
        record = self.records[run]
        if cause := self._stale(run):
            return cause
        key = run.test.id, record.run
        if key not in self._trials:
            self._trials[key] = self._try_one(run, trial)
        # Asked again, since the trial has imported what the detector imports as it runs.
        if cause := self._trials[key] or self._stamper.change_since(record.stamp, record.origins):
            return cause
        self._stamper.adopt(record.stamp, record.origins)
        *run.earlier, run.result = record.results
        run.labelling = record.labelling
        return None

    def _try_one(self, run: FileRun, trial: Trial) -> str | None:
        """Of that test and earlier run, the smallest file whose scores vary: in every worker."""
        earlier = self.records[run].run
        peers = [p for p, r in self.records.items() if p.test is run.test and r.run == earlier]
        peers.sort(
            key=lambda p: (self.records[p].results[0].scores.constant, p.source.size, p.name)
        )
        chosen = next((peer for peer in peers if peer is run or not self._stale(peer)), run)
        again = trial(chosen)
        before = self.records[chosen].results[0]
        if again is None or not same_scores(again, before):
            return f"the scores of {chosen.name}, when it was run again"
        if before.cost and again.cost and not similar_costs([(before.cost, again.cost)]):
            return f"the cost of {chosen.name}, when it was run again"
        return None

    def _stale(self, run: FileRun) -> str | None:
        """What has changed since the record."""
        record = self.records[run]
        if record.plan != _plan_digest(run):
            return "the test's settings"
        if change := self._stamper.change_since(record.stamp, record.origins):
            return change
        first = record.results[0]
        if (run.options.draws_plots and not first.trace) or not _has_scores(run, first):
            return "the outputs"
        with suppress(TsbadError, OSError):  # the item will say so
            series = run.untransformed()
            same_values = fingerprint(series) == first.data.fingerprint
            if same_values and labelling_digest(series) == record.labelling:
                return None
        return "the data"

    def _read(self, run: FileRun) -> Record | None:
        with suppress(OSError, ValueError, msgspec.MsgspecError):
            if path := self._path(run):
                return decode(path.read_text(encoding="utf-8"), Record)
        return None

    def _path(self, run: FileRun) -> Path | None:
        """A digest, since Windows limits a path's length and ignores its letter case."""
        name = hashlib.sha256(ascii((run.test.id, run.name)).encode()).hexdigest()[:32]
        return self.folder and self.folder / f"{name}.json"


def _has_scores(run: FileRun, result: FileResult) -> bool:
    """Whether the folder of --tsb-ad-scores holds those that the result was made from."""
    try:
        return (
            not run.scores_path or scores_digest(np.load(run.scores_path)) == result.scores.digest
        )
    except (OSError, ValueError, EOFError):
        return False


def _plan_digest(run: FileRun) -> str:
    """Whether the run checks or saves is no part of it, so a failed check can be accepted."""
    plan, gate = run.plan, run.plan.gate
    seeds = (gate.seeds, gate.shared_seeds) if gate else run.options.seed
    meter = plan.metered, plan.metered and is_traced()
    settings = (plan.setup, plan.gated_metrics, plan.probed, meter, seeds)
    return hashlib.sha256(encode(settings).encode()).hexdigest()
