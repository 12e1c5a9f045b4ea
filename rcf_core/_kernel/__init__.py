"""The choice among the builds of the kernel, one for each instruction set."""

import os
from importlib import import_module

from rcf_core._kernel.cpu import features
from rcf_core._kernel.instruction_sets import NEEDS

AVAILABLE = [name for name, needs in NEEDS.items() if features().issuperset(needs)]


def calls(name: str) -> object:
    """The capsule of one build's functions."""
    if name not in AVAILABLE:
        fault = "needs instructions that this CPU lacks" if name in NEEDS else "is unknown"
        raise ValueError(f"RCF_KERNEL={name} {fault}: unset it, or use {' or '.join(AVAILABLE)}")
    return import_module(f"{__name__}.{name}").CALLS


NAME = os.environ.get("RCF_KERNEL") or AVAILABLE[-1]
CALLS = calls(NAME)
