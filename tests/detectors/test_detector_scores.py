"""What a detector may return, and plain calls of the ready-made ones."""

import numpy as np
import pandas as pd
import pytest

from pytest_tsbad._base.errors import TsbadError
from pytest_tsbad.detectors import Job, check_scores, rcf, run


@pytest.mark.parametrize(
    "scores",
    [
        [1, 0, 1],
        (1.0, 0.0, 1.0),
        np.array([True, False, True]),
        np.array([1, 0, 1], dtype=np.uint8),
        np.array([1, 0.0, np.float32(1)], dtype=object),
        np.ma.array([1.0, 0.0, 1.0]),
        pd.Series([1, 0, 1], index=[7, 8, 9], dtype="Float64"),
    ],
)
def test_any_sequence_of_real_numbers_will_do(scores):
    checked = check_scores(scores, 3)
    assert type(checked) is np.ndarray
    assert checked.dtype == np.float64
    assert checked.tolist() == [1, 0, 1]


@pytest.mark.parametrize(
    ("scores", "cause"),
    [
        (None, "`return` missing"),
        (0.5, "got a float"),
        ("Model is not defined", "got a str: 'Model is not defined'"),
        (iter([1, 2, 3]), "got a list_iterator"),
        ([1, 2], "3 test rows, got 2.*windowed"),
        ([1, 2, 3, 4], "3 test rows, got 4$"),
        (np.zeros((3, 1)), r"shape \(3, 1\).*ravel"),
        (np.zeros((3, 2)), r"shape \(3, 2\)$"),
        ((np.zeros(3), 0.5), "tuple of uneven parts"),
        (["1", "2", "3"], "got text"),
        ([1, 2j, 3], "got complex"),
        ([1, None, 3], "row 1 is None"),
        (np.ma.array([1, 2, 3], mask=[0, 0, 1]), "row 2 is masked"),
        ([1, np.nan, np.inf], "2 of 3 scores are not finite; the first is nan, at test row 1"),
        ([1, 2, -np.inf], "-inf, at test row 2"),
        (pd.Series([1, None, 3], dtype="Float64"), "row 1"),
    ],
)
def test_bad_scores_name_the_cause(scores, cause):
    with pytest.raises(TsbadError, match=cause):
        check_scores(scores, 3)


@pytest.mark.parametrize(
    "scores",
    [
        np.zeros(2),
        np.zeros((2, 1)),
        np.zeros((1, 2)),
        np.zeros((2, 5)),
        np.zeros((2, 1, 1)),
        [np.nan, 1, 2],
        [[np.nan], [1], [2]],
        [[np.nan, np.nan], [1, 1], [2, 2]],
        [None, 1, 2],
        pd.Series([np.nan, True, False]),
        pd.Series([None, 1, 2], dtype="Float64"),
        pd.DataFrame({"x": [np.nan, True, False]}),
        np.ma.array([1, 2, 3], mask=[1, 0, 0]),
    ],
)
def test_scores_that_start_late_are_to_be_padded_at_the_front(scores):
    with pytest.raises(TsbadError, match="pad the scores at the front"):
        check_scores(scores, 3)


@pytest.mark.parametrize("scores", [[], [np.nan] * 3, [1, 2, np.nan], np.zeros((3, 0))])
def test_other_gaps_get_no_such_advice(scores):
    with pytest.raises(TsbadError, match=r"^(?!.*at the front)"):
        check_scores(scores, 3)


def test_a_buffer_that_the_detector_reuses_is_copied():
    buffer = np.zeros(3)
    assert not np.shares_memory(check_scores(buffer, 3), buffer)


def test_a_detectors_own_error_passes_through():
    error = TypeError("mine")

    def detector(train, test):
        raise error

    with pytest.raises(TypeError) as caught:
        run(detector, Job(np.zeros((3, 1)), np.zeros((3, 1)), 0))
    assert caught.value is error


def test_a_plain_call_equals_a_run():
    train, test = np.random.default_rng(0).normal(size=(2, 50, 2))
    assert np.array_equal(rcf()(train.tolist(), test, seed=3), run(rcf(), Job(train, test, 3)))


@pytest.mark.parametrize(
    ("test", "cause"),
    [
        (np.zeros(4), r"reshape\(-1, 1\)"),
        (np.zeros((0, 2)), "not empty"),
        (np.zeros((4, 3)), "train has 2 columns, but test has 3"),
        ([[0, 0], [0, np.nan]], "test: .* row 1, column 1 is nan"),
    ],
)
def test_a_plain_call_checks_its_input(test, cause):
    with pytest.raises(TsbadError, match=cause):
        rcf()(np.zeros((4, 2)), test)
