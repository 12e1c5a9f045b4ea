"""Whether methods differ: two by a paired test, and more by their ranks. Needs SciPy."""

from dataclasses import dataclass

import numpy as np
from scipy import stats

from pytest_tsbad._compare.comparison import TIE_DIGITS, Comparison

ALPHA = 0.05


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


def paired(comparison: Comparison) -> Paired:
    gained = comparison.gains(*comparison.names).to_numpy()
    mean = float(gained.mean())
    difference = comparison.sign * mean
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
    table = comparison.sign * comparison.values.round(TIE_DIGITS)
    files, methods = table.shape
    by_file = table.rank(axis="columns", ascending=False)
    ranks = by_file.mean().sort_values(kind="stable")
    p = 1.0
    if (by_file != (methods + 1) / 2).any(axis=None):  # SciPy divides by zero if all tie
        p = float(stats.friedmanchisquare(*table.to_numpy().T).pvalue)
    q = stats.studentized_range.ppf(1 - ALPHA, methods, np.inf)
    critical_difference = float(q * (methods * (methods + 1) / (12 * files)) ** 0.5)
    return Ranking(dict(zip(ranks.index, ranks, strict=True)), p, critical_difference)
