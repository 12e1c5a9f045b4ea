"""After the selection: which items run, and what the controller has to expect.

Green means judged. So whatever takes items away, be it an option or another plugin, each gated test
that the run asked for ends up in the schedule: to be judged, or with the reason why it is not.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import groupby
from typing import TYPE_CHECKING

import pytest

from pytest_tsbad._base.errors import some
from pytest_tsbad._gate.findings import note
from pytest_tsbad._gate.model import Evaluation, Plan, Results, Withheld
from pytest_tsbad._gate.shards import shard_of
from pytest_tsbad.plugin._evaluator import FileRun
from pytest_tsbad.plugin._fixtures import FILE_RUN
from pytest_tsbad.plugin._markers import own_marks
from pytest_tsbad.plugin._options import GATES
from pytest_tsbad.plugin._plan import CorpusTest
from pytest_tsbad.plugin._reports import Aggregate
from pytest_tsbad.plugin._unjudged import not_run, nothing_to_run, unclaimed_baselines
from pytest_tsbad.plugin._worker import Worker

if TYPE_CHECKING:
    from pytest_tsbad.plugin._collect import Collection


@dataclass
class Schedule:
    """The outcome of the collection. Every worker makes the same one."""

    results: Results  # with each test's plan, for the controller to fill in
    files: dict[str, tuple[str, str]] = field(default_factory=dict)  # test and file, by node id
    aggregates: dict[str, Aggregate] = field(default_factory=dict)  # by test id
    usage_errors: list[str] = field(default_factory=list)


class Scheduler:
    def __init__(self, collection: Collection, session: pytest.Session) -> None:
        self.collection, self.session = collection, session
        self.options, self.config = collection.options, session.config
        self.selected = set(session.items)
        self.all_tests = collection.tests
        self.tests = [t for t in self.all_tests if not self.selected.isdisjoint(t.every_item)]

    def schedule(self) -> Schedule:
        """Make the session's items the list to run."""
        options, session = self.options, self.session
        seed = options.seed if options.replay is None else options.replay
        results = Results(seed, shard=options.shard, corpus_options=options.corpus_options)
        schedule = Schedule(results, usage_errors=list(dict.fromkeys(self._errors())))
        if not schedule.usage_errors and not self.config.option.collectonly:
            results.not_run = not_run(self.collection, self.tests)
            running = any(test.plan for test in self.tests)
            results.findings += unclaimed_baselines(self.collection, running=running)
            explained = results.not_run or session.testsfailed
            if not explained and (finding := nothing_to_run(options, session, self.tests)):
                if finding.fails:
                    schedule.usage_errors.append(finding.text)
                else:
                    results.findings.append(finding)
        if schedule.usage_errors:
            session.items.clear()
        elif not self.config.option.collectonly:
            self._arrange(schedule)
        return schedule

    def _arrange(self, schedule: Schedule) -> None:
        planned = [(test, test.plan) for test in self.tests if test.plan]
        if not planned:
            return
        runs = []
        replacements: dict[pytest.Item, list[pytest.Function]] = {}
        for test, plan in planned:
            names, withheld = self._files_to_run(test, plan)
            nodeids = {name: self.options.argument(test.items[name]) for name in names if plan.gate}
            schedule.results.tests[test.id] = Evaluation(plan, withheld=withheld, nodeids=nodeids)
            for name in names:
                runs.append(FileRun(self.options, test, plan, name))
                test.items[name].stash[FILE_RUN] = runs[-1]
                schedule.files[test.items[name].nodeid] = test.id, name
            replacements |= {
                item: [item] if name in names else [] for name, item in test.items.items()
            }
            if plan.gated:
                last = test.last
                wanted = last in self.selected or plan.saving  # saving is the aggregate's work
                aggregate = Aggregate(last.nodeid, last.location, tuple(last.keywords), wanted)
                schedule.aggregates[test.id] = aggregate
                files = (test.items[name] for name in names)
                replacements[last] = [item for item in files if item not in self.selected]
        items = [new for item in self.session.items for new in replacements.get(item, [item])]
        workers = getattr(self.config, "workerinput", {}).get("workercount", 1)
        self.session.items[:] = _largest_first(items, workers) if workers > 1 else items

        worker = Worker(self.options, runs)
        self.config.pluginmanager.register(worker, "tsbad-worker")
        schedule.results.stamp = worker.stamper.stamp
        if self.options.resume and not worker.journal.records:
            text = "nothing was resumed: pytest's cache has no record of these files"
            schedule.results.findings.append(note("not-resumed", text))

    def _files_to_run(self, test: CorpusTest, plan: Plan) -> tuple[list[str], Withheld | None]:
        """The files, and why they are not to be judged as a whole."""
        expected = list(plan.quick or plan.files)
        names = [name for name in plan.files if test.items[name] in self.selected]
        withheld: Withheld | None = None
        if test.last in self.selected:
            # It brings back what another plugin or --lf took, and all files if it is alone.
            # What the user took stays out, and `judge` fails the aggregate for it.
            kept = [n for n in expected if not self.options.filter_against(test.items[n])]
            names = kept or expected
        elif not plan.saving and set(expected) - set(names):
            withheld = "deselected"
        names = [name for name in names if name in expected] or names
        if self.options.shard:
            index, count = self.options.shard
            shards = shard_of({name: test.series[name].size for name in expected}, count)
            return [name for name in names if shards.get(name) == index], "shard"
        return names, withheld if self.options.replay is None else "replay"

    def _errors(self) -> Iterator[str]:
        # A corpus that cannot be listed has no items by file, so a node id selects none of them.
        for test in self.all_tests:
            if test.error and (test in self.tests or self.options.names(test.last)):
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
