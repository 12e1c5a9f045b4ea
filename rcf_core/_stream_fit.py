"""What the stream detector works out afresh from its sample: units, relations and a forest."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from rcf_core._arrays import Floats
from rcf_core._forest import RandomCutForest
from rcf_core._residuals import residual_matrix
from rcf_core._tracker import new_state, stretch

TREES = 30
SHORTEST_PERIOD, LONGEST_PERIOD = 64, 2048  # rows from one fit to the next
LONGEST_DELAY = 1024


def refit(state: dict[str, NDArray[Any]], lock: Any) -> RandomCutForest | None:
    """Renews the tracker's `state`, and returns the forest for the rows until the next fit."""
    stream, columns = state["stream"], state["columns"]
    now, dims = int(stream["rows"][0]), len(columns)
    next_fit = now + min(max(now // 2, SHORTEST_PERIOD), LONGEST_PERIOD)
    if not now:
        stream["next_fit"] = next_fit
        return None
    pairs, sampled_at = state["pairs"][:now], state["sampled_at"][:now]
    unit = _units(pairs, columns["unit"])
    # A unit that shrinks this much came from a wild first reading, which would take ages to fade.
    if (misled := unit < columns["unit"] / 30).any():
        blank = new_state(1, 0)
        columns[misled], state["pasts"][misled] = blank["columns"], blank["pasts"]
    # The latest rows have no say yet, or a fault would soon pass for a relation.
    pairs = pairs[sampled_at < now - min(0.3 * now, LONGEST_DELAY)]
    modelled = np.isnan(pairs[:, dims:]).mean(axis=0) < 0.5
    centre = np.where(modelled, _quantiles(pairs[:, dims:], [0.5])[0], columns["centre"])
    scale = np.tile(np.where(modelled & (unit > 0), unit, np.inf), 2)
    scaled = np.clip(np.nan_to_num(pairs - np.tile(centre, 2)), -30 * scale, 30 * scale) / scale
    offset = scaled[:, dims:].mean(axis=0)
    scaled -= np.tile(offset, 2)
    matrix = residual_matrix(scaled)
    residuals = scaled @ matrix
    stretch(residuals)
    seed = (int(stream["seed"][0]) + now) % 2**64
    forest = RandomCutForest(TREES, time_decay=0, seed=seed)
    forest._lock = lock  # a fork takes all locks in any order, so two nested ones could deadlock
    scores = forest.fit(residuals).score(residuals)

    columns["centre"], columns["unit"], columns["modelled"] = centre + offset * unit, unit, modelled
    state["matrix"][:] = matrix * np.tile(modelled, 2)[:, None] * modelled
    stream["typical"], stream["high"] = scores.mean(), _quantiles(scores[:, None], [0.99])[0]
    stream["next_fit"] = next_fit
    return forest


def _units(pairs: Floats, former: Floats) -> Floats:
    """Each column's spread, without its wildest values. One that stands still keeps its unit."""
    before, rows = np.split(pairs, 2, axis=1)
    least, low, high, most = _quantiles(rows, [0, 0.01, 0.99, 1])
    low, high = np.where(low < high, low, least), np.where(low < high, high, most)
    tamed = np.clip(rows, low, high) - low
    count = np.maximum((~np.isnan(rows)).sum(axis=0), 1)
    spread = np.sqrt(np.nansum((tamed - np.nansum(tamed, axis=0) / count) ** 2, axis=0) / count)
    # The range sets a floor, or a column that seldom moves would be the loudest of all.
    spread = np.maximum(spread, (high - low) / 8)
    # The steps set a ceiling, or one huge shift would hide all that comes after it.
    large_step = _quantiles(np.abs(rows - before), [0.98])[0]
    spread = np.where(large_step > 0, np.minimum(spread, 30 * large_step), spread)
    return np.where(low < high, spread, former)


def _quantiles(rows: Floats, shares: list[float]) -> Floats:
    """Shares x columns, skipping NaN. NumPy's `nanquantile` takes one column at a time."""
    last = np.maximum((~np.isnan(rows)).sum(axis=0) - 1, 0)
    places = np.rint(np.outer(shares, last)).astype(np.intp)
    return np.take_along_axis(np.sort(rows, axis=0), places, axis=0)
