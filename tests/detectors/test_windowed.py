import numpy as np
import pytest

from pytest_tsbad._base.errors import TsbadError
from pytest_tsbad._base.series import Data, Series
from pytest_tsbad._engine.detect import detect, look_ahead
from pytest_tsbad.detectors import Job, rcf, run, windowed
from pytest_tsbad.protocol import FROZEN
from rcf_core import RandomCutForest, shingle

ROWS = np.arange(8.0).reshape(-1, 1)


def first_value(train, test):
    return test[:, 0]


@pytest.mark.parametrize(
    ("window", "align", "expected"),
    [
        (3, "start", [0, 1, 2, 3, 4, 5, 5, 5]),
        (3, "center", [0, 0, 1, 2, 3, 4, 5, 5]),
        (4, "center", [0, 0, 0, 1, 2, 3, 4, 4]),
        (3, "end", [0, 0, 0, 1, 2, 3, 4, 5]),
        (1, "end", [0, 1, 2, 3, 4, 5, 6, 7]),
    ],
)
def test_align_names_the_row_that_gets_the_score(window, align, expected):
    assert windowed(first_value, window, align)(ROWS, ROWS).tolist() == expected


def test_a_long_window_that_is_aligned_to_the_end_does_not_look_ahead():
    values = np.random.default_rng(0).normal(size=(1096, 1))
    series = Series("short", "Test", lambda: Data(("x",), values, np.zeros(1096, np.int8), 500))
    detector = windowed(lambda train, test: test.std(axis=1), 200, "end")
    scores = detect(FROZEN, series, detector, 0)
    assert look_ahead(FROZEN, series, detector, 0, scores).kind == "none"


def test_fitted_on_all_the_windows_cross_the_split():
    job = Job(ROWS.copy(), ROWS[4::2].copy(), 0, "all", slice(4, None, 2), stride=2)
    assert run(windowed(first_value, 3, "end"), job).tolist() == [2, 4]


def test_the_inner_detector_gets_the_seed_and_streams():
    train, test = np.random.default_rng(0).normal(size=(2, 60, 2))
    expected = RandomCutForest(seed=5).fit(shingle(train, 4)).score_and_update(shingle(test, 4))
    scores = run(windowed(rcf(), 4, "end"), Job(train, test, 5, "stream"))
    assert np.array_equal(scores[3:], expected)


def test_refusals():
    with pytest.raises(TypeError, match="align"):
        windowed(first_value, 3)
    with pytest.raises(TsbadError, match="unknown align 'left'"):
        windowed(first_value, 3, "left")
    with pytest.raises(TsbadError, match="window=0"):
        windowed(first_value, 0, "end")
    with pytest.raises(TsbadError, match="longer than the 2 train rows"):
        windowed(first_value, 3, "end")(ROWS[:2], ROWS)
    with pytest.raises(TsbadError, match="Remove max_eval"):
        run(windowed(first_value, 3, "end"), Job(ROWS, ROWS, 0, stride=2))
    with pytest.raises(TsbadError, match="GiB"):
        windowed(first_value, 100_000, "end")(np.zeros((200_000, 1)), ROWS)
