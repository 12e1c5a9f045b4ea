import subprocess
import sys
from dataclasses import replace
from functools import partial
from itertools import product

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special, stats

from pytest_tsbad import transforms as t
from pytest_tsbad._base.errors import TsbadError
from pytest_tsbad._base.series import Data, Series
from pytest_tsbad.corpus import KINDS, open_corpus
from pytest_tsbad.transforms._anomalies import NORMALISATIONS
from pytest_tsbad.transforms._common import generator

DISTORTIONS = [t.white_noise, t.random_walk, t.smooth, t.smooth_halves]
STRETCHES = [t.flatten, t.reverse, t.scale, t.shift, t.partly_flat, t.partly_noisy, t.renormalise]
IN_PLACE = [t.point_outliers, *STRETCHES]
ALL = [*DISTORTIONS, *IN_PLACE, t.resample]


def make(values, labels=None, train_end=100, name="wave"):
    values = np.asarray(values, float).reshape(len(values), -1)
    labels = np.zeros(len(values), np.int8) if labels is None else labels.astype(np.int8)
    data = Data(tuple(map(str, range(values.shape[1]))), values, labels, train_end)
    return Series(name, "generated", lambda: data)


def wave(seed=0, dims=None):
    """A noisy wave of period 40, of random size, memory order, split and events."""
    rng = np.random.default_rng(seed)
    rows, dims = rng.integers(3000, 5000), dims or rng.integers(1, 6)
    values = np.sin(np.arange(rows) * np.pi / 20)[:, None] + rng.normal(3, 0.05, (rows, dims))
    values = np.asarray(values * 2.0 ** np.arange(dims), order="CF"[seed % 2])
    labels = np.zeros(rows)
    for start in rng.integers(rows, size=rng.integers(12)):
        labels[start : start + rng.integers(1, 60)] = 1
    return make(values, labels, int(rng.integers(1, 1000)))


def events(mask):
    return np.flatnonzero(np.diff(mask.astype(int), prepend=0, append=0)).reshape(-1, 2)


def injected(before, after):
    """Each new event's values, before and after."""
    found = events(after.labels != before.labels)
    assert len(found)
    return [(before.values[a:b], after.values[a:b]) for a, b in found]


@pytest.mark.parametrize("transform", ALL)
def test_a_seed_gives_one_series_and_the_input_is_never_changed(transform):
    for seed in range(8):
        series = wave(seed)
        first, again = transform(series, seed=seed), transform(wave(seed), seed=np.int64(seed))
        assert_array_equal(first.values, again.values)
        assert_array_equal(first.labels, again.labels)
        assert_array_equal(series.values, wave(seed).values)
        assert_array_equal(series.labels, wave(seed).labels)
        for kept in ("name", "dataset", "columns", "train_end"):
            assert getattr(first, kept) == getattr(series, kept)


@pytest.mark.parametrize("transform", [f for f in ALL if f not in (t.smooth, t.smooth_halves)])
def test_another_seed_or_name_gives_another_series(transform):
    series = wave()
    usual = transform(series).values
    assert not np.array_equal(usual, transform(series, seed=1).values)
    assert not np.array_equal(usual, transform(replace(series, name="other")).values)


def test_random_numbers_are_the_same_in_another_process_and_scipy_is_not_imported():
    code = (
        "import sys; from pytest_tsbad.transforms._common import generator;"
        "print(generator(3, 'wave').random(), 'scipy' in sys.modules)"
    )
    printed = subprocess.check_output([sys.executable, "-c", code], text=True)
    assert printed.split() == [str(generator(3, "wave").random()), "False"]


@pytest.mark.parametrize("transform", DISTORTIONS)
def test_distortions_keep_the_labels_and_constant_columns(transform):
    series = wave(dims=1)
    series = make(np.c_[series.values, np.full(len(series.labels), 0.1)], series.labels)
    result = transform(series)
    assert_array_equal(result.labels, series.labels)
    assert (result.values[:, 1] == 0.1).all()
    assert (result.values[:, 0] != series.values[:, 0]).mean() > 0.9


def test_noise_and_trend_follow_each_columns_std():
    series = wave(dims=4)
    std, rows = series.values.std(axis=0), len(series.labels)
    noise = t.white_noise(series, strength=0.3).values - series.values
    assert_allclose(noise.std(axis=0), 0.3 * std, rtol=0.05)
    steps = np.diff(t.random_walk(series, strength=3).values - series.values, axis=0)
    assert_allclose(abs(steps) / std, 3 / rows**0.5)
    assert_array_equal(t.white_noise(series, strength=0).values, series.values)


