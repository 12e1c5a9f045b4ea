import numpy as np
import pytest
from scipy.signal import lfilter


@pytest.fixture
def waves():
    """Three noisy waves of different periods."""
    noise = np.random.default_rng(0).normal(0, 0.05, (4000, 3))
    return np.sin(2 * np.pi * np.arange(4000)[:, None] / [50, 73, 120]) + noise


@pytest.fixture
def plant():
    """Four pairs of sensors. Each pair reads one wandering quantity, and each sensor adds noise."""
    rng = np.random.default_rng(0)
    hidden = lfilter([0.25], [1, -0.97], rng.normal(size=(4000, 4)), axis=0)
    return np.repeat(hidden, 2, axis=1) + rng.normal(0, 0.1, (4000, 8))


@pytest.fixture
def rough(plant):
    """A stream with all that can happen: gaps, a switch, a glitch, and columns that start late."""
    values = plant[:1500, :6].copy()
    values[:, 2] = values[:, 2] > 0
    values[:700, 3] = 5
    values[:400, 4] = values[800:1000, 1] = values[1100:1110] = np.nan
    values[np.random.default_rng(1).random(values.shape) < 0.02] = np.nan
    values[600, 0] = -9999
    return values
