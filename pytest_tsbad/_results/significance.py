"""Whether methods differ by more than the luck of which files were chosen. Needs SciPy."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import stats

from pytest_tsbad._results.comparison import Comparison

ALPHA = 0.05
TIE_DIGITS = 9  # what differs only beyond them is rounding, and a tie


@dataclass(frozen=True)
class Paired:
    """The second method against the first. Every file counts the same."""

    difference: float  # the mean of second - first
    interval: tuple[float, float] | None  # Student's, of that mean; none from one file
    p: float  # of Wilcoxon's signed-rank test, two-sided
    by_mean: int  # 1 if the interval says that the second is better, -1 worse, 0 neither
    by_ranks: int  # the same for the test


@dataclass(frozen=True)
class Ranking:
    ranks: dict[str, float]  # mean ranks, best first; 1 is best
    p: float  # of Friedman's test
    critical_difference: float  # Nemenyi's

    def differ(self, one: str, other: str) -> bool:
        apart = abs(self.ranks[one] - self.ranks[other])
        return self.p < ALPHA and apart > self.critical_difference

    @property
    def groups(self) -> list[list[str]]:
        """The longest runs of methods that cannot be told apart."""
        names = list(self.ranks)
        groups: list[list[str]] = []
        for start, name in enumerate(names):
            group = [other for other in names[start:] if not self.differ(name, other)]
            if len(group) > 1 and not (groups and groups[-1][-1] == group[-1]):
                groups.append(group)
        return groups


def gains(comparison: Comparison, first: str, second: str) -> list[float]:
    """For each file, how much better `second` is; exactly 0 for a tie."""
    moved = np.subtract(comparison.values[second], comparison.values[first])
    return [float(gain) for gain in (comparison.sign * moved).round(TIE_DIGITS)]


def tally(gained: Sequence[float]) -> tuple[int, int, int]:
    """Wins, ties and losses."""
    return sum(g > 0 for g in gained), sum(g == 0 for g in gained), sum(g < 0 for g in gained)


def paired(comparison: Comparison) -> Paired:
    gained = np.array(gains(comparison, *comparison.values))
    mean = float(gained.mean())
    difference = comparison.sign * mean + 0.0  # never -0.0
    interval, by_mean = None, 0
    if len(gained) > 1:
        error = gained.std(ddof=1) / len(gained) ** 0.5
        margin = float(stats.t.ppf(1 - ALPHA / 2, len(gained) - 1) * error)
        interval = (difference - margin, difference + margin)
        by_mean = int(np.sign(mean)) if abs(mean) > margin else 0
    untied = gained[gained != 0]
    # Left to itself, SciPy takes seconds to permute a few differences of which two are equal.
    method = "exact" if len(untied) <= 50 else "auto"
    p = float(stats.wilcoxon(untied, method=method).pvalue) if len(untied) else 1.0
    by_ranks = int(np.sign(np.sign(untied) @ stats.rankdata(abs(untied)))) if p < ALPHA else 0
    return Paired(difference, interval, p, by_mean, by_ranks)


def ranking(comparison: Comparison) -> Ranking:
    """For three methods or more. Tied methods share their ranks."""
    table = comparison.sign * np.array(list(comparison.values.values())).round(TIE_DIGITS)
    methods, files = table.shape
    means = stats.rankdata(-table, axis=0).mean(axis=1).tolist()
    ranks = sorted(zip(comparison.values, means, strict=True), key=lambda item: item[1])
    p = 1.0 if (table == table[0]).all() else float(stats.friedmanchisquare(*table).pvalue)
    q = stats.studentized_range.ppf(1 - ALPHA, methods, np.inf)
    return Ranking(dict(ranks), p, float(q * (methods * (methods + 1) / (12 * files)) ** 0.5))
