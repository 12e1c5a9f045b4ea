"""The numbers of the demo corpus: noisy sensors on one cycle, with a few faults in some of them."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from pytest_tsbad._series import Data

if TYPE_CHECKING:
    from pytest_tsbad._series import Floats
    from pytest_tsbad.corpus._demo import Demo

EVENTS = 5


def generate(demo: Demo) -> Data:
    rng = np.random.RandomState(demo.number)  # unlike Generator, its stream is frozen for good
    phase = 2 * np.pi * np.arange(demo.rows)[:, None] / rng.uniform(20, 45)
    cycle = np.sin(phase + rng.uniform(-0.4, 0.4, demo.dims))
    values = cycle + rng.normal(0, 0.25, cycle.shape)
    labels = np.zeros(demo.rows, np.int8)
    spacing = (demo.rows - demo.first_anomaly) // EVENTS
    for event in range(EVENTS):
        start = demo.first_anomaly + event * spacing
        rows = slice(start, start + rng.randint(70, 130))
        # Never the first column, so that a detector which reads only that one fails.
        hit = 1 + rng.permutation(demo.dims - 1)[: max(1, demo.dims // 3)]
        values[rows, hit] += _fault(demo.dataset, cycle[rows, hit], rng)
        labels[rows] = 1
    values = values * 10 ** rng.uniform(0, 2, demo.dims) + rng.uniform(-50, 50, demo.dims)
    columns = tuple(f"sensor_{i}" for i in range(demo.dims))
    return Data(columns, values.round(2), labels, demo.train_end)


def _fault(kind: str, cycle: Floats, rng: np.random.RandomState) -> Floats:
    """What a fault of this kind adds to the sensors that it hits."""
    rows, dims = cycle.shape
    sign = rng.choice([-1.0, 1.0], dims)
    faults = {
        "Shift": 0.5 * sign * np.ones((rows, 1)),
        "Noise": rng.normal(0, 0.5, cycle.shape),
        "Spikes": 2.0 * sign * (rng.random_sample((rows, 1)) < 0.12),
        "Drift": sign * np.linspace(0.3, 0.8, rows)[:, None],
        "Decouple": -0.9 * cycle,
    }
    return np.asarray(faults[kind])
