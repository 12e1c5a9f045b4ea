"""The one frame that a comparison rests on, and the averages and gains that it gives."""

from __future__ import annotations

import math
from collections import Counter
from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from pytest_tsbad._base.choices import Average
from pytest_tsbad._gate.baseline import Setup
from pytest_tsbad.corpus import KINDS, official_files
from pytest_tsbad.metrics import METRICS

# A row for each method, file and metric that the method measured. NaN is what no source tells.
COLUMNS = [
    *("method", "file", "metric"),
    "value",  # NaN where a table has a gap, or a run does not count the file
    "weight",  # the file's part in a weighted average
    "chance",  # the value of random scores
    "first_seed",  # the value under the first seed, rounded as in a baseline
    # Of the file:
    *("dataset", "rows", "positives", "fingerprint"),
    "digest",  # of the first seed's scores, or ""
    *("rows_used", "window"),  # a few tables admit to measuring fewer rows, or to VUS's window
    # Of the method:
    "kind",  # "run", "baseline" or "table"
    *("setup", "table", "main_metric", "window_rule"),
    *("failures", "failed_files"),  # how many files it could not score, and the first few
]
CHANCE = ""  # stands for random scores among the methods, none of which has an empty name
NOT_STATED = "not stated"  # the window rule of most tables
TIE_DIGITS = 9  # what differs only beyond them is rounding, and a tie


@dataclass(frozen=True, eq=False)
class Comparison:
    """Several methods on the same files. The first is the one that the reader asks about."""

    metric: str
    frame: pd.DataFrame  # the files in common: COLUMNS, and whether the row `counts` in averages
    notes: list[str]  # what was left out and why, and what else the reader has to know

    @cached_property
    def methods(self) -> pd.DataFrame:
        """One row of each method, by its name, for the facts that all its rows share."""
        return self.frame.drop_duplicates("method").set_index("method")

    @property
    def names(self) -> list[str]:
        return list(self.methods.index)

    @property
    def setup(self) -> Setup:
        setup: Setup = self.methods["setup"].iloc[0]
        return setup

    @property
    def sign(self) -> int:
        return METRICS[self.metric].sign

    @cached_property
    def metrics(self) -> list[str]:
        """The metric, and then every other that two methods or more have."""
        methods = self.frame.groupby("metric")["method"].nunique()
        return [self.metric, *(n for n in METRICS if methods.get(n, 0) > 1 and n != self.metric)]

    @cached_property
    def compared(self) -> pd.DataFrame:
        """The rows on which the methods are compared."""
        return self.frame[self.frame["counts"] & (self.frame["metric"] == self.metric)]

    @cached_property
    def values(self) -> pd.DataFrame:
        """The metric, with a row for each file and a column for each method."""
        return self.compared.pivot(index="file", columns="method", values="value")[self.names]

    def gains(self, first: str, second: str) -> pd.Series[float]:
        """For each file, how much better `second` is; exactly 0 for a tie."""
        return (self.sign * (self.values[second] - self.values[first])).round(TIE_DIGITS)

    def overall(self, how: Average) -> pd.Series[float]:
        """The metric's average for each method, and for CHANCE."""
        return _averages(self.compared, "metric", how)[self.metric]

    @cached_property
    def best_first(self) -> list[str]:
        averages = self.overall(self.setup.protocol.average)
        return sorted(self.names, key=lambda name: -self.sign * averages[name])

    @cached_property
    def by_metric(self) -> pd.DataFrame:
        """A row for each method, best first, and for CHANCE; a column for each metric."""
        table = _averages(self.frame[self.frame["counts"]], "metric", self.setup.protocol.average)
        return table.reindex(index=[*self.best_first, CHANCE], columns=self.metrics)

    @cached_property
    def by_dataset(self) -> pd.DataFrame:
        """The same rows, with the metric in each dataset."""
        table = _averages(self.compared, "dataset", self.setup.protocol.average)
        return table.loc[[*self.best_first, CHANCE], sorted(table.columns, key=str.casefold)]

    @cached_property
    def coverage(self) -> str:
        """How many of the official files it covers, as in "61 of the 180 official ... files"."""
        parts, files = [], set(self.values.index)
        for kind in KINDS.values():
            official = official_files(kind)
            listed = Counter(file.split for file in official.values())
            covered = Counter(file.split for name, file in official.items() if name in files)
            words = {"eval": "evaluation files", "tuning": "tuning files"}
            rest = "other files" if len(listed) > 1 else "files"
            for split, what in (*words.items(), (None, rest)):
                if count := covered[split]:
                    parts.append(f"{count} of the {listed[split]} official {what} of {kind.title}")
        return " and ".join(parts) or "none of the official files of a public corpus"


def _averages(rows: pd.DataFrame, by: str, how: Average) -> pd.DataFrame:
    """Methods and CHANCE against the column `by`. NaN where a file lacks its value or weight."""
    chance = rows.drop_duplicates(["file", "metric"])
    rows = pd.concat([rows, chance.assign(method=CHANCE, value=chance["chance"])])
    if how == "mean":
        rows["weight"] = 1.0
    rows["part"] = rows["value"] * rows["weight"]
    # Unlike pandas' sum, fsum keeps a NaN, and gives a run's own average to the last digit.
    sums = rows.groupby(["method", by])[["part", "weight"]].agg(math.fsum)
    return (sums["part"] / sums["weight"]).unstack()
