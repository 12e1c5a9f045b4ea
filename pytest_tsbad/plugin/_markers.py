"""Reading a test's markers. Whatever is wrong in them is an error, never ignored."""

import re
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import dataclass, fields, replace
from datetime import timedelta
from difflib import get_close_matches
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pytest

from pytest_tsbad._base.errors import TsbadError, require_choice
from pytest_tsbad._base.series import Series, Train, check_train
from pytest_tsbad._gate.floor import Floor
from pytest_tsbad._gate.tolerance import Tolerance, honest
from pytest_tsbad.corpus._selection import Selection, dataset_names
from pytest_tsbad.metrics import METRICS
from pytest_tsbad.plugin._options import GATES
from pytest_tsbad.protocol import Protocol, metric_names, named_protocol

PROTOCOL_STEPS = ("split", "max_eval", "fit_on", "metrics", "window_rule")
ARGUMENTS = ("protocol", *PROTOCOL_STEPS, "dataset", "max_dim", "train", "transform", "causal")
DURATION = r"(\d+(\.\d+)? *(?!M\b)[A-Za-z]+ *)+"  # "M" may be a month


@dataclass(frozen=True)
class Markers:
    """What a test's markers say."""

    protocol: Protocol
    selection: Selection
    train: Train | None
    transform: Callable[[Series], Series] | None
    floors: tuple[Floor, ...]
    tolerance: Tolerance | None  # none without a baseline
    baseline_path: Path | None  # none for the usual place
    causal: bool | None
    chose_window_rule: bool  # if not, a baseline keeps the rule that it was saved under
    marks: list[pytest.Mark]  # those that it was read from


def own_marks(item: pytest.Item) -> list[pytest.Mark]:
    """Nearest first. The bare `tsb_ad` that every corpus item gets says nothing."""
    return [
        mark
        for mark in item.iter_markers()
        if mark.name in GATES or (mark.name == "tsb_ad" and (mark.args or mark.kwargs))
    ]


def read_markers(item: pytest.Item, lags: int) -> Markers:
    _refuse_misspelt(item)
    marks = own_marks(item)
    for mark in marks:
        if mark.args:
            raise TsbadError(f"{mark.name} takes keyword arguments only, such as auc_roc=0.7")
    given = _merged(item, "tsb_ad", ARGUMENTS)
    protocol = given.get("protocol", "frozen")
    if not isinstance(protocol, Protocol):
        protocol = named_protocol(protocol, lags)
    protocol = replace(protocol, **{step: given[step] for step in PROTOCOL_STEPS if step in given})

    floors = [
        floor
        for mark in reversed(marks)
        if mark.name == "tsb_ad_floor"
        for floor in _floors(protocol, **mark.kwargs)
    ]
    tolerance = path = None
    if item.get_closest_marker("tsb_ad_baseline"):
        settings = _merged(item, "tsb_ad_baseline", ["path", *(f.name for f in fields(Tolerance))])
        if "path" in settings:
            path = item.path.parent / Path(str(settings.pop("path"))).expanduser()
        compared = settings.pop("metrics", honest(protocol.measured))
        tolerance = Tolerance(metric_names(compared), **settings)
    # Whatever is judged is measured.
    judged = [*(floor.metric for floor in floors), *(tolerance.metrics if tolerance else ())]
    protocol = replace(protocol, metrics=(*protocol.measured, *judged))

    transform, train = given.get("transform"), given.get("train")
    if transform is not None and not callable(transform):
        raise TsbadError(f"transform={transform!r} must be a function from series to series")
    if train is not None:
        check_train(train)
    selection = Selection(
        dataset_names(given.get("dataset")), given.get("max_dim"), "split" in given
    )
    causal = given.get("causal")
    if not isinstance(causal, bool | None):
        raise TsbadError(f"causal={causal!r} must be True or False")
    return Markers(
        protocol,
        selection,
        train,
        transform,
        tuple(floors),
        tolerance,
        path,
        causal=True if causal is None and protocol.fit_on == "stream" else causal,
        chose_window_rule="window_rule" in given or protocol.window_rule != "current",
        marks=marks,
    )


def _refuse_misspelt(item: pytest.Item) -> None:
    """pytest only warns of an unknown marker, and the test would then pass with no gate."""
    known = {re.split(r"[:(]", line)[0].strip() for line in item.config.getini("markers")}
    for mark in item.iter_markers():
        if mark.name not in known and (
            meant := get_close_matches(mark.name.lower(), ["tsb_ad", *GATES], 1, 0.75)
        ):
            raise TsbadError(f"there is no marker {mark.name}: did you mean {meant[0]}?")


def describe(markers: Markers) -> str | None:
    """What is done to each series, in the same words on every run."""
    steps = [f"train={markers.train}"] if markers.train is not None else []
    return ", ".join(steps + ([_described(markers.transform)] if markers.transform else [])) or None


def _described(value: object) -> str:
    if isinstance(value, partial):
        keywords = (f"{name}={_described(given)}" for name, given in sorted(value.keywords.items()))
        return f"{_described(value.func)}({', '.join([*map(_described, value.args), *keywords])})"
    if hasattr(value, "__name__"):
        return str(value.__name__)
    # The default repr holds an address, which changes with every run.
    return type(value).__name__ if " at 0x" in repr(value) else repr(value)


def _merged(item: pytest.Item, marker: str, known: Collection[str]) -> dict[str, Any]:
    """The marker's arguments: a parameter's beat the function's, which beat the class's."""
    merged: dict[str, Any] = {}
    for node in item.listchain():
        # pytest lists a function's own marks first, and its parameters' after them.
        for mark in node.own_markers:
            if mark.name == marker:
                merged.update(mark.kwargs)
    for name in merged:
        require_choice(f"{marker} argument", name, tuple(known))
    return {name: value for name, value in merged.items() if value is not None}


def _floors(
    protocol: Protocol,
    /,
    dataset: object = None,
    average: Any = None,
    min_files: int = 1,
    **bounds: object,
) -> list[Floor]:
    if not bounds:
        raise TsbadError("tsb_ad_floor names no metric: write, say, tsb_ad_floor(auc_roc=0.7)")
    how, datasets = average or protocol.average, dataset_names(dataset)
    return [
        Floor(metric, _bound(metric, value), how, datasets, min_files)
        for metric, value in bounds.items()
    ]


def _bound(metric: str, value: Any) -> Any:
    """A length of time in seconds. Any other bound stays as it is, for `Floor` to check."""
    if metric not in METRICS or not METRICS[metric].in_seconds:
        return value
    # A bare number might be meant as seconds, minutes or rows.
    if isinstance(value, timedelta | np.timedelta64) or re.fullmatch(DURATION, str(value).strip()):
        import pandas as pd

        with suppress(ValueError):
            return pd.Timedelta(value.lower() if isinstance(value, str) else value).total_seconds()
    raise TsbadError(f'{metric}={value!r} must be a length of time, such as "90s", "10min" or "2h"')
