"""Quick checks of any detector, on generated series. docs/checks.md describes each."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NoReturn, get_args

import numpy as np
import pytest

from pytest_tsbad._base.choices import FitOn
from pytest_tsbad._base.errors import TsbadError, require_choice, require_count
from pytest_tsbad._base.preprocessing import standardized
from pytest_tsbad._base.seeds import DEFAULT_SEED, globally_seeded
from pytest_tsbad._base.series import Data
from pytest_tsbad._engine.lookahead import find_look_ahead, repeats
from pytest_tsbad.detectors import Job, run
from pytest_tsbad.detectors._job import ScoresError, Source
from pytest_tsbad.metrics import auc_roc

if TYPE_CHECKING:
    from pytest_tsbad._base.series import Floats

__all__ = ["ANOMALY", "Check", "make_series", "parametrize_with_checks", "score"]

COLUMNS, TRAIN_ROWS, TEST_ROWS = 3, 500, 500
# Of the test rows. It lies in a trough of the first and last columns' waves, since trees give a
# value above all that they have seen the score of the highest, and at a crest that is normal.
ANOMALY = slice(309, 321)
NEAR = 3  # a score that is so many rows off still counts as in place
LONGEST_WINDOW = 128  # rows that are this close to the anomaly may well score high too
LEAST_AUC = 0.7
MORE_SEEDS = range(DEFAULT_SEED + 1, DEFAULT_SEED + 5)


def make_series(
    *,
    columns: int = COLUMNS,
    train_rows: int = TRAIN_ROWS,
    number: int = 0,
    anomaly_in: int | None = None,
    constant_column: bool = False,
    flat_stretch: bool = False,
) -> tuple[Floats, Floats]:
    """The train and test rows of a check: `columns` noisy waves, standardized by the `train_rows`.

    Each `number` gives other waves. The test rows `ANOMALY` of the column `anomaly_in` lie 6 to 14
    standard deviations too high. `constant_column` holds the last column still, and `flat_stretch`
    150 rows of each split.
    """
    random = np.random.default_rng(number)
    angles = 2 * np.pi * np.arange(train_rows + TEST_ROWS)[:, None] / (25 + 7 * number)
    values = np.sin(angles + np.arange(columns)) + random.normal(0, 0.3, (len(angles), columns))
    if constant_column:
        values[:, -1] = 1
    values = standardized(values, by=values[:train_rows])
    train, test = values[:train_rows], values[train_rows:]
    if anomaly_in is not None:
        test[ANOMALY, anomaly_in] = random.uniform(6, 14, len(test[ANOMALY]))
    if flat_stretch:
        train[100:250], test[100:250] = train[100], test[100]
    return train, test


def score(
    detector: object, train: Floats, test: Floats, fit_on: FitOn = "train", seed: int = DEFAULT_SEED
) -> Floats:
    """The `detector`'s scores of `test` as a check gets them: checked and not smoothed.

    It runs under `seed`, and learns from `train` or what else `fit_on` says. For
    `with_frames`, the columns are x0, x1 and so on, and the rows are a minute apart.
    """
    values = np.concatenate([train, test])
    train_end, test_rows = len(train), slice(len(train), None)
    names = tuple(f"x{number}" for number in range(values.shape[1]))
    times = np.datetime64("2026-01-01", "ns") + np.arange(len(values)) * np.timedelta64(1, "m")
    data = Data(names, values, np.zeros(len(values), np.int8), train_end, times)
    source = Source(data, slice(None if fit_on == "all" else train_end), test_rows)
    job = Job.from_rows(values, train_end, test_rows, seed, fit_on, source=source)
    with globally_seeded(seed):
        return run(detector, job)


@dataclass(frozen=True)
class Check:
    """One check. Call it with a detector: it raises an `AssertionError` if the detector fails."""

    name: str
    fit_on: FitOn = "train"
    columns: int | None = None

    def __call__(self, detector: object) -> None:
        __tracebackhide__ = True
        try:
            CHECKS[self.name](_Trial(detector, self))
        except _Failure as failure:
            raise AssertionError(f"{self.name}: {failure}") from failure.__cause__


class _Failure(Exception):
    pass


class _Trial:
    """Runs the detector for one check, and notes each run so that a failure can show them."""

    def __init__(self, detector: object, check: Check) -> None:
        self.detector, self.check = detector, check
        self.runs: list[str] = []

    def series(self, seed: int = DEFAULT_SEED, **options: Any) -> tuple[Floats, Floats]:
        if self.check.columns:
            options = {"columns": self.check.columns, **options}
        arguments = ", ".join(f"{name}={value}" for name, value in options.items())
        rest = "" if self.check.fit_on == "train" else f', fit_on="{self.check.fit_on}"'
        rest += "" if seed == DEFAULT_SEED else f", seed={seed}"
        self.runs.append(f"checks.score(detector, *checks.make_series({arguments}){rest})")
        return make_series(**options)

    def scores(self, seed: int = DEFAULT_SEED, **options: Any) -> Floats:
        try:
            return score(self.detector, *self.series(seed, **options), self.check.fit_on, seed)
        except Exception as error:
            raised = "" if isinstance(error, TsbadError) else f"it raised {type(error).__name__}: "
            self.fail(f"{raised}{error}", error)

    def fail(self, fault: str, cause: BaseException | None = None) -> NoReturn:
        runs = "".join(f"\n    {run}" for run in self.runs)
        raise _Failure(
            f"{fault}\n\nTo see it again:\n\n    from pytest_tsbad import checks{runs}\n\n"
            f'If the check does not apply to this detector, pass skip=["{self.check.name}"].'
        ) from cause


def _check_repeatable(trial: _Trial) -> None:
    first, second = trial.scores(), trial.scores()
    if not repeats(first, second):
        trial.fail(
            f"the same rows and seed gave other scores: {_difference(first, second)}. The detector "
            "uses a random generator without a seed, such as np.random.default_rng(), or it keeps "
            "something between calls."
        )


def _check_no_carry_over(trial: _Trial) -> None:
    trial.scores()
    after_itself = trial.scores()
    trial.scores(number=1, anomaly_in=0)
    after_another = trial.scores()
    if not repeats(after_itself, after_another):
        trial.fail(
            "a series got other scores when another came before it: "
            f"{_difference(after_itself, after_another)}. The detector keeps something between "
            "calls, or, if `repeatable` fails too, it may lack a seed."
        )
    if trial.check.columns is None:
        # A model that is fitted only once repeats perfectly, but it cannot take another width.
        try:
            trial.scores(columns=COLUMNS + 2)
        except _Failure as failure:
            trial.fail(
                f"it took {COLUMNS} columns, but then failed on {COLUMNS + 2}. Is a fitted model "
                "kept between calls? If it is built for a fixed number of columns, pass columns=.",
                failure.__cause__,
            )


def _difference(one: Floats, other: Floats) -> str:
    row = np.abs(one - other).argmax()
    return f"test row {row} got {one[row]:.6g} and then {other[row]:.6g}"


def _far_rows() -> Any:
    return np.r_[: ANOMALY.start - LONGEST_WINDOW, ANOMALY.stop + LONGEST_WINDOW : TEST_ROWS]


def _with_anomaly(trial: _Trial, column: int) -> tuple[Floats, Floats]:
    """The scores with an anomaly in that column, and how far it moved each of them."""
    clean, scores = trial.scores(), trial.scores(anomaly_in=column)
    if np.array_equal(clean, scores):
        trial.fail(f"no score changed when {_anomaly(column)} was added. Is that column used?")

    def scaled(scores: Floats) -> Floats:  # in case they were scaled by their own maximum
        low, middle, high = np.quantile(scores[_far_rows()], [0.25, 0.5, 0.75])
        in_spreads: Floats = (scores - middle) / (high - low or 1)
        return in_spreads

    return scores, np.abs(scaled(scores) - scaled(clean))


def _anomaly(column: int) -> str:
    where = "last" if column else "first"
    rows = f"test rows {ANOMALY.start} to {ANOMALY.stop - 1}"
    return f"an obvious anomaly in the {where} column ({rows})"


def _share_outranked(scores: Floats) -> float:
    anomalous, normal = scores[ANOMALY], scores[_far_rows()]
    labels = np.arange(len(anomalous) + len(normal)) < len(anomalous)
    return auc_roc(labels, np.r_[anomalous, normal])


def _check_sign(trial: _Trial, column: int) -> None:
    scores, _ = _with_anomaly(trial, column)
    auc = _share_outranked(scores)
    if 1 - LEAST_AUC <= auc < LEAST_AUC:  # a noisy detector may just have had a bad seed
        more = [_share_outranked(trial.scores(seed, anomaly_in=column)) for seed in MORE_SEEDS]
        auc = float(np.mean([auc, *more]))
    if auc < LEAST_AUC:
        cause = (
            "Higher must mean more anomalous: is the sign reversed?"
            if auc < 1 - LEAST_AUC
            else "The detector hardly tells them apart, or its scores are on other rows."
        )
        trial.fail(
            f"{_anomaly(column)} outranks {auc:.0%} of the normal rows, and at least "
            f"{LEAST_AUC:.0%} is expected. {cause}"
        )


def _check_alignment(trial: _Trial, column: int) -> None:
    _, moves = _with_anomaly(trial, column)
    # A share of the largest move will do, since a smoothed score peaks after its cause.
    if moves[ANOMALY.start - NEAR : ANOMALY.stop + NEAR].max() < 0.2 * moves.max():
        first = int((moves >= 0.2 * moves.max()).argmax())
        offset = first - ANOMALY.start
        trial.fail(
            f"{_anomaly(column)} hardly moved its own scores, but moved those from row {first}, "
            f"{abs(offset)} rows {'late' if offset > 0 else 'early'}. Are the scores of windows "
            "padded at the wrong end?"
        )


def _check_finite(trial: _Trial, **options: Any) -> None:
    trial.scores(**options)


def _check_short_train(trial: _Trial) -> None:
    try:
        trial.scores(train_rows=50)
    except _Failure as failure:
        # A detector with a long window is right to refuse, as long as it takes a longer split.
        error = failure.__cause__
        if not isinstance(error, ValueError) or isinstance(
            error, ScoresError | np.linalg.LinAlgError
        ):
            raise
        trial.scores()
        pytest.skip(f"the detector refuses 50 train rows: {error}")


def _check_causal(trial: _Trial) -> None:
    scores = trial.scores()
    values = np.vstack(make_series(columns=trial.check.columns or COLUMNS))

    def score_series(values: Floats) -> Floats:
        return score(trial.detector, values[:TRAIN_ROWS], values[TRAIN_ROWS:], trial.check.fit_on)

    found = find_look_ahead(
        score_series, values, range(TRAIN_ROWS, len(values)), scores, TRAIN_ROWS
    )
    if found.kind != "none":
        trial.series(anomaly_in=0)
        trial.fail(
            f"{found}: {found.explanation}. Rows count from the first of the {TRAIN_ROWS} train "
            f"rows. The two series below have the same test rows before row {ANOMALY.start}, so "
            "those should get the same scores."
        )


CHECKS: dict[str, Callable[[_Trial], None]] = {
    "repeatable": _check_repeatable,
    "no_carry_over": _check_no_carry_over,
    "sign_first_column": lambda trial: _check_sign(trial, 0),
    "sign_last_column": lambda trial: _check_sign(trial, -1),
    "alignment_first_column": lambda trial: _check_alignment(trial, 0),
    "alignment_last_column": lambda trial: _check_alignment(trial, -1),
    "constant_column": lambda trial: _check_finite(trial, constant_column=True),
    "flat_stretch": lambda trial: _check_finite(trial, flat_stretch=True),
    "one_column": lambda trial: _check_finite(trial, columns=1),
    "short_train": _check_short_train,
    "causal": _check_causal,
}


def parametrize_with_checks(
    detectors: Iterable[object] | Mapping[str, object],
    causal: bool = False,
    skip: Iterable[str] = (),
    *,
    fit_on: FitOn = "train",
    columns: int | None = None,
) -> pytest.MarkDecorator:
    """Decorate `def test(detector, check): check(detector)`, for each detector and each check.

    Args:
        detectors: A list of what `tsb_ad.evaluate` takes, or a dict that gives each a name.
        causal: Check too that no score depends on later rows. `fit_on="stream"` implies it.
        skip: The names of checks to skip.
        fit_on: As in the `tsb_ad` marker.
        columns: For detectors that take only this number of columns.
    """
    require_choice("fit_on", fit_on, get_args(FitOn))
    skipped = [skip] if isinstance(skip, str) else list(skip)
    for name in skipped:
        require_choice("check", name, tuple(CHECKS))
    left_out = set() if causal or fit_on == "stream" else {"causal"}
    if columns is not None:
        require_count("columns", columns)
        left_out.add("one_column")
    items = [
        pytest.param(
            detector,
            Check(name, fit_on, columns),
            id=f"{label}-{name}",
            marks=[pytest.mark.skip(reason="named in skip=")] if name in skipped else [],
        )
        for label, detector in _labelled(detectors)
        for name in CHECKS
        if name not in left_out
    ]
    return pytest.mark.parametrize(("detector", "check"), items)


def _labelled(detectors: object) -> list[tuple[str, object]]:
    if isinstance(detectors, Mapping):
        labelled = list(detectors.items())
    elif isinstance(detectors, Iterable) and not isinstance(detectors, str):
        labelled = [(getattr(one, "__name__", type(one).__name__), one) for one in detectors]
    else:
        raise TsbadError(f"detectors must be a list, such as [detector], got {detectors!r:.200}")
    if not labelled:
        raise TsbadError("detectors is empty, so nothing would be checked")
    return labelled
