"""Lining methods up on the files that they share, and testing whether they differ. Needs SciPy."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from math import inf
from typing import TypeVar

import numpy as np
from scipy import stats

from pytest_tsbad._base.choices import Average
from pytest_tsbad._base.errors import TsbadError, some
from pytest_tsbad._compare.methods import Entry, Method
from pytest_tsbad._engine.result import DIGITS
from pytest_tsbad._gate.average import average
from pytest_tsbad._gate.baseline import Setup
from pytest_tsbad.corpus import KINDS, official_files
from pytest_tsbad.metrics import METRICS
from pytest_tsbad.protocol import LEADERBOARD

T = TypeVar("T")
Methods = dict[str, Method]  # by the name to show

ALPHA = 0.05
TIE_DIGITS = 9  # what differs only beyond them is rounding, and a tie


@dataclass(frozen=True, eq=False)
class Comparison:
    """Several methods on the same files. The first is the one that the reader asks about."""

    metric: str
    methods: Methods
    known: dict[str, Entry]  # the files in common; their `metrics` are those of random scores
    notes: list[str]  # what was left out and why, and what else the reader has to know

    @property
    def setup(self) -> Setup:
        return next(iter(self.methods.values())).setup

    @property
    def sign(self) -> int:
        """Times a value, makes higher better."""
        return METRICS[self.metric].sign

    @cached_property
    def files(self) -> list[str]:
        """Those on which the methods are compared."""
        return self.counted(self.metric)

    def counted(self, metric: str) -> list[str]:
        """The files that count in a metric's average. One without anomalies counts in few."""
        runs = [m.files for m in self.methods.values() if not m.table and metric in m.measured]
        return [file for file in self.known if all(metric in run[file].metrics for run in runs)]

    @cached_property
    def values(self) -> dict[str, list[float]]:
        """Each method's metric on each file."""
        return {
            name: [method.files[file].metrics[self.metric] for file in self.files]
            for name, method in self.methods.items()
        }

    @cached_property
    def datasets(self) -> dict[str, list[str]]:
        """The files of each dataset."""
        groups: dict[str, list[str]] = {}
        for name in sorted(self.files, key=lambda name: self.known[name].dataset.casefold()):
            groups.setdefault(self.known[name].dataset, []).append(name)
        return groups

    @cached_property
    def metrics(self) -> list[str]:
        """The metric, and then every other that two methods or more have."""
        counts = Counter(name for method in self.methods.values() for name in method.measured)
        return [self.metric, *(n for n in METRICS if counts[n] > 1 and n != self.metric)]

    @cached_property
    def best_first(self) -> list[str]:
        return sorted(self.methods, key=lambda name: -self.sign * (self.average(name) or 0))

    def average(
        self,
        method: str | None,
        metric: str | None = None,
        files: Sequence[str] | None = None,
        how: Average | None = None,
    ) -> float | None:
        """A method's average, or that of random scores for None. None if a file lacks its part.

        By default it is of the comparison's metric, over all files, by the protocol's average.
        """
        entries = self.known if method is None else self.methods[method].files
        metric, files = metric or self.metric, self.files if files is None else files
        try:
            values = [entries[file].metrics[metric] for file in files]
        except KeyError:
            return None
        weights = [1.0] * len(files)
        if (how or self.setup.protocol.average) == "weighted":
            weights = [
                entries[file].weights.get(metric) or self.known[file].weights.get(metric, 0)
                for file in files
            ]
        return average(values, weights) if files and all(weights) else None

    @cached_property
    def coverage(self) -> str:
        """How many of the official files it covers, as in "61 of the 180 official ... files"."""
        words = {"eval": "evaluation ", "tuning": "tuning ", None: ""}
        parts = []
        for kind in KINDS.values():
            official = official_files(kind)
            listed = Counter(file.split for file in official.values())
            covered = Counter(official[name].split for name in self.files if name in official)
            parts += [
                f"{covered[split]} of the {listed[split]} official "
                f"{word or 'other ' * (len(listed) > 1)}files of {kind.title}"
                for split, word in words.items()
                if covered[split]
            ]
        return " and ".join(parts) or "none of the official files of a public corpus"


