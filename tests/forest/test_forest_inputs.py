"""Awkward input gets the right ranking, or a clear error and an unchanged forest."""

from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from forest_oracle import expected, trees

from rcf_core import RandomCutForest, shingle

ROWS = np.random.default_rng(0).normal(size=(300, 3))
INLIER, OUTLIER = np.zeros(3), np.array([0, 9.0, 0])
CALLS = ["fit", "update", "score", "score_codisp", "score_and_update", "attribution"]


@pytest.fixture(params=["fit", "update"])
def learn(request):
    def learn(rows, **options):
        forest = RandomCutForest(**{"n_trees": 20, "seed": 0, **options})
        getattr(forest, request.param)(rows)
        return forest

    return learn


def assert_ranks(forest, inlier, outlier):
    pair = np.array([inlier, outlier], float)
    for low, high in [
        forest.score(pair),
        forest.score_codisp(pair),
        map(forest.score, pair),
        forest.attribution(pair).sum(axis=(1, 2)),
    ]:
        assert 0 <= 1.5 * low < high < np.inf


@pytest.mark.parametrize(
    ("offset", "scale"),
    [(1e9, 1), (0, 1e-50), (0, 1e-310), (3e38, 1e36), (0, 3e37), (1e308, 1e300), (0, 1.9e307)],
)
def test_offset_and_scale_do_not_matter(kernel, learn, offset, scale):
    forest = learn(offset + ROWS * scale)
    assert_ranks(forest, offset + INLIER * scale, offset + OUTLIER * scale)
    plain = learn(ROWS).score(ROWS).mean()
    assert forest.score(offset + ROWS * scale).mean() == pytest.approx(plain, rel=0.03)


@pytest.mark.parametrize("wild", [1e9, -3e38, 1e308, -1.7e308])
def test_a_wild_first_row_blurs_nothing(kernel, learn, wild):
    forest = learn(np.vstack([np.full(3, wild), ROWS[:200]]))
    assert_ranks(forest, INLIER, OUTLIER)
    assert_ranks(forest, INLIER, np.full(3, wild))
    assert_ranks(forest, INLIER, np.full(3, -wild))


def test_values_at_both_ends_of_float64(learn):
    rows = np.where(ROWS[:, :1] > 0.5, 1.7e308, -1.7e308)
    assert_ranks(learn(rows), [-1.7e308], [0])


@pytest.mark.parametrize(("offset", "scale"), [(1e9, 1), (0, 1e-50), (0, 1e50)])
def test_the_numbers_follow_a_stream_that_moves(offset, scale):
    forest = RandomCutForest(n_trees=20, sample_size=64, seed=0).fit(ROWS)
    forest.update(offset + np.random.default_rng(1).normal(size=(8000, 3)) * scale)
    assert_ranks(forest, offset + INLIER * scale, offset + OUTLIER * scale)


@pytest.mark.parametrize("count", [1, 2, 10, 300])
@pytest.mark.parametrize("value", [0, 5, 1e-50, 1e300])
def test_equal_rows(kernel, learn, count, value):
    forest = learn(np.full((count, 2), value))
    assert forest.score([value, value]) == pytest.approx(0.5)
    assert_ranks(forest, [value, value], [value, np.nextafter(value, np.inf)])


def test_fewer_rows_than_the_sample_holds(learn):
    assert_ranks(learn(ROWS[:30]), INLIER, OUTLIER)


def test_a_constant_column_that_moves(learn):
    assert_ranks(learn(ROWS * [1, 0, 1]), INLIER, OUTLIER)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_adjacent_floats(kernel, learn, dtype):
    low = dtype(1)
    high = np.nextafter(low, dtype(2))
    assert_ranks(learn([[low]] * 100 + [[high]] * 2), [low], [high])
    # The same far from the origin, where the trees' own coordinates are adjacent.
    forest = learn([[0]] * 9 + [[1], [1 + 2**-23], [-1], [-1 - 2**-23]])
    assert all(len(forest._engine.describe(tree)[1]) == 9 for tree in range(20))


def test_minus_zero_is_zero(learn):
    forest = learn([[0.0, 1], [-0.0, 1]] * 5)
    assert not any(tree.children for tree in trees(forest))
    np.testing.assert_allclose(forest.score([[0.0, 1], [-0.0, 1]]), 0.5)


def test_one_hot_rows_make_the_deepest_trees(kernel, learn):
    rows = np.eye(256)
    forest = learn(rows, n_trees=2)
    queries = np.vstack([rows[:2], np.zeros(256), rows[0] * 0.5])
    score, codisp, _ = expected(forest, queries)
    np.testing.assert_allclose(forest.score(queries), score, rtol=1e-5)
    np.testing.assert_allclose(forest.score_codisp(queries), codisp, rtol=1e-5)
    np.testing.assert_allclose(forest.score(rows), [*map(forest.score, rows)], rtol=1e-5)
    assert_ranks(forest, rows[0], np.ones(256))


@pytest.mark.parametrize("decay", [1e-320, 0.8, 1000])
def test_extreme_decays(learn, decay):
    assert_ranks(learn(np.tile(ROWS, (10, 1)), time_decay=decay), INLIER, OUTLIER)


