"""Regression tests for time-series anomaly detectors.

The fixtures load on first use, so that `pytest_tsbad.metrics` does not import pytest.
PYTEST_DONT_REWRITE
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pytest_tsbad.plugin.fixtures import (
        csv_series,
        nab_series,
        tsb_ad,
        tsb_ad_m_series,
        tsb_ad_u_series,
        tsb_uad_series,
    )

__all__ = [
    "csv_series",
    "nab_series",
    "tsb_ad",
    "tsb_ad_m_series",
    "tsb_ad_u_series",
    "tsb_uad_series",
]

# Lets `pytest_plugins = ["pytest_tsbad"]` and `-p pytest_tsbad` load the plugin too.
pytest_plugins = ["pytest_tsbad.plugin"]


def __getattr__(name: str) -> object:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module("pytest_tsbad.plugin.fixtures"), name)
