"""From a test function with a series fixture to its items and its plan."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import chain, product
from pathlib import Path
from typing import TYPE_CHECKING

import pytest

from pytest_tsbad._base.errors import TsbadError
from pytest_tsbad._base.files import file_name
from pytest_tsbad._base.seeds import SEEDS
from pytest_tsbad._base.series import Series
from pytest_tsbad._gate.baseline import Setup
from pytest_tsbad._gate.fit import misfit
from pytest_tsbad._gate.history import after_conflict
from pytest_tsbad._gate.model import Gate, Plan
from pytest_tsbad._gate.sensitivity import quick_files
from pytest_tsbad._gate.storage import load_baseline
from pytest_tsbad._gate.tolerance import Tolerance
from pytest_tsbad.corpus import Corpus, Kind
from pytest_tsbad.corpus._selection import coverage, judgeable, require_datasets
from pytest_tsbad.plugin._markers import Markers, describe, read_markers
from pytest_tsbad.plugin._options import GATES, OWN_MARKERS, Options, relative
from pytest_tsbad.plugin._orphans import demo_path
from pytest_tsbad.plugin._private import fixtures_of

if TYPE_CHECKING:
    from pytest_tsbad.plugin._options import Source

AGGREGATE = ""  # the parameter of the aggregate item. No series has that name
PROBED_FILES = 2  # on which a test's detector is tried for look-ahead


@dataclass(eq=False)
class CorpusTest:
    """One test function under one set of its other parameters."""

    id: str
    fixture: str  # the name of its series fixture
    last: pytest.Function  # the aggregate's item; or the only item, if the test is not to run
    items: dict[str, pytest.Function]  # by file, selected or not
    series: dict[str, Series] = field(default_factory=dict)  # never loaded: they outlive the items
    markers: Markers = field(init=False)  # unless it has an error
    plan: Plan | None = None  # none if it is not to run
    baseline_path: Path | None = None
    not_run: str | None = None  # why it is not to run, and how to run it
    error: str | None = None

    @property
    def gated(self) -> bool:
        return any(map(self.last.get_closest_marker, GATES))

    @property
    def every_item(self) -> list[pytest.Function]:
        """Only a gated test has an aggregate."""
        if self.plan and not self.gated:
            return list(self.items.values())
        return [*self.items.values(), self.last]


def parametrize(options: Options, metafunc: pytest.Metafunc, sources: Mapping[str, Source]) -> None:
    """Make an item for each file and one for the aggregate, if the test is to run.

    Every file for now: the markers that choose among them may sit on other parameters.
    """
    (fixture, source), *others = sources.items()
    # An editor lists the tests first, and then runs them by those node ids.
    wanted = options.wants(source) or metafunc.config.option.collectonly
    if options.has(source) and not others and (wanted or _may_be_asked(options, metafunc)):
        with suppress(TsbadError, OSError):  # `plan_tests` reports it
            names = [series.name for series in options.open(source).series]
            ids = [*("aggregate_" if name == "aggregate" else name for name in names), "aggregate"]
            metafunc.parametrize(fixture, [*names, AGGREGATE], ids=ids, indirect=True)


def plan_tests(
    options: Options, items: list[pytest.Function], sources: Mapping[str, Source]
) -> list[CorpusTest]:
    """Sort one function's items into tests, and plan each."""
    (fixture, source), *others = sources.items()
    for item in items:
        for marker in sorted(OWN_MARKERS):
            item.add_marker(marker)
    tests = []
    for by_file in _by_other_parameters(items, fixture):
        last = by_file.pop(AGGREGATE)
        test = CorpusTest(_test_id(last, bool(by_file)), fixture, last, by_file)
        try:
            if others:
                raise TsbadError(f"it uses several series fixtures: {', '.join(sources)}")
            _plan(options, test, source)
        except (TsbadError, OSError) as error:
            test.error = f"{test.id}: {error}"
        tests.append(test)
    return tests


def _may_be_asked(options: Options, metafunc: pytest.Metafunc) -> bool:
    """Whether `-m` or a node id asks for the test under any of the parameters that it will get."""
    test = metafunc.definition
    lists = [fixture.params for _, fixture in fixtures_of(metafunc)]
    for mark in test.iter_markers("parametrize"):
        lists.append(mark.args[1] if len(mark.args) > 1 else mark.kwargs.get("argvalues"))
    own = [getattr(pytest.mark, name).mark for name in OWN_MARKERS]
    choices = product(*map(_different_marks, lists))
    return any(options.picks(test, chain(own, *marks)) for marks in choices)


def _different_marks(values: object) -> list[list[pytest.Mark]]:
    found: dict[str, list[pytest.Mark]] = {}
    for value in values if isinstance(values, list | tuple) else ():
        marks = value.marks if type(value) is type(pytest.param()) else ()
        found[repr(marks)] = [one if isinstance(one, pytest.Mark) else one.mark for one in marks]
    return list(found.values()) or [[]]


