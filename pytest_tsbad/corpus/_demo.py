"""The demo corpus: what each generated series is. `synthetic` makes the numbers."""

from __future__ import annotations

from functools import partial
from pathlib import Path
from typing import NamedTuple

from pytest_tsbad._series import Data, Series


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


def demo_series() -> tuple[Series, ...]:
    return tuple(
        Series(
            demo.name,
            demo.dataset,
            partial(_read, demo),
            size=demo.rows * demo.dims * 6,
            split=demo.split,
            count_dims=partial(int, demo.dims),
        )
        for demo in DEMO
    )


def _read(demo: Demo) -> Data:
    """Generate the series as CSV text, and read that as any TSB-AD file is read."""
    from pytest_tsbad.corpus._files import File
    from pytest_tsbad.corpus._readers import read_tsb_ad
    from pytest_tsbad.corpus._synthetic import generate
    from pytest_tsbad.corpus._write import csv_pieces

    content = b"".join(csv_pieces(generate(demo)))
    return read_tsb_ad(File(Path(f"{demo.name}.csv"), len(content), content=content), None)
