"""The pytest plugin.

It loads in every pytest run of every repository that has it installed. So NumPy, pandas and the
modules that need them are imported only once a test uses a series fixture.

PYTEST_DONT_REWRITE
"""

import pytest

from pytest_tsbad.plugin.collection import Collection
from pytest_tsbad.plugin.controller import Controller
from pytest_tsbad.plugin.fixtures import (
    nab_series,
    tsb_ad,
    tsb_ad_m_series,
    tsb_ad_u_series,
    tsb_uad_series,
)
from pytest_tsbad.plugin.options import SETTINGS, Settings, pytest_addoption
from pytest_tsbad.plugin.worker import Worker

__all__ = [
    "nab_series",
    "pytest_addoption",
    "pytest_configure",
    "tsb_ad",
    "tsb_ad_m_series",
    "tsb_ad_u_series",
    "tsb_uad_series",
]

MARKERS = (
    "slow: a slow test. pytest-tsbad adds it to every test that uses a series fixture",
    "tsb_ad(protocol=, split=, dataset=, max_dim=, max_eval=, fit_on=, metrics=, train=, "
    "transform=): which files a test runs on, and how they are evaluated",
    "tsb_ad_floor(<metric>=value, dataset=, average=, min_files=): the aggregate must exceed value",
    "tsb_ad_baseline(path=, metrics=, seeds=, sigmas=, min_file_drop=, min_dataset_drop=, "
    "min_aggregate_drop=): nothing may fall below the stored baseline by more than its noise",
)


def pytest_configure(config: pytest.Config) -> None:
    for marker in MARKERS:
        config.addinivalue_line("markers", marker)
    settings = config.stash[SETTINGS] = Settings(config)
    worker = Worker(config)
    if hasattr(config, "workerinput"):
        announce = worker.forward
    else:
        controller = Controller(settings)
        config.pluginmanager.register(controller, "tsbad-controller")
        announce = controller.learn
    config.pluginmanager.register(worker, "tsbad-worker")
    config.pluginmanager.register(Collection(settings, announce), "tsbad-collection")