def _by_other_parameters(
    items: list[pytest.Function], fixture: str
) -> list[dict[str, pytest.Function]]:
    """For each set of the other parameters, its items by file."""
    sets: dict[object, dict[str, pytest.Function]] = {}
    seen: Counter[object] = Counter()  # a list of parameters may hold one value twice
    for item in items:
        parameters = dict(item.callspec.params) if hasattr(item, "callspec") else {}
        name = str(parameters.pop(fixture, AGGREGATE))
        others = tuple(map(id, parameters.values()))
        seen[others, name] += 1
        sets.setdefault((others, seen[others, name]), {})[name] = item
    return list(sets.values())


def _test_id(last: pytest.Function, has_files: bool) -> str:
    """The node id without the file's part."""
    assert last.parent is not None
    name = last.name
    if has_files:
        name = re.sub(r"\[aggregate\]|(?<=\[)aggregate-|-aggregate(?=[-\]])", "", name, count=1)
    module, _, classes = last.parent.nodeid.partition("::")
    # pytest leaves out the module of a test outside its rootdir, as under --pyargs.
    return "::".join(filter(None, [module or last.module.__name__, classes, name]))


def _plan(options: Options, test: CorpusTest, source: Source) -> None:
    kind = source if isinstance(source, Kind) else None
    markers = test.markers = read_markers(test.last, kind.lags if kind else 1)
    if markers.tolerance:
        name = file_name("::".join([test.last.path.name, test.id.partition("::")[2]]))
        default = test.last.path.with_name(f"{name}.baseline.json")
        test.baseline_path = markers.baseline_path or default
    if not test.items:
        if options.has(source) and (options.wants(source) or options.picks(test.last)):
            options.open(source)  # to report why it could not be listed
        demo = " (or --tsb-ad-demo)" if kind and kind.key == "tsb-ad-m" else ""
        given = f"{kind.option}=PATH{demo} " if kind and not options.has(kind) else ""
        advice = f"run it with {given}-m slow"
        test.not_run = f"no corpus is given: {advice}" if given else f"it is skipped: {advice}"
        test.last.add_marker(pytest.mark.skip(reason=f"a corpus test: {advice}"))
        return

    corpus = options.open(source)
    picked = markers.selection.pick(corpus.series, markers.protocol.split)
    picked, one_sided = judgeable(picked, markers.train)
    for floor in markers.floors:
        require_datasets(floor.datasets, picked)
    gate = None
    if markers.tolerance and (path := test.baseline_path):
        demo_run = options.demo and kind and kind.key == "tsb-ad-m"
        gate = _gate(
            options, demo_path(path) if demo_run else path, markers.tolerance, test.last.path
        )
    test.series = {series.name: series for series in picked}
    test.items = {name: test.items[name] for name in test.series}
    test.plan = _files_plan(options, markers, corpus, test.series, gate)
    test.plan = replace(test.plan, one_sided=one_sided)


def _gate(options: Options, path: Path, tolerance: Tolerance, module: Path) -> Gate:
    shown = relative(path, options.config.rootpath)
    baseline = problem = None
    try:
        baseline = load_baseline(path) if path.exists() else None
    except TsbadError as error:
        problem = str(error).replace(str(path), shown)
    # The baseline's own seeds, unless others are asked for, so that their noise cancels.
    first = baseline.seeds[0] if baseline and options.given_seed is None else options.seed
    checked = baseline if options.mode == "check" else None
    count = len(checked.seeds) if checked else tolerance.seeds
    seeds = tuple((first + position) % SEEDS for position in range(count))
    shared = checked is not None and checked.shared_seeds
    owner = relative(module, path.parent)
    merged = after_conflict(path, baseline) if baseline and not checked else None
    return Gate(
        shown,
        tolerance,
        baseline,
        problem,
        seeds,
        shared,
        options.mode,
        owner,
        options.reason,
        merged,
    )


def _files_plan(
    options: Options,
    markers: Markers,
    corpus: Corpus,
    series: Mapping[str, Series],
    gate: Gate | None,
) -> Plan:
    protocol = markers.protocol
    if gate and gate.baseline and not markers.chose_window_rule:
        protocol = replace(protocol, window_rule=gate.baseline.setup.protocol.window_rule)
    if gate and gate.baseline and not gate.baseline.setup.protocol.round_scores:
        protocol = replace(protocol, round_scores=False)  # as it was saved
    setup = Setup(corpus.title, protocol, describe(markers))
    sizes = {name: one.size for name, one in series.items()}
    smallest = sorted(sizes, key=lambda name: (sizes[name], name))
    # Those that the baseline tried come first, so that their answers can be compared.
    stored = gate.baseline.files if gate and gate.baseline else {}
    tried = sorted(smallest, key=lambda name: not (name in stored and stored[name].look_ahead))
    probed = sorted(tried[:PROBED_FILES]) if gate or markers.floors or markers.causal else []
    datasets = {name: one.dataset for name, one in series.items()}
    covered = coverage(corpus, list(series.values()))
    plan = Plan(setup, covered, datasets, markers.floors, gate, markers.causal, tuple(probed))
    if not (options.quick and options.quick < len(sizes) and gate) or misfit(plan):
        return plan
    # Files that the baseline lacks come first, so that they fail here as in a full run.
    first = [*(name for name in smallest if name not in stored), *tried[:1]]
    others = quick_files(gate.limits, options.quick, {n: sizes[n] for n in sizes if n in stored})
    quick = list(dict.fromkeys([*first, *others]))[: options.quick]
    return replace(plan, quick=tuple(sorted(quick)))
