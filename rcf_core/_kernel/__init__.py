"""The choice among the builds of the kernel, one for each instruction set."""

import os
from collections.abc import Callable
from importlib import import_module

from rcf_core._kernel.cpu import features
from rcf_core._kernel.instruction_sets import NEEDS

AVAILABLE = [name for name, needs in NEEDS.items() if features().issuperset(needs)]


def load(name: str) -> Callable[[int], object]:
    """One build's `kernel_for`, which gives the functions that suit a number of columns."""
    if name not in AVAILABLE:
        fault = "needs instructions that this CPU lacks" if name in NEEDS else "is unknown"
        raise ValueError(f"RCF_KERNEL={name} {fault}: unset it, or use {' or '.join(AVAILABLE)}")
    found: Callable[[int], object] = import_module(f"{__name__}.{name}").kernel_for
    return found


NAME = os.environ.get("RCF_KERNEL") or AVAILABLE[-1]
kernel_for = load(NAME)
