"""From a series and a detector to one file's result. pytest, `run` and `tsbad` all come this way.

`detect` runs a detector, or `accept` takes scores that were made elsewhere. `measure` follows.
"""

from __future__ import annotations

import math
import time
from collections.abc import Iterable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field, fields, replace
from operator import length_hint
from typing import TYPE_CHECKING, Literal, get_args

import numpy as np

from pytest_tsbad import detectors, metrics
from pytest_tsbad._alerts import Alerts, are_alarms, choose_threshold, count_alerts
from pytest_tsbad._cost import Cost, CostMeter
from pytest_tsbad._digests import fingerprint, scores_digest, transform_checksum
from pytest_tsbad._errors import TsbadError, require_choice, require_count, require_number
from pytest_tsbad._lookahead import LookAhead, find_look_ahead
from pytest_tsbad._preprocessing import smoothed, standardized
from pytest_tsbad._seeds import globally_seeded, series_generator
from pytest_tsbad._series import Series
from pytest_tsbad._trace import Trace, sketch, trace
from pytest_tsbad.metrics._catalog import pool_sizes
from rcf_core import shingle

if TYPE_CHECKING:
    from pytest_tsbad._series import Floats

Average = Literal["weighted", "mean"]
FitOn = Literal["train", "all", "stream"]
Split = Literal["all", "eval", "tuning"]
WindowRule = Literal["current", "1.5"]

MOST_PROBED_ROWS = 200_000  # of the test rows, in the experiment on look-ahead
DIGITS = 5  # of a figure in a baseline
# Random scores are drawn again to learn their spread: often on short files, where it is widest.
CHANCE_ROWS, FEWEST_DRAWS, MOST_DRAWS = 50_000, 2, 16
ALARM = 0.5  # the threshold for a detector that gives only 0 and 1


@dataclass(frozen=True)
class Protocol:
    """The steps from a series to its metrics. Change one with `dataclasses.replace`."""

    name: str = "frozen"
    split: Split = "all"  # which of the official lists of files
    lags: int = 1  # each row is joined with the `lags - 1` before it
    standardize: bool = True  # z-score each column by the train split
    fit_on: FitOn = "train"
    score_train: bool = False  # score and count the train rows too
    max_eval: int | None = None  # score at most this many rows, evenly spaced
    smoothing: float | None = 0.02  # alpha of the scores' exponential moving average
    metrics: tuple[str, ...] | None = None  # None: the two AUCs and, where possible, the two VUS
    threshold: float | None = None  # for metrics that need one. None: chosen on the train scores,
    false_alarm_rate: float = 10.0  # to flag this many of 1,000 normal rows
    average: Average = "weighted"  # "weighted" is by each file's positives
    min_positives: int = 5  # a file with fewer is left out of the aggregates
    window_rule: WindowRule = "current"  # which release of TSB-AD the VUS window follows

    def __post_init__(self) -> None:
        require_choice("split", self.split, get_args(Split))
        require_choice("fit_on", self.fit_on, get_args(FitOn))
        require_choice("average", self.average, get_args(Average))
        require_choice("window_rule", self.window_rule, get_args(WindowRule))
        require_count("lags", self.lags)
        require_count("min_positives", self.min_positives)
        require_number("false_alarm_rate", self.false_alarm_rate, 0, 1000)
        if self.threshold is not None:
            require_number("threshold", self.threshold)
        if self.smoothing is not None:
            require_number("smoothing", self.smoothing, 1e-9, 1)
        if self.max_eval is not None:
            require_count("max_eval", self.max_eval)
            if self.score_train:
                raise TsbadError(f"the {self.name} protocol scores every row: remove max_eval")
        if self.metrics is not None:
            object.__setattr__(self, "metrics", metric_names(self.metrics))
        for name in self.measured:
            if self.max_eval and not metrics.METRICS[name].pointwise:
                raise TsbadError(f"{name} needs every row to be scored, which max_eval prevents")

    @property
    def measured(self) -> tuple[str, ...]:
        """The metrics that each file gets."""
        aucs = ("auc_roc", "auc_pr")
        return self.metrics or (aucs if self.max_eval else (*aucs, "vus_roc", "vus_pr"))

    @property
    def needs_window(self) -> bool:
        return any(metrics.METRICS[name].needs_window for name in self.measured)

    @property
    def needs_threshold(self) -> bool:
        return any(metrics.METRICS[name].needs_threshold for name in self.measured)

    @property
    def needs_train_scores(self) -> bool:
        return self.needs_threshold and self.threshold is None

    def differences(self, other: Protocol) -> list[str]:
        """The steps in which `other` would give the same scores other figures."""
        ignored = ["name", "metrics"]
        if not (self.needs_window and other.needs_window):
            ignored.append("window_rule")
        names = (step.name for step in fields(self) if step.name not in ignored)
        return [name for name in names if getattr(self, name) != getattr(other, name)]

    def __str__(self) -> str:
        changed = self.differences(PROTOCOLS.get(self.name, FROZEN))
        steps = ", ".join(
            f"{name}={getattr(self, name)!r}" for name in changed if name != "window_rule"
        )
        rule = f", window rule {self.window_rule}" if self.needs_window else ""
        return (f"{self.name} ({steps})" if steps else self.name) + rule