def pair_up(
    sources: Mapping[str, Methods], wanted: Sequence[str] = ()
) -> tuple[dict[str, Methods], list[str]]:
    """Which tests to compare, by a title for each comparison; and the ids of those left over.

    One test in each file: those. One results file: its tests with each other. Otherwise each test
    with its namesakes. `wanted` keeps the tests whose id contains one of its texts, and baselines.
    """
    tests: dict[str, Methods] = {}
    for source, methods in sources.items():
        ids = [name for name in methods if not name or any(t in name for t in wanted or [""])]
        if not ids:
            others = f" that matches --test, only {some(list(methods))}"
            raise TsbadError(f"{source} has no test{others if methods else ''}")
        tests[source] = {name: methods[name] for name in sorted(ids)}

    ids = sorted({name for runs in tests.values() for name in runs if name})
    if all(len(runs) == 1 for runs in tests.values()):
        only = {source: run for source, runs in tests.items() for run in runs.values()}
        return {" and ".join(ids or tests) or "published tables": only}, []
    if len(tests) == 1:
        ((source, runs),) = tests.items()
        short = {name.rpartition("::")[2]: run for name, run in runs.items()}
        return {source: short if len(short) == len(runs) else runs}, []
    shared = [name for name in ids if all(name in runs for runs in tests.values())]
    if not shared:
        raise TsbadError(f"no test is in every file; pick one in each with --test: {some(ids)}")
    groups = {name: {source: runs[name] for source, runs in tests.items()} for name in shared}
    return groups, [name for name in ids if name not in shared]


def line_up(
    runs: Methods, metric: str | None = None, published: Sequence[tuple[str, Method]] = ()
) -> Comparison:
    """Raises TsbadError for runs that cannot be compared."""
    if len(runs) + len(published) < 2:
        raise TsbadError("one run is nothing to compare: give another results file, or --published")
    first = next(iter(runs.values())) if runs else published[0][1]
    metric = metric or (published[0][1] if published else first).main_metric
    methods, notes = _with_published(runs, published, metric, first)
    _require_same_setup(methods)
    for name, method in runs.items():
        if metric not in method.measured:
            raise TsbadError(f"{name} did not measure {metric}, only {', '.join(method.measured)}")
    if len(methods) < 2:
        raise TsbadError(f"there is nothing to compare: {'; '.join(notes)}")

    shared = sorted(set(first.files).intersection(*(method.files for method in methods.values())))
    known = {file: _agreed(file, methods) for file in shared}
    _require_same_data(methods, known)
    for method in methods.values():
        if method.table:
            known = {f: facts for f, facts in known.items() if metric in method.files[f].metrics}
    comparison = Comparison(metric, _with_ties_restored(methods), known, notes)
    if not comparison.files:
        raise TsbadError("there is no file in common with enough positives and negatives")
    notes += [*_left_out(comparison, shared), *_remarks(comparison)]
    return comparison


def _with_published(
    runs: Methods, published: Sequence[tuple[str, Method]], metric: str, first: Method
) -> tuple[Methods, list[str]]:
    """The runs and the published methods that can join them, and a note of those that cannot."""

    def repeats(method: Method, earlier: Method) -> bool:
        """The leaderboard has tables that repeat the paper's methods."""
        rows = [
            [one.files[file].metrics.get(metric, -1) for file in sorted(one.files)]
            for one in (method, earlier)
        ]
        same_files = method.files.keys() == earlier.files.keys()
        return same_files and np.allclose(rows[0], rows[1], rtol=0, atol=10**-TIE_DIGITS)

    methods = dict(runs)
    unfit: dict[str, dict[str, None]] = {}
    for name, method in published:
        if not method.files.keys() & first.files.keys():
            unfit.setdefault("with none of these files", {})[str(method.table)] = None
        elif metric not in method.measured:
            why = f"without {metric} (each holds {', '.join(method.measured)})"
            unfit.setdefault(why, {})[str(method.table)] = None
        elif name not in methods:
            methods[name] = method
        elif name in runs or not repeats(method, methods[name]):
            name = f"{name} ({'published' if name in runs else method.table})"
            while name in methods:
                name += "'"
            methods[name] = method
    notes = [f"left out: {len(t)} table(s) {why}: {some(list(t))}" for why, t in unfit.items()]
    return methods, notes


def _with_ties_restored(methods: Methods) -> Methods:
    """A baseline takes a run's figures for a file that has not changed, so that the two tie.

    Its own would differ by their rounding, and by the noise of its other seeds.
    """

    def restored(baseline: Method, file: str) -> Entry:
        old = baseline.files[file]
        for run in methods.values():
            new = run.files.get(file)
            if run.is_baseline or not (new and new.first_seed and old.first_seed):
                continue
            shared = {name: new.metrics[name] for name in old.metrics.keys() & new.metrics.keys()}
            equal = all(abs(shared[name] - old.metrics[name]) < 10**-DIGITS for name in shared)
            if equal or old.first_seed.same_scores(new.first_seed):
                return replace(old, metrics={**old.metrics, **shared})
        return old

    return {
        name: replace(method, files={file: restored(method, file) for file in method.files})
        if method.is_baseline
        else method
        for name, method in methods.items()
    }


