"""Fixtures for the project's own tests."""

import os
from pathlib import Path

import pytest

pytest_plugins = ["pytester", "pytest_tsbad.plugin"]
collect_ignore = ["tests/libraries"]  # .ci/libraries installs what they need, and runs them


@pytest.fixture
def pytester(pytester, monkeypatch):
    """The runs that tests start load none of the plugins that only some tests need."""
    others = [
        "asyncio",
        "pytest_cov",
        "pytest-split",
        "pytest-testmon",
        "randomly",
        "rerunfailures",
    ]
    monkeypatch.setenv("PYTEST_ADDOPTS", " ".join(f"-p no:{name}" for name in others))
    return pytester


@pytest.fixture(scope="session")
def real_data():
    """The folder of real corpora, which the repository does not carry."""
    folder = Path(os.environ.get("TSBAD_DATA", Path(__file__).parent.parent / "shared" / "data"))
    if not folder.is_dir() and "TSBAD_DATA" not in os.environ:
        pytest.skip("needs the real corpora: see docs/development.md")
    return folder.resolve()


def pytest_ignore_collect(collection_path, config):
    """Corpus tests lie in tests/ itself. Its folders take seconds to import, in every worker."""
    corpus_run = config.option.markexpr in ("slow", "tsb_ad")
    in_folder = collection_path.is_dir() and collection_path.parent == config.rootpath / "tests"
    return True if corpus_run and in_folder else None
