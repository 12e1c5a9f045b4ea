"""What a detector is given, and what it must give back."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass
from numbers import Real
from typing import TYPE_CHECKING, Any, ClassVar, Literal, NamedTuple

import numpy as np

from pytest_tsbad._base.choices import FitOn
from pytest_tsbad._base.errors import TsbadError
from pytest_tsbad._base.preprocessing import standardized
from pytest_tsbad._base.seeds import DEFAULT_SEED
from rcf_core._arrays import as_rows, numbers, require_finite

if TYPE_CHECKING:
    from numpy.typing import ArrayLike, NDArray

    from pytest_tsbad._base.series import Data, Floats

PAD_AT_THE_FRONT = (
    "A window's score belongs to its last row, so pad the scores at the front: put the last train "
    "rows before the test rows, or give the first rows a low score. See also detectors.windowed"
)


class Source(NamedTuple):
    """A series before the protocol's steps, and where a job's rows lie in it, not thinned."""

    data: Data
    train_rows: slice
    test_rows: slice


@dataclass(frozen=True, eq=False)
class Job:
    """One call of a detector. The arrays are rows x dims, and the detector's to change."""

    train: Floats
    test: Floats
    seed: int
    # "all": `train` holds every row, and `test` is a copy of `train[test_rows]`.
    # "stream": learn `train`, then score each test row and learn it.
    fit_on: FitOn = "train"
    test_rows: slice | None = None
    stride: int = 1  # above 1, `max_eval` has kept only every stride-th test row
    # Whether `test` begins with the rows of `train`, as under `leaderboard`. None: nobody said.
    overlaps: bool | None = False
    source: Source | None = None  # None once the rows have become something else, such as windows
    # "factory": the model was made under this seed. "fitted": it must be used as it is.
    origin: Literal["given", "factory", "fitted"] = "given"

    @classmethod
    def from_rows(
        cls,
        values: Floats,
        train_end: int,
        test_rows: slice,
        seed: int,
        fit_on: FitOn,
        standardize: bool = False,
        source: Source | None = None,
    ) -> Job:
        """Copies of a series' rows. Those before `train_end` are the train split."""

        def prepared(rows: slice) -> Floats:
            if standardize:
                return standardized(values[rows], by=values[:train_end])
            return np.array(values[rows], dtype=np.float64, order="C")

        test, stride = prepared(test_rows), test_rows.step or 1
        if fit_on == "all":
            return cls(prepared(slice(None)), test, seed, fit_on, test_rows, stride, source=source)
        overlaps = test_rows.start < train_end
        return cls(prepared(slice(train_end)), test, seed, fit_on, None, stride, overlaps, source)

    def refuse_stream(self, detector: str) -> None:
        if self.fit_on == "stream":
            raise TsbadError(
                f'fit_on="stream" scores each row and then learns it, which {detector} cannot be '
                'made to do. Use fit_on="train", or a detector that streams: a RandomCutForest, or '
                "any object with the methods score_one(row) and learn_one(row)"
            )

    def require_fit_on_all(self, detector: str, other_way: str = "") -> None:
        if self.origin == "fitted":
            raise TsbadError(f"{detector} cannot score new rows, so fitted() cannot take it")
        if self.fit_on != "all":
            raise TsbadError(
                f"{detector} scores only the rows that it was fitted on. {other_way or 'So'} "
                'mark the test with @pytest.mark.tsb_ad(fit_on="all")'
            )

    def refuse_gaps(self, detector: str) -> None:
        if self.stride > 1:
            raise TsbadError(
                f"{detector} needs consecutive rows, but max_eval keeps one test row in "
                f"{self.stride}. Remove max_eval"
            )

    def scores_train_rows(self) -> bool:
        """Equal values do not show that they are the same rows: a series may repeat itself."""
        if self.overlaps is None and np.array_equal(self.test[: len(self.train)], self.train):
            raise TsbadError(
                "test begins with the values of train. Pass overlaps=True if these are the same "
                "rows, as under the leaderboard protocol, or overlaps=False if they come later"
            )
        return bool(self.overlaps)

    def in_order(self, detector: str) -> tuple[Floats, slice]:
        """The whole series with each row once, and where in it the test rows lie."""
        if self.test_rows is not None:
            return self.train, self.test_rows
        self.refuse_gaps(detector)
        if self.scores_train_rows():
            return self.test, slice(None)
        return np.vstack([self.train, self.test]), slice(len(self.train), None)