def test_smoothing_turns_an_impulse_into_a_centred_gaussian():
    series = make(np.isin(np.arange(400), [100, 300]))

    def bell(centre, sigma):
        return stats.norm.pdf(np.arange(400), centre, sigma)

    assert_allclose(t.smooth(series, sigma=4).values[:, 0], bell(100, 4) + bell(300, 4), atol=1e-3)
    halves = t.smooth_halves(series, first=3, second=8)
    assert_allclose(halves.values[:, 0], bell(100, 3) + bell(300, 8), atol=1e-3)
    assert_array_equal(t.smooth(series, sigma=0).values, series.values)


@pytest.mark.parametrize("transform", IN_PLACE)
@pytest.mark.parametrize("share", [0.03, 0.3, 0.99])
def test_labels_mark_exactly_what_was_injected(transform, share):
    length = {t.point_outliers: 1, t.partly_flat: 8, t.partly_noisy: 8}.get(transform, 40)
    options = {} if length == 1 else {"period": 40}
    for seed in range(8):
        series = wave(seed)
        result = transform(series, share=share, seed=seed, **options)
        new = result.labels != series.labels
        altered = (result.values != series.values).any(axis=1)
        if transform in (t.flatten, t.partly_flat):
            altered[events(new)[:, 0]] = True  # the value that is held
        assert_array_equal(new, altered)
        assert result.labels[new].all()
        assert not new[: series.train_end].any()
        assert (np.diff(events(new)) == length).all()
        assert len(events(result.labels)) == len(events(series.labels)) + len(events(new))
        assert new.sum() <= share * len(series.test)
        if share < 0.5:
            assert new.sum() > share * len(series.test) - length


def test_the_period_is_found_and_anomalies_begin_at_any_phase():
    series = make(np.sin(np.arange(1000) * np.pi / 20))
    found = np.concatenate([events(t.shift(series, seed=seed).labels) for seed in range(150)])
    assert set(np.diff(found).ravel()) == {40}
    assert len(set(found[:, 0] % 40)) == 40


@pytest.mark.parametrize(
    ("transform", "expected"),
    [
        (t.flatten, lambda x, std: np.tile(x[0], (len(x), 1))),
        (t.partly_flat, lambda x, std: np.tile(x[0], (len(x), 1))),
        (t.reverse, lambda x, std: np.flipud(x)),
        (partial(t.scale, factor=-3), lambda x, std: -3 * x),
        (partial(t.shift, strength=-1.5), lambda x, std: x - 1.5 * std),
    ],
)
def test_what_is_injected(transform, expected):
    series = wave(dims=3)
    for before, after in injected(series, transform(series)):
        assert_allclose(after, expected(before, series.values.std(axis=0)))


def test_point_outliers_lie_five_std_further_out():
    series = wave(dims=3)
    mean, std = series.values.mean(axis=0), series.values.std(axis=0)
    for before, after in injected(series, t.point_outliers(series)):
        assert_allclose(abs(after - mean)[0], abs(before - mean)[0] + 5 * std)


def test_partial_noise_follows_each_columns_std():
    series = wave(dims=3)
    pairs = injected(series, t.partly_noisy(series, strength=2, share=0.4))
    noise = np.concatenate([after - before for before, after in pairs])
    assert_allclose(noise.std(axis=0), 2 * series.values.std(axis=0), rtol=0.1)


@pytest.mark.parametrize("method", NORMALISATIONS)
def test_normalisations(method):
    expected = {
        "z-score": stats.zscore,
        "min-max": lambda x: (x - x.min(0)) / (x.max(0) - x.min(0)),
        "mean": lambda x: (x - x.mean(0)) / (x.max(0) - x.min(0)),
        "median": lambda x: x / np.median(x, 0),
        "unit-length": lambda x: x / np.sqrt((x**2).sum(0)),
        "logistic": special.expit,
        "tanh": np.tanh,
    }[method]
    series = wave(dims=3)
    for before, after in injected(series, t.renormalise(series, method=method)):
        assert_allclose(after, expected(before), atol=1e-12)


@pytest.mark.parametrize("method", ["z-score", "min-max", "mean"])
def test_a_column_with_no_spread_is_not_normalised(method):
    series = make(np.c_[np.arange(2000), np.full(2000, 0.1)])
    assert (t.renormalise(series, method=method, period=30).values[:, 1] == 0.1).all()


@pytest.mark.parametrize("factor", [0.25, 0.5, 1.5, 3])
def test_resampling_keeps_rows_labels_and_split_aligned(factor):
    for seed in range(8):
        source = wave(seed)
        clock = np.arange(len(source.labels))
        series = make(np.c_[clock, source.values], source.labels, source.train_end)
        result = t.resample(series, factor=factor, period=40, share=0.2, seed=seed)
        time = result.values[:, 0]
        assert_array_equal(result.train, series.train)
        assert_allclose(result.values[:, 1], np.interp(time, clock, series.values[:, 1]))
        new = result.labels != series.labels[time.astype(int)]
        assert 0 < new.sum() <= 0.2 * len(result.test)
        replaced = np.zeros(len(clock), bool)
        for start, end in events(new):
            assert_allclose(time[start:end], time[start] + np.linspace(0, 39, round(40 * factor)))
            replaced[int(time[start]) : int(time[start]) + 40] = True
        assert_array_equal(result.values[~new], series.values[~replaced])
        assert_array_equal(result.labels[~new], series.labels[~replaced])


