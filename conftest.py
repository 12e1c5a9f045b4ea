"""Fixtures for the project's own tests."""

import os
from pathlib import Path

import pytest

pytest_plugins = ["pytester", "pytest_tsbad.plugin"]


@pytest.fixture(scope="session")
def real_data():
    """The folder of real corpora, which the repository does not carry."""
    folder = Path(os.environ.get("TSBAD_DATA", Path(__file__).parent.parent / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip("needs the real corpora: see docs/development.md")
    return folder.resolve()
