"""A function that takes DataFrames, for detectors that need times or the columns' names."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from pytest_tsbad._base.errors import TsbadError
from pytest_tsbad.detectors._job import Job, Recipe, check_scores

if TYPE_CHECKING:
    import pandas as pd

    from pytest_tsbad._base.series import Data, Floats


@dataclass(frozen=True)
class WithFrames(Recipe):
    function: Callable[[pd.DataFrame, pd.DataFrame], object]

    def score(self, job: Job) -> Floats:
        import pandas as pd

        job.refuse_stream("with_frames()")
        if job.source is None:
            raise TsbadError(
                "with_frames() needs the rows of a series, so it cannot follow windowed() or the "
                "steps of a pipeline, nor be called on arrays. Do that work inside its function"
            )
        data, train_rows, test_rows = job.source
        test = _frame(data, test_rows)
        index = test.index
        scores = self.function(_frame(data, train_rows), test)
        checked = check_scores(scores, len(index))
        labelled = isinstance(scores, pd.Series) and scores.index.isin(index).all()
        if labelled and not index.equals(scores.index):  # type: ignore[attr-defined]
            raise TsbadError(
                "the scores have the index of the test rows, but in another order. "
                "Return scores.reindex(test.index)"
            )
        return checked[:: job.stride]  # times with gaps would be another series


def _frame(data: Data, rows: slice) -> pd.DataFrame:
    import pandas as pd

    index: pd.Index = pd.RangeIndex(len(data.values))[rows]
    if data.times is not None:
        index = pd.DatetimeIndex(data.times[rows], freq="infer", copy=True)
        if data.timezone:
            index = index.tz_localize("UTC").tz_convert(data.timezone)
    return pd.DataFrame(data.values[rows], index, list(data.columns), copy=True)


def with_frames(function: Callable[[pd.DataFrame, pd.DataFrame], object]) -> Recipe:
    """Call `function(train, test)` with DataFrames of raw values: not standardized, not lagged.

    They have the series' names of columns. Their index is its times, or else its row numbers.
    """
    if not callable(function) or isinstance(function, type | Recipe):
        raise TsbadError(f"with_frames() takes a function of train and test, got {function!r:.200}")
    return WithFrames(function)
