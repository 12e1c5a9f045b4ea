"""Selections of tests that cannot be run, or would pass without having judged what was asked."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

import pytest

from pytest_tsbad.plugin.case import CorpusTest
from pytest_tsbad.plugin.markers import own_marks
from pytest_tsbad.plugin.options import Settings


@dataclass(frozen=True)
class Chosen:
    """What the collection has left to run."""

    settings: Settings
    session: pytest.Session
    collected: list[CorpusTest]
    tests: list[CorpusTest]  # those with a selected item
    skipped: list[str]  # how to run each selected test that lacks its corpus

    def errors(self) -> Iterator[str]:
        if not self.tests and not self.session.testsfailed:  # else a collection error says why
            yield from self._nothing_to_judge()
        yield from self._baselines()
        stepwise = self.settings.config.getoption("stepwise", False)
        if stepwise and any(test.plan.judged for test in self.collected):
            yield "--stepwise would pass over floors that were never judged: use --lf"
        nodeids = Counter(item.nodeid for test in self.tests for item in test.every_item)
        for name, count in (Counter(test.id for test in self.tests) + nodeids).items():
            if count > 1:
                yield f"two tests have the id {name}, so their results would mix: rename one"
                break
        for test in self.tests:
            if any(own_marks(item) != test.spec.marks for item in test.every_item):
                yield (
                    f"{test.id}: a hook added a tsb_ad marker after its files were chosen. "
                    "Put the marker on the test, its class or its module"
                )

    def _nothing_to_judge(self) -> Iterator[str]:
        settings, config = self.settings, self.settings.config
        all_skipped = settings.named and len(self.skipped) == len(self.session.items)
        narrowed = any(config.getoption(name, None) for name in ("keyword", "deselect", "lf"))
        if self.skipped and (settings.insists or all_skipped):
            yield f"no corpus is given for the selected test: {self.skipped[0]}"
        elif settings.shard:
            yield "--tsb-ad-shard: no selected test uses a series fixture"
        elif settings.typed_corpus and not narrowed:
            expression = config.getoption("markexpr")
            yield "a corpus is given, but " + (
                f'-m "{expression}" leaves out every test that uses it: add -m tsb_ad'
                if self.collected and expression
                else "no selected test uses a series fixture"
            )

    def _baselines(self) -> Iterator[str]:
        settings = self.settings
        paths = {
            test: (settings.config.rootpath / test.plan.gate.path).resolve()
            for test in self.collected
            if test.plan.gate
        }
        for output in settings.outputs.values():
            if output.resolve() in paths.values():
                yield f"{output} is a baseline: write the results to another file"
        if not settings.saving or self.session.testsfailed:
            return
        saved = [paths[test] for test in self.tests if test in paths]
        if not saved:
            yield "--tsb-ad-save-baseline: no selected test has a tsb_ad_baseline marker"
        users = Counter(str(path).casefold() for path in paths.values())
        for path in saved:
            if users[str(path).casefold()] > 1:
                yield f"two tests would save their baselines to {path}"
