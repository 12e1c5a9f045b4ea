"""The hooks that turn a test with a series fixture into one item per file.

They run wherever tests are collected: on each xdist worker, or in the only process. What needs
NumPy is imported once a corpus test turns up.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Generator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

from pytest_tsbad.plugin._options import GATES, Options
from pytest_tsbad.plugin._private import fixture_functions
from pytest_tsbad.plugin._project import may_be_owned, text_of

if TYPE_CHECKING:
    from pytest_tsbad.plugin._options import Source
    from pytest_tsbad.plugin._plan import CorpusTest
    from pytest_tsbad.plugin._schedule import Schedule

# A module that skipped itself has no items, so its text has to tell whether it holds a gate.
GATE_IN_TEXT = re.compile(rb"tsb_ad_floor|tsb_ad_baseline|tsb_ad\.(evaluate|record)|tsbad\.suite")
BASELINE_KEYS = (b'"protocol"', b'"fingerprint"')  # other tools call their files baselines too


class Collection:
    def __init__(self, options: Options, announce: Callable[[Schedule], None]) -> None:
        self.options = options
        self.announce = announce
        self.tests: list[CorpusTest] = []
        self.sources: dict[str, Source] = {}  # by fixture, of the function that is being collected
        self.imported: set[Path] = set()  # the modules whose tests are known
        self.baseline_files: list[Path] = []
        self.skipped_modules: dict[str, tuple[str, bytes]] = {}  # with a gate: why, and their text
        self.collected: set[pytest.Item] = set()  # before any is deselected

    def pytest_collect_file(self, file_path: Path) -> None:
        if file_path.name.endswith((".baseline.json", ".baseline.demo.json")):
            text = text_of(file_path)
            if all(key in text for key in BASELINE_KEYS):
                self.baseline_files.append(file_path)

    @pytest.hookimpl(wrapper=True)
    def pytest_make_collect_report(self, collector: pytest.Collector) -> Generator[None, Any, Any]:
        report = yield
        path = collector.path
        if not report.passed:
            self.imported.discard(path)
        if report.skipped:
            text = b"".join(map(text_of, path.rglob("*.py") if path.is_dir() else [path]))
            if GATE_IN_TEXT.search(text):
                reason = report.longrepr[2].removeprefix("Skipped: ")
                self.skipped_modules[report.nodeid] = f"skipped: {reason}", text
        return report

    # A wrapper, so that the file comes first among the parameters and in the id.
    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_generate_tests(self, metafunc: pytest.Metafunc) -> Generator[None]:
        self.sources = {
            name: source
            for name, function in fixture_functions(metafunc)
            if (source := getattr(function, "tsb_ad_source", None))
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
        gates = any(any(map(item.get_closest_marker, GATES)) for item in session.items)
        expected = self.options.for_corpus_tests or "tsb_ad" in self.options.named_markers
        root = session.config.rootpath
        orphans = (not may_be_owned(path, root, self.imported) for path in self.baseline_files)
        if self.tests or self.skipped_modules or gates or expected or any(orphans):
            from pytest_tsbad.plugin._schedule import Scheduler

            scheduler = Scheduler(self.options, session, self.tests, self.collected)
            self.announce(
                scheduler.schedule(self.skipped_modules, self.baseline_files, self.imported)
            )
