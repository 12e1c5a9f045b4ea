"""Looking into a user's model. A library is recognised by its modules, so none is imported."""

from __future__ import annotations

import inspect
from collections.abc import Iterator, Mapping
from typing import Any


def library_of(cls: type) -> str:
    return cls.__module__.partition(".")[0]


def classes_of(model: object) -> set[tuple[str, str]]:
    """The library and the name of its class, and of each base class."""
    return {(library_of(cls), cls.__name__) for cls in type(model).__mro__}


def libraries_of(model: object) -> set[str]:
    return {library for library, _ in classes_of(model)}


def name_of(model: object) -> str:
    return type(model).__name__


def overrides(model: object, method: str, library: str) -> bool:
    """Whether a subclass, or the object itself, replaces a method that `library` implements."""
    if method in vars(model):
        return True
    owners = [cls for cls in type(model).__mro__ if method in vars(cls)]
    stock = [vars(cls)[method] for cls in owners if library_of(cls) == library]
    implemented = any(not getattr(one, "__isabstractmethod__", False) for one in stock)
    return implemented and library_of(owners[0]) != library


def parameters_of(cls: type) -> dict[str, inspect.Parameter]:
    """Those of the constructor, without `self`."""
    constructor = inspect.getattr_static(cls, "__init__")
    if constructor is object.__init__:
        return {}
    return dict([*inspect.signature(constructor).parameters.items()][1:])


def parts_of(model: object) -> Iterator[Any]:
    """The model, and the estimators among its arguments at any depth, such as its steps."""
    yield model
    if _is_estimator(model):
        for name in parameters_of(type(model)):
            yield from _parts_in(getattr(model, name, None))


def _parts_in(argument: object) -> Iterator[Any]:
    if _is_estimator(argument):
        yield from parts_of(argument)
    elif isinstance(argument, Mapping):
        yield from _parts_in(list(argument.values()))
    elif isinstance(argument, list | tuple):
        for one in argument:
            yield from _parts_in(one)


def _is_estimator(value: object) -> bool:
    """Both scikit-learn's and River's keep each argument in an attribute of its name."""
    return hasattr(type(value), "get_params") or hasattr(type(value), "_get_params")
