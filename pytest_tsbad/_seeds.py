"""The run's seed, and the random generators that follow from it."""

from __future__ import annotations

import argparse
import random
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from numpy.random import Generator

DEFAULT_SEED = 2026
SEEDS = 2**32  # as many as NumPy and scikit-learn take


def parse_seed(text: str) -> int:
    if not text.isdecimal() or int(text) >= SEEDS:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number from 0 to {SEEDS - 1}")
    return int(text)


def series_generator(seed: int, name: str) -> Generator:
    """Random numbers of its own for each series, the same in every process."""
    import numpy as np

    return np.random.default_rng([seed, zlib.crc32(name.encode(errors="replace"))])


@contextmanager
def globally_seeded(seed: int) -> Iterator[None]:
    """Seed `random` and `numpy.random`, and put both back afterwards."""
    import numpy as np

    python_state, numpy_state = random.getstate(), np.random.get_state()
    random.seed(seed)
    np.random.seed(seed)
    try:
        yield
    finally:
        random.setstate(python_state)
        np.random.set_state(numpy_state)
