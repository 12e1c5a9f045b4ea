"""The hooks that turn a test with a series fixture into one item per file.

They run wherever tests are collected: on each xdist worker, or in the only process. What needs
NumPy is imported once a corpus test turns up.
"""

from __future__ import annotations

import os
from collections.abc import Callable, Generator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

from pytest_tsbad.plugin._fixtures import OWN_DATA
from pytest_tsbad.plugin._options import GATES, REPEAT, Options
from pytest_tsbad.plugin._orphans import demo_path, is_orphan, is_ours
from pytest_tsbad.plugin._private import fixtures_of

if TYPE_CHECKING:
    from pytest_tsbad.plugin._options import Source
    from pytest_tsbad.plugin._plan import CorpusTest
    from pytest_tsbad.plugin._schedule import Schedule


class Collection:
    def __init__(self, options: Options, announce: Callable[[Schedule], None]) -> None:
        self.options = options
        self.announce = announce
        options.config.add_cleanup(OWN_DATA.clear)
        self.tests: list[CorpusTest] = []
        self.sources: dict[str, Source] = {}  # by fixture, of the function that is being collected
        self.imported: set[Path] = set()  # the modules whose tests are known
        self.baseline_files: list[Path] = []
        self.skipped_modules: dict[str, str] = {}  # the reason, by node id
        self.collected: set[pytest.Item] = set()  # before any is deselected

    def pytest_collect_file(self, file_path: Path) -> None:
        if file_path.name.endswith((".baseline.json", ".baseline.demo.json")):
            self.baseline_files.append(file_path)

    @pytest.hookimpl(wrapper=True)
    def pytest_make_collect_report(self, collector: pytest.Collector) -> Generator[None, Any, Any]:
        report = yield
        if not report.passed:
            self.imported.discard(collector.path)
        if report.skipped:
            self.skipped_modules[report.nodeid] = report.longrepr[2].removeprefix("Skipped: ")
        return report

    # A wrapper, so that the file comes first among the parameters and in the id.
    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_generate_tests(self, metafunc: pytest.Metafunc) -> Generator[None]:
        self.sources = {
            name: source
            for name, fixture in fixtures_of(metafunc)
            if (source := getattr(fixture.func, "tsb_ad_source", None))
        }
        if self.sources:
            from pytest_tsbad.plugin._plan import parametrize

            parametrize(self.options, metafunc, self.sources)
        return (yield)

    # Outermost, so that it sees the items that a plugin such as pytest-asyncio makes of ours.
    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_pycollect_makeitem(self, collector: pytest.Collector) -> Generator[None, Any, Any]:
        self.imported.add(collector.path)
        self.sources = {}
        items = yield
        sources, self.sources = self.sources, {}
        if not sources:
            return items
        from pytest_tsbad.plugin._plan import plan_tests

        tests = plan_tests(self.options, items, sources)
        self.tests += tests
        return [item for test in tests for item in test.every_item]

    def pytest_itemcollected(self, item: pytest.Item) -> None:
        self.collected.add(item)

    # First, so that xdist's workers list the items as they are afterwards.
    @pytest.hookimpl(tryfirst=True)
    def pytest_collection_finish(self, session: pytest.Session) -> None:
        if REPEAT in os.environ and session.config.option.collectonly:
            from pytest_tsbad.plugin._repeat import repeat

            repeat(self.options, session, self.tests)
            return
        gates = any(any(map(item.get_closest_marker, GATES)) for item in session.items)
        expected = self.options.for_corpus_tests or self.options.picks_tsb_ad
        if self.tests or gates or expected or self.orphans or self.asks_for_skipped:
            from pytest_tsbad.plugin._schedule import Scheduler

            self.announce(Scheduler(self, session).schedule())

    @property
    def asks_for_skipped(self) -> bool:
        """A skipped module has no items. So it is asked for if any corpus test would be."""
        options, baselines = self.options, self.baseline_files
        if not self.skipped_modules or options.names_tests:
            return False
        if options.for_corpus_tests or options.picks_tsb_ad:
            return True
        if not options.picks_corpus_tests:
            return False
        # Any project may have slow tests. These signs tell that some of them are corpus tests.
        return bool(options.expected_kinds or OWN_DATA or any(map(is_ours, baselines)))

    # Not cached: pytest 8 reads every attribute of a plugin before anything is collected.
    @property
    def unclaimed(self) -> list[Path]:
        """The files that are named like baselines, and are no collected test's."""
        by_node_id = any("::" in arg for arg in self.options.config.args)
        if by_node_id or any(test.error for test in self.tests):
            return []  # some tests are not known
        paths = [test.baseline_path for test in self.tests if test.baseline_path]
        claimed = {one.resolve() for path in paths for one in (path, demo_path(path))}
        return [path for path in self.baseline_files if path.resolve() not in claimed]

    @property
    def orphans(self) -> list[Path]:
        config = self.options.config
        return [path for path in self.unclaimed if is_orphan(path, config, self.imported)]
