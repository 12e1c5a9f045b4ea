import numpy as np
import pytest
from pysad.models import LODA, HalfSpaceTrees, KitNet, RobustRandomCutForest, RSHash, xStream

from pytest_tsbad import checks, detectors
from pytest_tsbad._base.errors import TsbadError

BOUNDS = [-3] * 3, [3] * 3
BUILDERS = [
    lambda **seed: LODA(num_random_cuts=20, **seed),
    lambda **seed: HalfSpaceTrees(*BOUNDS, num_trees=10, max_depth=8, **seed),
    lambda **seed: RSHash(*BOUNDS, num_components=10, **seed),
    lambda **seed: RobustRandomCutForest(num_trees=2, tree_size=32, **seed),
    lambda **seed: xStream(num_components=5, n_chains=3, depth=4, **seed),
]


@pytest.mark.parametrize("build", BUILDERS)
def test_the_scores_are_pysads_own(build, rows):
    train, test = rows
    frozen, streamed = (checks.score(build, *rows, fit_on) for fit_on in ("train", "stream"))
    assert np.array_equal(frozen, build(random_state=2026).fit(train).score(test))
    assert np.array_equal(streamed, build(random_state=2026).fit(train).fit_score(test))
    assert frozen[checks.ANOMALY].mean() > np.quantile(frozen, 0.8)


@pytest.mark.parametrize("build", BUILDERS)
def test_the_seed(build, assert_follows_the_seed):
    assert_follows_the_seed(lambda: build)


@pytest.mark.parametrize("build", [BUILDERS[0], BUILDERS[3], lambda: KitNet(3, 50, 100)])
def test_a_model_that_draws_as_it_learns_needs_no_factory(build, assert_follows_the_seed):
    assert_follows_the_seed(build)


@pytest.mark.parametrize("build", [BUILDERS[1], BUILDERS[2], BUILDERS[4]])
def test_a_model_that_draws_when_it_is_built_needs_a_seed_or_a_factory(build, rows):
    with pytest.raises(TsbadError, match=r"random_state is unset.*Pass a factory"):
        checks.score(build(), *rows)
    expected = build(random_state=5).fit(rows[0]).score(rows[1])
    assert np.array_equal(checks.score(build(random_state=5), *rows), expected)


def test_a_fitted_model_scores_as_it_is(rows):
    model = LODA(num_random_cuts=5).fit(rows[0][:50])
    assert np.array_equal(checks.score(detectors.fitted(model), *rows), model.score(rows[1]))


@pytest.mark.parametrize("fit_on", ["train", "stream"])
def test_a_subclass_runs_its_own_code(rows, fit_on):
    class Zero(LODA):
        def score_partial(self, X):
            return 0

    assert not checks.score(Zero(), *rows, fit_on).any()
