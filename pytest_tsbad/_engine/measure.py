"""From a series' scores to its metrics, and to those of random scores."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from pytest_tsbad import metrics
from pytest_tsbad._base.errors import TsbadError
from pytest_tsbad._base.preprocessing import rounded, smoothed
from pytest_tsbad._base.seeds import series_generator
from pytest_tsbad._base.series import Series
from pytest_tsbad._engine.alerts import are_alarms, choose_threshold, count_alerts
from pytest_tsbad._engine.detect import Scores, require_times, scored_rows
from pytest_tsbad._engine.digests import fingerprint, scores_digest, transform_checksum
from pytest_tsbad._engine.incidents import incident_rows
from pytest_tsbad._engine.result import DataFacts, FileResult, ScoreFacts
from pytest_tsbad._engine.trace import sketch, trace
from pytest_tsbad.metrics._catalog import pool_sizes
from pytest_tsbad.protocol import Protocol

if TYPE_CHECKING:
    from pytest_tsbad._base.series import Floats

# Random scores are drawn again to learn their spread: often on short files, where it is widest.
CHANCE_ROWS, FEWEST_DRAWS, MOST_DRAWS = 50_000, 2, 16
ALARM = 0.5  # the threshold for a detector that gives only 0 and 1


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

    require_times(protocol, series)
    times = None if series.times is None else series.times[scored]
    incidents = incident_rows(series, scored)
    sizes = pool_sizes(labels, protocol.measured, times, len(incidents))
    windowed = any(metrics.METRICS[name].needs_window for name in sizes)
    window = metrics.find_window(series.values, protocol.window_rule) if windowed else None
    draw = series_generator(seed, series.name).random

    def figures_of(levels: _Levels, names: Iterable[str]) -> dict[str, float]:
        wanted = [name for name in names if name in sizes]
        found: dict[str, float] = {}
        for line, thresholded in ((levels.ranked, False), (levels.thresholded, True)):
            if group := [n for n in wanted if metrics.METRICS[n].needs_threshold == thresholded]:
                found |= metrics.compute(
                    labels,
                    line,
                    group,
                    window=window,
                    threshold=levels.threshold,
                    times=times,
                    incidents=incidents,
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
    weights = {m: n for m, n in sizes.items() if metrics.METRICS[m].pooled_by != "positives"}
    return FileResult(
        DataFacts(
            rows=len(labels),
            dims=len(series.columns),
            positives=positives,
            fingerprint=fingerprint(original),
            transform_checksum=transform_checksum(original, series),
            left_out=left_out,
            weights=weights,
        ),
        ScoreFacts(
            digest=scores_digest(scores.test),
            sketch=sketch(line),
            constant=bool(scores.test.min() == scores.test.max()),
            alarms=are_alarms(scores.test),
        ),
        metrics=figures,
        chance=guesses[0],
        chance_spread={m: _spread([one[m] for one in guesses]) for m in gated if m in figures},
        alerts=alerts,
        seconds=scores.seconds,
        cost=scores.cost,
        trace=trace(series, scored, line, threshold) if traced else None,
    )


def _spread(values: Sequence[float]) -> tuple[float, float]:
    return float(np.mean(values)), float(np.std(values, ddof=1))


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
    smooth = scores.test if alarms else smoothed(scores.test, protocol.smoothing)
    rounds = protocol.round_scores and protocol.smoothing and not alarms
    ranked = rounded(smooth, scores.test) if rounds else smooth
    if not protocol.needs_threshold:
        return _Levels(ranked, smooth)
    if alarms or protocol.threshold is not None:
        return _Levels(ranked, smooth, ALARM if protocol.threshold is None else protocol.threshold)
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
