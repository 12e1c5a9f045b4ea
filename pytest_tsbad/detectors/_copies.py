"""A seeded copy of a user's model for each call: its library's clone, or else a deep copy."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from copy import deepcopy
from itertools import zip_longest
from numbers import Integral, Number
from typing import Any, NamedTuple

import numpy as np

from pytest_tsbad._base.errors import TsbadError
from pytest_tsbad._base.seeds import globally_seeded
from pytest_tsbad.detectors._job import Job
from pytest_tsbad.detectors._models import (
    classes_of,
    libraries_of,
    library_of,
    name_of,
    parameters_of,
    parts_of,
)
from rcf_core import RandomCutForest

SEED_NAMES = ("random_state", "seed", "random_seed")
# These draw nothing before they learn, as is the rule for whatever has `set_params`.
DRAW_LATER = {
    ("rcf_core", "StreamDetector"),
    *(("pysad", name) for name in ("KitNet", "LODA", "RobustRandomCutForest")),
}
CLONING_LIBRARIES = {"aeon", "pyod", "river", "sklearn", "sktime"}


class Part(NamedTuple):
    """A model, or an estimator inside it, beside its clone."""

    model: Any
    clone: Any  # None if there is none
    lost: set[str]  # the attributes and arguments that a clone would not have
    drawn: set[str]  # the attributes in which two clones differ


def trained(model: Any, job: Job, rows: object = None, **options: object) -> Any:
    """The model that is to score the job: a copy, fitted on `rows` or else on the train rows."""
    if job.origin == "fitted":
        return model
    copy = unfitted_copy(model, job)
    copy.fit(job.train if rows is None else rows, **options)
    return copy


def unfitted_copy(model: Any, job: Job) -> Any:
    """A copy for a `fit` that starts afresh, which would throw away what a model has learned."""
    parts = _compare_with_clones(model, job.seed)
    for part in parts:
        if _is_fitted(part):
            raise TsbadError(
                f"{name_of(part.model)} is already fitted, and fitting it on each series would "
                "throw that away. To score with it as it is, pass detectors.fitted(model). To have "
                "it fitted on each series, pass one that is not fitted"
            )
    return _copy(model, parts, job)


def seeded_copy(model: Any, job: Job) -> Any:
    """A copy that holds all that the model does, with the job's seed in each that is unset."""
    return _copy(model, _compare_with_clones(model, job.seed), job)


def _copy(model: Any, parts: list[Part], job: Job) -> Any:
    clones_well = all(part.clone is not None and not part.lost for part in parts)
    if not clones_well and job.origin != "factory":
        for part in parts:
            unset = next(_unset_seeds(part.model, job.seed), None)
            if unset and not _draws_later(part):
                raise _needs_factory(
                    model,
                    f"{name_of(part.model)}'s {unset} is unset, and a copy cannot take the run's, "
                    "since the constructor may already have drawn its random numbers",
                )
    copy = _deep_copy(model, job)
    for one in parts_of(copy):
        for name in _unset_seeds(one, job.seed):
            if isinstance(one, RandomCutForest):
                RandomCutForest.set_params(one, seed=job.seed)
            else:
                setattr(one, name, job.seed)
    clone = _clone(copy) if clones_well else None  # some use their seed in the constructor
    return copy if clone is None else clone


def _needs_factory(model: object, cause: str) -> TsbadError:
    name = name_of(model)
    return TsbadError(
        f"{cause}. Pass a factory, which is called under the run's seed: the class {name}, "
        f"functools.partial({name}, ...), or a function such as `lambda seed: {name}(...)`"
    )


def _deep_copy(model: Any, job: Job) -> Any:
    generator = np.random.mtrand._rand  # it stays shared, so that it still follows the run's seed
    try:
        return deepcopy(model, {id(generator): generator})
    except Exception as error:
        if job.origin == "factory":
            return model
        raise _needs_factory(model, f"{name_of(model)} cannot be copied ({error})") from error


def _clone(model: Any) -> Any:
    """A new model from the same arguments. None if its library has no clone, or that fails."""
    libraries = libraries_of(model)
    try:
        if libraries & {"river", "sktime"}:
            return model.clone()
        if "sklearn" in libraries:
            from sklearn.base import clone

            return clone(model)
    except Exception:  # a subclass need not keep to its library's rules
        return None
    return None


def _compare_with_clones(model: Any, seed: int) -> list[Part]:
    with globally_seeded(seed):  # which undoes what a constructor does to the generators
        clones = _clone(model), _clone(model)
    parts = []
    for part, twin, other in zip_longest(parts_of(model), *map(parts_of, clones)):
        lost, drawn = _differences(part, twin), _differences(twin, other)
        if library_of(type(part)) in CLONING_LIBRARIES:
            lost -= drawn  # in a user's own class, these may be weights that were loaded
        for name, parameter in parameters_of(type(part)).items():
            if parameter.kind is parameter.VAR_KEYWORD or not hasattr(part, name):
                lost.add(name)
        parts.append(Part(part, twin, lost, drawn))
    return parts


def _differences(model: object, twin: object) -> set[str]:
    own, twins = getattr(model, "__dict__", {}), getattr(twin, "__dict__", {})
    names = own.keys() - {"_config_dynamic"}  # sktime's clone spells out the defaults there
    return {
        name for name in names if name not in twins or _outline(own[name]) != _outline(twins[name])
    }


def _outline(value: object) -> object:
    """Plain data in full, and of other objects as much as is the same in any two new ones."""
    if isinstance(value, Number | str):
        return repr(value)  # so that NaN equals NaN
    if isinstance(value, np.ndarray):
        return value.tobytes()
    if isinstance(value, list | tuple):
        return [_outline(one) for one in value]
    if isinstance(value, dict):
        return {key: _outline(one) for key, one in value.items()}
    if isinstance(value, Collection) and not hasattr(value, "shape"):
        return len(value)
    return type(value)


def _is_fitted(part: Part) -> bool:
    model, libraries = part.model, libraries_of(part.model)
    if isinstance(model, RandomCutForest):
        return model.rows_seen > 0
    if libraries & {"aeon", "sktime"}:
        return bool(part.lost and getattr(model, "is_fitted", False))
    # One that has nothing to learn says so of its clone too.
    asks = hasattr(part.clone, "__sklearn_is_fitted__") and part.lost
    if asks and model.__sklearn_is_fitted__() and not part.clone.__sklearn_is_fitted__():
        return True
    if libraries & {"pyod", "TSB_AD"}:
        marks = part.lost & {"decision_scores_"}
    else:  # scikit-learn's rule, without those that the constructor sets
        marks = {name for name in part.lost if name.endswith("_") and not name.startswith("_")}
    return any(getattr(model, name, None) is not None for name in marks)


def _draws_later(part: Part) -> bool:
    promised = hasattr(part.model, "set_params") or classes_of(part.model) & DRAW_LATER
    return bool(promised) and not part.drawn


def _unset_seeds(part: object, seed: int) -> Iterator[str]:
    """A seed at its class's default, such as PyOD's 42, would make all the run's seeds one."""
    for name in SEED_NAMES:
        value = getattr(part, name, seed)
        if value is None:
            yield name
        elif isinstance(value, Integral) and int(value) != seed:
            constructors = map(parameters_of, type(part).__mro__)
            defaults = [one[name].default for one in constructors if name in one]
            if defaults and value == defaults[0]:
                yield name