def metric_names(names: object) -> tuple[str, ...]:
    """One name or several, checked and without repeats."""
    listed = [names] if isinstance(names, str) else names
    if not isinstance(listed, list | tuple) or not listed:
        raise TsbadError(f"metrics={names!r} must be the name of a metric, or a list of them")
    for name in listed:
        require_choice("metric", name, tuple(metrics.METRICS))
    return tuple(dict.fromkeys(listed))


FROZEN = Protocol()
LEADERBOARD = Protocol(
    name="leaderboard",
    split="eval",
    standardize=False,
    score_train=True,
    smoothing=None,
    metrics=metrics.LEADERBOARD,
    average="mean",
    min_positives=1,
)
PROTOCOLS = {protocol.name: protocol for protocol in (FROZEN, LEADERBOARD)}


def named_protocol(name: object, lags: int = 1) -> Protocol:
    """The protocol of that name, for a corpus whose `frozen` has so many lags."""
    require_choice("protocol", name, tuple(PROTOCOLS))
    return replace(FROZEN, lags=lags) if name == "frozen" else PROTOCOLS[str(name)]


@dataclass(frozen=True)
class Scores:
    """What a detector gave, before any smoothing."""

    test: Floats  # one for each scored row
    train: Floats | None = None  # of the normal train rows on which a threshold is chosen
    seconds: float | None = None
    cost: Cost | None = None
    thresholded: Floats | None = None  # as `test`, if another model gave `train`: from that one


