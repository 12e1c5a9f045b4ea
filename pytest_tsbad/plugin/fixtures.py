"""The series fixtures and `tsb_ad`. Other repositories may import them."""

from __future__ import annotations

import os
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

from pytest_tsbad.corpus import KINDS, Corpus, Kind, csv_corpus
from pytest_tsbad.plugin.options import SETTINGS, Settings, Source

if TYPE_CHECKING:
    from pytest_tsbad._series import Series
    from pytest_tsbad.plugin.case import Case
    from pytest_tsbad.plugin.evaluator import Evaluator

CASE: pytest.StashKey[Case] = pytest.StashKey()

NOT_LOADED = (
    "the fixtures of pytest-tsbad are imported, but its plugin is not loaded. Pass "
    '-p pytest_tsbad.plugin, or put pytest_plugins = ["pytest_tsbad.plugin"] in the top conftest'
)


@dataclass(frozen=True)
class Supply:
    """What a series fixture carries, by which the collection knows it for one."""

    source: Callable[[Settings], Source | None]
    kind: Kind | None = None  # none for a team's own files

    @property
    def how_to_run(self) -> str:
        if self.kind is None:
            return "run it with -m slow"
        demo = " (or --tsb-ad-demo)" if self.kind.key == "tsb-ad-m" else ""
        return f"run it with {self.kind.option}=PATH{demo} -m slow"


def _case(request: pytest.FixtureRequest) -> Case:
    if SETTINGS not in request.config.stash:
        pytest.fail(NOT_LOADED, pytrace=False)
    if CASE not in request.node.stash:
        pytest.fail(
            f"{request.fixturename} needs a plain pytest test that has a series fixture, such as "
            "tsb_ad_m_series, among its arguments",
            pytrace=False,
        )
    case: Case = request.node.stash[CASE]
    return case


def _series_fixture(supply: Supply, description: str) -> Any:
    def series(request: pytest.FixtureRequest) -> Series:
        return _case(request).open()

    series.__doc__ = description
    series.tsb_ad_supply = supply  # type: ignore[attr-defined]
    return pytest.fixture(series)


def _official_fixture(key: str) -> Any:
    kind = KINDS[key]
    supply = Supply(lambda settings: settings.sources.get(key), kind)
    return _series_fixture(supply, f"Each series of {kind.title}, one test item for each.")


tsb_ad_m_series = _official_fixture("tsb-ad-m")
tsb_ad_u_series = _official_fixture("tsb-ad-u")
nab_series = _official_fixture("nab")
tsb_uad_series = _official_fixture("tsb-uad")


def csv_series(path: str | os.PathLike[str], **options: Any) -> Any:
    """A series fixture for your own CSV files. Assign it to a name in a conftest.py.

    `path` is a file, a folder or a zip; a relative one starts at pytest's rootdir. The options
    are `label`, `time`, `train`, `missing` and `ignore`, as in `pytest_tsbad.corpus.csv_corpus`.
    """

    @cache
    def corpus(root: Path) -> Corpus:
        return csv_corpus(root / Path(path).expanduser(), **options)

    supply = Supply(lambda settings: Source(lambda: corpus(settings.config.rootpath)))
    return _series_fixture(supply, f"Each series in {path}, one test item for each.")


@pytest.fixture
def tsb_ad(request: pytest.FixtureRequest) -> Evaluator:
    """Measures a detector on the test's series: `evaluate(detector)`, `record(scores)`, `seed`."""
    case = _case(request)
    from pytest_tsbad.plugin.evaluator import Evaluator

    return Evaluator(case, request.getfixturevalue(case.test.fixture))
