"""Between two machines the last bits of the scores always differ, and that may not matter."""

from dataclasses import replace

import numpy as np
import pytest

from pytest_tsbad._base.preprocessing import rounded
from pytest_tsbad._engine.detect import detect
from pytest_tsbad._engine.digests import same_probes, score_probes
from pytest_tsbad._engine.measure import measure
from pytest_tsbad.corpus import any_corpus
from pytest_tsbad.protocol import FROZEN

NETWORK = """
def network(train, test):
    note("call")
    weights = np.random.normal(size=(test.shape[1], 64)).astype(np.float32)
    hidden = np.abs(np.tanh(test.astype(np.float32) @ weights / 4))
    # As under another BLAS kernel, the sum runs in another order.
    return hidden[:, :: int(os.environ.get("ORDER", 1))].cumsum(axis=1)[:, -1]

@pytest.mark.tsb_ad_baseline
def test_it(tsb_ad_m_series, tsb_ad):
    tsb_ad.evaluate(network)
"""


def test_a_float32_network_costs_one_call_a_file_on_another_machine(repo, monkeypatch):
    def digests(test):
        return {file["digest"] for file in test["files"].values()}

    repo.write(NETWORK)
    saved = repo.results("--tsb-ad-save-baseline")
    baseline = (repo.path / "test_det.test_it.baseline.json").read_bytes()
    monkeypatch.setenv("ORDER", "-1")
    for args in ([], ["--tsb-ad-save-baseline"]):
        repo.calls()
        assert digests(repo.results(*args)).isdisjoint(digests(saved))
        assert len(repo.calls()) == 6
    assert (repo.path / "test_det.test_it.baseline.json").read_bytes() == baseline


def test_tied_scores_stay_tied_on_169_smap(real_data):
    corpus = any_corpus(real_data / "tsb-ad-m-subset.zip")
    (series,) = (one for one in corpus.series if one.name.startswith("169_SMAP"))

    def convolved(train, test):
        return np.convolve(np.abs(test).mean(axis=1), np.ones(20) / 20)[: len(test)]

    def summed(train, test):
        sums = np.cumsum(np.r_[np.zeros(20), np.abs(test).mean(axis=1)])
        return (sums[20:] - sums[:-20]) / 20

    def noisy(train, test):
        return convolved(train, test) + 1e-12 * np.random.normal(size=len(test))

    def spread(protocol):
        runs = [detect(protocol, series, one, 0) for one in (convolved, summed, noisy)]
        return np.ptp(
            [list(measure(protocol, series, s, 0).metrics.values()) for s in runs], 0
        ).max()

    assert spread(replace(FROZEN, round_scores=False)) > 0.02
    assert spread(FROZEN) < 1e-4


@pytest.mark.parametrize("seed", range(20))
def test_rounding_turns_no_order_and_loses_little_at_any_scale(seed):
    random = np.random.default_rng(seed)
    scale, offset = 10.0 ** random.integers(-250, 250), random.choice([0, -3, 1e4])
    scores = np.sort(offset + random.normal(size=500)) * scale
    for given in (scores, np.append(scores, np.finfo(float).max)):
        result = rounded(given, given)
        assert (result[1:] >= result[:-1]).all()
        assert len(set(result)) > 490
        np.testing.assert_allclose(result, given, rtol=1e-9)


def test_probes_pass_over_the_last_bits_and_nothing_more():
    random = np.random.default_rng(0)
    scores = random.lognormal(size=100_000)
    scores[5] = 1e12
    probes = score_probes(scores)
    assert same_probes(probes, score_probes(scores.astype(np.float32).astype(float)))
    few = np.where(np.arange(len(scores)) // 10 == 99, 2 * scores, scores)
    for other in (
        np.roll(scores, 1),
        few,
        scores / scores.max(),
        scores * random.normal(1, 0.01, len(scores)),
    ):
        assert not same_probes(probes, score_probes(other))
