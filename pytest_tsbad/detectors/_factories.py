"""A factory makes a new detector for each call: a class, or a function that needs no data."""

from __future__ import annotations

import inspect
from functools import partial
from typing import Any

from pytest_tsbad._base.errors import TsbadError
from pytest_tsbad._base.seeds import globally_seeded
from pytest_tsbad.detectors._copies import SEED_NAMES


def is_factory(detector: Any) -> bool:
    called = detector.func if isinstance(detector, partial) else detector
    if inspect.isclass(called):
        return True
    if not inspect.isroutine(called):
        return False
    parameters = _signature(detector).parameters
    if {"train", "test"} <= parameters.keys():  # even if they have defaults
        return False
    return not any(
        name not in SEED_NAMES
        and parameter.default is parameter.empty
        and parameter.kind not in (parameter.KEYWORD_ONLY, parameter.VAR_KEYWORD)
        for name, parameter in parameters.items()
    )


def make(factory: Any, seed: int) -> object:
    """Call it under the seed, which it also gets as an argument if it has one that is free."""
    signature = _signature(factory)
    given = factory.keywords if isinstance(factory, partial) else {}
    seeds = {
        name: seed
        for name, parameter in signature.parameters.items()
        if name in SEED_NAMES
        and parameter.kind != parameter.VAR_KEYWORD
        and given.get(name) is None
    }
    try:
        signature.bind(**seeds)
    except TypeError as error:
        raise TsbadError(
            f"{getattr(factory, '__name__', factory)} cannot make a detector: {error}. "
            "Give it its arguments with functools.partial"
        ) from None
    with globally_seeded(seed):  # a neural net draws its weights when it is made
        return factory(**seeds)


def _signature(function: Any) -> inspect.Signature:
    try:
        return inspect.signature(function)
    except ValueError:  # compiled code need not have one, and then it may take anything
        return inspect.signature(lambda *arguments: None)
