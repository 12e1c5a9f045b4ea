"""Each check catches the fault that it is for, and sound detectors pass them all."""

import re

import numpy as np
import pandas as pd
import pytest
from pyod.models.knn import KNN
from pyod.models.qmcd import QMCD
from river import anomaly, preprocessing
from sklearn.ensemble import IsolationForest
from sklearn.neighbors import LocalOutlierFactor

from pytest_tsbad import checks, detectors
from pytest_tsbad._base.errors import TsbadError
from pytest_tsbad.checks import Check, parametrize_with_checks

SIGN = {"sign_first_column", "sign_last_column"}
ALIGNMENT = {"alignment_first_column", "alignment_last_column"}


def distance(train, test):
    return np.linalg.norm(test - train.mean(axis=0), axis=1)


def rolling(window, center=False):
    def detector(train, test):
        return pd.Series(distance(train, test)).rolling(window, 1, center).mean()

    return detector


def scaled(train, test):
    scores = distance(train, test)
    return (scores - scores.min()) / np.ptp(scores)


@parametrize_with_checks(
    {
        "distance": distance,
        "trailing mean": rolling(100),
        "steps": lambda train, test: np.abs(np.diff(test, axis=0, prepend=train[-1:])).sum(axis=1),
        "alarms": lambda train, test: np.abs(test).max(axis=1) > 4,
        "noisy": lambda train, test: distance(train, test) + np.random.random(len(test)),
        "forest": detectors.rcf(n_trees=20),
        "windows": detectors.windowed(detectors.rcf(n_trees=20), 16, "end"),
        "knn": KNN(),
    },
    causal=True,
)
def test_a_sound_detector_passes(detector, check):
    check(detector)


@parametrize_with_checks(
    [
        rolling(101, center=True),
        scaled,
        detectors.multiscale_rcf(),
        IsolationForest(n_estimators=20),
    ]
)
def test_an_offline_detector_passes_without_causal(detector, check):
    check(detector)


@parametrize_with_checks([detectors.rcf(n_trees=20)], fit_on="stream")
def test_a_streaming_detector_passes(detector, check):
    check(detector)


@parametrize_with_checks([LocalOutlierFactor()], fit_on="all", columns=1)
def test_a_detector_of_its_own_rows_passes(detector, check):
    check(detector)


def failures(detector):
    found = {}
    for name in checks.CHECKS:
        try:
            Check(name)(detector)
        except AssertionError as error:
            found[name] = str(error)
    return found


def unseeded(train, test):
    return distance(train, test) + np.random.default_rng().random(len(test))


class KeepsItsAverage:
    level = 0

    def __call__(self, train, test):
        scores = pd.Series([self.level, *distance(train, test)]).ewm(alpha=0.3).mean()[1:]
        self.level = scores.iloc[-1]
        return scores


class FitsOnce:
    model = None

    def __call__(self, train, test):
        self.model = self.model or KNN().fit(train)
        return self.model.decision_function(test)


def shifted(rows):
    def detector(train, test):
        scores = pd.Series(distance(train, test))
        return scores.shift(rows, fill_value=0)

    return detector


def divides_by_spread(train, test):
    return distance(train, test / train.std(axis=0))


def divides_by_recent_spread(train, test):
    recent = pd.Series(np.r_[train[-20:, 0], test[:, 0]]).rolling(20)
    return distance(train, test) / (recent.max() > recent.min()).to_numpy()[20:]


def needs_a_matrix(train, test):
    return distance(train, test @ np.linalg.pinv(np.cov(train.T)) @ np.cov(train.T))


