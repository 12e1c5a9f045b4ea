"""The forest as its users see it."""

from __future__ import annotations

import os
from types import EllipsisType
from typing import TYPE_CHECKING, Any, BinaryIO

import numpy as np

from rcf_core import _file, _kernel
from rcf_core._arrays import (
    Floats,
    Names,
    as_rows,
    blocks,
    column_names,
    numbers,
    require_a_row,
    require_finite,
    require_same_names,
)
from rcf_core._engine import Engine, draw_samples
from rcf_core._frame import Frame, check_period, frame_for
from rcf_core._locks import new_lock
from rcf_core._savable import Savable
from rcf_core._state import Settings, State, sampled_only

if TYPE_CHECKING:
    from numpy.typing import ArrayLike, NDArray
    from typing_extensions import Self

# Trees x rows x columns in one call of the engine: under a second, after which Ctrl-C is heard.
WORK_PER_CALL = 2**28


class RandomCutForest(Savable):
    """Scores how easily random cuts part a row from those seen before. Higher is more anomalous.

    `X` is rows x dims and gives one result for each row. A 1-D `X` is one row, and gives one.

    Args:
        n_trees: The number of trees.
        sample_size: The number of rows that each tree keeps.
        time_decay: How much more the samples favour each row than the one before. None means
            `0.1 / sample_size`; 0 samples all rows alike.
        seed: Makes the forest repeatable. None draws a new one at each `fit`.
        n_jobs: Threads for a batch, or -1 for one per CPU. It does not change any result.
    """

    __module__ = "rcf_core"  # so that pickles name no private module
    _ENCODED = ("_settings", "_lock", "_engine", "_names")

    def __init__(
        self,
        n_trees: int = 100,
        sample_size: int = 256,
        time_decay: float | None = None,
        seed: int | None = None,
        n_jobs: int = 1,
    ) -> None:
        self._lock = new_lock()
        self._start(Settings(n_trees, sample_size, time_decay, seed, n_jobs).checked(), None)

    def _start(self, settings: Settings, state: State | None) -> None:
        self._settings = settings
        self._names = None if state is None else state.names
        self._engine = None if state is None else self._grow(state)

    @property
    def n_trees(self) -> int:
        return self._settings.n_trees

    @property
    def sample_size(self) -> int:
        return self._settings.sample_size

    @property
    def time_decay(self) -> float | None:
        return self._settings.time_decay

    @property
    def seed(self) -> int | None:
        return self._settings.seed

    @property
    def n_jobs(self) -> int:
        return self._settings.n_jobs

    @property
    def rows_seen(self) -> int:
        """The number of rows learned, by the last `fit` and since."""
        return 0 if self._engine is None else self._engine.time

    @property
    def n_features_in_(self) -> int:
        """The number of columns learned. As in scikit-learn, an empty forest lacks it."""
        if self._engine is None:
            raise AttributeError("the forest is empty, so it has no n_features_in_")
        return self._engine.dims

    @property
    def feature_names_in_(self) -> NDArray[np.object_]:
        """The names of the columns, if the forest began with a DataFrame that has names."""
        if self._names is None:
            raise AttributeError("the forest has learned no column names")
        return np.array(self._names, object)

    def __sklearn_is_fitted__(self) -> bool:
        return self._engine is not None

    def __sklearn_tags__(self) -> object:
        """scikit-learn asks this of a pipeline's last step. Nothing else makes us import it."""
        from sklearn.utils import Tags, TargetTags

        return Tags(estimator_type=None, target_tags=TargetTags(required=False))

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The constructor's arguments. `deep` is for scikit-learn's `clone`, and has no effect."""
        return self._settings._asdict()

    def set_params(
        self,
        *,
        n_trees: int | EllipsisType = ...,
        sample_size: int | EllipsisType = ...,
        time_decay: float | EllipsisType | None = ...,
        seed: int | EllipsisType | None = ...,
        n_jobs: int | EllipsisType = ...,
    ) -> Self:
        """Change some of the constructor's arguments, as a pipeline or a search does.

        A new `n_trees`, `sample_size`, `time_decay` or `seed` empties the forest. A new `n_jobs`
        keeps what it has learned.
        """
        given = dict(
            zip(Settings._fields, (n_trees, sample_size, time_decay, seed, n_jobs), strict=True)
        )
        changes: dict[str, Any] = {name: one for name, one in given.items() if one is not ...}
        with self._lock:
            before, settings = self._settings, self._settings._replace(**changes).checked()
            state = None
            if self._engine is not None and settings._replace(n_jobs=before.n_jobs) == before:
                state = self._state(self._engine)
            self._start(settings, state)
        return self

    def __repr__(self) -> str:
        arguments = ", ".join(f"{name}={value}" for name, value in self.get_params().items())
        return f"{type(self).__name__}({arguments})"

    def fit(self, X: ArrayLike, y: object = None) -> Self:
        """Forget everything, and learn the rows of `X`, oldest first. `y` is not used."""
        rows, names = numbers(X), column_names(X)
        if rows.ndim == 1:
            raise ValueError(
                f"fit needs rows x dims, got shape {rows.shape}: for a series of single values, "
                "pass X.reshape(-1, 1)"
            )
        if len(rows) == 0:
            raise ValueError(f"fit needs at least one row, got shape {rows.shape}")
        settings = self._settings
        settings.check_dims(rows.shape[1])
        require_finite(rows)
        seed, size = self._new_seed(), min(len(rows), self.sample_size)
        keys, chosen = draw_samples(
            len(rows), self.n_trees, size, settings.decay, seed, settings.threads
        )
        values, members = sampled_only(rows, chosen)
        engine = self._grow(State(seed, len(rows), frame_for(values), values, keys, members, None))
        with self._lock:
            self._engine, self._names = engine, names
        return self

    def update(self, X: ArrayLike) -> None:
        """Learn the row or the rows of `X`, oldest first."""
        self._learn(X, with_scores=False)

    def score_and_update(self, X: ArrayLike) -> Any:
        """`score` each row of `X` and then learn it. The first row of an empty forest scores 0."""
        return self._learn(X, with_scores=True)

    def score(self, X: ArrayLike, y: object = None) -> Any:
        """The expected inverse depth at which each row of `X` would be cut off.

        About 1 is ordinary. `y` is not used.
        """
        return self._score(X, "score")

    def score_codisp(self, X: ArrayLike) -> Any:
        """The expected collusive displacement of each row of `X`, were it inserted."""
        return self._score(X, "codisp")

    def attribution(self, X: ArrayLike) -> Floats:
        """`score(X)` by column and direction: rows x dims x 2, for too low and too high."""
        shares: Floats = self._score(X, "attribution")
        return shares

    def _restore(self, file: BinaryIO) -> None:
        data = file.read(len(_file.MAGIC))
        if data == _file.MAGIC:  # any other file is refused unread, however long
            data += file.read()
        self._lock = new_lock()
        self._start(*_file.decode(data))

    def _encode(self) -> bytes:
        with self._lock:
            state = None if self._engine is None else self._state(self._engine)
        return _file.encode(self._settings, state)

    def _state(self, engine: Engine) -> State | None:
        seed, time, frame, values, keys, members, cuts = engine.snapshot()
        state = State(seed, time, Frame(*frame), values, keys, members, cuts, self._names)
        return state if time else None

    def _grow(self, state: State) -> Engine:
        settings, kernel = self._settings, _kernel.kernel_for(state.values.shape[1])
        return Engine(kernel, state, settings.sample_size, settings.decay, settings.threads)

    def _new_seed(self) -> int:
        return int.from_bytes(os.urandom(8), "little") if self.seed is None else self.seed

    def _rows_per_call(self, dims: int) -> int:
        return min(WORK_PER_CALL // (self.n_trees * (dims + 8)), 2**18)

    def _fitted(self, rows: NDArray[Any], names: Names) -> Engine:
        """The engine, if there is one and the rows have its columns."""
        engine = self._engine
        if engine is None:
            raise ValueError("the forest is empty: call fit or update before scoring")
        if names is not None:
            require_same_names(self._names, names)
        if rows.shape[-1] != engine.dims:
            hint = "; a 1-D X is one row, so pass X.reshape(-1, 1) for a series"
            raise ValueError(
                f"expected {engine.dims} columns, got {rows.shape[-1]}"
                + (hint if rows.ndim == engine.dims == 1 else "")
            )
        return engine

    def _score(self, X: ArrayLike, measure: str) -> Any:
        rows = numbers(X)
        with self._lock:
            engine = self._fitted(rows, None if rows is X else column_names(X))
            if rows.ndim == 1:
                return engine.score_row(as_rows(rows), measure)
            most = self._rows_per_call(engine.dims)
            if measure == "attribution":
                results, most = np.empty((*rows.shape, 2)), most // 4
            else:
                results = np.empty(len(rows))
            for place, block in blocks(rows, most):
                results[place] = engine.score(block, measure)
        return results

    def _learn(self, X: ArrayLike, with_scores: bool) -> Any:
        rows = numbers(X)
        names = None if rows is X else column_names(X)
        with self._lock:
            if self._engine is None:
                self._settings.check_dims(rows.shape[-1])
                if rows.ndim == 1:
                    require_a_row(X, len(rows))
                if len(rows) == 0:
                    return np.empty(0)
                self._begin(np.atleast_2d(rows), names)
            engine = self._fitted(rows, names)
            if rows.ndim == 1:
                score = self._learn_rows(engine, as_rows(rows), with_scores)
                return None if score is None else score.item()
            require_finite(rows)
            scores = np.empty(len(rows) if with_scores else 0)
            for place, block in blocks(rows, self._rows_per_call(engine.dims) // 8):
                done = 0
                while done < len(block):
                    period = check_period(engine.time, self._settings.decay)
                    part = slice(done, done + period - engine.time % period)
                    found = self._learn_rows(engine, block[part], with_scores)
                    if found is not None:
                        scores[place][part] = found
                    done = part.stop
            return scores

    def _begin(self, rows: NDArray[Any], names: Names) -> None:
        """Give an empty forest its trees, if the rows that it is about to learn are sound."""
        require_finite(rows)
        frame, keys = Frame(as_rows(rows[:1])[0], 0), np.empty((self.n_trees, 0))
        values = np.empty((0, rows.shape[1]))
        engine = self._grow(
            State(self._new_seed(), 0, frame, values, keys, keys.astype(np.int32), None)
        )
        if self._engine is None:  # a signal handler may have been quicker
            self._engine, self._names = engine, names

    def _learn_rows(self, engine: Engine, rows: Floats, with_scores: bool) -> Floats | None:
        """Learn rows that end at or before the next check of the frame, and make that check."""
        scores = engine.update(rows, with_scores)
        # Every period is a power of two, and from row 64 on at least 64.
        time = engine.time
        if (time < 64 or time % 64 == 0) and time % check_period(time, self._settings.decay) == 0:
            current = Frame(*engine.current_frame())
            frame = frame_for(engine.varied_sample(), current)
            if frame is not current:
                engine.reframe(*frame)
        return scores
