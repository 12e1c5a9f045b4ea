"""A fresh, seeded copy of a user's detector for each call, of the very class that they gave."""

from __future__ import annotations

import inspect
from contextlib import suppress
from copy import deepcopy
from numbers import Integral
from typing import Any

import numpy as np

from rcf_core import RandomCutForest

SEED_NAMES = ("random_state", "seed", "random_seed")


def library_of(cls: type) -> str:
    return cls.__module__.partition(".")[0]


def overrides(model: object, method: str, library: str) -> bool:
    """Whether a subclass, or the object itself, replaces a method that `library` implements."""
    if method in vars(model):
        return True
    owners = [cls for cls in type(model).__mro__ if method in vars(cls)]
    stock = [vars(cls)[method] for cls in owners if library_of(cls) == library]
    implemented = any(not getattr(one, "__isabstractmethod__", False) for one in stock)
    return implemented and library_of(owners[0]) != library


def seed_is_unset(model: object, name: str, value: object) -> bool:
    """A seed at its class's default, such as PyOD's 42, would make all the run's seeds one."""
    if name not in SEED_NAMES:
        return False
    for cls in type(model).__mro__:
        if isinstance(value, Integral) and (parameter := _parameters(cls).get(name)):
            return bool(value == parameter.default)
    return value is None


def _parameters(cls: type) -> dict[str, inspect.Parameter]:
    """Those of the constructor, without `self`."""
    constructor = inspect.getattr_static(cls, "__init__")
    if constructor is object.__init__:
        return {}
    return dict([*inspect.signature(constructor).parameters.items()][1:])


def _arguments(model: object, known: dict[str, object]) -> dict[str, object] | None:
    """What `model` was built with, if it keeps every argument under the argument's name."""
    attributes = getattr(model, "__dict__", {})
    if any(inspect.isfunction(getattr(type(model), name, None)) for name in attributes):
        return None  # a method was replaced on this one object, and a new one would lack that
    arguments = {}
    for name, parameter in _parameters(type(model)).items():
        named = parameter.kind in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY)
        if not named or not (name in known or hasattr(model, name)):
            return None
        arguments[name] = known[name] if name in known else getattr(model, name)
    return arguments


def _deep_copy(value: Any) -> Any:
    """NumPy's global generator stays shared, so that it still follows the run's seed."""
    generator = np.random.mtrand._rand
    return deepcopy(value, {id(generator): generator})


def _new_seeds(model: object, seed: int) -> dict[str, int]:
    names = (name for name in SEED_NAMES if hasattr(model, name))
    return {name: seed for name in names if seed_is_unset(model, name, getattr(model, name))}


def copy_stream(model: Any, seed: int) -> Any:
    """A user's streaming object may hold loaded weights, so it is rebuilt only to take a seed."""
    return copy_object(model, seed) if _new_seeds(model, seed) else _deep_copy(model)


def copy_object(model: Any, seed: int, **known: object) -> Any:
    """For a class with no `clone`. `known` has the arguments that it keeps under other names.

    It is built anew where that is possible, since many constructors draw random numbers.
    """
    seeds = _new_seeds(model, seed)
    if (arguments := _arguments(model, known)) is not None:
        # An attribute may only share its name with an argument, as in `self.window = deque(...)`.
        # Then the constructor fails, or the attribute comes out changed.
        with suppress(Exception):
            given = {name: seeds.get(name, _deep_copy(one)) for name, one in arguments.items()}
            copy = type(model)(**given)
            if all(_same(getattr(copy, name), given[name]) for name in given.keys() - known):
                return copy
    copy = _deep_copy(model)
    vars(copy).update(seeds)
    return copy


def _same(one: Any, other: Any) -> bool:
    return one is other or np.array_equal(one, other)


def copy_estimator(estimator: Any, seed: int) -> Any:
    """For the libraries that follow scikit-learn's conventions. Seeds go in at any depth."""
    from sklearn.base import clone

    if _arguments(estimator, {}) is None:  # `clone` would drop what came in as **kwargs
        return copy_object(estimator, seed)
    model = clone(estimator)
    parameters = model.get_params(deep=True)
    seeds = {}
    for path, value in parameters.items():
        owner, _, name = path.rpartition("__")
        if seed_is_unset(parameters.get(owner, model), name, value):
            seeds[path] = seed
    if not seeds:
        return model
    model.set_params(**seeds)
    return clone(model)  # through the constructors, which is where some use their seed


def copy_river(estimator: Any, seed: int) -> Any:
    from river.base import Estimator
    from river.compose import Pipeline, TransformerUnion

    if isinstance(estimator, Pipeline):
        parts = estimator.steps
    elif isinstance(estimator, TransformerUnion):
        parts = estimator.transformers
    elif library_of(type(estimator)) != "river" and _arguments(estimator, {}) is None:
        return copy_object(estimator, seed)
    else:
        names = _parameters(type(estimator))
        parts = {name: getattr(estimator, name) for name in names if hasattr(estimator, name)}
    changes = {}
    for name, part in parts.items():
        if isinstance(part, Estimator):
            changes[name] = copy_river(part, seed)
        elif seed_is_unset(estimator, name, part):
            changes[name] = seed
    return estimator.clone(changes)


def copy_forest(forest: RandomCutForest, seed: int) -> RandomCutForest:
    """An empty forest, with whatever a subclass has added. Its constructor may take anything."""
    options = RandomCutForest.get_params(forest)
    if seed_is_unset(forest, "seed", options["seed"]):
        options["seed"] = seed
    copy = object.__new__(type(forest))
    RandomCutForest.__init__(copy, **options)
    added = {name: value for name, value in vars(forest).items() if name not in vars(copy)}
    vars(copy).update(deepcopy(added, {id(forest): copy}))
    return copy
