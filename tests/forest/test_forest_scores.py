"""The scores are those of the formulas, whatever computes them."""

import copy
import os
import runpy
import subprocess
import sys
import zlib
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest
from forest_oracle import coordinates, expected, mixed_rows, trees

from rcf_core import RandomCutForest, _kernel

SPECIALISED = [1, 2, 3, 4, 7, 8, 9, 12, 16, 17, 18, 19, 25, 29, 31, 32, 38, 51, 55, 66]
GENERIC = [21, 33, 248]


@pytest.mark.parametrize("dims", SPECIALISED + GENERIC)
def test_every_specialisation_matches_the_oracle(kernel, dims):
    rows = mixed_rows(np.random.default_rng(dims), 150, dims)
    forest = RandomCutForest(n_trees=3, sample_size=40, seed=dims).fit(rows[:60])
    forest.update(rows[60:100])
    queries = rows[75:]
    score, codisp, shares = expected(forest, queries)
    np.testing.assert_allclose(forest.score(queries), score, rtol=1e-5)
    np.testing.assert_allclose([forest.score(row) for row in queries], score, rtol=1e-5)
    np.testing.assert_allclose(forest.score_codisp(queries), codisp, rtol=1e-5)
    np.testing.assert_allclose([*map(forest.score_codisp, queries)], codisp, rtol=1e-5)
    for found in (forest.attribution(queries), [*map(forest.attribution, queries)]):
        np.testing.assert_allclose(found, shares, rtol=1e-5, atol=1e-9)


