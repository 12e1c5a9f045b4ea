"""After the selection: which items run, and what the controller has to expect.

Green means judged. So whatever takes items away, be it an option or another plugin, each gated test
that the run asked for ends up in the schedule: to be judged, or with the reason why it is not.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import groupby
from pathlib import Path

import pytest

from pytest_tsbad._base.errors import some
from pytest_tsbad._gate.model import DESELECTED, Evaluation, Plan, Results
from pytest_tsbad._gate.shards import shard_of
from pytest_tsbad.plugin._fixtures import FILE_RUN
from pytest_tsbad.plugin._markers import own_marks
from pytest_tsbad.plugin._options import GATES, OWN_MARKERS, Options
from pytest_tsbad.plugin._plan import CorpusTest, demo_path
from pytest_tsbad.plugin._private import matches_keyword, matches_markers, matches_names
from pytest_tsbad.plugin._project import may_be_owned
from pytest_tsbad.plugin._resume import Journal
from pytest_tsbad.plugin._worker import FileRun, Worker

# Options under which another run judges the tests that this one leaves out: --lf, and those of
# pytest-split and pytest-testmon.
PARTIAL_RUNS = ("lf", "splits", "testmon", "testmon_forceselect")


@dataclass(frozen=True)
class Aggregate:
    """An item that does not run: the controller reports for it, once every file has a result."""

    nodeid: str
    location: tuple[str, int | None, str]
    keywords: tuple[str, ...] = ()
    selected: bool = True


@dataclass
class Schedule:
    """The outcome of the collection. Every worker makes the same one."""

    results: Results  # with each test's plan, for the controller to fill in
    files: dict[str, tuple[str, str]] = field(default_factory=dict)  # test and file, by node id
    aggregates: dict[str, Aggregate] = field(default_factory=dict)  # by test id
    usage_errors: list[str] = field(default_factory=list)


class Scheduler:
    def __init__(
        self,
        options: Options,
        session: pytest.Session,
        tests: list[CorpusTest],
        collected: set[pytest.Item],
    ) -> None:
        self.options, self.session, self.config = options, session, options.config
        self.collected = collected  # before any was deselected
        self.selected = set(session.items)
        self.all_tests = tests
        self.tests = [test for test in tests if not self.selected.isdisjoint(test.every_item)]

    def schedule(
        self,
        skipped_modules: Mapping[str, tuple[str, bytes]],
        baseline_files: Collection[Path],
        imported: Collection[Path],
    ) -> Schedule:
        """Make the session's items the list to run."""
        options = self.options
        results = Results(options.seed, shard=options.shard)
        schedule = Schedule(results, usage_errors=list(dict.fromkeys(self._errors())))
        if not schedule.usage_errors and not self.config.option.collectonly:
            results.not_run = self._not_run(skipped_modules)
            self._account_for(baseline_files, imported, results)
            if not results.not_run and not self.session.testsfailed:  # else that says why
                schedule.usage_errors += self._pointless(results)
        if schedule.usage_errors:
            self.session.items.clear()
        elif not self.config.option.collectonly:
            self._arrange(schedule)
        return schedule

    def _arrange(self, schedule: Schedule) -> None:
        planned = [(test, test.plan) for test in self.tests if test.plan]
        if not planned:
            return
        journal = Journal(self.options, [test for test, _ in planned])
        worker = Worker(self.options, journal, [test for test, _ in planned])
        self.config.pluginmanager.register(worker, "tsbad-worker")
        schedule.results.notes += journal.notes
        replacements: dict[pytest.Item, list[pytest.Function]] = {}
        for test, plan in planned:
            names, withheld = self._files_to_run(test, plan)
            schedule.results.tests[test.id] = Evaluation(plan, withheld=withheld)
            for name in names:
                test.items[name].stash[FILE_RUN] = FileRun(self.options, test, plan, name)
                schedule.files[test.items[name].nodeid] = test.id, name
            worker.clear_scores(test, names)
            replacements |= {
                item: [item] if name in names else [] for name, item in test.items.items()
            }
            if plan.gated:
                last = test.last
                wanted = last in self.selected or plan.saving  # saving is the aggregate's work
                aggregate = Aggregate(last.nodeid, last.location, tuple(last.keywords), wanted)
                schedule.aggregates[test.id] = aggregate
                worker.aggregates[last.nodeid] = last
                files = (test.items[name] for name in names)
                replacements[last] = [item for item in files if item not in self.selected]
        items = [new for item in self.session.items for new in replacements.get(item, [item])]
        workers = getattr(self.config, "workerinput", {}).get("workercount", 1)
        self.session.items[:] = _largest_first(items, workers) if workers > 1 else items

    def _files_to_run(self, test: CorpusTest, plan: Plan) -> tuple[list[str], str | None]:
        """The files, and why they are not to be judged as a whole."""
        expected = list(plan.quick or plan.files)
        names, withheld = [n for n in plan.files if test.items[n] in self.selected], None
        if test.last in self.selected:
            # It brings back what another plugin or --lf took, and all files if it is alone.
            # What the user took stays out, and `judge` fails the aggregate for it.
            kept = [name for name in expected if not self._removed_by(test.items[name])]
            names = kept or expected
        elif not plan.saving:
            # With every file at hand, only the command itself can spare the aggregate.
            spared = self._removed_by(test.last) in self.options.typed_filters
            withheld = DESELECTED if spared or set(expected) - set(names) else None
        names = [name for name in names if name in expected] or names
        if self.options.shard:
            index, count = self.options.shard
            shards = shard_of({name: test.series[name].size for name in expected}, count)
            names = [name for name in names if shards.get(name) == index]
            withheld = "`tsbad merge` judges all shards together"
        return names, withheld

    def _removed_by(self, item: pytest.Item) -> str | None:
        """The value of the -k or --deselect that leaves the item out."""
        keyword: str = self.config.option.keyword.strip()
        if keyword and not matches_keyword(item, keyword):
            return keyword
        prefixes: list[str] = self.config.option.deselect or []
        return next((prefix for prefix in prefixes if item.nodeid.startswith(prefix)), None)

    def _not_run(self, skipped_modules: Mapping[str, tuple[str, bytes]]) -> dict[str, str]:
        """The gated tests that the run asks for and will not run, each with the cause."""
        options = self.options
        for_all = options.for_corpus_tests and not options.names_tests
        running = any(test.plan for test in self.tests)
        causes = {
            test.id: f"no corpus is given: {test.not_run}"
            for test in self.tests
            if test.gated and test.not_run and (running or for_all or self._picked_out(test))
        }
        if not any(test.gated for test in self.tests):
            for test in self.all_tests:
                if test.gated and (cause := self._deselected_unawares(test)):
                    causes[test.id] = cause
        narrowed = self.config.option.keyword.strip() in options.typed_filters
        asked = options.typed_corpus or options.mode != "check" or options.shard
        for name, (cause, text) in skipped_modules.items():
            named = self._picks_out_module(text)
            if running or causes or ((asked or named) and not narrowed and not options.names_tests):
                causes[name] = cause
        return causes

    def _picks_out_module(self, text: bytes) -> bool:
        """Whether `-m` picks out a corpus test that has the markers in a skipped module's text."""
        own = {name for name in self.options.named_markers if f"mark.{name}".encode() in text}
        named = self.options.names_marker(own)
        return named and matches_names(own | OWN_MARKERS, self.config.option.markexpr)

    def _picked_out(self, test: CorpusTest) -> bool:
        """Whether the command has the test's node id, or `-m` picks it out by a marker."""
        markers = (mark.name for mark in test.last.iter_markers())
        by_marker = self.options.names_marker(markers) and self._matches_markers(test.last)
        return by_marker or self.options.names_node(test.last)

    def _matches_markers(self, item: pytest.Item) -> bool:
        expression = self.config.option.markexpr
        return not expression or matches_markers(item, expression)

    def _deselected_unawares(self, test: CorpusTest) -> str | None:
        """What took away a test that was asked for, unless the user typed it to do so."""
        options = self.options
        reached = [item for item in test.every_item if item in self.collected]
        asked = (options.typed_corpus and not options.names_tests) or self._picked_out(test)
        if not reached or not asked:
            return None
        value = self._removed_by(reached[-1])
        if value in options.typed_filters:
            return None
        if not self._matches_markers(reached[-1]):
            return f'-m "{self.config.option.markexpr}" leaves it out: add -m tsb_ad'
        if value:
            return f'"{value}" in addopts leaves it out'
        if any(self.config.getoption(name, None) for name in PARTIAL_RUNS):
            return None
        return "a hook in a conftest.py or another plugin leaves it out"

    def _account_for(
        self, baseline_files: Collection[Path], imported: Collection[Path], results: Results
    ) -> None:
        """A baseline that belongs to no test has lost its marker, or its test was renamed."""
        if self.options.names_tests or any(test.error for test in self.all_tests):
            return  # some tests are not known
        paths = [test.baseline_path for test in self.all_tests if test.baseline_path]
        owned = {one.resolve() for path in paths for one in (path, demo_path(path))}
        for path in (path for path in baseline_files if path.resolve() not in owned):
            name = path.relative_to(path.parent.parent).as_posix()
            if not may_be_owned(path, self.config.rootpath, imported):
                results.problems.append(
                    f"the baseline {name} belongs to no test. Give its test the tsb_ad_baseline "
                    "marker again, rename the file after the test, or delete it"
                )
            elif any(test.plan for test in self.tests):  # as under `collect_ignore`
                results.notes.append(f"not judged: {name}, whose test was not collected")

    def _pointless(self, results: Results) -> Iterator[str]:
        """Options that promise a judgement, in a run that has no test to judge."""
        options, config = self.options, self.config
        with_baseline = any(test.plan and test.plan.gate for test in self.tests)
        if (options.mode != "check" or options.quick) and not with_baseline:
            option = "--tsb-ad-quick" if options.quick else "--tsb-ad-save-baseline"
            yield f"{option}: no selected test has a tsb_ad_baseline marker and a corpus"
        if any(test.plan for test in self.tests):
            return
        if options.shard:
            yield "--tsb-ad-shard: no selected test uses a series fixture"
        elif self.tests:
            only_ours = options.named_markers and len(self.tests) == len(self.selected)
            cause = f"no corpus is given for the selected test: {self.tests[0].not_run}"
            if options.given or "tsb_ad" in options.named_markers or only_ours:
                yield cause
            elif self._picked_out(self.tests[0]):
                results.notes.append(cause)
        elif options.typed_corpus:
            narrowed = any(config.getoption(name, None) for name in ("keyword", "deselect", "lf"))
            if (
                narrowed
                or options.names_tests
                or any(self._matches_markers(t.last) for t in self.all_tests)
            ):
                results.notes.append("no corpus test was selected, so nothing was judged")
            elif self.all_tests:
                option = f'-m "{config.option.markexpr}"'
                yield f"a corpus is given, but {option} leaves out its tests: add -m tsb_ad"
            else:
                yield "a corpus is given, but no selected test uses a series fixture"

    def _errors(self) -> Iterator[str]:
        # A corpus that cannot be listed has no items by file, so a node id selects none of them.
        for test in self.all_tests:
            if test.error and (test in self.tests or self.options.names_node(test.last)):
                yield test.error
        known = {item for test in self.tests for item in test.every_item}
        known_ids = {item.nodeid for test in self.all_tests for item in test.every_item}
        for item in self.session.items:
            if item not in known and item.nodeid in known_ids:
                yield f"{item.nodeid}: another plugin replaced this item, so it cannot be judged"
            elif item not in known and any(map(item.get_closest_marker, GATES)):
                yield (
                    f"{item.nodeid} has a floor or baseline but no series fixture, "
                    "such as tsb_ad_m_series"
                )
        planned = [test for test in self.tests if test.plan]
        if self.config.getoption("stepwise", False) and any(
            t.plan and t.gated for t in self.all_tests
        ):
            yield "--stepwise would pass over floors that were never judged: use --lf"
        nodeids = Counter(item.nodeid for test in planned for item in test.every_item)
        for name, count in (Counter(test.id for test in planned) + nodeids).most_common(1):
            if count > 1:
                yield f"two tests have the id {name}, so their results would mix: rename one"
        for test in planned:
            if any(own_marks(item) != test.markers.marks for item in [test.last, *test.every_item]):
                yield (
                    f"{test.id}: a hook added a tsb_ad marker after its files were chosen. "
                    "Put the marker on the test, its class or its module"
                )
        yield from self._baseline_errors(planned)

    def _baseline_errors(self, planned: list[CorpusTest]) -> Iterator[str]:
        paths = {t: t.baseline_path.resolve() for t in self.all_tests if t.baseline_path}
        for output in self.options.outputs.values():
            if output.resolve() in paths.values():
                yield f"{output} is a baseline: write the results to another file"
        users = Counter(str(path).casefold() for path in paths.values())
        for test in planned:
            if self.options.mode != "check" and users[str(paths.get(test)).casefold()] > 1:
                yield f"two tests would save their baselines to {paths[test]}"
            plan = test.plan
            if plan and plan.gate and plan.saving and plan.floors and not self.options.shard:
                kept = plan.gate.baseline.files if plan.gate.baseline else {}
                if unknown := plan.files.keys() - {*kept, *self._files_to_run(test, plan)[0]}:
                    yield (
                        f"{test.id}: its floors have to hold for a save, so select these files "
                        f"too, which its baseline lacks: {some(sorted(unknown))}"
                    )


def _largest_first(items: list[pytest.Item], workers: int) -> list[pytest.Item]:
    """Each test's files, largest first, so that the run ends on small ones. Other items stay put.

    xdist opens by giving each worker two neighbours, so the largest is paired with a smaller one.
    """

    def test_of(item: pytest.Item) -> CorpusTest | None:
        return item.stash[FILE_RUN].test if FILE_RUN in item.stash else None

    ordered: list[pytest.Item] = []
    for test, group in groupby(items, test_of):
        run = list(group)
        if test:
            run.sort(key=lambda item: -item.stash[FILE_RUN].source.size)
            if len(run) >= 2 * workers:
                pairs = zip(run[:workers], reversed(run[workers : 2 * workers]), strict=True)
                run[: 2 * workers] = [item for pair in pairs for item in pair]
        ordered += run
    return ordered
