"""Event recall, false alerts and time to alert, by hand and by a plain loop over the rows."""

from datetime import timedelta
from itertools import groupby

import numpy as np
import pandas as pd
import pytest

from pytest_tsbad import metrics

NAMES = ["event_recall", "false_alerts_per_day", "time_to_alert"]
HOUR = timedelta(hours=1)


def measured(labels, flags, times=HOUR, names=NAMES):
    labels, flags = ([int(digit) for digit in row] for row in (labels, flags))
    return list(metrics.compute(labels, flags, names, threshold=0.5, times=times).values())


def spans(marks):
    groups = groupby(range(len(marks)), key=lambda row: marks[row])
    return [list(rows) for marked, rows in groups if marked]


def test_by_hand():
    labels = "000111000000111100"
    flags_ = "110001100100001000"
    # Two false alerts in 11 normal hours. Both incidents are flagged in their third row.
    assert measured(labels, flags_) == pytest.approx([1, 2 / (11 / 24), 2 * 3600])


@pytest.mark.parametrize("seed", range(20))
def test_against_a_loop_on_uneven_times(seed):
    rng = np.random.default_rng(seed)
    labels = np.repeat((np.arange(9) + seed) % 2, rng.integers(1, 12, 9))
    flags = rng.random(len(labels)) < rng.random() / 2
    steps = rng.integers(30, 90, len(labels) - 1)
    clock = np.cumsum([0, *steps, np.median(steps)])
    times = np.datetime64("2026-03-01") + clock[:-1].astype("timedelta64[s]")

    delays = [
        next((clock[row] - clock[event[0]] for row in event if flags[row]), None)
        for event in spans(labels)
    ]
    false = sum(not labels[alert].any() for alert in spans(flags))
    assert measured(labels, flags, times) == pytest.approx(
        [
            np.mean([delay is not None for delay in delays]),
            false / (np.diff(clock)[labels == 0].sum() / 86_400),
            np.mean([clock[-1] if delay is None else delay for delay in delays]),
        ]
    )


def test_a_missed_incident_never_improves_the_time_to_alert():
    def time_to_alert(labels, flags):
        return measured(labels, flags)[2]

    slow = time_to_alert("0111111000", "0000001000")
    assert time_to_alert("0111111000", "0000000000") > slow
    assert time_to_alert("0111111010", "0000001000") > slow  # one more, of a single row


def test_a_gap_in_the_data_is_no_time_without_false_alerts():
    times = pd.date_range("2026-03-01", periods=48, freq="h")
    gapped = times[:24].append(times[24:] + pd.Timedelta(days=30))
    rates = [measured("0" * 48, "1".zfill(48), one, NAMES[1:2]) for one in (times, gapped)]
    assert rates == [[0.5], [0.5]]


def test_a_change_of_the_clock_is_one_more_step():
    zoned = pd.date_range("2026-10-25 00:00", periods=30, freq="10min", tz="Europe/Berlin")
    labels, flags = "0" * 15 + "1" * 10 + "0" * 5, "1" + "0" * 21 + "1" + "0" * 7
    expected = measured(labels, flags, timedelta(minutes=10))
    assert expected[2] == 70 * 60
    for times in (zoned, pd.Series(zoned), zoned.tz_localize(None)):
        assert measured(labels, flags, times) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("seconds", "text"),
    [(0, "0 s"), (0.25, "250 ms"), (90, "90 s"), (210, "3.5 min"), (-9000, "-2.5 h")],
)
def test_a_time_is_shown_with_its_unit(seconds, text):
    assert metrics.METRICS["time_to_alert"].show(seconds) == text


def test_incidents_take_the_place_of_the_runs_of_anomalous_rows():
    def recall(incidents):
        found = metrics.compute(
            [0, 1, 1, 0], [0, 1, 0, 1], "event_recall", threshold=0.5, incidents=incidents
        )
        return found["event_recall"]

    assert (recall(None), recall([(1, 2), (2, 3), (3, 3), (4, 4)])) == (1, 0.25)
    for bad in [1, 2], [(2, 1)], [(1, 5)], [(1.5, 2)]:
        with pytest.raises(ValueError, match="incidents must be pairs of rows"):
            recall(bad)
