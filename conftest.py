"""Fixtures for the project's own tests."""

import os
import sys
from pathlib import Path

import pytest

pytest_plugins = ["pytester", "pytest_tsbad.plugin"]
collect_ignore = ["tests/libraries"]  # .ci/libraries installs what they need, and runs them
LIBRARIES = {"matplotlib", "numba", "llvmlite", "numpy", "pandas", "pyarrow", "scipy", "sklearn"}


@pytest.fixture
def loaded_libraries():
    """pytester unloads what a test imports, but compiled libraries cannot load twice."""
    modules = {}
    yield modules
    sys.modules.update(modules)


@pytest.fixture
def pytester(loaded_libraries, pytester, monkeypatch):
    """The runs that tests start load none of the plugins that only some tests need."""
    others = [
        "allure_pytest",
        "asyncio",
        "pytest_cov",
        "pytest-split",
        "pytest-testmon",
        "randomly",
        "rerunfailures",
    ]
    monkeypatch.setenv("PYTEST_ADDOPTS", " ".join(f"-p no:{name}" for name in others))
    yield pytester
    loaded_libraries.update(
        (name, module) for name, module in sys.modules.items() if name.split(".")[0] in LIBRARIES
    )


@pytest.fixture
def catalog():
    """Forgets the metrics that a test registers or reads, when called and at the end."""
    from pytest_tsbad.metrics import METRICS

    def forget():
        for name in [name for name, metric in METRICS.items() if metric.own]:
            del METRICS[name]

    yield forget
    forget()


@pytest.fixture(scope="session")
def real_data():
    """The folder of real corpora, which the repository does not carry."""
    folder = Path(os.environ.get("TSBAD_DATA", Path(__file__).parent.parent / "shared" / "data"))
    if not folder.is_dir() and "TSBAD_DATA" not in os.environ:
        pytest.skip("needs the real corpora: see docs/development.md")
    return folder.resolve()


def pytest_ignore_collect(collection_path, config):
    """The corpus tests are in one module. The others take seconds to import, in every worker."""
    corpus_run = config.option.markexpr in ("slow", "tsb_ad")
    other = (
        collection_path.parent == config.rootpath / "tests" and collection_path.stem != "test_suite"
    )
    return True if corpus_run and other else None
