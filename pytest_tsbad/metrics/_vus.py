"""Volume under the ROC and precision-recall surfaces (Paparrizos et al., 2022)."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from pytest_tsbad.metrics import _checks, _surface

if TYPE_CHECKING:
    from pytest_tsbad._base.series import Floats
    from pytest_tsbad.metrics._scored import Scored

THRESHOLDS = 250
# Time grows with the square of the window. The leaderboard's windows end at 303.
MAX_WINDOW = 10_000


def volumes(
    scored: Scored, window: int | None, thresholds: int | None = THRESHOLDS
) -> tuple[float, float]:
    """VUS-ROC and VUS-PR."""
    window = _checks.whole(window, "window", 0, MAX_WINDOW)
    rows = len(scored.scores)
    if thresholds is None or _checks.whole(thresholds, "thresholds", 2) >= rows:
        cuts = _every_corner(scored, window // 2)
    else:
        cuts = scored.sorted_scores[::-1][np.linspace(0, rows - 1, thresholds).astype(np.intp)]
    cuts = np.unique(cuts)[::-1].copy()
    # Unlike a threshold elsewhere, a cut also flags the rows that equal it.
    flagged = rows - scored.sorted_scores.searchsorted(cuts)
    hits = scored.n_positives - scored.sorted_positives.searchsorted(cuts)
    roc, pr = _surface.volumes(
        scored.scores, scored.events, scored.peaks, cuts, flagged, hits, window
    )
    return min(roc, 1.0), min(pr, 1.0)  # a perfect sum can round to just over 1


def _every_corner(scored: Scored, reach: int) -> Floats:
    """The cuts at which a curve can bend: at, and just above, the scores in or near an event."""
    rows, ordered = len(scored.scores), scored.sorted_scores
    opened = np.bincount(np.maximum(scored.events[:, 0] - reach, 0), minlength=rows + 1)
    opened -= np.bincount(np.minimum(scored.events[:, 1] + reach, rows), minlength=rows + 1)
    near = np.sort(scored.scores[opened.cumsum()[:-1] > 0])
    just_above = ordered.take(ordered.searchsorted(near, side="right"), mode="clip")
    return np.concatenate([ordered[:1], near, just_above])
