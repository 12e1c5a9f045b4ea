"""Every way of handing the stream detector its rows gives the same result."""

import pickle
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest

from rcf_core import StreamDetector


def table(found):
    return np.column_stack([*map(np.atleast_1d, found), np.atleast_2d(found.attribution)])


def test_row_by_row_equals_a_batch(rough):
    detector = StreamDetector(3)
    one_by_one = np.vstack([table(detector.process(row)) for row in rough])
    assert np.array_equal(one_by_one, table(StreamDetector(3).process(rough)))
    assert detector.rows_seen == len(rough)


@pytest.mark.parametrize("seed", range(3))
def test_any_batches_give_the_same(rough, seed):
    cuts = [0, 0, *np.sort(np.random.default_rng(seed).integers(0, len(rough), 40)), len(rough)]
    detector = StreamDetector(seed)
    parts = [table(detector.process(rough[start:stop])) for start, stop in pairwise(cuts)]
    assert np.array_equal(np.vstack(parts), table(StreamDetector(seed).process(rough)))


def test_score_one_gives_the_score_and_learns_nothing(rough):
    detector, scores = StreamDetector(3), []
    for row in rough:
        detector.score_one(np.nan_to_num(row) + 100)
        scores.append(detector.score_one(dict(enumerate(row))))
        detector.learn_one(dict(enumerate(row)))
    assert np.array_equal(scores, StreamDetector(3).process(rough).score)


def test_the_result_of_one_row_and_of_many(waves):
    detector = StreamDetector(0)
    many, one = detector.process(waves[:-1]), detector.process(waves[-1])
    score, threshold, alarm = one
    assert (type(score), type(threshold), type(alarm)) == (float, float, bool)
    assert (one.attribution.shape, many.attribution.shape) == ((3,), (3999, 3))
    assert many.attribution.min() == 0
    assert np.allclose(many.attribution[many.score > 1].sum(axis=1), 1)
    assert np.array_equal(many.alarm, many.score > many.threshold)
    assert np.array_equal(table(pickle.loads(pickle.dumps(many))), table(many))


def test_a_seed_repeats_and_none_does_not(waves):
    first, again, other, *unseeded = (
        StreamDetector(seed).process(waves[:300]).score for seed in (1, 1, 2, None, None)
    )
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)
    assert not np.array_equal(*unseeded)


def test_columns_are_matched_by_name(rough):
    frame, detector = pd.DataFrame(rough, columns=list("abcdef")), StreamDetector(0)
    scores = [*detector.process(frame[:500]).score]
    scores += [*detector.process(frame.iloc[500:1000, ::-1].astype("Float64")).score]
    scores += [detector.process(row[::-1]).score for _, row in frame[1000:1050].iterrows()]
    for row in frame[1050:].to_dict("records"):
        present = {name: row[name] for name in reversed(row) if not np.isnan(row[name])}
        scores.append(detector.process({"a": None, **present}).score)
    assert np.array_equal(scores, StreamDetector(0).process(rough).score)
    assert detector.columns == tuple("abcdef")


def test_any_real_numbers_in_any_layout(waves):
    whole = (waves[:400] * 100).round()
    expected = StreamDetector(0).process(whole).score
    whole.flags.writeable = False
    for given in whole, whole.astype("i2"), whole.astype(">f4"), whole.T.copy().T, whole.tolist():
        assert np.array_equal(StreamDetector(0).process(given).score, expected)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ([[1, 2], [3, np.inf]], "row 1, column 'b' is inf.*Pass NaN"),
        ([-1e101, 0], r"column 'a' is -1e\+101"),
        ([1, 2, 3], "expected 2 columns, got 3"),
        (np.zeros((2, 2, 2)), "rows x dims"),
        (["1", "2"], "real numbers"),
        ({"a": 1, "c": 2}, "column 'c' is new"),
        ({"a": 1, "b": "high"}, "column 'b' must be one number"),
        ({"a": [1, 2], "b": [3, 4]}, "column 'a' must be one number"),
        (pd.DataFrame([[1, 2]], columns=["a", "a"]), "two columns named 'a'"),
    ],
)
def test_bad_rows_are_refused_and_nothing_is_learned(given, message):
    detector = StreamDetector(0)
    detector.learn_one({"a": 1, "b": 2})
    with pytest.raises((TypeError, ValueError), match=message):
        detector.process(given)
    assert detector.rows_seen == 1


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: StreamDetector(-1), "seed must be from 0"),
        (lambda: StreamDetector(sensitivity=np.nan), "sensitivity must be from"),
        (lambda: StreamDetector(sensitivity="high"), "sensitivity must be a number"),
        (lambda: StreamDetector().process(np.zeros(5000)), "look like a series"),
        (lambda: StreamDetector().process(np.zeros((1, 1001))), "from 1 to 1,000 columns"),
        (lambda: StreamDetector().process({}), "from 1 to"),
        (lambda: StreamDetector().process({(1, 2): 3}), "a string or an integer"),
        (lambda: StreamDetector().process(pd.Series([1, 2], name="cpu")), "look like a series"),
        (lambda: StreamDetector().score_one(np.zeros((2, 2))), "one row"),
    ],
)
def test_other_refusals(call, message):
    with pytest.raises((TypeError, ValueError), match=message):
        call()


def test_memory_is_constant(plant):
    detector, sizes = StreamDetector(0), []
    for _ in range(4):
        detector.process(plant[:, :2])
        sizes.append(len(pickle.dumps(detector)))
    assert max(sizes) < 1.02 * min(sizes)


def test_threads_take_turns(waves):
    detector = StreamDetector(0)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(detector.process, [waves[:50]] * 40))
    in_turn = StreamDetector(0).process(np.tile(waves[:50], (41, 1)))
    assert np.array_equal(detector.process(waves[:50]).score, in_turn.score[-50:])


def test_in_a_pipeline_of_river(waves):
    compose = pytest.importorskip("river.compose")

    class InRiver(StreamDetector, pytest.importorskip("river.base").AnomalyDetector):
        pass

    pipeline, scores = compose.Select("a", "b") | InRiver(0), []
    for row in pd.DataFrame(waves[:300], columns=list("abc")).to_dict("records"):
        scores.append(pipeline.score_one(row))
        pipeline.learn_one(row)
    order = ["abc".index(name) for name in pipeline[-1].columns]
    assert np.array_equal(scores, StreamDetector(0).process(waves[:300, order]).score)
