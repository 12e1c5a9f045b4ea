"""Bad input gets an error that names the cause; good input is taken in any container."""

from datetime import timedelta

import numpy as np
import pandas as pd
import pytest

from pytest_tsbad import metrics
from pytest_tsbad._base.errors import TsbadError

LABELS, SCORES = [0, 1, 1, 0], [0.1, 0.9, 0.4, 0.5]
TIMES = pd.date_range("2026-03-01", periods=4, freq="min")
# The metrics that have a value on labels of one class.
ONE_CLASS = {
    "labels are all 0": ("false_alarm_rate", "false_alerts_per_day"),
    "labels are all 1": ("event_recall", "time_to_alert"),
}


@pytest.mark.parametrize(
    ("labels", "scores", "message"),
    [
        ([0, 0, 0, 0], SCORES, "labels are all 0"),
        ([True] * 4, SCORES, "labels are all 1"),
        (LABELS, [0, np.nan, 1, 2], "scores must be finite, but row 1 is nan"),
        (LABELS, [0, 1, -np.inf, 2], "row 2 is -inf"),
        (LABELS, SCORES[:3], "4 labels but 3 scores"),
        (SCORES, LABELS, "look swapped"),
        ([1, -1, -1, 1], SCORES, "labels must be 0 or 1, but row 1 is -1$"),
        ([0, 1, np.nan, 0], SCORES, "row 2 is nan"),
        ([], [], "labels are empty"),
        (LABELS, None, "scores must be real numbers"),
        (LABELS, 0.5, "one number per row"),
        (list("0110"), SCORES, "labels must be real numbers"),
        (LABELS, np.ones(4, complex), "real numbers"),
        (LABELS, np.ones((4, 2)), r"shape \(4, 2\)"),
        (LABELS, [[1], [2, 3], [4], [5]], "array of numbers"),
        (LABELS, np.ma.array(SCORES, mask=LABELS), "masked"),
    ],
)
def test_bad_arrays(labels, scores, message):
    for name, metric in metrics.METRICS.items():
        options = {"window": 2} if metric.needs_window else {}
        options |= {"threshold": 0.5} if metric.needs_threshold else {}
        options |= {"times": timedelta(1)} if metric.needs_times else {}
        if name in ONE_CLASS.get(message, ()):
            assert getattr(metrics, name)(labels, scores, **options) >= 0
            continue
        with pytest.raises(TsbadError, match=message):
            getattr(metrics, name)(labels, scores, **options)


@pytest.mark.parametrize(
    ("function", "options", "message"),
    [
        (metrics.vus_pr, {"window": -1}, "window=-1"),
        (metrics.vus_pr, {"window": 2.5}, "window=2.5"),
        (metrics.vus_pr, {"window": 10**9}, "between 0 and 10000"),
        (metrics.vus_roc, {"window": 2, "thresholds": 1}, "thresholds=1"),
        (metrics.evaluate, {"window": None}, "find_window"),
        (metrics.compute, {"names": ["recall"]}, "threshold_for"),
        (metrics.compute, {"names": "auroc"}, "unknown metric 'auroc'.*auc_roc"),
        (metrics.f1, {"threshold": np.nan}, "threshold=nan"),
        (metrics.pa_f1, {"threshold": "0.5"}, "threshold='0.5'"),
        (metrics.detection_delay, {"threshold": None}, "threshold=None"),
        (metrics.precision_at_k, {"k": 5}, "between 1 and 4"),
        (metrics.pa_k_f1, {"k": 101}, "between 0 and 100"),
        (metrics.range_recall, {"threshold": 0, "existence": 2}, "existence=2"),
        (metrics.range_recall, {"threshold": 0, "bias": "early"}, "unknown bias"),
        (metrics.range_precision, {"threshold": 0, "cardinality": 1}, "unknown cardinality"),
        (metrics.false_alarms_per_day, {"threshold": 0, "period": 60}, "timedelta"),
        (metrics.false_alarms_per_day, {"threshold": 0, "period": timedelta(0)}, "positive"),
        (metrics.compute, {"names": "time_to_alert", "threshold": 0}, "needs times="),
        (metrics.time_to_alert, {"threshold": 0, "times": [0, 60, 120, 180]}, "datetime64"),
        (metrics.time_to_alert, {"threshold": 0, "times": timedelta(0)}, "positive"),
        (metrics.time_to_alert, {"threshold": 0, "times": TIMES[:3]}, "4 labels, but times"),
        (metrics.time_to_alert, {"threshold": 0, "times": TIMES[::-1]}, "must rise"),
        (metrics.time_to_alert, {"threshold": 0, "times": TIMES[[0] * 4]}, "must rise"),
        (metrics.time_to_alert, {"threshold": 0, "times": TIMES[:3].insert(1, pd.NaT)}, "row 1"),
    ],
)
def test_bad_options(function, options, message):
    with pytest.raises(TsbadError, match=message):
        function(LABELS, SCORES, **options)


@pytest.mark.parametrize(
    ("function", "arguments", "message"),
    [
        (metrics.find_window, ([1, np.nan],), "finite"),
        (metrics.find_window, (np.ones((2, 2, 2)),), "rows x dims"),
        (metrics.find_window, (np.ones((5, 0)),), "empty"),
        (metrics.find_window, (SCORES, 1.5), "rule.*'current'.*'1.5'"),
        (metrics.threshold_for, ([], 1), "train scores are empty"),
        (metrics.threshold_for, ([1, np.nan], 1), "finite"),
        (metrics.threshold_for, (SCORES, -1), "between 0 and 1000"),
    ],
)
def test_bad_input_for_settings(function, arguments, message):
    with pytest.raises(TsbadError, match=message):
        function(*arguments)


def read_only(values):
    array = np.array(values)
    array.flags.writeable = False
    return array


@pytest.mark.parametrize(
    "wrap",
    [
        tuple,
        read_only,
        pd.DataFrame,
        lambda values: pd.Series(values, index=[9, 3, 5, 1]),
        lambda values: np.repeat(values, 2)[::2],
        lambda values: np.array(values, dtype=">f8"),
    ],
)
def test_containers_and_numpy_options(wrap):
    names = metrics.METRICS
    options = {"window": np.int64(3), "threshold": np.float32(0.25), "times": TIMES}
    got = metrics.compute(wrap(LABELS), wrap(SCORES), iter(names), **options)
    assert got == metrics.compute(LABELS, SCORES, names, window=3, threshold=0.25, times=TIMES)
