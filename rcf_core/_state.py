"""What defines a forest: its settings and its state. Boxes and masses follow from them."""

from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rcf_core._arrays import Floats, Names, whole_number
from rcf_core._frame import Frame

MAX_TREES = 10_000
MAX_SAMPLE_SIZE = 2**20
MAX_DIMS = 100_000
MAX_JOBS = 1024
MAX_DECAY = 1000  # far past the point at which the sample is just the newest rows
MAX_SAMPLED_ROWS = 2**25  # in all trees together: 76 bytes each
MAX_SAMPLED_CELLS = 2**31  # 8 bytes each


class Settings(NamedTuple):
    n_trees: int
    sample_size: int
    time_decay: float | None
    seed: int | None
    n_jobs: int

    def checked(self) -> "Settings":
        """The same as built-in numbers, or an error that names the one at fault."""
        n_trees = whole_number("n_trees", self.n_trees, 1, MAX_TREES)
        sample_size = whole_number("sample_size", self.sample_size, 1, MAX_SAMPLE_SIZE)
        whole_number("n_trees * sample_size", n_trees * sample_size, 1, MAX_SAMPLED_ROWS)
        seed = None if self.seed is None else whole_number("seed", self.seed, 0, 2**64 - 1)
        n_jobs = whole_number("n_jobs", self.n_jobs, -1, MAX_JOBS)
        if n_jobs == 0:
            raise ValueError("n_jobs must be a number of threads, or -1 for one per CPU; got 0")
        return Settings(n_trees, sample_size, _decay(self.time_decay), seed, n_jobs)

    def check_dims(self, dims: int) -> None:
        whole_number("the number of columns", dims, 1, MAX_DIMS)
        cells = self.n_trees * self.sample_size * dims
        whole_number("n_trees * sample_size * columns", cells, 1, MAX_SAMPLED_CELLS)

    @property
    def decay(self) -> float:
        return 0.1 / self.sample_size if self.time_decay is None else self.time_decay

    @property
    def threads(self) -> int:
        if self.n_jobs > 0:
            return self.n_jobs
        from joblib import cpu_count  # late: it is slow to import, and few forests need it

        return int(cpu_count())


def _decay(value: object) -> float | None:
    if value is None:
        return None
    if not isinstance(value, Real) or isinstance(value, bool):
        raise TypeError(f"time_decay must be a number or None, got {value!r}")
    if not 0 <= float(value) <= MAX_DECAY:
        raise ValueError(f"time_decay must be from 0 to {MAX_DECAY}, got {value}")
    return float(value)


class State(NamedTuple):
    seed: int  # the one in use, even if the settings give none
    time: int  # rows seen
    frame: Frame
    values: Floats  # the rows that some tree holds, oldest first
    keys: Floats  # trees x sample: each a heap, with the largest first
    members: NDArray[np.int32]  # trees x sample: the row of each key
    cuts: NDArray[np.void] | None  # trees x sample, in preorder; None has new ones drawn
    names: Names = None  # of the columns


def sampled_only(values: NDArray[Any], members: NDArray[Any]) -> tuple[Floats, NDArray[np.int32]]:
    """The rows that `members` names, and `members` renumbered to match."""
    wanted = np.zeros(len(values), bool)
    wanted[members] = True
    kept = np.flatnonzero(wanted)
    places = np.empty(len(values), np.int32)
    places[kept] = np.arange(len(kept))
    return np.asarray(values[kept], np.float64), places[members]
