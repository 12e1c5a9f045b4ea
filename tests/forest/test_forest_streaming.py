"""Updates keep every tree right, and end where a fit would."""

import signal
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from forest_oracle import assert_sound, mixed_rows, samples
from scipy import stats

from rcf_core import RandomCutForest


@pytest.mark.parametrize("seed", range(24))
def test_every_box_mass_and_leaf_is_right_after_any_updates(kernel, seed):
    rng = np.random.default_rng(seed)
    size, decay = [1, 2, 3, 7, 16, 33][seed % 6], [0, None, 0.05, 0.8][seed // 6]
    rows = mixed_rows(rng, 6000, rng.choice([1, 2, 5, 9]))
    if rng.random() < 0.4:
        rows = np.sign(rows)
    forest = RandomCutForest(n_trees=2, sample_size=size, time_decay=decay, seed=seed)
    if rng.random() < 0.5:
        forest.fit(rows[: rng.integers(1, 50)])
    for piece in np.split(rows, [1, 2, 5, 30, 31, 200, 1000]):
        forest.update(piece)
        assert_sound(forest)


def test_a_batch_is_its_rows_one_by_one():
    rows = mixed_rows(np.random.default_rng(0), 4500, 3)
    rows[2000:] += 1e6  # moves the frame, too
    options = {"n_trees": 11, "sample_size": 16, "seed": 0}
    batch, scored, single = (RandomCutForest(**options) for _ in range(3))
    batch.update(rows)
    wanted = []
    for row in rows:
        wanted.append(single.score(row) if wanted else 0.0)
        single.update(row)
    assert scored.score_and_update(rows).tolist() == wanted
    assert batch.__getstate__() == scored.__getstate__() == single.__getstate__()
    assert single.score(rows[0]) == single.score_and_update(rows[0])


@pytest.mark.parametrize("n_jobs", [1, 3])
def test_scores_are_the_same_while_the_samples_fill(n_jobs):
    rows = mixed_rows(np.random.default_rng(0), 60, 3)
    batch, single = (RandomCutForest(seed=0, n_jobs=n_jobs) for _ in range(2))
    assert batch.score_and_update(rows).tolist() == [*map(single.score_and_update, rows)]


def learned(way, rows, **options):
    forest = RandomCutForest(**options)
    fitted = {"fit": len(rows), "update": 0, "both": len(rows) * 2 // 3}[way]
    if fitted:
        forest.fit(rows[:fitted])
    forest.update(rows[fitted:])
    return forest


@pytest.mark.parametrize("way", ["update", "both"])
def test_a_streamed_forest_scores_like_a_fitted_one(way):
    rows = mixed_rows(np.random.default_rng(1), 150, 3) + np.arange(150)[:, None] / 50
    queries = np.vstack([rows[::15], rows[::15] + 0.2, [[30, 0, 0], [0, -30, 0]]])

    def scores(way, seeds):
        options = {"n_trees": 100, "sample_size": 16, "time_decay": 0.02}
        forests = [learned(way, rows, seed=seed, **options) for seed in seeds]
        return np.array([[*f.score(queries), *f.score_codisp(queries)] for f in forests])

    fitted, streamed = scores("fit", range(80)), scores(way, range(80, 160))
    assert stats.ttest_ind(fitted, streamed).pvalue.min() > 1e-4
    assert min(test.pvalue for test in map(stats.levene, fitted.T, streamed.T)) > 1e-4


@pytest.mark.parametrize("way", ["fit", "update", "both"])
@pytest.mark.parametrize(("decay", "count"), [(0, 20), (0, 400), (None, 900), (0.1, 99), (0.8, 99)])
def test_the_ages_in_the_sample_follow_the_decay(way, decay, count):
    times, n_trees, size = np.arange(count), 1000, 16
    forest = learned(
        way, times[:, None], n_trees=n_trees, sample_size=size, time_decay=decay, seed=0
    )
    found = np.sort(samples(forest)[:, :, 0], axis=1)
    assert (np.diff(found) > 0).all()
    u = np.random.default_rng(0).random((n_trees, count))
    keys = np.log(-np.log(u)) - (0.1 / size if decay is None else decay) * times
    wanted = np.sort(np.argsort(keys)[:, :size], axis=1)
    for rank in (0, 1, size // 2, size - 1):
        assert stats.ks_2samp(found[:, rank], wanted[:, rank], method="asymp").pvalue > 1e-3


def test_by_default_the_last_ten_thousand_rows_make_98_percent_of_the_sample():
    forest = RandomCutForest(seed=0).fit(np.arange(100_000)[:, None])
    assert (samples(forest) >= 90_000).mean() == pytest.approx(0.98, abs=0.005)


def test_ten_million_updates_in_flat_memory():
    forest = RandomCutForest(n_trees=1, seed=0)
    rows = np.random.default_rng(0).normal(size=(1_000_000, 1))
    tracemalloc.start()  # sees NumPy's arrays, which hold all that the engine keeps
    try:
        forest.update(rows)
        kept, peak = tracemalloc.get_traced_memory()
        for _ in range(9):
            forest.update(rows)
        kept_after, peak_after = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert forest.rows_seen == 10_000_000
    assert kept_after < kept + 100_000 < 1_000_000
    assert peak_after < peak + 100_000
    assert_sound(forest)


def test_scratch_memory_does_not_grow_with_the_batch():
    forest = RandomCutForest(n_trees=1, seed=0).fit(np.eye(50))
    rows = np.broadcast_to(np.int8(1), (500_000, 50))  # 200 MB as float64
    tracemalloc.start()
    try:
        forest.score(rows)
        assert tracemalloc.get_traced_memory()[1] < 100e6
    finally:
        tracemalloc.stop()


def test_threads_that_share_a_forest_do_not_corrupt_it():
    rows = mixed_rows(np.random.default_rng(0), 3000, 4)
    forest = RandomCutForest(n_trees=9, sample_size=32, seed=0, n_jobs=2).fit(rows)

    def use(call):
        for start in range(0, len(rows), 100):
            for result in (call(rows[start : start + 100]), call(rows[start])):
                assert result is None or np.isfinite(result).all()

    calls = [forest.update, forest.score_and_update, forest.score, forest.attribution]
    with ThreadPoolExecutor(len(calls)) as pool:
        list(pool.map(use, calls))
    assert forest.rows_seen == 3000 + 2 * 3030
    assert_sound(forest)


@pytest.mark.parametrize("method", ["score", "update", "score_and_update"])
def test_ctrl_c_stops_a_long_call_and_leaves_a_sound_forest(method):
    rows = np.random.default_rng(0).normal(size=(2_000_000, 2))
    forest = RandomCutForest(n_trees=1000, sample_size=4, seed=0, n_jobs=2).fit(rows[:100])
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    timer = threading.Timer(0.1, signal.raise_signal, [signal.SIGINT])
    try:
        timer.start()
        with pytest.raises(KeyboardInterrupt) as stop:
            getattr(forest, method)(rows)
    finally:
        timer.cancel()
        signal.signal(signal.SIGINT, previous)
    assert any(entry.name in ("_score", "_learn") for entry in stop.traceback)
    assert forest.rows_seen < len(rows)
    assert_sound(forest)
