"""The experiment that tells whether a row's score depends on later rows."""

import dataclasses
import json
from itertools import count

import numpy as np
import pandas as pd
import pytest
from scipy import ndimage
from scipy.signal import fftconvolve, find_peaks, lfilter
from scipy.stats import rankdata
from sklearn.ensemble import IsolationForest

from pytest_tsbad import Series, detectors, protocol
from pytest_tsbad._base.series import Data
from pytest_tsbad._engine.detect import detect, look_ahead
from pytest_tsbad._engine.lookahead import LookAhead, find_look_ahead

TRAIN_END, ROWS = 300, 1000


def series(seed=0, drift=0):
    random = np.random.default_rng(seed)
    values = np.sin(np.arange(ROWS)[:, None] / [5, 9, 14]) + random.normal(0, 0.2, (ROWS, 3))
    values[400:410] += 30
    values[600:] += drift
    return values


def look(detector, values=None, rows=range(TRAIN_END, ROWS)):
    values = series() if values is None else values

    def score(changed):
        assert np.array_equal(changed[:TRAIN_END], values[:TRAIN_END])
        return np.asarray(detector(changed[:TRAIN_END], changed[rows.start :]), float)[:: rows.step]

    return find_look_ahead(score, values, rows, score(values), TRAIN_END)


def distance(train, test):
    return np.linalg.norm(test - train.mean(axis=0), axis=1)


def isolation(train, test):
    return -IsolationForest(n_estimators=5, random_state=0).fit(train).score_samples(test)


def rolling(scores, window, center=True):
    return pd.Series(scores).rolling(window, center=center, min_periods=1)


def then(base, step):
    return lambda train, test: step(base(train, test))


def both_ways(scores, alpha=0.1):
    return lfilter([alpha], [1, alpha - 1], scores[::-1])[::-1]


every_base = pytest.mark.parametrize("base", [distance, isolation, detectors.rcf(n_trees=10)])
# After the drift, a forest's scores are at their limit.
every_drift = pytest.mark.parametrize("drift", [0, 1000])


@every_base
@every_drift
@pytest.mark.parametrize(
    ("step", "rows"),
    [
        (lambda s: rolling(s, 25).mean(), 12),
        (lambda s: np.append(s[40:], [0] * 40), 40),
        (lambda s: np.append(s[1:], 0), 1),
    ],
)
def test_a_reach_is_measured(base, drift, step, rows):
    found = look(then(base, step), series(drift=drift))
    assert (found.kind, found.rows) == ("rows", rows)


@every_base
@every_drift
@pytest.mark.parametrize(
    "step",
    [
        lambda s: (s - s.min()) / np.ptp(s),
        lambda s: (s - s.mean()) / s.std(),
        lambda s: s / np.median(s),
        rankdata,
    ],
)
def test_scaled_scores_depend_on_the_whole_series(base, drift, step):
    assert look(then(base, step), series(drift=drift)).kind == "whole"


@every_base
def test_recentred_test_rows_depend_on_the_whole_series(base):
    found = look(lambda train, test: base(train, test - test.mean(axis=0)))
    assert str(found) == "looks ahead at the whole series"
    assert "scaled by their mean" in found.explanation


def run_maximum(scores, high):
    runs, _ = ndimage.label(high)
    return np.where(high, pd.Series(scores).groupby(runs).transform("max"), scores)


def alerting(base, logic):
    def detector(train, test):
        scores = base(train, test)
        return logic(scores, scores > base(train, train).max())

    return detector


def despiked(fill):
    def detector(train, test):
        gappy = pd.DataFrame(np.where(np.abs(test) > 5, np.nan, test))
        return distance(train, fill(gappy).to_numpy())

    return detector


