"""A file's signal, labelled events, score and alerts, in inline SVG.

Only the curves are SVG, stretched to the page's width. Their labels are HTML, so they stay legible.
"""

import re
from collections.abc import Sequence
from html import escape
from itertools import pairwise

from pytest_tsbad._engine.trace import FALSE_ALERT, TRUE_ALERT, Band, Trace, sketch_band
from pytest_tsbad._report.blocks import Plot

TOP = 255  # a band's highest level
MARGIN = 20


def figure(plot: Plot) -> str:
    trace = plot.trace
    moving = [band for band in trace.signals if band.bottom < band.top]
    lanes = [_curve_lane(trace, band, "signal") for band in moving or trace.signals]
    lanes.append(_curve_lane(trace, trace.score, "score", trace.threshold))
    keys = {"events": "labelled anomaly"}
    if trace.alerts:
        kinds = {"false": FALSE_ALERT, "true": TRUE_ALERT}
        marks = (_stripes(trace.alerts, level, kind) for kind, level in kinds.items())
        lanes.append(_lane(trace, "alerts", "alerts", "", "".join(marks)))
        value = f" {trace.threshold:.{_digits(trace.score)}g}" if trace.signals else ""
        keys |= {"threshold": f"threshold{value}", "true": "alert", "false": "false alert"}
    if plot.before:
        lanes.append(_curve_lane(trace, sketch_band(plot.before), "before"))
    ticks = _short_times(trace.times) or [f"row {trace.start:,}", f"{trace.stop - 1:,}"]
    axis = "".join(f"<span>{escape(tick)}</span>" for tick in ticks)
    legend = "".join(f'<span class="key {kind}">{text}</span>' for kind, text in keys.items())
    return (
        f"<figure><figcaption><b>{escape(plot.name)}</b> <span>{escape(plot.caption)}</span>"
        f'</figcaption>\n{"".join(lanes)}<div class="axis">{axis}</div>'
        f'<div class="legend">{legend}</div></figure>'
    )


def _short_times(times: Sequence[str]) -> list[str]:
    """Without the seconds, where the minutes tell them apart."""
    minutes = [re.sub(r"(?<= \d\d:\d\d):[\d.]+", "", time) for time in times]
    return minutes if len(set(minutes)) == len(times) else list(times)


def _digits(band: Band) -> int:
    """Enough to tell the band's two ends apart."""
    return next((n for n in range(3, 10) if f"{band.bottom:.{n}g}" != f"{band.top:.{n}g}"), 3)


def _curve_lane(trace: Trace, band: Band, kind: str, threshold: float | None = None) -> str:
    name = f"column {band.name}" if band.name.isdigit() else escape(band.name)
    scaled = kind == "signal" or (band.bottom, band.top) != (0, 1)  # a stored score has no scale
    digits = _digits(band)
    span = f"{band.bottom:.{digits}g} to {band.top:.{digits}g}" if scaled else ""
    width = len(trace.events)
    shapes = f'<path class="curve" d="{_outline(band, width)}"/>'
    if threshold is not None:
        shapes += f'<path class="threshold" d="M0 {TOP - band.level(threshold)}H{width}"/>'
    return _lane(trace, kind, name, span, shapes)


def _lane(trace: Trace, kind: str, name: str, span: str, shapes: str) -> str:
    events = "" if kind == "alerts" else _stripes(trace.events, 1, "events")
    return (
        f'<div class="lane {kind}"><div><span>{name}</span><small>{span}</small></div>'
        f'<svg viewBox="0 {-MARGIN} {len(trace.events)} {TOP + 2 * MARGIN}" '
        f'preserveAspectRatio="none" role="img" aria-label="{name}, {span}">{events}{shapes}'
        "</svg></div>\n"
    )


def _stripes(bins: bytes, level: int, kind: str) -> str:
    """A shape over each run of bins that hold that level."""
    steps = "".join(
        f"M{run.start()} {-MARGIN}H{run.end()}V{TOP + MARGIN}H{run.start()}z"
        for run in re.finditer(bytes([level]) + b"+", bins)
    )
    return f'<path class="{kind}" d="{steps}"/>'


def _outline(band: Band, width: int) -> str:
    """Along the highs and back along the lows, in relative steps, which take half the bytes."""
    step = width / len(band.highs)
    there = [((x + 0.5) * step, TOP - level) for x, level in enumerate(band.highs)]
    back = [((x + 0.5) * step, TOP - level) for x, level in enumerate(band.lows)][::-1]
    points = pairwise([(0, 0), *there, *back])
    return "m" + " ".join(f"{x - x0:g} {y - y0}" for (x0, y0), (x, y) in points) + "z"
