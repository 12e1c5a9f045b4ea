"""One metric on one file, before and after a change, and what its seeds say about the noise."""

import math
from collections.abc import Iterable, Sequence
from statistics import fmean

# The fault that `log_odds` expects: the share of the files that it harms, and the size of each
# drop in units of its noise. Both were tuned: see docs/measurements/gate.md.
HARMED_SHARE, HARM = 0.4, 2.5


class Paired:
    """The values under each seed. Higher is better: the caller negates the other metrics.

    `typical` is the variance over the seeds of similar files. It is added to the file's own
    because, among hundreds of figures, some vary far too little over five seeds by luck.
    """

    def __init__(self, old: Sequence[float], new: Sequence[float], typical: float) -> None:
        self.old, self.new = old, new
        self.before, self.after = fmean(old), fmean(new)
        self.drops = drops = [one - other for one, other in zip(old, new, strict=False)]
        paired = len(old) == len(new)
        if paired:
            own = variance(drops) / len(drops)
        else:  # One side stopped early or had fewer seeds. It may have missed the other's noise.
            own = variance(old if len(set(old)) > 1 else new) / len(old)
            own += variance(new if len(new) > 1 else old) / len(new)
        # The standard error of `before - after`.
        self.error = math.sqrt(own + typical * (1 / len(old) + 1 / len(new)))
        # The same, if each seed's drop were as likely to have been a gain. It needs no estimate
        # of the noise, and so holds however skewed that is.
        self.sign_error = (
            math.hypot(*drops) / len(drops)
            if paired
            else math.hypot(self.before - self.after, self.error)
        )

    def odds(self, least: float) -> float:
        """How much likelier the drops' signs are after harm than by luck. Luck averages 1.

        Drops no larger than `least` are no evidence either way.
        """
        if fmean(map(abs, self.drops)) <= least:
            return 1.0
        scale = HARM * math.sqrt(len(self.drops)) / math.hypot(*self.drops)
        return math.prod(1 + math.tanh(scale * drop) for drop in self.drops)


def log_odds(odds: Iterable[float]) -> float:
    """The evidence that some files were harmed, from the odds of each. Their seeds differ."""
    return math.fsum(math.log(1 - HARMED_SHARE + HARMED_SHARE * one) for one in odds)


def variance(values: Sequence[float]) -> float:
    """As `statistics.variance`, which is far slower and refuses a single value."""
    mean = fmean(values)
    return math.fsum([(value - mean) ** 2 for value in values]) / max(1, len(values) - 1)
