"""The hooks that turn a test with a series fixture into one item per file."""

from __future__ import annotations

from collections.abc import Callable, Generator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import pytest

from pytest_tsbad._errors import TsbadError
from pytest_tsbad.corpus import Corpus
from pytest_tsbad.plugin.fixtures import Supply
from pytest_tsbad.plugin.options import Settings

if TYPE_CHECKING:
    from pytest_tsbad.plugin.messages import Announcement
    from pytest_tsbad.plugin.planner import Planner

AGGREGATE = "aggregate"


@dataclass(frozen=True)
class Use:
    """A test function's series fixture."""

    fixture: str
    supply: Supply
    corpus: Corpus | None = None  # none if the test is not to run
    error: str | None = None


class Collection:
    """Runs wherever tests are collected: on each xdist worker, or in the only process."""

    def __init__(self, settings: Settings, announce: Callable[[Announcement], None]) -> None:
        self.settings = settings
        self.announce = announce
        self.use: Use | None = None  # of the function that is being collected
        self.planner: Planner | None = None

    def plans(self) -> Planner:
        from pytest_tsbad.plugin.planner import Planner

        self.planner = self.planner or Planner(self.settings)
        return self.planner

    # A wrapper, so that the file comes first among the parameters and in the id.
    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_generate_tests(self, metafunc: pytest.Metafunc) -> Generator[None]:
        self.use = self._find_use(metafunc)
        if self.use and self.use.corpus:
            # Every file for now: the markers that choose among them may sit on other parameters.
            names = [one.name + "_" * (one.name == AGGREGATE) for one in self.use.corpus.series]
            ids = [*names, AGGREGATE]
            metafunc.parametrize(self.use.fixture, ids, ids=ids, indirect=True)
        return (yield)

    def _find_use(self, metafunc: pytest.Metafunc) -> Use | None:
        uses = {}
        for name, definitions in metafunc._arg2fixturedefs.items():
            for definition in reversed(definitions):  # an override, then what it builds on
                if hasattr(definition.func, "tsb_ad_supply"):
                    uses[name] = definition.func.tsb_ad_supply
                if name not in definition.argnames:
                    break
        if not uses:
            return None
        fixture, supply = next(iter(uses.items()))
        if len(uses) > 1:
            return Use(fixture, supply, error=f"it uses several series fixtures: {', '.join(uses)}")
        source = supply.source(self.settings)
        if source is None or not self.settings.runs(source, metafunc.definition):
            return Use(fixture, supply)
        try:
            return Use(fixture, supply, source.open())
        except (TsbadError, OSError) as error:
            return Use(fixture, supply, error=str(error))

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_pycollect_makeitem(self) -> Generator[None, Any, Any]:
        self.use = None
        items = yield
        use, self.use = self.use, None
        return self.plans().adopt(use, items) if use else items

    # First, so that xdist's workers list the items as they are afterwards.
    @pytest.hookimpl(tryfirst=True)
    def pytest_collection_finish(self, session: pytest.Session) -> None:
        markers = ("tsb_ad_floor", "tsb_ad_baseline")
        judged = [item for item in session.items if any(map(item.get_closest_marker, markers))]
        if self.planner or judged or self.settings.insists:
            self.announce(self.plans().finish(session, judged))
