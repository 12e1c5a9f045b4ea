from typing import Any

import numpy as np
from numpy.typing import NDArray

from rcf_core._arrays import Floats
from rcf_core._state import State

CUT: np.dtype[np.void]
MAX_EXPONENT: int

def require_finite(rows: Floats, first_row: int = 0) -> None: ...
def any_above(values: Floats, limit: float) -> bool: ...
def draw_samples(
    count: int, n_trees: int, size: int, decay: float, seed: int, threads: int
) -> tuple[Floats, NDArray[np.int64]]: ...

class Engine:
    seed: int
    time: int
    dims: int
    kernel_width: int
    rows_sorted: int
    def __init__(
        self, kernel: object, state: State, capacity: int, decay: float, threads: int
    ) -> None: ...
    def current_frame(self) -> tuple[Floats, int]: ...
    def reframe(self, origin: Floats, exponent: int) -> None: ...
    def snapshot(
        self,
    ) -> tuple[
        int, int, tuple[Floats, int], Floats, Floats, NDArray[np.int32], NDArray[np.void]
    ]: ...
    def varied_sample(self) -> Floats: ...
    def describe(
        self, number: int
    ) -> tuple[int, dict[int, tuple[dict[str, Any], list[float]]]]: ...
    def update(self, rows: Floats, with_scores: bool) -> Floats | None: ...
    def score_row(self, row: Floats, name: str) -> Any: ...
    def score(self, rows: Floats, name: str) -> Floats: ...
