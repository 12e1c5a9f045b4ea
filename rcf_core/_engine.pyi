from typing import Any

import numpy as np
from numpy.typing import NDArray

from rcf_core._arrays import Floats
from rcf_core._state import State

CUT: np.dtype[np.void]

def all_finite(values: Floats) -> bool: ...
def draw_samples(
    count: int, n_trees: int, size: int, decay: float, seed: int, threads: int
) -> tuple[Floats, NDArray[np.int64]]: ...

class Engine:
    values: Floats
    keys: Floats
    members: NDArray[np.int32]
    origin: Floats
    exponent: int
    seed: int
    time: int
    dims: int
    room: int
    def __init__(
        self, calls: object, state: State, capacity: int, decay: float, room: int, threads: int
    ) -> None: ...
    def cuts(self) -> NDArray[np.void]: ...
    def varied_tree(self) -> int: ...
    def describe(
        self, number: int
    ) -> tuple[int, dict[int, tuple[dict[str, Any], list[float]]]]: ...
    def learn(self, values: Floats, count: int, scores: Floats | None, threads: int) -> None: ...
    def score_row(self, values: Floats) -> float: ...
    def score(self, values: Floats, codisp: bool, scores: Floats, threads: int) -> None: ...
    def attribute(self, values: Floats, shares: Floats, threads: int) -> None: ...
