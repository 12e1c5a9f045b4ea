"""Fixtures of a wider scope than one item, in a test that runs under several seeds."""

import pytest

SOURCE = """
@pytest.fixture(scope="module")
def weights():
    note("set up")
    yield np.random.uniform(0.1, 1, 3)
    assert not os.environ.get("BREAK")

def test_other(weights):
    pass

@pytest.mark.tsb_ad_baseline(seeds=3)
def test_it(tsb_ad_m_series, tsb_ad, weights):
    tsb_ad.evaluate(lambda train, test: noisy(train, test * weights[: test.shape[1]]))
"""


@pytest.fixture
def saved(repo):
    repo.write(SOURCE)
    assert repo.run("--tsb-ad-save-baseline", "--tsb-ad-seed=7").ret == 0
    return repo


def test_a_shared_fixture_draws_the_same_whichever_item_sets_it_up(saved):
    for args in (["-k", "Beta"], ["-m", "slow", "-n2"], []):
        saved.pytest(saved.flag, *args).stdout.fnmatch_lines(["*no score changed in*"])


def test_a_shared_fixture_is_set_up_once_and_may_fail_at_its_end(saved, monkeypatch):
    assert saved.calls() == ["set up"]
    monkeypatch.setenv("BREAK", "1")
    saved.run().assert_outcomes(passed=6, failed=1, errors=1)


def test_a_method_keeps_no_model_from_one_seed_to_the_next(repo):
    repo.write("""
        class TestIt:
            @pytest.mark.tsb_ad_baseline(seeds=2)
            def test_it(self, tsb_ad_m_series, tsb_ad):
                note(hasattr(self, "model"))
                self.model = noisy
                tsb_ad.evaluate(self.model)
    """)
    assert repo.run("--tsb-ad-save-baseline", "-k", "901").ret == 0
    assert repo.calls() == ["False"] * 2
