"""The steps from a series to its metrics, and the two named protocols."""

from __future__ import annotations

from dataclasses import dataclass, fields, replace
from typing import TYPE_CHECKING, get_args

from pytest_tsbad import metrics
from pytest_tsbad._base.choices import Average, FitOn, Split, WindowRule
from pytest_tsbad._base.errors import TsbadError, require_choice, require_count, require_number

if TYPE_CHECKING:
    pass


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
    round_scores: bool = True  # once they are smoothed, so that their last bits break no tie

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
    round_scores=False,
    metrics=metrics.LEADERBOARD,
    average="mean",
    min_positives=1,
)
PROTOCOLS = {protocol.name: protocol for protocol in (FROZEN, LEADERBOARD)}


def named_protocol(name: object, lags: int = 1) -> Protocol:
    """The protocol of that name, for a corpus whose `frozen` has so many lags."""
    require_choice("protocol", name, tuple(PROTOCOLS))
    return replace(FROZEN, lags=lags) if name == "frozen" else PROTOCOLS[str(name)]
