"""The run's seed, and the random generators that follow from it."""

from __future__ import annotations

import argparse
import random
import sys
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import TYPE_CHECKING, Any, cast

if TYPE_CHECKING:
    from importlib.abc import Loader
    from importlib.machinery import ModuleSpec
    from types import ModuleType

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
    """Seed `random`, `numpy.random` and the frameworks in use, around a test or a detector's call.

    No framework is imported here. One that is first imported inside the block is seeded then.
    Afterwards the generators of Python, NumPy and PyTorch's CPU are put back as they were.
    """
    import numpy as np

    with ExitStack() as undo:

        def seed_framework(module: ModuleType) -> None:
            with suppress(AttributeError):  # a stub, or a module that is only half imported
                FRAMEWORKS[module.__name__](module, seed, undo)

        undo.enter_context(_generators_kept())
        for name in FRAMEWORKS:
            if module := sys.modules.get(name):
                seed_framework(module)
        random.seed(seed)
        np.random.seed(seed)
        watcher = _ImportWatcher(seed_framework)
        sys.meta_path.insert(0, watcher)
        try:
            yield
        finally:
            sys.meta_path[:] = [finder for finder in sys.meta_path if finder is not watcher]


@contextmanager
def _generators_kept() -> Iterator[None]:
    import numpy as np

    python_state, numpy_state = random.getstate(), np.random.get_state()
    try:
        yield
    finally:
        random.setstate(python_state)
        np.random.set_state(numpy_state)


def _seed_torch(torch: Any, seed: int, undo: ExitStack) -> None:
    undo.callback(torch.set_rng_state, torch.get_rng_state())
    torch.manual_seed(seed)


def _seed_numba(numba: Any, seed: int, undo: ExitStack) -> None:
    """Compiled code has generators of its own. The public way to them takes a compilation."""
    helpers = numba._helperlib
    helpers.rnd_seed(helpers.rnd_get_np_state_ptr(), seed)
    helpers.rnd_seed(helpers.rnd_get_py_state_ptr(), seed)


# JAX is missing because it has no global generator.
FRAMEWORKS: dict[str, Callable[[Any, int, ExitStack], object]] = {
    "torch": _seed_torch,
    "tensorflow": lambda tensorflow, seed, undo: tensorflow.random.set_seed(seed),
    "keras": lambda keras, seed, undo: keras.utils.set_random_seed(seed),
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
        with _generators_kept():
            self.loader.exec_module(module)
            self.imported(sys.modules.get(module.__name__, module))
