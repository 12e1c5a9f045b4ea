"""What a baseline compares, and how much it lets pass."""

from collections.abc import Iterable
from dataclasses import dataclass

from pytest_tsbad._base.errors import TsbadError, require_count, require_number
from pytest_tsbad.metrics import METRICS
from pytest_tsbad.protocol import metric_names

MIN_FILE_DROP = 0.02


def honest(metrics: Iterable[str]) -> list[str]:
    """Those that a gate may rest on."""
    return [metric for metric in metrics if not METRICS[metric].flatters_chance]


def require_honest(metric: str) -> None:
    metric_names(metric)
    if METRICS[metric].flatters_chance:
        raise TsbadError(
            f"{metric} cannot be gated on: random scores reach a high value. "
            "Use vus_pr, auc_pr or pa_k_auc"
        )


@dataclass(frozen=True)
class Tolerance:
    """The settings of the `tsb_ad_baseline` marker."""

    metrics: tuple[str, ...]
    seeds: int = 5
    sigmas: float = 7.0
    min_file_drop: float = MIN_FILE_DROP
    min_dataset_drop: float = 0.01
    min_aggregate_drop: float = 0.005
    max_slowdown: float | None = None
    max_memory: float | None = None
    trade_offs: bool = True

    def __post_init__(self) -> None:
        if not self.metrics:
            raise TsbadError("there is no metric to compare")
        for metric in self.metrics:
            require_honest(metric)
        if not isinstance(self.trade_offs, bool):
            raise TsbadError(f"trade_offs={self.trade_offs!r} must be True or False")
        require_count("seeds", self.seeds)
        require_number("sigmas", self.sigmas, 0)
        for name in ("min_file_drop", "min_dataset_drop", "min_aggregate_drop"):
            require_number(name, getattr(self, name), 0, 1)
        for name in ("max_slowdown", "max_memory"):
            if getattr(self, name) is not None:
                require_number(name, getattr(self, name), 1)

    @property
    def bounds_cost(self) -> bool:
        return bool(self.max_slowdown or self.max_memory)
