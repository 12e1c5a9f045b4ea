"""The demo corpus: noisy sensors on one cycle, with a few faults in some of them."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from pytest_tsbad._base.series import Data, Series
from pytest_tsbad.corpus._listing import Corpus

if TYPE_CHECKING:
    from pytest_tsbad._base.series import Floats

EVENTS = 5


class Demo(NamedTuple):
    number: int
    dataset: str  # also the kind of anomaly
    dims: int
    rows: int
    split: str = "eval"

    @property
    def train_end(self) -> int:
        return self.rows // 4

    @property
    def first_anomaly(self) -> int:
        return self.train_end + 300 + 17 * self.number

    @property
    def name(self) -> str:
        return (
            f"{self.number:03}_{self.dataset}_id_{self.number}_Synthetic"
            f"_tr_{self.train_end}_1st_{self.first_anomaly}"
        )


DEMO = (
    Demo(1, "Shift", 2, 4000),
    Demo(2, "Shift", 18, 3600),
    Demo(3, "Shift", 55, 3000, "tuning"),
    Demo(4, "Shift", 248, 2400),
    Demo(5, "Noise", 3, 4400),
    Demo(6, "Noise", 25, 3200),
    Demo(7, "Spikes", 5, 4000),
    Demo(8, "Spikes", 38, 3000, "tuning"),
    Demo(9, "Drift", 9, 4000),
    Demo(10, "Drift", 17, 3600),
    Demo(11, "Decouple", 7, 4000),
    Demo(12, "Decouple", 12, 3600),
)


def demo_corpus() -> Corpus:
    """A small generated corpus, named as TSB-AD-M's files are."""
    series = tuple(
        Series(
            demo.name,
            demo.dataset,
            partial(_generate, demo),
            size=demo.rows * demo.dims * 6,
            split=demo.split,
            count_dims=partial(int, demo.dims),
        )
        for demo in DEMO
    )
    return Corpus("TSB-AD-M demo", series, f"{len(series)} synthetic series, not real data")


def _generate(demo: Demo) -> Data:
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
    return Data(columns, np.asfortranarray(values.round(2)), labels, demo.train_end)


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
