"""Getting a series' scores: from a detector, or from whoever made them."""

from __future__ import annotations

import math
import time
import warnings
from contextlib import nullcontext
from dataclasses import dataclass, replace
from operator import length_hint
from typing import TYPE_CHECKING

from pytest_tsbad import detectors, metrics
from pytest_tsbad._base.errors import TsbadError
from pytest_tsbad._base.seeds import globally_seeded
from pytest_tsbad._base.series import Data, Series
from pytest_tsbad._engine.alerts import are_alarms
from pytest_tsbad._engine.cost import Cost, CostMeter
from pytest_tsbad._engine.lookahead import LookAhead, find_look_ahead
from pytest_tsbad.detectors._job import Source
from pytest_tsbad.protocol import Protocol
from rcf_core import shingle

if TYPE_CHECKING:
    from pytest_tsbad._base.series import Floats

MOST_PROBED_ROWS = 200_000  # of the test rows, in the experiment on look-ahead
WARM_UP_ROWS = 500  # of the train rows, and again of the test rows


@dataclass(frozen=True)
class Scores:
    """What a detector gave, before any smoothing."""

    test: Floats  # one for each scored row
    train: Floats | None = None  # of the normal train rows on which a threshold is chosen
    seconds: float | None = None
    cost: Cost | None = None
    thresholded: Floats | None = None  # as `test`, if another model gave `train`: from that one


def scored_rows(protocol: Protocol, series: Series) -> slice:
    """The rows of the series that get a score."""
    first = protocol.lags - 1
    if series.train_end <= first:
        raise TsbadError(
            f"{series.name}: {series.train_end} train rows are too few for {protocol.lags} lags"
        )
    start, stop = first if protocol.score_train else series.train_end, len(series.labels)
    step = math.ceil((stop - start) / protocol.max_eval) if protocol.max_eval else 1
    return slice(start, stop, step)


def detect(
    protocol: Protocol, series: Series, detector: object, seed: int, *, metered: bool = False
) -> Scores:
    """Run the seeded detector on arrays of its own. `metered` adds its CPU time and memory."""
    scored, first = scored_rows(protocol, series), protocol.lags - 1
    require_times(protocol, series)  # before a slow detector has run
    values = shingle(series.values, protocol.lags) if first else series.values
    fit_on_all = protocol.fit_on == "all"

    def job(train_end: int, start: int) -> detectors.Job:
        """To fit on the series' rows before `train_end`, and score those from `start` on."""
        test_rows = slice(start - first, scored.stop - first, scored.step)
        source = Source(series.data, slice(None if fit_on_all else train_end), slice(start, None))
        return detectors.Job.from_rows(
            values,
            train_end - first,
            test_rows,
            seed,
            protocol.fit_on,
            protocol.standardize,
            source,
        )

    def run(job: detectors.Job, metered: bool) -> Scores:
        with globally_seeded(seed), CostMeter() if metered else nullcontext() as meter:
            started = time.perf_counter()
            test = detectors.run(detector, job)
            seconds = time.perf_counter() - started
        return Scores(test, None, seconds, meter.cost if meter else None)

    scores = run(job(series.train_end, scored.start), metered)
    if not protocol.needs_train_scores or are_alarms(scores.test):
        return scores

    # A model scores the rows that it was fitted on too low. So a second one is fitted on the first
    # half of the train rows, and gives both the threshold and the scores that are held against it.
    # The other metrics keep the first model. With `fit_on="all"`, every row is seen alike.
    held_out = (series.train_end - first) // (1 if fit_on_all else 2) // scored.step
    held = slice(series.train_end - held_out * scored.step, series.train_end, scored.step)
    start = min(held.start, scored.start)
    try:
        again = run(job(series.train_end if fit_on_all else held.start, start), False).test
    except Exception as error:
        raise TsbadError(
            f"{series.name}: to choose a threshold, the detector was run again to score the last "
            f"{held_out} train rows as well, and failed with {type(error).__name__}: {error}. "
            "Give it more train rows, or set the protocol's threshold"
        ) from error
    train = again[held.start - start :][:held_out][series.labels[held] == 0]
    return replace(scores, train=train, thresholded=again[-len(scores.test) :])


def warm_up(protocol: Protocol, series: Series, detector: object, seed: int) -> None:
    """A small call, so that imports and compilation fall outside the one that is metered."""
    test_only = replace(protocol, metrics=("auc_roc",))
    start = max(0, series.train_end - WARM_UP_ROWS)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            detect(test_only, _part(series, start, series.train_end + WARM_UP_ROWS), detector, seed)
    except Exception:  # it needs more rows. If the fault is another, they will show it
        detect(test_only, series, detector, seed)


def _part(series: Series, start: int, stop: int) -> Series:
    """Some rows around the end of the train split."""
    values, labels = series.values[start:stop], series.labels[start:stop]
    times = None if series.times is None else series.times[start:stop]
    train_end = series.train_end - start
    return series.with_data(Data(series.columns, values, labels, train_end, times, series.timezone))


def look_ahead(
    protocol: Protocol, series: Series, detector: object, seed: int, scores: Scores
) -> LookAhead:
    """Whether the `scores` that `detect` gave depend on later rows. It takes a few more calls."""
    test_only = replace(protocol, metrics=("auc_roc",))
    if len(series.labels) > (stop := series.train_end + MOST_PROBED_ROWS):
        series = _part(series, 0, stop)
        scores = detect(test_only, series, detector, seed)

    def score(values: Floats) -> Floats:
        changed = series.with_data(replace(series.data, values=values))
        return detect(test_only, changed, detector, seed).test

    rows = range(len(series.labels))[scored_rows(protocol, series)]
    return find_look_ahead(score, series.values, rows, scores.test, series.train_end)


def accept(
    protocol: Protocol, series: Series, scores: object, train_scores: object = None
) -> Scores:
    """Check scores that were made elsewhere. Under `max_eval` they may be thinned or not.

    `train_scores` are those of the last train rows, or of all.
    """
    scored = scored_rows(protocol, series)
    every_row = range(scored.start, scored.stop)
    counted = every_row[:: scored.step]
    if length_hint(scores) == len(counted):
        test = detectors.check_scores(scores, len(counted))
    else:
        test = detectors.check_scores(scores, len(every_row))[:: scored.step]
    train_rows = series.train_end - protocol.lags + 1
    if train_scores is not None:
        given = min(length_hint(train_scores), train_rows) or train_rows
        try:
            train = detectors.check_scores(train_scores, given)
        except TsbadError as error:
            raise TsbadError(f"train_scores: {error}".replace("test row", "train row")) from None
    elif protocol.score_train:
        train = test[:train_rows]
    else:
        return Scores(test)
    return Scores(test, train[series.labels[: series.train_end][-len(train) :] == 0])


def require_times(protocol: Protocol, series: Series) -> None:
    timed = [name for name in protocol.measured if metrics.METRICS[name].needs_times]
    if timed and series.times is None:
        raise TsbadError(
            f"{series.name} has no column of dates and times, which {timed[0]} needs. "
            "false_alarm_rate and detection_delay count in rows instead"
        )
