"""The run's seed, and the global random generators that detectors may draw from."""

import argparse
import random
from collections.abc import Iterator
from contextlib import contextmanager

DEFAULT_SEED = 2026
SEEDS = 2**32  # as many as NumPy and scikit-learn take


def parse_seed(text: str) -> int:
    if not text.isdecimal() or int(text) >= SEEDS:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number from 0 to {SEEDS - 1}")
    return int(text)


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
