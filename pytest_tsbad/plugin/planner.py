"""From collected items to plans: which items stay, and what the controller has to expect."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import pytest
from _pytest.skipping import evaluate_skip_marks

from pytest_tsbad._errors import TsbadError
from pytest_tsbad._report.outputs import file_name
from pytest_tsbad._results.baseline import Setup, load_baseline
from pytest_tsbad._results.gate import Gate
from pytest_tsbad._results.model import Plan
from pytest_tsbad._results.shards import shard_of
from pytest_tsbad._seeds import SEEDS
from pytest_tsbad._selection import coverage, require_datasets
from pytest_tsbad._series import Series
from pytest_tsbad.corpus import Corpus
from pytest_tsbad.plugin.case import Case, CorpusTest
from pytest_tsbad.plugin.collection import AGGREGATE, Use
from pytest_tsbad.plugin.fixtures import CASE
from pytest_tsbad.plugin.markers import Spec, describe, read_spec
from pytest_tsbad.plugin.messages import Aggregate, Announcement, Schedule
from pytest_tsbad.plugin.options import Settings
from pytest_tsbad.plugin.ordering import balance
from pytest_tsbad.plugin.usage import Chosen


class Planner:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.tests: list[CorpusTest] = []
        self.skipped: dict[pytest.Item, str] = {}  # each with how to run it
        self.broken: dict[pytest.Item, str] = {}  # an error only if the item is selected
        self.unreadable: list[str] = []  # an error whatever is selected

    def adopt(self, use: Use, items: list[pytest.Function]) -> list[pytest.Function]:
        """Take one function's items as pytest made them, and return those to keep."""
        for item in items:
            item.add_marker("slow")
            item.add_marker("tsb_ad")
        if use.error:
            self.unreadable.append(f"{items[0].originalname}: {use.error}")
            return items
        # The file is the first parameter, so the items of one parameter set are evenly spaced.
        sets = len(items) // (len(use.corpus.series) + 1 if use.corpus else 1)
        return [kept for i in range(sets) for kept in self._adopt_set(use, items[i::sets])]

    def _adopt_set(self, use: Use, items: list[pytest.Function]) -> list[pytest.Function]:
        last = items[-1]
        assert last.parent is not None
        name = last.name
        if use.corpus:
            name = name.replace(f"[{AGGREGATE}]", "", 1).replace(f"[{AGGREGATE}-", "[", 1)
        module, _, classes = last.parent.nodeid.partition("::")
        # pytest leaves out the module of a test outside its rootdir, as under --pyargs.
        test_id = "::".join(filter(None, [module or last.module.__name__, classes, name]))
        try:
            spec = read_spec(last, use.supply.kind.lags if use.supply.kind else 1)
            if use.corpus is None:
                last.add_marker(pytest.mark.skip(reason=f"a corpus test: {use.supply.how_to_run}"))
                self.skipped[last] = use.supply.how_to_run
                return items
            picked = spec.selection.pick(use.corpus.series, spec.protocol.split)
            plan = self._plan(test_id, last, spec, use, use.corpus, picked)
        except TsbadError as error:
            self.broken.update(dict.fromkeys(items, f"{test_id}: {error}"))
            return items

        test = CorpusTest(test_id, use.fixture, self.settings, spec, plan)
        for series, item in zip(use.corpus.series, items, strict=False):
            if series.name in plan.files:
                item.stash[CASE] = Case(test, series, self.settings.seed)
                test.items[series.name] = item
        test.aggregate = last if plan.judged else None
        self.tests.append(test)
        return test.every_item

    def _plan(
        self,
        test_id: str,
        item: pytest.Item,
        spec: Spec,
        use: Use,
        corpus: Corpus,
        picked: Sequence[Series],
    ) -> Plan:
        for floor in spec.floors:
            require_datasets(floor.datasets, picked)
        gate = None
        if spec.tolerance:
            path = spec.baseline_path
            name = file_name("::".join([item.path.name, test_id.partition("::")[2]]))
            path = path or item.path.with_name(f"{name}.baseline.json")
            if self.settings.demo and use.supply.kind and use.supply.kind.key == "tsb-ad-m":
                path = path.with_suffix(f".demo{path.suffix}")  # never over the real one
            shown = Path(os.path.relpath(path, self.settings.config.rootpath)).as_posix()
            try:
                gate = Gate(shown, spec.tolerance, load_baseline(path) if path.exists() else None)
            except TsbadError as error:
                gate = Gate(shown, spec.tolerance, problem=str(error).replace(str(path), shown))
        setup = Setup(corpus.title, spec.protocol, describe(spec))
        datasets = {series.name: series.dataset for series in picked}
        return Plan(setup, coverage(corpus, picked), datasets, spec.floors, gate)

    def finish(self, session: pytest.Session, judged: list[pytest.Item]) -> Announcement:
        """Make the selected items the list to run. `judged` have a floor or a baseline."""
        items, selected = session.items, set(session.items)
        tests = [test for test in self.tests if not selected.isdisjoint(test.every_item)]
        skipped = [self.skipped[item] for item in items if item in self.skipped]
        chosen = Chosen(self.settings, session, self.tests, tests, skipped)
        if errors := self._errors(chosen, judged):
            items.clear()
            return Announcement(usage_errors=list(dict.fromkeys(errors)))
        announcement = Announcement()
        if self.settings.named or self.settings.insists:
            hints = dict.fromkeys(skipped)
            announcement.notes += [f"skipped for want of its corpus: {hint}" for hint in hints]
        if self.settings.typed_corpus and not tests:
            announcement.notes.append("no corpus test was selected, so nothing was judged")
        if self.settings.config.option.collectonly:
            return announcement

        becomes: dict[pytest.Item, list[pytest.Function]] = {}
        for test in tests:
            announcement.schedules[test.id] = self._schedule(test, selected, becomes)
        items[:] = [new for item in items for new in becomes.get(item, [item])]
        workers = getattr(self.settings.config, "workerinput", {}).get("workercount", 1)
        if workers > 1:
            items[:] = balance(items, workers)
        return announcement

    def _schedule(
        self,
        test: CorpusTest,
        selected: set[pytest.Item],
        becomes: dict[pytest.Item, list[pytest.Function]],
    ) -> Schedule:
        """Note in `becomes` what runs in the place of each of the test's selected items."""
        settings = self.settings
        tolerance = test.spec.tolerance if settings.saving else None
        seeds = tuple(
            (settings.seed + i) % SEEDS for i in range(tolerance.seeds if tolerance else 1)
        )
        shards = {}
        if settings.shard:
            sizes = {name: item.stash[CASE].source.size for name, item in test.items.items()}
            shards = shard_of(sizes, settings.shard[1])

        def expanded(name: str) -> list[pytest.Function]:
            if settings.shard and shards[name] != settings.shard[0]:
                return []
            return [test.items[name], *(_reseeded(test.items[name], seed) for seed in seeds[1:])]

        own = {item: expanded(name) for name, item in test.items.items() if item in selected}
        aggregate = skip = None
        if item := test.aggregate:
            # Selected alone it would have nothing to judge, so it brings its files along.
            own[item] = [] if own else [new for name in test.items for new in expanded(name)]
            wanted = item in selected or bool(tolerance)  # saving is the aggregate's work
            aggregate = Aggregate(item.nodeid, item.location, tuple(item.keywords), wanted)
            skip = _skip_reason(item)
        becomes.update(own.items())
        cases = {item.nodeid: item.stash[CASE] for items in own.values() for item in items}
        expected = {nodeid: (case.source.name, case.seed) for nodeid, case in cases.items()}
        every_nodeid = tuple(item.nodeid for item in test.items.values())
        return Schedule(test.plan, seeds, expected, every_nodeid, aggregate, skip)

    def _errors(self, chosen: Chosen, judged: list[pytest.Item]) -> list[str]:
        items = chosen.session.items
        if errors := self.unreadable + [self.broken[item] for item in items if item in self.broken]:
            return errors
        known = {*self.skipped, *(item for test in chosen.tests for item in test.every_item)}
        return [
            f"{item.nodeid} has a floor or baseline but no series fixture, such as tsb_ad_m_series"
            for item in judged
            if item not in known
        ] or list(chosen.errors())


def _skip_reason(item: pytest.Item) -> str | None:
    try:
        skip = evaluate_skip_marks(item)
    except pytest.fail.Exception:
        return None  # a faulty marker, which each of the files reports
    return skip.reason if skip else None


def _reseeded(item: pytest.Function, seed: int) -> pytest.Function:
    """The item once more, with fixtures of its own, for another of a baseline's seeds."""
    callspec = replace(item.callspec, _idlist=[*item.callspec._idlist, f"seed{seed}"])
    twin = pytest.Function.from_parent(
        item.parent,
        name=f"{item.originalname}[{callspec.id}]",
        callspec=callspec,
        fixtureinfo=item._fixtureinfo,
        originalname=item.originalname,
    )
    twin.own_markers[:] = item.own_markers
    case = item.stash[CASE]
    twin.stash[CASE] = Case(case.test, case.source, seed)
    return twin