LEAKY_LOGIC = {
    "gaps closed": lambda s, high: high | ndimage.binary_closing(high, np.ones(5)),
    "short ones dropped": lambda s, high: ndimage.binary_opening(high, np.ones(3)),
    "a run's maximum": run_maximum,
    "peaks": lambda s, high: np.isin(range(len(s)), find_peaks(s * high, distance=5)[0]),
}
SOUND_LOGIC = {
    "as they are": lambda s, high: high,
    "held": lambda s, high: rolling(high, 5, center=False).max(),
    "confirmed": lambda s, high: rolling(high, 3, center=False).min(),
    "onsets": lambda s, high: np.diff(high, prepend=False) & high,
}
every_file = pytest.mark.parametrize(
    "values",
    [series(), series().clip(-1.2, 1.2), series() + 9 * (np.arange(ROWS)[:, None] >= TRAIN_END)],
    ids=["an alarm", "no alarm", "all alarms"],
)


@every_file
@pytest.mark.parametrize("logic", LEAKY_LOGIC)
def test_alert_logic_that_waits_for_later_rows_is_found(values, logic):
    assert look(alerting(distance, LEAKY_LOGIC[logic]), values).found


@pytest.mark.parametrize("logic", LEAKY_LOGIC)
def test_the_highest_run_shows_what_one_far_row_cannot(logic):
    def slow(train, test):
        return rolling(distance(train, test).clip(max=3), 4, center=False).median().to_numpy()

    def detector(train, test):
        scores = slow(train, test) + 0.01 * distance(train, test)
        return LEAKY_LOGIC[logic](scores, scores > 2.9)

    values = series()
    values[413:420] += 30
    assert look(detector, values).found


@every_file
@pytest.mark.parametrize("logic", SOUND_LOGIC)
def test_alert_logic_that_uses_the_past_is_no_leak(values, logic):
    assert look(alerting(distance, SOUND_LOGIC[logic]), values).kind == "none"


@pytest.mark.parametrize("values", [series(), series().clip(-2, 2)], ids=["a spike", "no spike"])
def test_interpolating_over_spikes_is_found(values):
    found = look(despiked(pd.DataFrame.interpolate), values)
    assert "interpolates over spikes" in found.explanation
    assert found.further_than(LookAhead("none"))
    assert not found.further_than(LookAhead("rows", 1, 1))
    assert look(despiked(pd.DataFrame.ffill), values).kind == "none"


def test_a_detector_may_refuse_far_rows_of_one_kind_at_every_cut():
    def picky(train, test):
        if test.max() > 35:
            raise ValueError
        return distance(train, test)

    assert look(picky).kind == "none"


@pytest.mark.parametrize(
    ("step", "calls"), [(lambda s: s, 8), (lambda s: rolling(s, 25).mean(), 4)]
)
def test_the_number_of_extra_calls(step, calls):
    made = count(-1)  # the first gives the scores
    look(lambda train, test: step(distance(train, test)) + 0 * next(made))
    assert next(made) == calls


def windowed_answer(window, align, step=lambda s: s):
    values = series()[: TRAIN_END + 596]
    data = Data(("a", "b", "c"), values, np.zeros(len(values), np.int8), TRAIN_END)
    short = Series("short", "any", lambda: data)
    detector = detectors.windowed(then(distance, step), window, align)
    scores = detect(protocol.FROZEN, short, detector, 0)
    return look_ahead(protocol.FROZEN, short, detector, 0, scores)


@pytest.mark.parametrize("window", [100, 198, 199, 200, 298, 299, 300])
def test_padding_before_the_first_full_window_is_no_leak_and_hides_none(window):
    assert windowed_answer(window, "end").kind == "none"
    assert windowed_answer(window, "center").found
    assert windowed_answer(window, "end", lambda s: s / s.mean()).found
    assert windowed_answer(window, "end", lambda s: np.append(s[1:], 0)).found


def test_one_score_for_all_rows_is_no_padding():
    assert look(then(distance, lambda s: np.full(len(s), s.mean()))).kind == "whole"


def test_one_giant_score_hides_nothing():
    values = series()
    values[350] = 1e9
    assert look(then(distance, lambda s: s / np.median(s)), values).kind == "whole"


@pytest.mark.parametrize("block", [2, 5, 7, 25, 35, 175])
def test_blocks_of_any_length_are_seen(block):
    assert look(then(distance, lambda s: s.reshape(-1, block).mean(axis=1).repeat(block))).found


