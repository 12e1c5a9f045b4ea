"""The point-wise Random Cut Forest as a detector."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Literal

from pytest_tsbad._base.errors import TsbadError, require_choice
from pytest_tsbad.detectors._copies import copy_forest, overrides
from pytest_tsbad.detectors._job import Job, Recipe
from rcf_core import RandomCutForest


@dataclass(frozen=True)
class Forest(Recipe):
    scorer: str
    options: dict[str, Any]

    def score(self, job: Job) -> object:
        return score_forest(RandomCutForest(**self.options), job, codisp=self.scorer == "codisp")


def score_forest(original: RandomCutForest, job: Job, codisp: bool = False) -> object:
    if codisp:
        job.refuse_stream('rcf(scorer="codisp")')
    forest = copy_forest(original, job.seed)
    forest.fit(job.train)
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


def rcf(scorer: Literal["score", "codisp"] = "score", **forest_options: Any) -> Recipe:
    """A new `RandomCutForest(**forest_options)` for each file, seeded by the run if not here."""
    require_choice("scorer", scorer, ("score", "codisp"))
    try:
        RandomCutForest(**forest_options)  # fail where the option was written
    except (TypeError, ValueError) as error:
        raise TsbadError(f"rcf(): {error}") from error
    return Forest(scorer, forest_options)
