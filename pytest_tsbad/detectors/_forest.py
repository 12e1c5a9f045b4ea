"""The point-wise Random Cut Forest as a detector."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Literal

from pytest_tsbad._errors import TsbadError, require_choice
from pytest_tsbad.detectors._job import Job, Recipe
from rcf_core import RandomCutForest


@dataclass(frozen=True)
class Forest(Recipe):
    scorer: str
    options: dict[str, Any]

    def score(self, job: Job) -> object:
        if self.scorer == "codisp":
            job.refuse_stream('rcf(scorer="codisp")')
        seed = self.options.get("seed")
        options = {**self.options, "seed": job.seed if seed is None else seed}
        forest = RandomCutForest(**options).fit(job.train)
        if job.fit_on == "stream":
            return forest.score_and_update(job.test)
        return forest.score_codisp(job.test) if self.scorer == "codisp" else forest.score(job.test)


def rcf(scorer: Literal["score", "codisp"] = "score", **forest_options: Any) -> Recipe:
    """A new `RandomCutForest(**forest_options)` for each file, seeded by the run if not here."""
    require_choice("scorer", scorer, ("score", "codisp"))
    try:
        RandomCutForest(**forest_options)  # fail where the option was written
    except (TypeError, ValueError) as error:
        raise TsbadError(f"rcf(): {error}") from error
    return Forest(scorer, forest_options)
