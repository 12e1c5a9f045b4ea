"""Regression tests for time-series anomaly detectors.

Each name loads on first use, so that pytest's start needs no NumPy, and the metrics no pytest.
PYTEST_DONT_REWRITE
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pytest_tsbad._base.errors import TsbadError as TsbadError
    from pytest_tsbad._base.series import Series as Series
    from pytest_tsbad._runner.run import run as run
    from pytest_tsbad.plugin._evaluator import Evaluator as Evaluator
    from pytest_tsbad.plugin._fixtures import (
        csv_series,
        frame_series,
        nab_series,
        tsb_ad,
        tsb_ad_m_series,
        tsb_ad_u_series,
        tsb_uad_series,
    )
    from pytest_tsbad.protocol import Protocol as Protocol

# Only the fixtures, so that `from pytest_tsbad import *` in a conftest stays light.
__all__ = [
    "csv_series",
    "frame_series",
    "nab_series",
    "tsb_ad",
    "tsb_ad_m_series",
    "tsb_ad_u_series",
    "tsb_uad_series",
]
_MODULES = dict.fromkeys(__all__, "plugin._fixtures") | {
    "Evaluator": "plugin._evaluator",
    "Protocol": "protocol",
    "Series": "_base.series",
    "TsbadError": "_base.errors",
    "run": "_runner.run",
}

# Lets `pytest_plugins = ["pytest_tsbad"]` and `-p pytest_tsbad` load the plugin too.
pytest_plugins = ["pytest_tsbad.plugin"]


def __getattr__(name: str) -> object:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