@every_base
@pytest.mark.parametrize(
    "step",
    [
        lambda s: s,
        lambda s: rolling(s, 25, center=False).mean(),
        lambda s: pd.Series(s).rolling(100).mean().bfill(),
        lambda s: s / np.maximum.accumulate(s),
        lambda s: fftconvolve(s.astype("f4"), np.ones(25, "f4"))[: len(s)],
        lambda s: s * (1 + np.random.default_rng().uniform(-3e-7, 3e-7, len(s))),
    ],
    ids=["plain", "trailing", "warm-up", "running maximum", "float32 FFT", "threaded float32 sums"],
)
def test_the_past_and_rounding_are_no_leak(base, step):
    assert look(then(base, step)).kind == "none"


@pytest.mark.parametrize("rows", [range(0, ROWS), range(TRAIN_END, ROWS, 7)])
def test_rows_may_start_in_the_train_split_or_have_a_step(rows):
    assert look(distance, rows=rows).kind == "none"
    assert look(then(distance, lambda s: s / s.mean()), rows=rows).kind == "whole"
    centred = look(then(distance, lambda s: rolling(s, 25).mean()), rows=rows)
    assert centred.kind == "rows"
    assert 12 - rows.step < centred.rows <= 12


def test_what_cannot_be_told_is_unknown_with_its_cause():
    def picky(train, test):
        if np.abs(test).max() > 35:
            raise ValueError(f"cannot take {test.max()}")
        return distance(train, test)

    calls = count()
    for detector, cause in [
        (lambda train, test: distance(train, test) + next(calls), "does not repeat"),
        (lambda train, test: np.arange(len(test)), "no score moved"),
        (picky, "the detector raised ValueError when later rows were changed"),
    ]:
        found = look(detector)
        assert found.kind == "unknown"
        assert cause in found.explanation
    assert "too few" in look(distance, rows=range(TRAIN_END, ROWS, 200)).explanation


@pytest.mark.parametrize(
    "step", [lambda s: rolling(s, 25).median(), lambda s: rolling(s, 25).max(), both_ways]
)
def test_other_scores_with_the_same_reach_are_not_further(step):
    bases = [distance, isolation, then(distance, np.square), then(distance, np.log)]
    bases += [detectors.rcf(n_trees=10, seed=seed) for seed in range(6)]
    found = [look(then(base, step)) for base in bases]
    assert {one.kind for one in found} == {"rows"}
    assert not any(one.further_than(other) for one in found for other in found)


@every_base
def test_a_longer_reach_is_further(base):
    steps = [
        lambda s: s,
        lambda s: rolling(s, 3).mean(),
        lambda s: rolling(s, 25).mean(),
        lambda s: rolling(s, 41).mean(),
        lambda s: s / s.mean(),
    ]
    found = [look(then(base, step)) for step in steps]
    for i, one in enumerate(found):
        assert [one.further_than(other) for other in found] == [i > j for j in range(len(found))]
        assert not one.further_than(LookAhead("unknown"))


def test_the_answer_names_the_row_and_can_be_stored():
    found = look(then(distance, lambda s: rolling(s, 25).mean()))
    assert str(found) == "looks ahead by 12 rows"
    assert "from 825 on moved the score of row 813" in found.explanation
    assert "centred window of about 25 rows" in found.explanation
    assert LookAhead(**json.loads(json.dumps(dataclasses.asdict(found)))) == found


@pytest.mark.parametrize(("shift", "found"), [(0, "none"), (-7, "rows")])
def test_a_very_long_file_is_tried_on_its_start(shift, found):
    def detector(train, test):
        lengths.append(len(test))
        return np.roll(np.abs(test[:, 0]), shift)

    values, lengths = np.random.default_rng(0).normal(size=(300_000, 1)), []
    long = Series("long", "any", lambda: Data(("a",), values, np.zeros(len(values), np.int8), 500))
    scores = detect(protocol.FROZEN, long, detector, 0)
    result = look_ahead(protocol.FROZEN, long, detector, 0, scores)
    assert (result.kind, result.rows) == (found, -shift)
    assert set(lengths[1:]) == {200_000}
