"""The run's seed, and the random generators that follow from it."""

from __future__ import annotations

import argparse
import pickle
import random
import sys
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Any, cast

if TYPE_CHECKING:
    from importlib.abc import Loader
    from importlib.machinery import ModuleSpec
    from types import ModuleType

    from numpy.random import Generator

DEFAULT_SEED = 2026
SEEDS = 2**32  # as many as NumPy and scikit-learn take

States = dict[str, Any]  # of the global generators, by library


def parse_seed(text: str) -> int:
    if not text.isdecimal() or int(text) >= SEEDS:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number from 0 to {SEEDS - 1}")
    return int(text)


def series_generator(seed: int, name: str) -> Generator:
    """Random numbers of its own for each series, the same in every process."""
    import numpy as np

    return np.random.default_rng([seed, zlib.crc32(name.encode(errors="replace"))])


@contextmanager
def globally_seeded(seed: int) -> Iterator[States]:
    """Seed `random`, `numpy.random` and the frameworks in use, around a test or a detector's call.

    No framework is imported here. One that is first imported inside the block is seeded then.
    Afterwards the generators of Python, NumPy and PyTorch's CPU get the states that this yields,
    which are those from before.
    """
    import numpy as np

    def seed_framework(module: ModuleType) -> None:
        before.update(_states() | before)
        with suppress(AttributeError):  # a stub, or a module that is only half imported
            FRAMEWORKS[module.__name__](module, seed)

    before = _states()
    watcher = _ImportWatcher(seed_framework)
    try:
        for name in FRAMEWORKS:
            if module := sys.modules.get(name):
                seed_framework(module)
        random.seed(seed)
        np.random.seed(seed)
        sys.meta_path.insert(0, watcher)
        yield before
    finally:
        sys.meta_path[:] = [finder for finder in sys.meta_path if finder is not watcher]
        _restore(before)


@contextmanager
def watching_generators(changed: States) -> Iterator[None]:
    """Right after a seeding: put into `changed` each state that the block seeds or draws from."""
    # The block may use the very same seed. To tell, flip a bit that the Mersenne Twister of a
    # fresh seed never reads.
    start = _states()
    version, (first, *others), gauss = start["random"]
    start["random"] = version, (first ^ 1, *others), gauss
    if isinstance(start["numpy"], tuple):  # else the user has chosen another generator
        start["numpy"][1][0] ^= 1
    _restore(start)
    try:
        yield
    finally:
        for name, state in _states().items():
            if _comparable(name, state) != _comparable(name, start.get(name)):
                changed[name] = state


def _states() -> States:
    import numpy as np

    states: States = {"random": random.getstate(), "numpy": np.random.get_state()}
    with suppress(KeyError, AttributeError):  # not imported, or only half
        states["torch"] = sys.modules["torch"].get_rng_state()
    return states


def _restore(states: States) -> None:
    import numpy as np

    random.setstate(states["random"])
    np.random.set_state(states["numpy"])
    if "torch" in states:
        sys.modules["torch"].set_rng_state(states["torch"])


def _comparable(name: str, state: Any) -> bytes:
    return pickle.dumps(state.tolist() if name == "torch" and state is not None else state)


def _seed_numba(numba: Any, seed: int) -> None:
    """Compiled code has generators of its own. The public way to them takes a compilation."""
    helpers = numba._helperlib
    helpers.rnd_seed(helpers.rnd_get_np_state_ptr(), seed)
    helpers.rnd_seed(helpers.rnd_get_py_state_ptr(), seed)


# JAX is missing because it has no global generator.
FRAMEWORKS: dict[str, Callable[[Any, int], object]] = {
    "torch": lambda torch, seed: torch.manual_seed(seed),
    "tensorflow": lambda tensorflow, seed: tensorflow.random.set_seed(seed),
    "keras": lambda keras, seed: keras.utils.set_random_seed(seed),
    "numba": _seed_numba,
}


class _ImportWatcher:
    """An entry of `sys.meta_path` that calls back when a framework has been imported."""

    def __init__(self, imported: Callable[[ModuleType], None]) -> None:
        self.imported = imported

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if name in FRAMEWORKS and self in sys.meta_path:
            for finder in sys.meta_path[sys.meta_path.index(self) + 1 :]:
                if hasattr(finder, "find_spec") and (spec := finder.find_spec(name, path, target)):
                    if spec.loader:
                        spec.loader = cast("Loader", _WatchedLoader(spec.loader, self.imported))
                    return spec
        return None


class _WatchedLoader:
    def __init__(self, loader: Loader, imported: Callable[[ModuleType], None]) -> None:
        self.loader, self.imported = loader, imported

    def __getattr__(self, name: str) -> Any:
        return getattr(self.loader, name)

    def exec_module(self, module: Any) -> None:
        module.__loader__ = module.__spec__.loader = self.loader
        # What an import draws must not make the first call differ from later ones.
        before = _states()
        try:
            self.loader.exec_module(module)
            self.imported(sys.modules.get(module.__name__, module))
        finally:
            _restore(before)
