import numpy as np
import pytest

from pytest_tsbad import checks
from pytest_tsbad._base.errors import TsbadError
from pytest_tsbad.detectors import Job, run, stream_rcf
from rcf_core import StreamDetector

VALUES = np.vstack(checks.make_series(anomaly_in=0))
TRAIN, TEST = np.split(VALUES, 2)


def expected(seed=7, sensitivity=1):
    return StreamDetector(seed, sensitivity=sensitivity).process(VALUES)


@checks.parametrize_with_checks({"recipe": stream_rcf(), "object": StreamDetector()}, causal=True)
def test_passes_the_checks(detector, check):
    check(detector)


@pytest.mark.parametrize("detector", [stream_rcf(), StreamDetector()], ids=["recipe", "object"])
@pytest.mark.parametrize(
    ("job", "rows"),
    [
        (Job(TRAIN, TEST, 7), slice(500, None)),
        (Job(TRAIN, TEST, 7, "stream"), slice(500, None)),
        (Job(TRAIN, VALUES, 7, overlaps=True), slice(None)),
        (Job(VALUES, TEST, 7, "all", slice(500, None)), slice(500, None)),
    ],
    ids=["train", "stream", "leaderboard", "all"],
)
def test_every_protocol_streams_each_row_once(detector, job, rows):
    assert np.array_equal(run(detector, job), expected().score[rows])


def test_its_own_alarms_as_scores():
    alarms = stream_rcf(1, sensitivity=2, alarms=True)(TRAIN, TEST)
    assert np.array_equal(alarms, expected(1, 2).alarm[500:])
    assert alarms[checks.ANOMALY].all()


def test_a_used_detector_goes_on_from_what_it_has_learned_and_is_left_alone():
    detector = StreamDetector(1)
    detector.process(TRAIN[:100])
    assert np.array_equal(run(detector, Job(TRAIN[100:], TEST, 7)), expected(1).score[500:])
    assert detector.rows_seen == 100


def test_train_rows_are_learned_though_the_test_rows_repeat_them():
    values = np.vstack([TRAIN, VALUES])
    wanted = StreamDetector(7).process(values).score
    job = Job.from_rows(values, 500, slice(500, None), 7, "train")
    assert np.array_equal(run(stream_rcf(), job), wanted[500:])
    job = Job.from_rows(values, 500, slice(0, None), 7, "train")
    assert np.array_equal(run(stream_rcf(), job), wanted)


def test_a_plain_call_is_told_of_an_overlap():
    assert np.array_equal(stream_rcf(7)(TRAIN, VALUES, overlaps=True), expected().score)
    assert len(stream_rcf()(TRAIN, VALUES, overlaps=False)) == len(VALUES)
    with pytest.raises(TsbadError, match="Pass overlaps=True if"):
        stream_rcf()(TRAIN, VALUES)
    with pytest.raises(TsbadError, match="test does not begin with the rows of train"):
        stream_rcf()(TRAIN, TEST, overlaps=True)


class Scaled(StreamDetector):
    def __init__(self, factor):
        super().__init__()
        self.times = factor

    def score_one(self, x):
        return self.times * super().score_one(x)


def test_a_subclass_runs_its_own_code_with_the_seed_of_the_run():
    assert np.array_equal(run(Scaled(-2), Job(TRAIN, TEST, 7)), -2 * expected().score[500:])


def test_refusals():
    with pytest.raises(TsbadError, match="Remove max_eval"):
        run(stream_rcf(), Job(TRAIN, TEST, 0, stride=3))
    with pytest.raises(TsbadError, match=r"stream_rcf\(\): sensitivity must be from"):
        stream_rcf(sensitivity=0)
