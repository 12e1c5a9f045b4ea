"""Draw each transform of a generated series, for docs/robustness.md.

python benchmarks/transforms_picture.py docs/img/transforms.png
"""

import argparse

import numpy as np
from matplotlib.figure import Figure
from PIL import Image

from pytest_tsbad import transforms as t
from pytest_tsbad._base.series import Data, Series
from pytest_tsbad.transforms._anomalies import NORMALISATIONS

ONE = {"share": 0.25, "period": 60}  # one anomaly
PANELS = [
    (t.white_noise, {}, {}),
    (t.random_walk, {}, {}),
    (t.smooth, {}, {}),
    (t.smooth_halves, {}, {}),
    (t.point_outliers, {}, {}),
    *((f, {}, ONE) for f in (t.flatten, t.reverse, t.scale, t.shift)),
    *((f, {}, {"share": 0.1, "period": 60}) for f in (t.partly_flat, t.partly_noisy)),
    (t.resample, {"factor": 0.5}, ONE),
    (t.resample, {"factor": 2}, ONE | {"share": 0.5}),
    *((t.renormalise, {"method": method}, ONE) for method in NORMALISATIONS),
]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("picture")
    picture = parser.parse_args().picture

    phase = np.arange(360) * 2 * np.pi / 60
    values = 1.5 + np.sin(phase) + 0.5 * np.sin(2 * phase) + 0.15 * np.sin(9 * phase)
    data = Data(("x",), values[:, None], np.zeros(360, np.int8), 60)
    series = Series("wave", "generated", lambda: data)

    figure = Figure(figsize=(10, 6.5), layout="constrained")
    for axes, (transform, shown, others) in zip(figure.subplots(5, 4).flat, PANELS, strict=True):
        result = transform(series, **shown, **others)
        axes.plot(values, color="#c5cad1", linewidth=0.8)
        axes.plot(result.values, color="#1f5fbf", linewidth=0.9)
        marked = np.where(result.labels, result.values[:, 0], np.nan)
        axes.plot(marked, color="#d1242f", linewidth=1.2, marker=".", markersize=2.5)
        settings = "".join(f", {name}={value!r}" for name, value in shown.items())
        axes.set_title(transform.__name__ + settings, fontsize=9, loc="left")
        axes.set_axis_off()
    figure.savefig(picture, dpi=100)
    Image.open(picture).convert("RGB").quantize(32).save(picture)  # a quarter of the bytes


if __name__ == "__main__":
    main()
