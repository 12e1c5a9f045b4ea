"""The object behind the `tsb_ad` fixture."""

import warnings

import numpy as np
import pytest

from pytest_tsbad._report.outputs import file_name, writing
from pytest_tsbad._series import Series
from pytest_tsbad._trace import trace
from pytest_tsbad.plugin.case import Case
from pytest_tsbad.plugin.messages import Recording
from pytest_tsbad.protocol import Scores, accept, detect, measure


class ConstantScoresWarning(UserWarning):
    """A detector gave every row of a file the same score."""


class Evaluator:
    """Measures one detector on one series, once."""

    def __init__(self, case: Case, series: Series) -> None:
        self._case = case
        self._series = series
        self._protocol = case.test.plan.protocol
        folder = case.test.settings.scores if self._first_seed else None
        self._scores_path = folder and folder / file_name(case.test.id) / f"{case.source.name}.npy"
        if self._scores_path:  # an earlier run's must not pass for this one's, should it fail
            self._scores_path.unlink(missing_ok=True)

    @property
    def _first_seed(self) -> bool:
        return self.seed == self._case.test.settings.seed

    @property
    def seed(self) -> int:
        """`--tsb-ad-seed`. While a baseline is saved, each of its seeds in turn."""
        return self._case.seed

    def evaluate(self, detector: object) -> dict[str, float]:
        """Run the detector under the test's protocol, and return this file's metrics."""
        __tracebackhide__ = True
        self._begin()
        return self._finish(detect(self._protocol, self._series, detector, self.seed))

    def record(self, scores: object, train_scores: object = None) -> dict[str, float]:
        """Measure raw scores that the test made itself, one for each row that the protocol scores.

        `train_scores` are for metrics whose threshold is chosen on the train split.
        """
        __tracebackhide__ = True
        self._begin()
        return self._finish(accept(self._protocol, self._series, scores, train_scores))

    def _begin(self) -> None:
        if self._case.attempted:
            pytest.fail(
                "a second evaluate() or record() in one item: each file has one result. "
                "Parametrize the test to measure several detectors",
                pytrace=False,
            )
        self._case.attempted = True

    def _finish(self, scores: Scores) -> dict[str, float]:
        case, series, settings = self._case, self._series, self._case.test.settings
        if len(scores.test) > 1 and scores.test.min() == scores.test.max():
            message = (
                f"{series.name}: every score is {scores.test[0] + 0:g}, so nothing is detected"
            )
            warnings.warn(ConstantScoresWarning(message), stacklevel=3)
        result = measure(self._protocol, series, scores, self.seed, case.fingerprint)
        plotted = self._first_seed and settings.outputs.keys() & {"json", "html"}
        if self._scores_path:
            with writing(self._scores_path) as file:
                np.save(file, scores.test)
        case.recording = Recording(
            result, trace(self._protocol, series, scores) if plotted else None
        )
        return dict(result.metrics)
