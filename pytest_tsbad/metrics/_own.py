"""Metrics of the user's own, and their descriptions for a process that lacks their code."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, fields
from functools import partial
from typing import Any, TypeVar, get_args, overload

import numpy as np

from pytest_tsbad._base.errors import TsbadError, require_choice, require_number
from pytest_tsbad.metrics._catalog import BUILT_IN, METRICS, Metric, Pool, _Job

F = TypeVar("F", bound=Callable[..., object])
Description = dict[str, Any]  # the keywords of `register`

KEYWORDS = [one.name for one in fields(Metric) if one.name not in ("_measure", "official", "own")]
# A figure stands beside these in a stored file's entry, in `to_frame()` or in a floor's marker.
RESERVED = {
    *("alarms", "alerts", "chance", "chance_spread", "constant", "cost", "counted", "data"),
    *("dataset", "digest", "dims", "figures", "fingerprint", "left_out", "look_ahead", "metrics"),
    *("positives", "reruns", "rows", "scores", "seconds", "sketch", "trace", "transform_checksum"),
    *("weights", "file", "error", "average", "min_files", "detector", "held", "probes", "best"),
}
UNLISTED = {"false_alarms_per_day", "pa_k_f1"}  # built in, but only as functions


@overload
def register(function: F) -> F: ...
@overload
def register(
    *,
    title: str | None = None,
    lower_is_better: bool = False,
    bounded: bool = False,
    pointwise: bool = False,
    needs_threshold: bool = False,
    needs_window: bool = False,
    needs_times: bool = False,
    pooled_by: Pool = "positives",
    in_seconds: bool = False,
    flatters_chance: bool = False,
) -> Callable[[F], F]: ...
def register(
    function: F | None = None,
    *,
    title: str | None = None,
    lower_is_better: bool = False,
    bounded: bool = False,
    pointwise: bool = False,
    needs_threshold: bool = False,
    needs_window: bool = False,
    needs_times: bool = False,
    pooled_by: Pool = "positives",
    in_seconds: bool = False,
    flatters_chance: bool = False,
) -> F | Callable[[F], F]:
    """A decorator that makes `function(labels, scores)` a metric under its own name.

    `title` is its heading, by default that name. It may give any finite number, or one from 0 to 1
    if it is `bounded`. Higher is better, unless `lower_is_better`. A `pointwise` metric may run
    under `max_eval`. With `needs_threshold`, `needs_window` and `needs_times`, the function also
    gets `threshold=`, `window=` and `times=`. `pooled_by` gives a file its weight in an aggregate.
    `in_seconds` marks a length of time, and `flatters_chance` a metric that no gate may rest on.
    """

    def add(function: F) -> F:
        name = getattr(function, "__name__", "")
        description = {
            "title": name if title is None else title,
            "lower_is_better": lower_is_better,
            "bounded": bounded,
            "pointwise": pointwise,
            "needs_threshold": needs_threshold,
            "needs_window": needs_window,
            "needs_times": needs_times,
            "pooled_by": pooled_by,
            "in_seconds": in_seconds,
            "flatters_chance": flatters_chance,
        }
        _check(name, description)
        wanted = [one for one in ("threshold", "window", "times") if description[f"needs_{one}"]]
        try:
            inspect.signature(function).bind("labels", "scores", **dict.fromkeys(wanted))
        except TypeError as error:
            call = ", ".join(["labels", "scores", *(f"{one}=" for one in wanted)])
            raise TsbadError(f"the metric cannot be called as {name}({call}): {error}") from None
        # A notebook's cell or a module may run again, but two modules must not share a name.
        if (earlier := _function(name)) and _home(earlier) != _home(function):
            raise TsbadError(f"{_home(earlier)} has already registered {name}: rename one of them")
        METRICS[name] = _metric(_Measure(name, function, tuple(wanted)), description)
        return function

    return add if function is None else add(function)


def registered(names: Iterable[str]) -> dict[str, Metric]:
    """Those of the named metrics that are the user's own."""
    return {name: METRICS[name] for name in names if METRICS[name].own}


def describe(names: Iterable[str]) -> dict[str, Description]:
    """All that judging and reporting need to know of the user's own among these metrics."""
    return {
        name: {keyword: getattr(metric, keyword) for keyword in KEYWORDS}
        for name, metric in registered(names).items()
    }


def learn(descriptions: Mapping[str, Description], *, current: bool) -> None:
    """Enter described metrics in `METRICS`, so that their figures can be judged and shown.

    A registered function stays. Another description gives way only to a `current` one.
    """
    for name, description in descriptions.items():
        _check(name, description)
        if name not in METRICS or (current and not _function(name)):
            METRICS[name] = _metric(partial(_refuse, name), description)


@dataclass(frozen=True)
class _Measure:
    name: str
    function: Callable[..., object]
    wanted: tuple[str, ...]  # its keywords

    def __call__(self, job: _Job) -> float:
        keywords = {keyword: getattr(job, keyword) for keyword in self.wanted}
        # Copies, so that a function which sorts them in place spoils no other metric.
        value: Any = self.function(job.labels.astype(np.int64), job.scores.copy(), **keywords)
        metric = METRICS[self.name]
        require_number(f"the metric {self.name}", value, metric.least, metric.most)
        return float(value)


def _refuse(name: str, job: _Job) -> float:
    raise TsbadError(f"{name} is known only from a stored file: import the code that registers it")


def _metric(measure: Callable[[_Job], float], description: Description) -> Metric:
    return Metric(_measure=measure, own=True, **description)


def _function(name: str) -> Callable[..., object] | None:
    if name in METRICS and isinstance(measure := METRICS[name]._measure, _Measure):
        return measure.function
    return None


def _home(function: Callable[..., object]) -> str:
    """Its file, since every conftest.py may have the same module name. A notebook has none."""
    module = getattr(inspect.unwrap(function), "__globals__", {})
    return str(module.get("__file__", function.__module__))


def _check(name: str, description: Description) -> None:
    if not name.isidentifier():
        raise TsbadError("a metric takes its function's name, so write the function with def")
    if name in BUILT_IN or name in UNLISTED:
        raise TsbadError(f"{name} is a built-in metric: give yours another name")
    if name in RESERVED:
        raise TsbadError(f"results have their own use for {name!r}: give the metric another name")
    if description.keys() != set(KEYWORDS):
        raise TsbadError(f"the description of {name} must have just {', '.join(KEYWORDS)}")
    for keyword, value in description.items():
        if keyword == "pooled_by":
            require_choice(keyword, value, get_args(Pool))
        elif keyword == "title":
            if not isinstance(value, str) or not value.strip() or not value.isprintable():
                raise TsbadError(f"{name}: title={value!r} must be a line of text")
        elif not isinstance(value, bool):
            raise TsbadError(f"{name}: {keyword}={value!r} must be True or False")
    if description["pooled_by"] == "normal days" and not description["needs_times"]:
        raise TsbadError(f'{name}: pooled_by="normal days" takes needs_times=True')