def skips_a_warm_up(train, test):
    return distance(train[100:], test)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize(
    ("detector", "failing", "cause"),
    [
        (unseeded, {"repeatable", "no_carry_over", "causal"}, "without a seed"),
        (
            KeepsItsAverage(),
            {"repeatable", "no_carry_over", "causal"},
            "keeps something between calls",
        ),
        (FitsOnce(), {"no_carry_over", "one_column"}, "Is a fitted model kept"),
        (lambda train, test: -distance(train, test), SIGN, "is the sign reversed"),
        (
            lambda train, test: np.abs(test[:, 0]),
            {"sign_last_column", "alignment_last_column"},
            "Is that column used",
        ),
        (
            lambda train, test: np.abs(test[:, -1]),
            {"sign_first_column", "alignment_first_column"},
            "in the first column",
        ),
        (shifted(20), SIGN | ALIGNMENT, "from row 329, 20 rows late"),
        (shifted(-40), SIGN | ALIGNMENT | {"causal"}, "from row 269, 40 rows early"),
        (divides_by_spread, {"constant_column"}, "not finite"),
        (divides_by_recent_spread, {"flat_stretch"}, "not finite"),
        (needs_a_matrix, {"one_column"}, "it raised LinAlgError"),
        (skips_a_warm_up, {"short_train"}, "not finite"),
        (rolling(25, center=True), {"causal"}, "looks ahead by 12 rows"),
        (scaled, {"causal"}, "looks ahead at the whole series"),
    ],
)
def test_a_fault_fails_its_own_checks(detector, failing, cause):
    found = failures(detector)
    assert set(found) == failing
    assert cause in "".join(found.values())


def test_qmcd_ranks_outliers_lowest():
    with pytest.raises(AssertionError, match="is the sign reversed"):
        Check("sign_first_column")(QMCD())


def test_a_river_pipeline_passes_when_it_streams():
    trees = anomaly.HalfSpaceTrees(window_size=100, height=6)
    Check("sign_last_column", "stream")(preprocessing.MinMaxScaler() | trees)


@pytest.mark.parametrize("name", sorted(SIGN))
def test_one_bad_seed_does_not_fail_a_noisy_detector(name):
    Check(name)(preprocessing.MinMaxScaler() | anomaly.HalfSpaceTrees())


def test_more_seeds_do_not_help_a_guess():
    def guess(train, test):
        return np.random.random(len(test)) + 1e-9 * test[:, 0]

    with pytest.raises(AssertionError, match=r"(?s)hardly tells them apart.*seed=2030"):
        Check("sign_first_column")(guess)


def test_a_clear_refusal_of_a_short_train_split_is_a_skip():
    with pytest.raises(pytest.skip.Exception, match="window=64 is longer than the 50 train rows"):
        Check("short_train")(detectors.windowed(distance, 64, "end"))


def test_the_code_in_a_failure_shows_it_again():
    message = failures(lambda train, test: -distance(train, test))["sign_last_column"]
    *_, last_run = re.findall(r"^    (checks\..*)", message, re.MULTILINE)
    scores = eval(last_run, {"checks": checks, "detector": distance})
    assert scores[checks.ANOMALY].min() > 5


def test_the_code_in_a_causal_failure_shows_the_leak():
    centred = rolling(25, center=True)
    runs = re.findall(r"^    (checks\..*)", failures(centred)["causal"], re.MULTILINE)
    before, after = (eval(run, {"checks": checks, "detector": centred}) for run in runs)
    assert (before != after).argmax() == checks.ANOMALY.start - 12


def test_each_check_is_one_named_item(pytester):
    pytester.makepyfile("""
        from pytest_tsbad.checks import parametrize_with_checks

        def first_column(train, test):
            return abs(test[:, 0])

        @parametrize_with_checks([first_column], skip=["alignment_last_column"])
        def test_it(detector, check):
            check(detector)
    """)
    result = pytester.runpytest_subprocess("-p", "no:randomly")
    result.assert_outcomes(passed=8, failed=1, skipped=1)
    result.stdout.fnmatch_lines(["FAILED *test_it[[]first_column-sign_last_column[]]*"])


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"detectors": []}, "nothing would be checked"),
        ({"detectors": distance}, "must be a list"),
        ({"detectors": [distance], "skip": ["sing"]}, "unknown check 'sing': choose from"),
        ({"detectors": [distance], "fit_on": "test"}, "unknown fit_on"),
        ({"detectors": [distance], "columns": 0}, "columns=0"),
    ],
)
def test_bad_arguments_fail_where_they_are_written(arguments, cause):
    with pytest.raises(TsbadError, match=cause):
        parametrize_with_checks(**arguments)