@pytest.mark.parametrize("transform", [t.flatten, t.reverse, t.scale, t.renormalise, t.resample])
def test_a_stretch_that_stays_the_same_is_not_labelled(transform):
    series = make(np.r_[np.zeros(2000), np.arange(1, 2001)])
    result = transform(series, share=0.5, period=20)
    assert not result.labels[:1980].any()
    assert result.labels.any()
    assert transform(make(np.zeros(2000)), period=20).labels.tolist() == [0] * 2000


@pytest.mark.parametrize(
    ("transform", "options", "message"),
    [
        (t.white_noise, {"strength": -1}, "strength=-1 must lie between 0"),
        (t.white_noise, {"strength": "0.5"}, "must be a finite number"),
        (t.white_noise, {"seed": None}, "seed=None must be a whole number"),
        (t.white_noise, {"seed": -1}, "0 or more"),
        (t.random_walk, {"strength": np.nan}, "must be a finite number"),
        (t.smooth, {"sigma": 1e9}, "there are only"),
        (t.smooth_halves, {"second": -2}, "second=-2"),
        (t.point_outliers, {"share": 5}, "share=5 must be a fraction"),
        (t.point_outliers, {"share": 1e-9}, "too short"),
        (t.flatten, {"period": 1}, "period=1 must be a whole number, 2 or more"),
        (t.flatten, {"period": 2.5}, "whole number"),
        (t.reverse, {"period": 10**12}, "too short"),
        (t.scale, {"factor": 1}, "add no anomaly"),
        (t.point_outliers, {"strength": 0}, "add no anomaly"),
        (t.scale, {"factor": 1e308}, "too large"),
        (t.shift, {"strength": True}, "must be a finite number"),
        (t.renormalise, {"method": "l2"}, "choose from z-score, min-max"),
        (t.partly_flat, {"part": 0}, "part=0"),
        (t.resample, {"factor": 1}, "another length"),
        (t.resample, {"factor": 0.01}, "at least 2"),
        (t.resample, {"factor": 1e9}, "too short"),
    ],
)
@pytest.mark.filterwarnings("ignore:overflow")
def test_bad_parameters(transform, options, message):
    with pytest.raises(TsbadError, match=message):
        transform(wave(), **options)


@pytest.mark.parametrize("transform", [t.smooth, t.smooth_halves, *IN_PLACE, t.resample])
def test_too_short_a_series(transform):
    with pytest.raises(TsbadError, match=r"wave.*(too short|there are only)"):
        transform(make(np.arange(6), train_end=2))


@pytest.mark.parametrize("transform", [*STRETCHES, t.resample, partial(t.resample, factor=3)])
def test_the_defaults_inject_something_wherever_there_is_room(transform):
    noise, row = np.random.default_rng(0).normal(size=2000), np.arange(2000)
    short = make(np.where(row[:300] > 250, noise[:300], 1))  # constant but for its end
    crowded = make(np.sin(row * np.pi / 100) + noise / 100, row % 20 == 0)
    for series in short, crowded:
        for seed in range(5):
            result = transform(series, seed=seed)
            assert 0 < result.labels.sum() - series.labels.sum() <= 0.1 * len(series.test)
            assert len(events(result.labels)) > len(events(series.labels))


@pytest.mark.parametrize("key", ["tsb-ad-m", "tsb-ad-u"])
def test_the_defaults_suit_the_shortest_real_files(real_data, key):
    corpus = open_corpus(KINDS[key], real_data / f"{key}-subset.zip")
    shortest = sorted(corpus.series, key=lambda series: series.size)[:12]
    for series, transform in product(shortest, [*IN_PLACE, t.resample]):
        gained = transform(series).labels.sum() - series.labels.sum()
        constant = not np.ptp(series.test[series.test_labels == 0], axis=0).any()
        assert gained > 0 or (constant and transform is not t.shift), (series.name, transform)


def test_the_period_follows_the_rule_that_stored_baselines_were_made_with():
    series = make(np.sin(np.arange(8000) * 2 * np.pi / 302))
    assert set(np.diff(events(t.shift(series).labels)).ravel()) == {302}


def test_no_room_between_events():
    series = make(np.arange(2000), np.arange(2000) % 20 == 0)
    with pytest.raises(TsbadError, match="no 30 normal rows"):
        t.reverse(series, period=30)


def test_without_scipy_the_error_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "scipy.ndimage", None)
    with pytest.raises(TsbadError, match=r"pytest-tsbad\[transforms\]"):
        t.smooth(wave())