def _source(name: str, method: Method) -> str:
    return f"the published table {method.table}" if method.table else name


def _require_same_setup(methods: Methods) -> None:
    def essence(setup: Setup) -> Setup:
        # Which files ran, and on what data, is checked file by file, and window rules get a remark.
        # The leaderboard itself fits some methods on the train rows and others on all.
        protocol = replace(setup.protocol, split="all", window_rule="current")
        if protocol.name == LEADERBOARD.name:
            protocol = replace(protocol, fit_on="train")
        return replace(setup, corpus="", protocol=protocol)

    (first, expected), *others = ((_source(*item), item[1].setup) for item in methods.items())
    for name, setup in others:
        if mismatch := essence(expected).mismatch(essence(setup)):
            raise TsbadError(
                f"{first} ({expected}) and {name} ({setup}) cannot be compared: {mismatch}"
            )


def _agreed(file: str, methods: Methods) -> Entry:
    """The facts of a file, each from the first method that tells it."""
    entries = [method.files[file] for method in methods.values()]

    def told(facts: Iterable[T]) -> T | None:
        return next(filter(None, facts), None)

    return Entry(
        entries[0].dataset,
        told(entry.chance for entry in entries) or {},
        {m: weight for entry in entries[::-1] for m, weight in entry.weights.items() if weight},
        told(entry.rows for entry in entries),
        told(entry.positives for entry in entries) or 0,
        told(entry.fingerprint for entry in entries),
    )


def _require_same_data(methods: Methods, known: Mapping[str, Entry]) -> None:
    def fits(entry: Entry, facts: Entry) -> bool:
        return (
            entry.rows in (None, facts.rows)
            and entry.positives in (None, facts.positives)
            and entry.fingerprint in (None, facts.fingerprint)
        )

    for name, method in methods.items():
        if differing := [f for f, facts in known.items() if not fits(method.files[f], facts)]:
            what = "rows or labelled rows" if method.table else "values, labels or train split"
            raise TsbadError(
                f"{_source(name, method)} and the runs before it were made on different data: "
                f"the {what} differ in {some(differing)}"
            )


def _left_out(comparison: Comparison, shared: list[str]) -> Iterator[str]:
    sizes: dict[tuple[int, str | None], list[str]] = {}
    for name, method in comparison.methods.items():
        sizes.setdefault((len(method.files), None if method.table else name), []).append(name)
    for (size, run), names in sizes.items():
        if size > len(shared):
            whose = f"files of {run}" if run else f"published files of {some(names, 3)}"
            yield f"left out: {size - len(shared)} of the {size} {whose}, not in common"
    if extra := len(comparison.known) - len(comparison.files):
        yield f"left out: {extra} file(s) with too few positives or no negatives"
    for metric in comparison.metrics:
        main = metric == comparison.metric
        files = shared if main else comparison.counted(metric)
        for name, method in comparison.methods.items():
            lacking = sum(metric not in method.files[file].metrics for file in files)
            if lacking and method.table and metric in method.measured:
                outcome = "they are left out for all" if main else "it has no average there"
                yield f"{name} has no {metric} for {lacking} file(s), so {outcome}"


