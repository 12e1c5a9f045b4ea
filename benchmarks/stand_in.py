"""Generated corpora in TSB-AD-M's format, for timing at sizes that are not at hand."""

from concurrent.futures import ProcessPoolExecutor
from functools import partial

import numpy as np
from generated import correlated_series

from pytest_tsbad.corpus import KINDS, official_files
from pytest_tsbad.corpus._kinds import number_in

# Six bytes a cell, as the real files average.
CELLS = np.array([f"{level / 100:05.2f}," for level in range(10_000)], dtype="S6")


def official_shapes():
    """The name, rows and columns of each of the 200 official files."""
    return [
        (name, file.rows, file.dims) for name, file in official_files(KINDS["tsb-ad-m"]).items()
    ]


def many_shapes(count, rows, dims):
    return [(f"{n}_Set{n % 17}_id_{n}_Made_tr_500_1st_600", rows, dims) for n in range(count)]


def write_stand_in(folder, shapes):
    """Write the files that `folder` lacks."""
    folder.mkdir(parents=True, exist_ok=True)
    with ProcessPoolExecutor() as pool:
        list(pool.map(partial(_write, folder), range(len(shapes)), shapes))
    return folder


def _write(folder, seed, shape):
    name, rows, dims = shape
    path = folder / f"{name}.csv"
    if path.exists():
        return
    values = correlated_series(rows, dims, seed)
    values -= values.mean(axis=0)
    values /= values.std(axis=0)
    # Ten events in 3 % of the test rows, in each of which half of the sensors are shifted.
    rng, train = np.random.default_rng(seed), number_in(name, "tr")
    labels, length = np.zeros(rows, dtype=np.intp), max(1, (rows - train) * 3 // 1000)
    for start in rng.integers(train, rows - length, 10):
        labels[start : start + length] = 1
        values[start : start + length, rng.permutation(dims)[: dims // 2]] += rng.choice([-2, 2])
    cells = CELLS[np.clip(5000 + 700 * values, 0, 9999).astype(np.intp)]
    ends = np.array([b"0\n", b"1\n"])[labels, None]
    header = ",".join([*(f"s{dim}" for dim in range(dims)), "Label\n"])
    draft = path.with_suffix(".part")
    draft.write_bytes(header.encode() + np.hstack([cells.view("u1"), ends.view("u1")]).tobytes())
    draft.rename(path)
