"""Green means judged: what a run asked for and will not judge, each with its cause."""

from __future__ import annotations

import shlex
from collections.abc import Iterator, Sequence
from dataclasses import replace
from difflib import get_close_matches
from pathlib import Path
from typing import TYPE_CHECKING

import pytest

from pytest_tsbad._gate.findings import Finding, note
from pytest_tsbad.plugin._options import Options, relative
from pytest_tsbad.plugin._orphans import demo_path, is_ours
from pytest_tsbad.plugin._plan import CorpusTest
from pytest_tsbad.plugin._private import matches_markers

if TYPE_CHECKING:
    from pytest_tsbad.plugin._collect import Collection

BY_NODE_ID = "To run other tests alone, give their node ids"


def not_run(collection: Collection, selected: Sequence[CorpusTest]) -> dict[str, str]:
    """Gated tests and skipped modules. `judge` fails the run if no gated test is left."""
    options = collection.options
    running = any(test.plan for test in selected)
    gated = [test for test in selected if test.gated]
    causes = {
        test.id: str(test.not_run)
        for test in gated
        if test.not_run and (running or _asked(options, test))
    }
    if not gated:
        for test in collection.tests:
            reached = [item for item in test.every_item if item in collection.collected]
            if test.gated and reached and _asked(options, test):
                if (cause := _deselected_by(options, reached[-1])) is None:
                    return {}  # another run judges it
                causes[test.id] = cause
    if causes or any(test.plan for test in gated):
        advice = ""
    elif collection.asks_for_skipped:
        advice = ". If it holds no such test, leave it out with --ignore"
    else:
        return {}
    for module, reason in collection.skipped_modules.items():
        causes[module] = f"skipped: {reason}{advice}"
    return causes


def _asked(options: Options, test: CorpusTest) -> bool:
    return options.picks(test.last) or (options.for_corpus_tests and not options.names_tests)


def _deselected_by(options: Options, item: pytest.Item) -> str | None:
    expression = options.config.option.markexpr
    if expression and not matches_markers(item.iter_markers(), expression):
        return f'-m "{expression}" leaves it out: add -m tsb_ad'
    if option := options.filter_against(item):
        return f"{option} leaves it out. {BY_NODE_ID}"
    if options.partial:
        return None
    return "a hook in a conftest.py or another plugin leaves it out"


def unclaimed_baselines(collection: Collection, *, running: bool) -> Iterator[Finding]:
    orphans = collection.orphans
    for path in collection.unclaimed:
        name = path.relative_to(path.parent.parent).as_posix()
        if path in orphans:
            advice = "Give its test the tsb_ad_baseline marker again, or delete the file"
            if move := _adoption(collection, path, orphans):
                advice = f"If its test was renamed or moved: {move}"
            yield Finding("orphan-baseline", f"the baseline {name} belongs to no test\n{advice}")
        elif running and is_ours(path):  # as under `collect_ignore`
            yield note("not-judged", f"not judged: {name}, whose test was not collected")


def _adoption(collection: Collection, orphan: Path, orphans: list[Path]) -> str | None:
    """The command that gives an orphan to the likeliest test that has no baseline. That is told."""
    config, is_demo = collection.options.config, orphan.name.endswith(".demo.json")
    wanted = {
        str(path): test
        for test in collection.tests
        if test.baseline_path
        and not (path := demo_path(test.baseline_path) if is_demo else test.baseline_path).exists()
    }
    # With several orphans, each test goes to the one that is most like it.
    rivals = [str(one) for one in orphans if one.name.endswith(".demo.json") == is_demo]
    ours = [path for path in wanted if get_close_matches(path, rivals, 1, 0) == [str(orphan)]]
    if not ours:
        return None
    (target,) = get_close_matches(str(orphan), ours, 1, 0)
    here, folder = config.invocation_params.dir, Path(target).parent
    move = shlex.join(["git", "mv", relative(orphan, here), relative(Path(target), here)])
    if not folder.is_dir():
        move = f"mkdir -p {shlex.quote(relative(folder, here))} && {move}"
    test = wanted[target]
    if test.plan and (gate := test.plan.gate) and gate.path.endswith(Path(target).name):
        test.plan = replace(test.plan, gate=replace(gate, renamed=move))
    return move


def nothing_to_run(
    options: Options, session: pytest.Session, selected: Sequence[CorpusTest]
) -> Finding | None:
    """For options that promise corpus tests, in a run that has none for them."""
    cause, fails = None, True
    with_baseline = any(test.plan and test.plan.gate for test in selected)
    if (options.mode != "check" or options.quick) and not with_baseline:
        option = "--tsb-ad-quick" if options.quick else "--tsb-ad-save-baseline"
        cause = f"{option}: no selected test has a tsb_ad_baseline marker and a corpus"
    elif any(test.plan for test in selected):
        return None
    elif options.shard:
        cause = "--tsb-ad-shard: no selected test uses a series fixture"
    elif selected and (options.given or options.picks(selected[0].last)):
        cause = f"{selected[0].id}: {selected[0].not_run}"
        only_ours = len(selected) == len(session.items) and not options.names_tests
        fails = bool(options.given) or options.picks_tsb_ad or only_ours
    elif options.given and (options.names_tests or options.partial):
        cause, fails = "no corpus test was selected, so nothing was judged", False
    elif options.given:
        cause = "a corpus is given, but no selected test uses a series fixture"
        if (expression := options.config.option.markexpr) and not options.picks_corpus_tests:
            cause = f'a corpus is given, but -m "{expression}" leaves out its tests: add -m tsb_ad'
    return Finding("not-judged", cause, fails) if cause else None