def test_ten_thousand_dimensions(learn):
    rows = np.random.default_rng(0).random((20, 10_000))
    assert_ranks(learn(rows, n_trees=3, sample_size=16), rows.mean(axis=0), rows[0] + 9)


WHOLE = (ROWS * 9 + 50).round()
FORMS = {
    "list": WHOLE.tolist(),
    "Fortran": np.asfortranarray(WHOLE),
    "strided": np.repeat(WHOLE[::-1], 2, axis=1)[::-1, ::2],
    "unaligned": np.frombuffer(b"x" + WHOLE.tobytes(), offset=1).reshape(WHOLE.shape),
    "unmasked": np.ma.array(WHOLE),
    "Decimal": [[Decimal(value) for value in row] for row in WHOLE],
    "DataFrame": pd.DataFrame(WHOLE).astype({0: "int8", 1: "Float64"}),
    **{dtype: WHOLE.astype(dtype) for dtype in ["u1", "i8", "f2", "f4", ">f8", "g"]},
}


@pytest.mark.parametrize("form", FORMS)
def test_any_numeric_form_goes_in(learn, form):
    np.testing.assert_array_equal(learn(FORMS[form]).score(FORMS[form]), learn(WHOLE).score(WHOLE))


def test_shapes_of_results():
    forest = RandomCutForest(n_trees=3).fit(ROWS > 0)
    for call in (forest.score, forest.score_codisp, forest.score_and_update):
        assert type(call(pd.Series([0, 1, 2]))) is float
        assert call(ROWS[:1]).shape == (1,)
        assert call(ROWS[:0]).shape == (0,)
    assert forest.attribution(ROWS[0]).shape == (3, 2)
    assert forest.attribution(ROWS[:4]).shape == (4, 3, 2)


@pytest.mark.parametrize("call", CALLS)
@pytest.mark.parametrize(
    ("X", "error", "message"),
    [
        (np.vstack([ROWS, [0, np.nan, 0]]), ValueError, "row 300, column 1 is nan"),
        (np.vstack([ROWS, [0, 0, -np.inf]]), ValueError, "row 300, column 2 is -inf"),
        ([[0, None, 0]], ValueError, "row 0, column 1 is nan"),
        ([[1, 2, 3], [4]], ValueError, "equally long"),
        (np.ma.masked_greater(ROWS, 1), ValueError, "masked"),
        (list(np.ma.masked_greater(ROWS, 1)), ValueError, "masked"),
        (np.full((2, 3), 2**62 + 1), ValueError, f"integer {2**62 + 1}, which float64 would round"),
        (np.full((2, 3), 2**63 + 1, np.uint64), ValueError, "float64 would round"),
        ([[0.5, 0, -(2**62) - 1]], ValueError, "float64 would round"),
        ([[0, 0, 10**30 + 1]], ValueError, "float64 would round"),
        (pd.DataFrame({"a": [0.5], "b": 1, "c": 2**62 + 1}), ValueError, "float64 would round"),
        ([["1", "2", "3"]], TypeError, "real numbers"),
        (np.array([[1, "2", 3]], object), TypeError, "real numbers, got str"),
        (pd.DataFrame({"a": ["1.5"], "b": 1, "c": 2}), TypeError, "real numbers, got str"),
        (np.zeros((2, 3, 3)), ValueError, r"got shape \(2, 3, 3\)"),
        (1.5, ValueError, r"got shape \(\)"),
        (np.zeros((5, 0)), ValueError, "columns.*got 0"),
        (ROWS * 1j, TypeError, "complex128"),
        ([["a", "b", "c"]], TypeError, "real numbers"),
        (pd.DataFrame({"t": pd.to_datetime(["2020"]), "a": 1, "b": 2}), TypeError, "Timestamp"),
    ],
)
def test_bad_rows_are_refused_before_anything_changes(monkeypatch, call, X, error, message):
    monkeypatch.setattr("rcf_core._arrays.BLOCK_CELLS", 90)
    forest = RandomCutForest(n_trees=2, seed=0).fit(ROWS[:20])
    before = forest.__getstate__()
    with pytest.raises(error, match=message):
        getattr(forest, call)(X)
    assert forest.__getstate__() == before


@pytest.mark.parametrize("call", CALLS[1:])
def test_a_bad_single_row_or_the_wrong_dimension(call):
    forest = RandomCutForest(n_trees=2).fit(ROWS)
    for X in (np.zeros((5, 4)), np.zeros(4)):
        with pytest.raises(ValueError, match="expected 3 columns, got 4"):
            getattr(forest, call)(X)
    with pytest.raises(ValueError, match="column 2 is inf"):
        getattr(forest, call)([0, 0, np.inf])
    assert forest.rows_seen == len(ROWS)


def test_a_series_must_be_a_column():
    with pytest.raises(ValueError, match=r"reshape\(-1, 1\)"):
        RandomCutForest().fit(ROWS[:, 0])
    with pytest.raises(ValueError, match=r"reshape\(-1, 1\)"):
        RandomCutForest().fit(ROWS[:, :1]).score(ROWS[:, 0])


