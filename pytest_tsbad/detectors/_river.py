"""River's detectors, and any other object with its methods `score_one` and `learn_one`."""

from __future__ import annotations

import inspect
from typing import TYPE_CHECKING, Any

import numpy as np

from pytest_tsbad.detectors._copies import seeded_copy
from pytest_tsbad.detectors._job import Job, check_scores, refusal
from pytest_tsbad.detectors._models import classes_of, name_of, parts_of

if TYPE_CHECKING:
    from pytest_tsbad._base.series import Floats


class _Column(int):
    """A column's number. River sorts it among the names and tuples of the features it derives."""

    def __lt__(self, other: object) -> bool:
        return not isinstance(other, int) or int(self) < other

    def __gt__(self, other: object) -> bool:
        return isinstance(other, int) and int(self) > int(other)


def score_one_by_one(model: Any, job: Job) -> Floats:
    """The streaming interface, which is River's: a row is a dict from column number to value."""
    columns = [_Column(number) for number in range(job.test.shape[1])]

    def as_dict(row: Floats) -> dict[_Column, float]:
        return dict(zip(columns, row.tolist(), strict=True))

    if job.origin != "fitted":
        model = seeded_copy(model, job)
        for part in parts_of(model):
            if ("river", "Select") in classes_of(part):  # it hands on its own keys, not the row's
                part.keys = {_Column(key) if type(key) is int else key for key in part.keys}
        for row in np.asarray(job.train):
            model.learn_one(as_dict(row))
    scores = []
    for row in np.asarray(job.test):
        scores.append(model.score_one(as_dict(row)))
        if job.fit_on == "stream":
            model.learn_one(as_dict(row))
    return check_scores(scores, len(scores))


def score_river(estimator: Any, job: Job) -> object:
    from river.anomaly import OneClassSVM

    scorer = outermost = _last_step(estimator)
    while hasattr(scorer, "anomaly_detector"):  # a filter
        scorer = _last_step(scorer.anomaly_detector)
    if not hasattr(scorer, "score_one") or "y" in inspect.signature(scorer.score_one).parameters:
        raise refusal(f"{name_of(scorer)} is not an unsupervised anomaly detector of River")
    # Alone in River, its score is the margin by which a row is normal. But a filter around it
    # raises its alarm on high scores all the same, and that is what would be deployed.
    sign = -1 if isinstance(outermost, OneClassSVM) else 1
    return sign * score_one_by_one(estimator, job)


def _last_step(estimator: Any) -> Any:
    from river.compose import Pipeline

    while isinstance(estimator, Pipeline):
        estimator = [*estimator.steps.values()][-1]
    return estimator
