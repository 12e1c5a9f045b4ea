"""Scoring with a model that was fitted elsewhere."""

from __future__ import annotations

from dataclasses import dataclass, replace

from pytest_tsbad._base.errors import TsbadError
from pytest_tsbad.detectors._adapters import score
from pytest_tsbad.detectors._factories import is_factory
from pytest_tsbad.detectors._job import Job, Recipe
from rcf_core import StreamDetector


@dataclass(frozen=True)
class Fitted(Recipe):
    model: object

    handles_stride = False

    def score(self, job: Job) -> object:
        job.refuse_stream("a model in fitted()")
        return score(self.model, replace(job, fit_on="train", test_rows=None, origin="fitted"))


def fitted(model: object) -> Recipe:
    """Score with `model` as it is. It is not copied, and it learns no row of any series.

    It gets the rows as the protocol prepares them, which by default is standardized.
    """
    if isinstance(model, StreamDetector):
        raise TsbadError(
            "a StreamDetector has to learn each row to score the next, so pass it without "
            "fitted(). Each series then gets a copy that goes on from what it has learned"
        )
    if isinstance(model, Recipe) or is_factory(model):
        raise TsbadError(f"fitted() takes a model that has been fitted, got {model!r:.200}")
    return Fitted(model)