def _remarks(comparison: Comparison) -> Iterator[str]:
    methods = comparison.methods
    if baselines := [name for name, method in methods.items() if method.is_baseline]:
        but = ", except where a run has the same scores" * (len(baselines) < len(methods))
        yield f"a baseline's figures are means over its seeds{but}: {some(baselines)}"
    for name, method in methods.items():
        if lost := method.failed:
            yield f"{name} failed to score {len(lost)} file(s), which may flatter it: {some(lost)}"
        entries = [(method.files[file], comparison.known[file]) for file in comparison.files]
        if partial := sum((own.rows_used or inf) < (facts.rows or 0) for own, facts in entries):
            yield (
                f"{name} was measured on only some of the rows of {partial} file(s), by its "
                "table's aligned_length, and the others on all rows"
            )
        if windowless := sum(own.window == 0 for own, _ in entries):
            yield (
                f"{name} has a sliding_window of 0 for {windowless} file(s) in its table. No "
                "window rule gives that, so its VUS may not be comparable"
            )

    fits = {name: m.setup.protocol.fit_on for name, m in methods.items() if not m.table}
    if len(set(fits.values())) > 1:
        yield f"the runs differ in fit_on ({', '.join(f'{n}: {on}' for n, on in fits.items())})"

    fitted = [name for name, method in methods.items() if method.setup.fitted_threshold]
    if 0 < len(fitted) < len(methods):
        yield (
            f"the threshold of {some(fitted)} was chosen on rows that the detector was fitted on, "
            "as in format 1, and the others' on unseen rows: metrics at a threshold differ by that"
        )

    rules: dict[str | None, list[str]] = {}
    for name, method in methods.items():
        rules.setdefault(method.window_rule, []).append(name)
    if len(rules) > 1 and any(METRICS[metric].needs_window for metric in comparison.metrics):
        said = (f"{rule or 'not stated'}: {some(names, 3)}" for rule, names in rules.items())
        differ = "differ" if len(rules.keys() - {None}) > 1 else "may differ"
        yield (
            f"the window rules {differ} ({'; '.join(said)}). That moves VUS on a few files; "
            "the paper's tables need window_rule 1.5"
        )


@dataclass(frozen=True)
class Paired:
    """The second method against the first. Every file counts the same."""

    difference: float  # the mean of second - first
    interval: tuple[float, float] | None  # Student's, of that mean; none from one file
    p: float  # of Wilcoxon's signed-rank test, two-sided
    by_mean: int  # 1 if the interval says that the second is better, -1 worse, 0 neither
    by_ranks: int  # the same for the test


@dataclass(frozen=True)
class Ranking:
    ranks: dict[str, float]  # mean ranks, best first; 1 is best
    p: float  # of Friedman's test
    critical_difference: float  # Nemenyi's

    def differ(self, one: str, other: str) -> bool:
        apart = abs(self.ranks[one] - self.ranks[other])
        return self.p < ALPHA and apart > self.critical_difference

    @property
    def groups(self) -> list[list[str]]:
        """The longest runs of methods that cannot be told apart."""
        names = list(self.ranks)
        groups: list[list[str]] = []
        for start, name in enumerate(names):
            group = [other for other in names[start:] if not self.differ(name, other)]
            if len(group) > 1 and not (groups and groups[-1][-1] == group[-1]):
                groups.append(group)
        return groups


def gains(comparison: Comparison, first: str, second: str) -> list[float]:
    """For each file, how much better `second` is; exactly 0 for a tie."""
    moved = np.subtract(comparison.values[second], comparison.values[first])
    return [float(gain) for gain in (comparison.sign * moved).round(TIE_DIGITS)]


def tally(gained: Sequence[float]) -> tuple[int, int, int]:
    """Wins, ties and losses."""
    return sum(g > 0 for g in gained), sum(g == 0 for g in gained), sum(g < 0 for g in gained)


def paired(comparison: Comparison) -> Paired:
    gained = np.array(gains(comparison, *comparison.values))
    mean = float(gained.mean())
    difference = comparison.sign * mean
    interval, by_mean = None, 0
    if len(gained) > 1:
        error = gained.std(ddof=1) / len(gained) ** 0.5
        margin = float(stats.t.ppf(1 - ALPHA / 2, len(gained) - 1) * error)
        interval = (difference - margin, difference + margin)
        by_mean = int(np.sign(mean)) if abs(mean) > margin else 0
    untied = gained[gained != 0]
    # Left to itself, SciPy takes seconds to permute a few differences of which two are equal.
    method = "exact" if len(untied) <= 50 else "auto"
    p = float(stats.wilcoxon(untied, method=method).pvalue) if len(untied) else 1.0
    by_ranks = int(np.sign(np.sign(untied) @ stats.rankdata(abs(untied)))) if p < ALPHA else 0
    return Paired(difference, interval, p, by_mean, by_ranks)


def ranking(comparison: Comparison) -> Ranking:
    """For three methods or more. Tied methods share their ranks."""
    table = comparison.sign * np.array(list(comparison.values.values())).round(TIE_DIGITS)
    methods, files = table.shape
    means = stats.rankdata(-table, axis=0).mean(axis=1).tolist()
    ranks = sorted(zip(comparison.values, means, strict=True), key=lambda item: item[1])
    p = 1.0 if (table == table[0]).all() else float(stats.friedmanchisquare(*table).pvalue)
    q = stats.studentized_range.ppf(1 - ALPHA, methods, np.inf)
    return Ranking(dict(ranks), p, float(q * (methods * (methods + 1) / (12 * files)) ** 0.5))