class Recipe(ABC):
    """A detector of ours. It keeps nothing between calls, so one serves every file."""

    # Whether `score` itself gives right scores or a refusal when `Job.stride` is above 1.
    handles_stride: ClassVar[bool] = True

    @abstractmethod
    def score(self, job: Job) -> object:
        """One score for each of the job's test rows, not yet checked."""

    def __call__(
        self,
        train: ArrayLike,
        test: ArrayLike,
        *,
        seed: int = DEFAULT_SEED,
        overlaps: bool | None = None,
    ) -> Floats:
        """The scores of `test`, which follows `train` or, with `overlaps`, begins with it."""
        job = Job(_own_rows(train, "train"), _own_rows(test, "test"), seed, overlaps=overlaps)
        if job.train.shape[1] != job.test.shape[1]:
            raise TsbadError(
                f"train has {job.train.shape[1]} columns, but test has {job.test.shape[1]}"
            )
        if overlaps and not np.array_equal(job.test[: len(job.train)], job.train):
            raise TsbadError("overlaps=True, but test does not begin with the rows of train")
        return check_scores(self.score(job), len(job.test))


def _own_rows(values: ArrayLike, name: str) -> Floats:
    shape = np.shape(values)
    if len(shape) != 2 or 0 in shape:
        raise TsbadError(
            f"{name} must be rows x dims and not empty, but has shape {shape}. "
            "For one column, use reshape(-1, 1)"
        )
    try:
        rows = as_rows(numbers(values))
        require_finite(rows)
        return rows.copy()
    except (TypeError, ValueError) as error:
        raise TsbadError(f"{name}: {error}") from None


def refusal(cause: str) -> TsbadError:
    """For what cannot be run as a detector."""
    return TsbadError(
        f"{cause}. Any detector can be given as a function:\n\n"
        "    def detector(train, test):\n"
        "        model = MyModel().fit(train)\n"
        "        return model.score(test)  # one score a test row, higher meaning more anomalous\n"
        "\n"
        "    tsb_ad.evaluate(detector)\n\n"
        "For scores that you already have, use tsb_ad.record(scores)."
    )


class ScoresError(TsbadError):
    """A detector ran, but what it returned cannot be used."""


def check_scores(scores: object, rows: int) -> Floats:
    """A float64 copy of `scores`, which must be one finite real number for each of `rows` rows."""
    expected = f"expected one score for each of the {rows} test rows"
    try:
        array = np.asarray(scores)
    except ValueError as error:
        raise ScoresError(f"{expected}, got a {type(scores).__name__} of uneven parts") from error
    if array.ndim == 0:
        if scores is None:
            raise ScoresError(f"{expected}, got None. Is a `return` missing?")
        raise ScoresError(f"{expected}, got a {type(scores).__name__}: {scores!r:.200}")
    if array.shape != (rows,):
        found = len(array) if array.ndim == 1 else f"an array of shape {array.shape}"
        raise ScoresError(f"{expected}, got {found}{_advice_on_shape(array, rows)}")
    if array.dtype == object:
        for row, score in enumerate(array):
            if not isinstance(score, Real):
                advice = _advice_on_gaps(_missing(array))
                raise ScoresError(
                    f"the score of test row {row} is {score!r}, not a real number{advice}"
                )
    elif array.dtype.kind not in "biuf":
        kind = "text" if array.dtype.kind in "SUT" else array.dtype
        raise ScoresError(f"scores must be real numbers, got {kind}")
    if isinstance(scores, np.ma.MaskedArray) and (mask := np.ma.getmaskarray(scores)).any():
        raise ScoresError(f"the score of test row {mask.argmax()} is masked{_advice_on_gaps(mask)}")
    floats = array.astype(np.float64)
    bad = np.flatnonzero(~np.isfinite(floats))
    if len(bad):
        raise ScoresError(
            f"{len(bad)} of {rows} scores are not finite; the first is {floats[bad[0]]}, "
            f"at test row {bad[0]}{_advice_on_gaps(_missing(floats))}"
        )
    return floats


def _advice_on_shape(array: NDArray[Any], rows: int) -> str:
    advice = ""
    if array.ndim > 1 and array.size == max(array.shape):  # one column, or one row
        array, advice = array.ravel(), ". Flatten it with ravel()"
    if 0 < len(array) < rows:
        return f"{advice}. {PAD_AT_THE_FRONT}"
    if array.size:
        advice += _advice_on_gaps(_missing(array.reshape(len(array), -1)[:, 0]))
    return advice


def _missing(array: NDArray[Any]) -> NDArray[np.bool_]:
    import pandas as pd  # late: it is slow to import, and only a message needs it

    return pd.isna(array)


def _advice_on_gaps(missing: NDArray[np.bool_]) -> str:
    """Scores that only start late are those of a window."""
    if missing[0] and not missing.all():
        return f". {PAD_AT_THE_FRONT}"
    return ""
