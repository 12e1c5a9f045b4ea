"""`help()` and an editor show each public function's arguments."""

import inspect
import re
from dataclasses import is_dataclass

import pytest

import pytest_tsbad
import rcf_core
import rcf_core.sklearn
from pytest_tsbad import checks, corpus, detectors, metrics, transforms
from pytest_tsbad._runner.run import Run
from pytest_tsbad.corpus._options import Options

MODULES = (checks, corpus, detectors, metrics, transforms, rcf_core, rcf_core.sklearn)
EXPORTED = {
    **{f"{one.__name__}.{name}": getattr(one, name) for one in MODULES for name in one.__all__},
    **{
        name: getattr(pytest_tsbad, name)
        for name in ("csv_series", "frame_series", "run", "Evaluator", "Protocol", "Series")
    },
    "Run": Run,
}
del EXPORTED["pytest_tsbad.detectors.Job"]  # the manual does not show it


def public_functions():
    """Functions, constructors and methods. A dataclass has comments on its fields instead."""
    for name, exported in EXPORTED.items():
        if inspect.isfunction(exported):
            yield name, exported
        elif inspect.isclass(exported):
            if not is_dataclass(exported) and exported not in (pytest_tsbad.Evaluator, Run):
                yield name, exported  # those two are handed to the user, who never makes one
            for short, method in inspect.getmembers(exported):
                function = getattr(method, "__func__", method)  # of a class method
                if not inspect.isfunction(function) or short.startswith("_"):
                    continue
                if function.__module__.startswith(("pytest_tsbad", "rcf_core")):
                    yield f"{name}.{short}", method


def test_every_argument_is_in_the_signature_and_the_docstring():
    functions, faults = dict(public_functions()), []
    assert {"csv_series", "rcf_core.StreamDetector", "rcf_core.StreamDetector.load"} < {*functions}
    for name, function in functions.items():
        words = {"self", *re.findall(r"\w+", function.__doc__ or "")}
        for argument in inspect.signature(function).parameters.values():
            if argument.kind in (argument.VAR_KEYWORD, argument.VAR_POSITIONAL):
                faults.append(f"{name} hides arguments in {argument}")
            elif argument.name not in words:
                faults.append(f"{name} does not describe {argument.name}")
    assert faults == []


def defaults(function):
    return {name: one.default for name, one in inspect.signature(function).parameters.items()}


@pytest.mark.parametrize(
    "function", [pytest_tsbad.frame_series, corpus.csv_corpus, corpus.frame_corpus]
)
def test_own_data_takes_the_same_options_everywhere(function):
    expected = {name: defaults(pytest_tsbad.csv_series)[name] for name in Options._fields}
    assert expected.items() <= defaults(function).items()


def test_rcf_has_the_arguments_and_defaults_of_the_forest():
    assert defaults(detectors.rcf) == {"scorer": "score", **defaults(rcf_core.RandomCutForest)}
