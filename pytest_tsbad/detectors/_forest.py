"""The point-wise Random Cut Forest as a detector."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from pytest_tsbad._base.errors import TsbadError, require_choice
from pytest_tsbad.detectors._copies import trained
from pytest_tsbad.detectors._job import Job, Recipe
from pytest_tsbad.detectors._models import overrides
from rcf_core import RandomCutForest


@dataclass(frozen=True)
class Forest(Recipe):
    scorer: str
    original: RandomCutForest  # stays empty: each job gets a copy

    def score(self, job: Job) -> object:
        return score_forest(self.original, job, codisp=self.scorer == "codisp")


def score_forest(original: RandomCutForest, job: Job, codisp: bool = False) -> object:
    if codisp:
        job.refuse_stream('rcf(scorer="codisp")')
    forest = trained(original, job)
    if job.fit_on != "stream":
        return forest.score_codisp(job.test) if codisp else forest.score(job.test)
    score, update, both = (
        overrides(forest, name, "rcf_core") for name in ("score", "update", "score_and_update")
    )
    if both or not (score or update):
        return forest.score_and_update(job.test)
    scores = []  # the stock `score_and_update` would pass over a subclass's `score` or `update`
    for row in job.test[:, None]:
        scores.extend(forest.score(row))
        forest.update(row)
    return scores


def rcf(
    scorer: Literal["score", "codisp"] = "score",
    *,
    n_trees: int = 100,
    sample_size: int = 256,
    time_decay: float | None = None,
    seed: int | None = None,
    n_jobs: int = 1,
) -> Recipe:
    """A new forest for each file. `scorer` chooses between its `score` and its `score_codisp`.

    `n_trees`, `sample_size`, `time_decay` and `n_jobs` are as for `RandomCutForest`. Without a
    `seed` it takes the run's.
    """
    require_choice("scorer", scorer, ("score", "codisp"))
    try:
        return Forest(scorer, RandomCutForest(n_trees, sample_size, time_decay, seed, n_jobs))
    except (TypeError, ValueError) as error:
        raise TsbadError(f"rcf(): {error}") from error
