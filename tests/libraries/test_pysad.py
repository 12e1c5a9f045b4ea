import numpy as np
import pytest
from pysad.models import LODA, HalfSpaceTrees, RobustRandomCutForest, RSHash

from pytest_tsbad import checks

BOUNDS = [-3] * 3, [3] * 3
BUILDERS = [
    lambda **seed: LODA(num_random_cuts=20, **seed),
    lambda **seed: HalfSpaceTrees(*BOUNDS, num_trees=10, max_depth=8, **seed),
    lambda **seed: RSHash(*BOUNDS, num_components=10, **seed),
    lambda **seed: RobustRandomCutForest(num_trees=2, tree_size=32, **seed),
]


@pytest.mark.parametrize("build", BUILDERS)
def test_the_scores_are_pysads_own(build, rows):
    train, test = rows
    frozen, streamed = (checks.score(build(), *rows, fit_on) for fit_on in ("train", "stream"))
    assert np.array_equal(frozen, build(random_state=2026).fit(train).score(test))
    assert np.array_equal(streamed, build(random_state=2026).fit(train).fit_score(test))
    assert frozen[checks.ANOMALY].mean() > np.quantile(frozen, 0.8)


@pytest.mark.parametrize("build", BUILDERS)
def test_the_seed(build, assert_follows_the_seed):
    assert_follows_the_seed(build)


@pytest.mark.parametrize("fit_on", ["train", "stream"])
def test_a_subclass_runs_its_own_code(rows, fit_on):
    class Zero(LODA):
        def score_partial(self, X):
            return 0

    assert not checks.score(Zero(), *rows, fit_on).any()
