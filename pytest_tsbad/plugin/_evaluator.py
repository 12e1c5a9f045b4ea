"""One item's state, and the `tsb_ad` fixture's object, which measures into it."""

from __future__ import annotations

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial, reduce
from pathlib import Path
from typing import Literal

import numpy as np
import pytest

from pytest_tsbad._base.errors import TsbadError
from pytest_tsbad._base.files import file_name, writing
from pytest_tsbad._base.series import Data, Series
from pytest_tsbad._engine.detect import Scores, accept, detect, look_ahead, warm_up
from pytest_tsbad._engine.digests import labelling_digest, score_probes
from pytest_tsbad._engine.lookahead import LookAhead
from pytest_tsbad._engine.measure import measure
from pytest_tsbad._engine.result import FileResult
from pytest_tsbad._gate.baseline import Entry
from pytest_tsbad._gate.findings import Finding
from pytest_tsbad._gate.model import Plan
from pytest_tsbad._gate.reruns import unchanged_entry
from pytest_tsbad.plugin._options import Options
from pytest_tsbad.plugin._plan import CorpusTest
from pytest_tsbad.plugin._watched import unwatched, watched

RECORDED = LookAhead("unknown", explanation="tsb_ad.record() has no detector to try it on")
PEEKED = LookAhead(
    "unknown",
    explanation="the test read the test rows from its fixture, where the experiment cannot change "
    "them. Use only the fixture's `train`, and the rows that the detector is given",
)


class ConstantScoresWarning(UserWarning):
    """A detector gave every row of a file the same score."""


@dataclass(eq=False)
class FileRun:
    """One item: a corpus test on one file."""

    options: Options
    test: CorpusTest
    plan: Plan
    name: str
    # A run that is thrown away. It warms the detector up, or shows that a result repeats.
    trial: Literal["warm-up", "repeat"] | None = None
    earlier: list[FileResult] = field(default_factory=list)  # under the seeds before this one
    result: FileResult | None = None  # under this seed
    passed: bool = False  # every phase so far, whatever the result
    judged: bool = False  # it needs no other seed
    problem: Finding | None = None  # why the result fails
    resumed: bool = False  # it did not have to run
    not_resumed: str | None = None  # what has changed since its record
    peeked: bool = False  # the test has read the test rows from its fixture
    labelling: str = ""  # a digest of the data's names and times
    original: Series | None = None  # before any transform, while the fixture lives

    @property
    def source(self) -> Series:
        return self.test.series[self.name]

    @property
    def seed(self) -> int:
        gate = self.plan.gate
        if self.options.replay is not None:
            return self.options.replay
        return gate.seed(self.name, len(self.earlier)) if gate else self.options.seed

    @property
    def shared_seed(self) -> int:
        """For a fixture of a wider scope than one item."""
        return self.plan.gate.seeds[0] if self.plan.gate else self.options.seed

    @property
    def scores_path(self) -> Path | None:
        folder = self.options.scores
        return folder and folder / file_name(self.test.id) / f"{self.name}.npy"

    @property
    def results(self) -> list[FileResult]:
        return [*self.earlier, *filter(None, [self.result])]

    @property
    def joined(self) -> FileResult:
        return reduce(FileResult.with_rerun, self.results)

    def untransformed(self) -> Series:
        """An unloaded copy, so that its data goes with it."""
        series, train = replace(self.source), self.test.markers.train
        return series if train is None else series.with_train(train)

    @contextmanager
    def opened(self) -> Iterator[Series]:
        """The series as the test sees it. It loads when first used, and goes with the fixture."""
        markers, original = self.test.markers, self.untransformed()

        def load() -> Data:
            series = markers.transform(original) if markers.transform else original
            if not isinstance(series, Series):
                raise TsbadError(f"transform= returned a {type(series).__name__}, not a series")
            return series.data

        self.original = original
        self.peeked = False
        series = replace(self.source, load=load, count_dims=None)
        yield watched(series, lambda: setattr(self, "peeked", True))
        self.original = None

    def evaluator(self, series: Series) -> Evaluator:
        return Evaluator(self, unwatched(series))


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
        if self._run.trial == "warm-up":
            warm_up(plan.protocol, series, detector, seed)
            pytest.skip("warmed up")
        metered = plan.metered and not self._run.earlier and self._run.options.replay is None
        scores = detect(plan.protocol, series, detector, seed, metered=metered)
        peeked = self._run.peeked
        result = replace(self._measure(scores), detector=_name(detector))
        if self._probed:
            name = self._run.name
            stored = unchanged_entry(plan, name, Entry.of(result, plan.files[name]))
            found = stored.look_ahead if stored else None
            vouched = found is not None and found.kind == "none"
            # The same scores get the same answer. An entry without probes had a weaker experiment.
            if not (found and vouched and stored and stored.scores.probes):
                found = look_ahead(plan.protocol, series, detector, seed, scores)
            if found.kind == "none" and peeked and (plan.causal or not vouched):
                found = PEEKED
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
        run = self._run
        first = not run.earlier and not run.trial and run.options.replay is None
        return first and run.name in run.plan.probed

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
            traced=first and run.options.draws_plots,
        )
        if run.plan.gate:
            result = replace(
                result, scores=replace(result.scores, probes=score_probes(scores.test))
            )
        if not first or run.trial:
            return result
        run.labelling = labelling_digest(run.original or self._series)
        if result.scores.constant and result.data.positives and result.data.rows > 1:
            message = f"{run.name}: every score is {scores.test[0] + 0:g}, so nothing is detected"
            warnings.warn(ConstantScoresWarning(message), stacklevel=3)
        if run.scores_path:
            with writing(run.scores_path) as file:
                np.save(file, scores.test)
        return result


def _name(detector: object) -> str:
    while isinstance(detector, partial):
        detector = detector.func
    return str(getattr(detector, "__name__", type(detector).__name__))