@pytest.mark.parametrize("dims", SPECIALISED + GENERIC)
def test_the_member_for_the_width_is_the_one_in_use(kernel, dims):
    forest = RandomCutForest(n_trees=1).fit(np.eye(dims))
    width = 8 * -(-dims // 4) if dims in SPECIALISED else 0
    assert forest._engine.kernel_width == copy.copy(forest)._engine.kernel_width == width


@pytest.mark.parametrize("method", ["score", "score_codisp"])
def test_a_batch_is_sorted_by_leaf_unless_it_has_few_distinct_rows(method):
    rows = np.random.default_rng(0).normal(size=(500, 19))
    forest = RandomCutForest(n_trees=2).fit(rows)
    getattr(forest, method)(np.tile(rows[:2], (100, 1)))
    assert forest._engine.rows_sorted == 0
    getattr(forest, method)(np.tile(rows, (2, 1)))
    assert forest._engine.rows_sorted == 500


@pytest.mark.parametrize(
    ("dims", "checksum"), [(2, 1768042914), (19, 1207439879), (70, 1555687104)]
)
def test_a_seed_gives_the_bits_that_it_gave_in_release_0_1(kernel, dims, checksum):
    rows = np.random.default_rng(dims).integers(-9, 10, (1500, dims)).cumsum(axis=0) // 4
    forest = RandomCutForest(n_trees=70, sample_size=32, seed=dims).fit(rows[:300])
    found = [forest.score_and_update(rows[300:600]), forest.score(rows), forest.score_codisp(rows)]
    found += [[*map(call, rows[::50])] for call in (forest.score, forest.score_codisp)]
    assert zlib.crc32(np.concatenate(found).astype("<f8")) == checksum


def all_results(rows, n_jobs=1):
    forest = RandomCutForest(n_trees=20, sample_size=64, seed=1, n_jobs=n_jobs).fit(rows[:300])
    return [
        forest.score_and_update(rows[300:900]),
        forest.score(rows),
        forest.score_codisp(rows),
        forest.attribution(rows[:400]),
        forest.score(rows[0]),
        forest.score_codisp(rows[0]),
        forest.attribution(rows[0]),
    ]


@pytest.mark.parametrize("dims", [2, 19, 70])
def test_the_same_bits_on_every_path_and_number_of_threads(monkeypatch, dims):
    rows = mixed_rows(np.random.default_rng(dims), 5000, dims)
    wanted = all_results(rows)
    for name in _kernel.AVAILABLE:
        monkeypatch.setattr(_kernel, "kernel_for", _kernel.load(name))
        for found, result in zip(all_results(rows, n_jobs=3), wanted, strict=True):
            np.testing.assert_array_equal(found, result)


@pytest.mark.parametrize("method", ["score", "score_codisp", "attribution"])
@pytest.mark.parametrize("dims", [2, 5, 38])
def test_a_row_scores_the_same_in_any_order_and_company(kernel, monkeypatch, dims, method):
    rng = np.random.default_rng(dims)
    rows = mixed_rows(rng, 3000, dims)
    score = getattr(RandomCutForest(n_trees=10, seed=0).fit(rows[:1000]), method)
    wanted = score(rows)
    for count in (1, 2, 5, 31, 33, 65, 700, 3000):
        chosen = rng.permutation(len(rows))[:count]
        np.testing.assert_array_equal(score(rows[chosen]), wanted[chosen])
    monkeypatch.setattr("rcf_core._arrays.BLOCK_CELLS", 1000)
    np.testing.assert_array_equal(score(rows), wanted)


def test_attribution_sums_to_the_score_and_names_the_side():
    rows = np.random.default_rng(0).normal(size=(600, 5))
    forest = RandomCutForest(seed=0).fit(rows[:300])
    np.testing.assert_allclose(forest.attribution(rows).sum(axis=(1, 2)), forest.score(rows), 1e-5)
    shares = forest.attribution([0, -9, 0, 6, 0])
    assert np.argsort(-shares, axis=None)[:2].tolist() == [2 * 1 + 0, 2 * 3 + 1]


def test_scoring_changes_nothing():
    rows = mixed_rows(np.random.default_rng(0), 400, 3)
    forest = RandomCutForest(n_trees=5, seed=0).fit(rows[:300])
    before = forest.__getstate__()
    for method in (forest.score, forest.score_codisp, forest.attribution):
        method(rows)
        method(rows[0])
    assert forest.__getstate__() == before


def measure_by_insertion(forest, row, seed):
    """Really insert the row into a copy of the first tree, and read its codisp off the result."""
    trial = RandomCutForest(**forest.get_params())
    trial._engine = forest._grow(forest._state(forest._engine)._replace(seed=seed))
    trial.update(row)
    node, x, ratios = trees(trial)[0], coordinates(trial, row), []
    while node.children:
        child = node.children[int(x[node.column] > node.value)]
        ratios.append((node.mass - child.mass) / child.mass)
        node = child
    np.testing.assert_array_equal(node.low, x)
    return max(ratios)


def test_codisp_is_the_mean_of_inserting_measuring_and_removing():
    rows = mixed_rows(np.random.default_rng(3), 20, 3)
    forest = RandomCutForest(n_trees=1, sample_size=32, seed=3).fit(rows)
    for row in [rows[0], rows[1] + 0.3, rows.mean(axis=0), rows.max(axis=0) + 1]:
        measured = [measure_by_insertion(forest, row, seed) for seed in range(300)]
        error = np.std(measured) / np.sqrt(len(measured))
        assert forest.score_codisp(row) == pytest.approx(np.mean(measured), abs=4 * error + 1e-5)


def test_codisp_is_the_mean_of_what_rrcf_measures():
    if not (package := find_spec("rrcf")):
        pytest.skip("needs rrcf, from the bench group")
    # Not imported, because its __init__ needs pkg_resources, which setuptools no longer has.
    new_tree = runpy.run_path(Path(package.origin).with_name("rrcf.py"))["RCTree"]
    rows = np.random.default_rng(0).normal(size=(16, 2))
    queries = np.array([rows[0], [0.1, 0.1], [2, -1], [5, 5]])
    measured = []
    for seed in range(400):
        tree = new_tree(rows, random_state=seed)
        for row in queries:
            tree.insert_point(row, "query")
            measured.append(tree.codisp("query"))
            tree.forget_point("query")
    measured = np.reshape(measured, (-1, len(queries)))
    ours = RandomCutForest(n_trees=10_000, sample_size=16, seed=0).fit(rows).score_codisp(queries)
    assert (abs(ours - measured.mean(axis=0)) < 4 * measured.std(axis=0) / np.sqrt(400)).all()


def import_with(kernel_name):
    code = "import rcf_core; print(rcf_core.KERNEL)"
    environment = {**os.environ, "RCF_KERNEL": kernel_name}
    return subprocess.run(
        [sys.executable, "-c", code], env=environment, capture_output=True, text=True
    )


def test_the_variable_forces_a_path():
    assert import_with("baseline").stdout == "baseline\n"
    assert "RCF_KERNEL=sse9 is unknown: unset it, or use baseline" in import_with("sse9").stderr


def test_the_cpu_check_agrees_with_linux():
    if not (info := Path("/proc/cpuinfo")).exists() or "sse2" not in info.read_text():
        pytest.skip("needs Linux on x86-64")
    flags = set(info.read_text().replace("bmi1", "bmi").split())
    assert _kernel.features() == flags.intersection(_kernel.NEEDS["avx512"])


def test_a_path_that_the_cpu_lacks_is_refused(monkeypatch):
    monkeypatch.setattr(_kernel, "AVAILABLE", ["baseline"])
    with pytest.raises(ValueError, match="avx512 needs instructions that this CPU lacks"):
        _kernel.load("avx512")
