"""The forest as its users see it."""

from __future__ import annotations

import os
import threading
from typing import TYPE_CHECKING, Any

import numpy as np

from rcf_core import _file, _kernel
from rcf_core._arrays import Floats, blocks, finite, numbers, require_finite
from rcf_core._engine import Engine, draw_samples
from rcf_core._frame import Frame, check_period, frame_for
from rcf_core._state import Settings, State, sampled_only
from rcf_core.atomic import replacing

if TYPE_CHECKING:
    from numpy.typing import ArrayLike, NDArray
    from typing_extensions import Self

# Trees x rows x columns in one call of the engine: under a second, after which Ctrl-C is heard.
WORK_PER_CALL = 2**28


class RandomCutForest:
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

    def __init__(
        self,
        n_trees: int = 100,
        sample_size: int = 256,
        time_decay: float | None = None,
        seed: int | None = None,
        n_jobs: int = 1,
    ) -> None:
        self._start(Settings(n_trees, sample_size, time_decay, seed, n_jobs).checked(), None)

    def _start(self, settings: Settings, state: State | None) -> None:
        self._settings = settings
        self._threads = settings.threads
        self._lock = threading.RLock()  # reentrant, so that a signal handler can save the forest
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

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The constructor's arguments. `deep` is for scikit-learn's `clone`, and has no effect."""
        return self._settings._asdict()

    def __repr__(self) -> str:
        arguments = ", ".join(f"{name}={value}" for name, value in self.get_params().items())
        return f"{type(self).__name__}({arguments})"

    def fit(self, X: ArrayLike) -> Self:
        """Forget everything, and learn the rows of `X`, oldest first."""
        X = numbers(X)
        if X.ndim == 1:
            raise ValueError(
                f"fit needs rows x dims, got shape {X.shape}: for a series of single values, "
                "pass X.reshape(-1, 1)"
            )
        if len(X) == 0:
            raise ValueError(f"fit needs at least one row, got shape {X.shape}")
        self._settings.check_dims(X.shape[1])
        require_finite(X)
        seed, size = self._new_seed(), min(len(X), self.sample_size)
        keys, rows = draw_samples(
            len(X), self.n_trees, size, self._settings.decay, seed, self._threads
        )
        values, members = sampled_only(X, rows)
        engine = self._grow(State(seed, len(X), frame_for(values), values, keys, members, None))
        with self._lock:
            self._engine = engine
        return self

    def update(self, X: ArrayLike) -> None:
        """Learn one more row, or several, oldest first."""
        self._learn(numbers(X), None)

    def score_and_update(self, X: ArrayLike) -> Any:
        """`score` each row and then learn it. The first row of an empty forest scores 0."""
        X = numbers(X)
        scores = np.empty(1 if X.ndim == 1 else len(X))
        self._learn(X, scores)
        return scores.item() if X.ndim == 1 else scores

    def score(self, X: ArrayLike) -> Any:
        """The expected inverse depth at which each row would be cut off. About 1 is ordinary."""
        X = numbers(X)
        if X.ndim == 2:
            return self._score(X, codisp=False)
        with self._lock:
            return self._fitted(X).score_row(finite(X))

    def score_codisp(self, X: ArrayLike) -> Any:
        """The expected collusive displacement of each row, were it inserted."""
        X = numbers(X)
        scores = self._score(np.atleast_2d(X), codisp=True)
        return scores.item() if X.ndim == 1 else scores

    def attribution(self, X: ArrayLike) -> Floats:
        """`score` split by column and direction: rows x dims x 2, for too low and too high."""
        X = numbers(X)
        with self._lock:
            engine = self._fitted(X)
            shares = np.zeros((*X.shape, 2))
            if X.ndim == 1:
                engine.attribute(finite(X)[None], shares, 1)
            else:
                for place, block in blocks(X, self._rows_per_call(engine.dims) // 8):
                    engine.attribute(block, shares[place], self._threads)
        return shares

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the forest to a file. If that fails, an earlier file stays as it was."""
        data = self.__getstate__()
        with replacing(path) as file:
            file.write(data)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Read a saved forest, which goes on exactly as the original would have."""
        with open(os.fspath(path), "rb") as file:  # noqa: PTH123
            data = file.read(len(_file.MAGIC))
            if data == _file.MAGIC:  # any other file is refused unread, however long
                data += file.read()
        forest = cls.__new__(cls)
        try:
            forest.__setstate__(data)
        except ValueError as error:
            raise ValueError(f"cannot load {path}: {error}") from None
        return forest

    def __getstate__(self) -> bytes:
        with self._lock:
            state = None if self._engine is None else self._state(self._engine)
        return _file.encode(self._settings, state)

    def __setstate__(self, data: bytes) -> None:
        self._start(*_file.decode(data))

    def _new_seed(self) -> int:
        return int.from_bytes(os.urandom(8), "little") if self.seed is None else self.seed

    def _rows_per_call(self, dims: int) -> int:
        return min(WORK_PER_CALL // (self.n_trees * (dims + 8)), 2**18)

    def _fitted(self, X: NDArray[Any]) -> Engine:
        """The engine, if there is one and `X` has its columns."""
        engine = self._engine
        if engine is None:
            raise ValueError("the forest is empty: call fit or update before scoring")
        if X.shape[-1] != engine.dims:
            hint = "; a 1-D X is one row, so pass X.reshape(-1, 1) for a series"
            raise ValueError(
                f"expected {engine.dims} columns, got {X.shape[-1]}"
                + (hint if X.ndim == engine.dims == 1 else "")
            )
        return engine

    def _score(self, X: NDArray[Any], codisp: bool) -> Floats:
        scores = np.empty(len(X))
        with self._lock:
            engine = self._fitted(X)
            for place, block in blocks(X, self._rows_per_call(engine.dims)):
                engine.score(block, codisp, scores[place], self._threads)
        return scores

    def _learn(self, X: NDArray[Any], scores: Floats | None) -> None:
        with self._lock:
            if self._engine is None:
                self._settings.check_dims(X.shape[-1])
            else:
                self._fitted(X)
            if X.ndim == 1:
                self._learn_some(finite(X), 1, scores)
                return
            require_finite(X)
            most = max(1, self._rows_per_call(X.shape[1]) // 8)
            for place, block in blocks(X):
                done = 0
                while done < len(block):
                    out = None if scores is None else scores[place][done:]
                    done += self._learn_some(block[done:], min(len(block) - done, most), out)

    def _learn_some(self, rows: Floats, count: int, scores: Floats | None) -> int:
        """Learn up to `count` rows, stopping where the engine needs care; return how many."""
        engine = self._engine
        if engine is None:
            engine = self._grow(self._empty_state(np.atleast_2d(rows)[0]))
        if not engine.room:  # let go of the rows that every tree has dropped
            engine = self._grow(self._state(engine))
        period = check_period(engine.time, self._settings.decay)
        count = min(count, engine.room, period - engine.time % period)
        engine.learn(rows, count, scores, self._threads)
        self._engine = engine
        if engine.time % period == 0:
            self._engine = self._reframed(engine)
        return count

    def _reframed(self, engine: Engine) -> Engine:
        """The engine or, if its sample has drifted far from its frame, one with new trees."""
        sample = engine.members[engine.varied_tree(), : engine.time]
        current = Frame(engine.origin, engine.exponent)
        frame = frame_for(engine.values[sample], current)
        if frame is current:
            return engine
        return self._grow(self._state(engine)._replace(frame=frame, cuts=None))

    def _empty_state(self, row: Floats) -> State:
        keys = np.empty((self.n_trees, 0))
        values = np.empty((0, len(row)))
        return State(self._new_seed(), 0, Frame(row, 0), values, keys, keys.astype(np.int32), None)

    def _state(self, engine: Engine) -> State:
        values, members = sampled_only(engine.values, engine.members[:, : engine.time])
        keys = engine.keys[:, : engine.time].copy()
        frame = Frame(engine.origin, engine.exponent)
        return State(engine.seed, engine.time, frame, values, keys, members, engine.cuts())

    def _grow(self, state: State) -> Engine:
        # Room for as many rows as the trees hold, so that making room is rare, within 256 MB.
        room = min(max(self.n_trees * self.sample_size, 4096), 2**24 // state.values.shape[1])
        decay = self._settings.decay
        return Engine(_kernel.CALLS, state, self.sample_size, decay, room, self._threads)