@dataclass(frozen=True)
class FileResult:
    """One detector's figures on one file."""

    rows: int  # scored
    dims: int
    positives: int  # among the scored rows
    fingerprint: str
    metrics: dict[str, float]  # without those that need a class of rows that the file lacks
    chance: dict[str, float]  # the same for random scores
    left_out: str | None = None  # why it counts in no aggregate, but those that `weights` names
    seconds: float | None = None  # in the detector
    # For the metrics that are pooled by something else than positives: see `Metric.pooled_by`.
    weights: dict[str, float] = field(default_factory=dict)
    # The mean and standard deviation of several draws of random scores, for the gated metrics.
    chance_spread: dict[str, tuple[float, float]] = field(default_factory=dict)
    reruns: tuple[dict[str, float], ...] = ()  # the metrics under a baseline's further seeds
    digest: str | None = None  # of the scores
    alarms: bool = False  # every score is 0 or 1, so they are judged unsmoothed
    alerts: Alerts | None = None  # only where a metric has a threshold
    constant: bool = False  # every row has the same score, under every seed
    sketch: str | None = None  # the scores' rough shape, for a later run's plot
    transform_checksum: float | None = None
    look_ahead: LookAhead | None = None  # only for the files on which it is tried
    cost: Cost | None = None
    trace: Trace | None = None

    def by_seed(self, metric: str) -> list[float]:
        """The metric under each seed that was run."""
        return [figures[metric] for figures in (self.metrics, *self.reruns)]

    def with_rerun(self, rerun: FileResult) -> FileResult:
        """This result, joined by that of the next seed."""
        constant = self.constant and rerun.constant
        return replace(self, reruns=(*self.reruns, rerun.metrics), constant=constant)

    def same_scores(self, other: FileResult) -> bool:
        """Whether the first seeds agree. Format 1 has no digests, so the figures must tell."""
        if self.digest and other.digest and self.digest != other.digest:
            return False
        shared = self.metrics.keys() & other.metrics.keys()
        return all(
            round(self.metrics[m], DIGITS) == round(other.metrics[m], DIGITS) for m in shared
        )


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
    _require_times(protocol, series)  # before a slow detector has run
    values = shingle(series.values, protocol.lags) if first else series.values
    fit_on_all = protocol.fit_on == "all"

    def job(train_end: int, start: int) -> detectors.Job:
        """To fit on the series' rows before `train_end`, and score those from `start` on."""
        train_rows = slice(0, train_end - first)
        test_rows = slice(start - first, scored.stop - first, scored.step)

        def prepared(rows: slice) -> Floats:
            if protocol.standardize:
                return standardized(values[rows], by=values[train_rows])
            return np.array(values[rows], dtype=np.float64, order="C")

        return detectors.Job(
            train=prepared(slice(None) if fit_on_all else train_rows),
            test=prepared(test_rows),
            seed=seed,
            fit_on=protocol.fit_on,
            test_rows=test_rows if fit_on_all else None,
            stride=scored.step,
        )

    def run(job: detectors.Job, metered: bool) -> Scores:
        with globally_seeded(seed), CostMeter(detector) if metered else nullcontext() as meter:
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


def look_ahead(
    protocol: Protocol, series: Series, detector: object, seed: int, scores: Scores
) -> LookAhead:
    """Whether the `scores` that `detect` gave depend on later rows. It takes a few more calls."""
    test_only = replace(protocol, metrics=("auc_roc",))
    if len(series.labels) > (stop := series.train_end + MOST_PROBED_ROWS):
        values, labels = series.values[:stop], series.labels[:stop]
        series = series.with_data(replace(series.data, values=values, labels=labels, times=None))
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


