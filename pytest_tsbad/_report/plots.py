"""A file's signal, labelled events and score, in inline SVG.

Only the curves are SVG, stretched to the page's width. Their labels are HTML, so they stay legible.
"""

import re
from html import escape
from itertools import pairwise

from pytest_tsbad._report.blocks import Plot
from pytest_tsbad._trace import Band, sketch_band

TOP = 255  # a band's highest level
MARGIN = 20


def figure(plot: Plot) -> str:
    trace = plot.trace
    events = "".join(
        f"M{run.start()} {-MARGIN}H{run.end()}V{TOP + MARGIN}H{run.start()}z"
        for run in re.finditer(rb"[^\0]+", trace.events)
    )
    bands = [*((band, "signal") for band in trace.signals), (trace.score, "score")]
    if plot.before:
        bands.append((sketch_band(plot.before), "before"))
    lanes = [_lane(band, kind, events, len(trace.events)) for band, kind in bands]
    return (
        f"<figure><figcaption><b>{escape(plot.name)}</b> <span>{escape(plot.caption)}</span>"
        f"</figcaption>\n{''.join(lanes)}"
        f'<div class="axis"><span>row {trace.start:,}</span>'
        f'<span class="key">labelled anomaly</span><span>{trace.stop - 1:,}</span></div></figure>'
    )


def _lane(band: Band, kind: str, events: str, width: int) -> str:
    name = f"column {band.name}" if band.name.isdigit() else escape(band.name)
    scaled = kind == "signal" or (band.bottom, band.top) != (0, 1)  # a stored score has no scale
    span = f"{band.bottom:.3g} to {band.top:.3g}" if scaled else ""
    return (
        f'<div class="lane {kind}"><div><span>{name}</span><small>{span}</small></div>'
        f'<svg viewBox="0 {-MARGIN} {width} {TOP + 2 * MARGIN}" '
        f'preserveAspectRatio="none" role="img" aria-label="{name}, {span}">'
        f'<path class="events" d="{events}"/><path class="curve" d="{_outline(band, width)}"/>'
        "</svg></div>\n"
    )


def _outline(band: Band, width: int) -> str:
    """Along the highs and back along the lows, in relative steps, which take half the bytes."""
    step = width / len(band.highs)
    there = [((x + 0.5) * step, TOP - level) for x, level in enumerate(band.highs)]
    back = [((x + 0.5) * step, TOP - level) for x, level in enumerate(band.lows)][::-1]
    points = pairwise([(0, 0), *there, *back])
    return "m" + " ".join(f"{x - x0:g} {y - y0}" for (x0, y0), (x, y) in points) + "z"
