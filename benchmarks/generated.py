"""Generated series that stand in for wide sensor data."""

import numpy as np
from scipy.signal import lfilter


def correlated_series(rows: int, dims: int, seed: int) -> np.ndarray:
    """Sensors that each read a mix of a few hidden processes, plus noise of their own.

    Half of the processes are cycles of wandering phase, and half are random drifts with memories
    of 10 to 1,000 rows. The noise is 2 % to 30 % of a sensor's spread. No column is constant and
    no row repeats, which are the two things that make real files cheaper to score.
    """
    rng = np.random.default_rng(seed)
    hidden = rng.standard_normal((2 + round(dims**0.5), rows))
    for number, steps in enumerate(hidden):
        if number % 2:
            keep = 1 - 10 ** -rng.uniform(1, 3)
            steps[:] = lfilter([(1 - keep**2) ** 0.5], [1, -keep], steps)
        else:
            period = 10 ** rng.uniform(1.5, 3)
            steps[:] = 2**0.5 * np.sin(np.cumsum(1 + 0.5 * steps) * (2 * np.pi / period))
    mix = rng.standard_normal((len(hidden), dims)) ** 3  # a sensor mostly follows one or two
    values = hidden.T @ (mix / np.linalg.norm(mix, axis=0))
    noise = rng.standard_normal((rows, dims), np.float32)
    noise *= np.exp(rng.uniform(np.log(0.02), np.log(0.3), dims)).astype(np.float32)
    values += noise
    values *= 10 ** rng.uniform(0, 2, dims)
    values += rng.uniform(-100, 100, dims)
    return values