def measure(
    protocol: Protocol,
    series: Series,
    scores: Scores,
    seed: int,
    *,
    original: Series | None = None,
    gated: Sequence[str] = (),
    traced: bool = False,
) -> FileResult:
    """The metrics of the scores, and of seeded random ones that go through the same steps.

    `original` is the series before a transform, `gated` names the metrics that a floor or a
    baseline judges, and `traced` adds what the reports need for a plot.
    """
    scored = scored_rows(protocol, series)
    labels = series.labels[scored]
    positives = int(np.count_nonzero(labels))
    left_out = None
    if positives == len(labels):
        left_out = "no negatives"
    elif positives < protocol.min_positives:
        left_out = f"only {positives} positives" if positives else "no positives"

    _require_times(protocol, series)
    times = None if series.times is None else series.times[scored]
    sizes = pool_sizes(labels, protocol.measured, times)
    windowed = any(metrics.METRICS[name].needs_window for name in sizes)
    window = metrics.find_window(series.values, protocol.window_rule) if windowed else None
    draw = series_generator(seed, series.name).random

    def figures_of(levels: _Levels, names: Iterable[str]) -> dict[str, float]:
        wanted = [name for name in names if name in sizes]
        found: dict[str, float] = {}
        for line, thresholded in ((levels.ranked, False), (levels.thresholded, True)):
            if group := [n for n in wanted if metrics.METRICS[n].needs_threshold == thresholded]:
                found |= metrics.compute(
                    labels, line, group, window=window, threshold=levels.threshold, times=times
                )
        return {name: found[name] for name in wanted}

    def guess(names: Iterable[str]) -> dict[str, float]:
        test = draw(len(labels))
        rows = series.train_end if levels.threshold_rows is None else levels.threshold_rows
        train = draw(rows) if protocol.needs_train_scores else None
        random = _levels(protocol, Scores(test, train))
        if protocol.needs_threshold and protocol.threshold is not None:
            # A fixed threshold is on the detector's scale, so flag as many rows as it does.
            passed = np.count_nonzero(levels.thresholded <= protocol.threshold)
            ladder = np.append(-1.0, np.sort(random.thresholded))
            random = replace(random, threshold=float(ladder[passed]))
        return figures_of(random, names)

    levels = _levels(protocol, scores)
    figures, guesses = figures_of(levels, sizes), [guess(sizes)]
    if sizes.keys() & gated:
        draws = min(max(CHANCE_ROWS // len(labels), FEWEST_DRAWS), MOST_DRAWS)
        guesses += [guess(gated) for _ in range(draws - 1)]

    line, threshold, alerts = levels.thresholded, levels.threshold, None
    if threshold is not None:
        alerts = count_alerts(series, scored, line > threshold, levels.threshold_rows)
    original = original or series
    return FileResult(
        rows=len(labels),
        dims=len(series.columns),
        positives=positives,
        fingerprint=fingerprint(original),
        metrics=figures,
        chance=guesses[0],
        left_out=left_out,
        seconds=scores.seconds,
        weights={
            m: size for m, size in sizes.items() if metrics.METRICS[m].pooled_by != "positives"
        },
        chance_spread={m: _spread([one[m] for one in guesses]) for m in gated if m in figures},
        digest=scores_digest(scores.test),
        alarms=are_alarms(scores.test),
        alerts=alerts,
        constant=bool(scores.test.min() == scores.test.max()),
        sketch=sketch(line),
        transform_checksum=transform_checksum(original, series),
        cost=scores.cost,
        trace=trace(series, scored, line, threshold) if traced else None,
    )


def _spread(values: Sequence[float]) -> tuple[float, float]:
    return float(np.mean(values)), float(np.std(values, ddof=1))


def _require_times(protocol: Protocol, series: Series) -> None:
    timed = [name for name in protocol.measured if metrics.METRICS[name].needs_times]
    if timed and series.times is None:
        raise TsbadError(
            f"{series.name} has no column of dates and times, which {timed[0]} needs. "
            "false_alarm_rate and detection_delay count in rows instead"
        )


@dataclass(frozen=True)
class _Levels:
    """Scores after smoothing, as the metrics take them."""

    ranked: Floats  # for the metrics without a threshold
    thresholded: Floats  # for the others
    threshold: float | None = None
    threshold_rows: int | None = None  # on how many rows it was chosen, if it was


def _levels(protocol: Protocol, scores: Scores) -> _Levels:
    # Smoothed, one alarm would stay above a low threshold for hundreds of rows.
    alarms = are_alarms(scores.test)
    ranked = scores.test if alarms else smoothed(scores.test, protocol.smoothing)
    if not protocol.needs_threshold:
        return _Levels(ranked, ranked)
    if alarms or protocol.threshold is not None:
        return _Levels(ranked, ranked, ALARM if protocol.threshold is None else protocol.threshold)
    train = scores.train
    if train is None:
        raise TsbadError(
            "a metric needs a threshold, and there are no train scores to choose it on: use "
            "record(scores, train_scores=...), or give tsbad evaluate a score for every row. "
            "Or set the protocol's threshold, with --threshold in a command"
        )
    if not len(train):
        raise TsbadError(
            "a metric needs a threshold, and the end of the train split has no normal row to "
            "choose it on: move the split, or set the protocol's threshold"
        )
    # Train scores that never move give a threshold at their resting level, which a smoothed score
    # would take for ever to come back to.
    alpha = protocol.smoothing if train.min() < train.max() else None
    threshold = choose_threshold(train, protocol.false_alarm_rate, alpha)
    test = scores.test if scores.thresholded is None else scores.thresholded
    return _Levels(ranked, smoothed(test, alpha, train.mean()), threshold, len(train))
