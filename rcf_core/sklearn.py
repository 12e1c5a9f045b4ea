"""The forest as a scikit-learn outlier detector. Importing this needs scikit-learn 1.6 or later."""

from __future__ import annotations

from numbers import Integral, Real
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from joblib import cpu_count
from sklearn.base import BaseEstimator, OutlierMixin
from sklearn.utils.validation import check_is_fitted, check_random_state, validate_data

from rcf_core._arrays import Floats, numbers
from rcf_core._forest import RandomCutForest

if TYPE_CHECKING:
    from numpy.typing import ArrayLike, NDArray
    from typing_extensions import Self

__all__ = ["RandomCutForestDetector"]


class RandomCutForestDetector(OutlierMixin, BaseEstimator):  # type: ignore[misc]
    """Finds outliers among rows whose order means nothing: each tree samples all rows alike.

    As everywhere in scikit-learn, a higher score means more normal.

    Args:
        n_trees: The number of trees.
        sample_size: The number of rows that each tree keeps.
        contamination: The share of the training rows that `predict` calls outliers, up to 0.5.
            With "auto", an outlier scores 3 standard deviations below the training rows' mean.
        random_state: An integer, a `RandomState` or None.
        n_jobs: Threads for a batch. None is one, -1 one per CPU, -2 one fewer, and so on.

    Attributes:
        forest_: The fitted `RandomCutForest`, which also offers `attribution`.
        offset_: The value of `score_samples` below which a row is an outlier.
    """

    forest_: RandomCutForest
    offset_: float

    def __init__(
        self,
        n_trees: int = 100,
        sample_size: int = 256,
        contamination: float | Literal["auto"] = 0.1,
        random_state: int | np.random.RandomState | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.n_trees = n_trees
        self.sample_size = sample_size
        self.contamination = contamination
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(self, X: ArrayLike, y: object = None) -> Self:
        """Learn the rows of `X`. `y` is not used."""
        share = self.contamination
        if share != "auto" and not (isinstance(share, Real) and 0 < share <= 0.5):
            raise ValueError(
                f'contamination must be above 0 and at most 0.5, or "auto", got {share!r}'
            )
        seed = int(check_random_state(self.random_state).randint(2**63, dtype=np.uint64))
        n_jobs = 1 if self.n_jobs is None else self.n_jobs
        if isinstance(n_jobs, Integral) and n_jobs < -1:
            n_jobs = max(1, cpu_count() + 1 + n_jobs)
        forest = RandomCutForest(self.n_trees, self.sample_size, 0, seed, n_jobs)
        rows = self._rows(X, reset=True)
        self.forest_ = forest.fit(rows)
        scores = -forest.score(rows)
        if share == "auto":
            self.offset_ = float(scores.mean() - 3 * scores.std())
        else:
            self.offset_ = float(np.quantile(scores, share))
        return self

    def score_samples(self, X: ArrayLike) -> Floats:
        """The forest's `score(X)`, negated: about -1 is ordinary, and lower is more anomalous."""
        check_is_fitted(self)
        scores: Floats = -self.forest_.score(self._rows(X, reset=False))
        return scores

    def decision_function(self, X: ArrayLike) -> Floats:
        """`score_samples(X)` less `offset_`, which is negative for outliers."""
        return self.score_samples(X) - self.offset_

    def predict(self, X: ArrayLike) -> NDArray[np.int_]:
        """-1 for each outlier in `X`, and 1 for each other row."""
        return np.where(self.decision_function(X) < 0, -1, 1)

    def _rows(self, X: ArrayLike, reset: bool) -> NDArray[Any]:
        """scikit-learn checks `X` in the words that its users know; the forest then converts it."""
        validate_data(self, X, reset=reset)
        return numbers(X)