FRAME = pd.DataFrame(ROWS * [1, 10, 100], columns=["cpu", "disk", "net"])


@pytest.mark.parametrize("call", ["update", "score_and_update"])
@pytest.mark.parametrize(
    "series",
    [FRAME.cpu, FRAME.cpu.set_axis(pd.date_range("2026", periods=300)).rename(0), np.zeros(8640)],
)
def test_an_empty_forest_does_not_take_a_series_for_a_row(call, series):
    forest = RandomCutForest(n_trees=2)
    with pytest.raises(ValueError, match=r"look like a series: pass np.reshape\(X, \(-1, 1\)\)"):
        getattr(forest, call)(series)
    getattr(forest, call)(FRAME.iloc[0])
    assert (forest.rows_seen, forest.feature_names_in_.tolist()) == (1, ["cpu", "disk", "net"])


@pytest.mark.parametrize("call", CALLS[1:])
def test_columns_must_have_the_names_that_were_learned(learn, call):
    forest = learn(FRAME)
    for X, fault in [
        (FRAME[["net", "cpu", "disk"]], "another order"),
        (FRAME.iloc[0, ::-1], "another order"),
        (FRAME.rename(columns={"cpu": "ram"}), r"lacks \['cpu'\] and adds \['ram'\]"),
    ]:
        with pytest.raises(ValueError, match=fault):
            getattr(forest, call)(X)
    assert forest.rows_seen == len(FRAME)
    np.testing.assert_array_equal(
        getattr(forest, call)(FRAME[forest.feature_names_in_]),
        getattr(learn(FRAME), call)(FRAME.to_numpy()),
    )


def test_fit_forgets_the_names():
    forest = RandomCutForest(n_trees=2).fit(FRAME).fit(ROWS[:, :2])
    assert (forest.n_features_in_, hasattr(forest, "feature_names_in_")) == (2, False)


def test_large_integers_that_float64_holds_are_taken(learn):
    rows = 2**62 + 1024 * (ROWS * 100).astype(np.int64)
    assert_ranks(learn(rows), 2**62 + INLIER, 2**62 + 102_400 * OUTLIER)


def test_an_empty_forest():
    forest = RandomCutForest()
    with pytest.raises(ValueError, match="at least one row"):
        forest.fit(ROWS[:0])
    with pytest.raises(ValueError, match="nan"):
        forest.update([np.nan])
    for call in (forest.score, forest.score_codisp, forest.attribution):
        with pytest.raises(ValueError, match="the forest is empty"):
            call(ROWS)
    assert forest.score_and_update(ROWS[0]) == 0


@pytest.mark.parametrize(
    "options",
    [
        *({"n_trees": value} for value in (0, 10_001, 2.0, True)),
        *({"sample_size": value} for value in (0, 2**20 + 1, 2**20, "9")),
        *({"time_decay": value} for value in (-1, np.nan, np.inf, "0")),
        *({"seed": value} for value in (-1, 2**64, 1.5)),
        *({"n_jobs": value} for value in (0, -2, 1025, None)),
    ],
)
def test_bad_settings_are_named(options):
    with pytest.raises((ValueError, TypeError), match=f"{next(iter(options))} must be"):
        RandomCutForest(**options)


@pytest.mark.parametrize("call", ["fit", "update"])
def test_too_many_columns(call):
    with pytest.raises(ValueError, match="columns must be from 1 to 100,000, got 100001"):
        getattr(RandomCutForest(n_trees=1), call)(np.zeros((1, 100_001)))
    with pytest.raises(ValueError, match=r"n_trees \* sample_size \* columns"):
        getattr(RandomCutForest(n_trees=1000), call)(np.zeros((1, 10_000)))


def test_settings_make_an_unfitted_copy_and_fit_starts_afresh():
    forest = RandomCutForest(np.int64(5), 32, None, 7, -1).fit(ROWS[:, :2])
    params = {"n_trees": 5, "sample_size": 32, "time_decay": None, "seed": 7, "n_jobs": -1}
    assert forest.get_params() == {name: getattr(forest, name) for name in params} == params
    assert forest.fit(ROWS).__getstate__() == RandomCutForest(**params).fit(ROWS).__getstate__()
    assert repr(forest).startswith("RandomCutForest(n_trees=5, sample_size=32, ")


def test_without_a_seed_every_fit_differs():
    forest = RandomCutForest()
    assert forest.fit(ROWS).score(OUTLIER) != forest.fit(ROWS).score(OUTLIER)


def test_shingle():
    assert shingle([1, 2, 3], 2).tolist() == [[1, 2], [2, 3]]
    assert shingle([[1, 10], [2, 20], [3, 30]], 2).tolist() == [[1, 10, 2, 20], [2, 20, 3, 30]]
    assert not np.shares_memory(shingle(ROWS, 1), ROWS)
    with pytest.raises(ValueError, match="needs at least 4 rows, got 3"):
        shingle([1, 2, 3], 4)
    with pytest.raises(ValueError, match="size must be"):
        shingle([1, 2, 3], 0)
