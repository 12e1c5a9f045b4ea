"""Baseline files that belong to no test: the marker was lost, or the test was renamed."""

from collections.abc import Collection
from fnmatch import fnmatch
from pathlib import Path

import pytest

from pytest_tsbad._gate.documents import BASELINE, document_of_kind


def demo_path(baseline: Path) -> Path:
    """Where the demo keeps its baseline, so that it never replaces the real one."""
    return baseline.with_suffix(f".demo{baseline.suffix}")


def is_ours(baseline: Path) -> bool:
    """Other tools call their files baselines too."""
    return document_of_kind(baseline, BASELINE) is not None


def is_orphan(baseline: Path, config: pytest.Config, imported: Collection[Path]) -> bool:
    """For a file that no collected test claims: whether its test's module was imported or is gone.

    The module is the one that the file is named after, or the one that it names.
    """
    modules = []
    named = baseline.with_name(f"{baseline.name.partition('.')[0]}.py")
    if named.is_file() and named not in imported:
        return False
    if any(fnmatch(named.name, pattern) for pattern in config.getini("python_files")):
        modules.append(named)
    if (document := document_of_kind(baseline, BASELINE)) is None:
        return False
    if module := document.get("module"):
        modules.append(baseline.parent / str(module))
    known = {path.resolve() for path in imported}
    return bool(modules) and all(one.resolve() in known or not one.is_file() for one in modules)
