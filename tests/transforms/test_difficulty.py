import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import signal, stats

from pytest_tsbad._base.series import Data, Series
from pytest_tsbad.transforms import Difficulty, difficulty
from pytest_tsbad.transforms._shapes import centroid, distances

PHASE = np.linspace(0, 2 * np.pi, 50, endpoint=False)
WAVES = np.sin(np.arange(1, 8)[:, None] * PHASE)


def plain_distance(a, b):
    a, b = (stats.zscore(x).reshape(len(x), -1) for x in (a, b))
    best = sum(signal.correlate(x, y) for x, y in zip(a.T, b.T, strict=True)).max()
    return 1 - best / np.linalg.norm(a) / np.linalg.norm(b)


def joined(normal, anomalous, noise=0.0):
    values = np.concatenate([*normal, *anomalous])[:, None]
    values = values + np.random.default_rng(0).normal(0, noise, values.shape)
    labels = np.repeat(np.int8([0, 1]), [50 * len(normal), 50 * len(anomalous)])
    return Series("joined", "generated", lambda: Data(("x",), values, labels, 1))


@pytest.mark.parametrize(("rows", "dims"), [(2, 1), (37, 1), (64, 3)])
def test_distances_equal_the_definition(rows, dims):
    shapes = np.random.default_rng(0).normal(5, 3, size=(40, rows, dims)).cumsum(axis=1)
    expected = [[plain_distance(a, b) for b in shapes] for a in shapes[::13]]
    assert_allclose(distances(shapes)[::13], expected, atol=2e-6)


def test_flat_shapes():
    shapes = np.stack([np.full(50, 0.1), np.full(50, 7.0), WAVES[0]])[:, :, None]
    assert distances(shapes).tolist() == [[0, 0, 1], [0, 0, 1], [1, 1, 0]]


def test_a_centroid_aligns_its_shapes():
    shapes = np.zeros((3, 50, 1))
    for shape, start in zip(shapes, (5, 20, 40), strict=True):
        shape[start : start + 3, 0] = [1, -3, 2]
    assert_allclose(centroid(shapes, 1), shapes[1] / 14**0.5, atol=1e-12)


def test_measures_equal_their_definitions():
    series = joined(WAVES[:3], WAVES[3:5], noise=0.1)  # so few that each is its own centroid
    periods = series.values.reshape(5, 50)
    apart = np.array([[plain_distance(a, b) for b in periods] for a in periods])
    np.fill_diagonal(apart, np.nan)
    normal = np.nanmean(apart[:3, :3])
    found = difficulty(series, period=50)
    contrast = np.nanmean(apart) / np.nanmin(apart, axis=1).mean()
    assert found.relative_contrast == pytest.approx(contrast, rel=1e-4)
    assert found.clusteredness == pytest.approx((normal / apart[3, 4]) ** 0.5, rel=1e-4)
    assert found.adjacency == pytest.approx(apart[:3, 3:].min() / normal, rel=1e-4)


def test_each_measure_moves_with_its_kind_of_difficulty():
    def measure(anomalous, noise=0.1):
        return difficulty(joined(WAVES[np.arange(300) % 3], anomalous, noise), period=50)

    easy = measure(WAVES[3:])
    assert easy == measure(WAVES[3:])
    assert measure(WAVES[3:], noise=1).relative_contrast < easy.relative_contrast / 5
    assert measure(WAVES[[5] * 4]).clusteredness > easy.clusteredness * 5
    assert measure(WAVES[0] + 0.2 * WAVES[3:]).adjacency < easy.adjacency / 5


def test_undefined_measures_are_none():
    nothing = Difficulty(None, None, None)
    assert difficulty(joined(WAVES[:1], []), period=50) == nothing
    assert difficulty(joined(np.ones((9, 50)), np.ones((3, 50))), period=50) == nothing
    unlabelled = difficulty(joined(WAVES, []), period=50)
    assert unlabelled.relative_contrast > 1
    assert unlabelled.clusteredness is unlabelled.adjacency is None
    lone = difficulty(joined(WAVES[:6], WAVES[6:]), period=50)
    assert lone.clusteredness is None
    assert lone.adjacency > 0
