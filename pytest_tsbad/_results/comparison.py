"""Lining up several runs on the files that they share, and refusing what cannot be compared."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from pytest_tsbad._errors import TsbadError, some
from pytest_tsbad._results.average import averages
from pytest_tsbad._results.baseline import Setup
from pytest_tsbad._results.model import Evaluation, Plan, Results
from pytest_tsbad._results.published import Published
from pytest_tsbad.metrics import METRICS
from pytest_tsbad.protocol import LEADERBOARD, FileResult

Runs = dict[str, Evaluation]  # by the name to show


@dataclass(frozen=True)
class Comparison:
    """One metric of several methods, on the same files."""

    setup: Setup
    metric: str
    datasets: list[str]  # of each file
    positives: list[int]  # of each file
    values: dict[str, list[float]]  # by method, for each file
    ours: tuple[str, ...]  # the methods that are runs; the others are published
    notes: list[str]  # what was left out, and why

    @property
    def sign(self) -> int:
        """Times a value, makes higher better."""
        return -1 if METRICS[self.metric].lower_is_better else 1


def main_metric(plan: Plan) -> str:
    """The one metric to rank by when the user names none."""
    measured = plan.protocol.measured
    if plan.protocol.name == LEADERBOARD.name and "vus_pr" in measured:
        return "vus_pr"
    return plan.floors[0].metric if plan.floors else measured[0]


def pair_up(
    sources: Mapping[str, Results], wanted: Sequence[str] = ()
) -> tuple[dict[str, Runs], list[str]]:
    """Which tests to compare, by a title for each comparison; and the ids of those left over.

    One test in each file: those. One results file: its tests with each other. Otherwise each test
    with its namesakes. `wanted` keeps the tests whose id contains one of its texts.
    """
    tests: dict[str, Runs] = {}
    for source, results in sources.items():
        ids = [name for name in results.tests if any(text in name for text in wanted or [""])]
        if not ids:
            others = f" that matches --test, only {some(list(results.tests))}"
            raise TsbadError(f"{source} has no test{others if results.tests else ''}")
        tests[source] = {name: results.tests[name] for name in sorted(ids)}

    ids = sorted({name for runs in tests.values() for name in runs})
    if all(len(runs) == 1 for runs in tests.values()):
        only = {source: run for source, runs in tests.items() for run in runs.values()}
        return {" and ".join(ids): only}, []
    if len(tests) == 1:
        ((source, runs),) = tests.items()
        short = {name.rpartition("::")[2]: run for name, run in runs.items()}
        return {source: short if len(short) == len(runs) else runs}, []
    shared = [name for name in ids if all(name in runs for runs in tests.values())]
    if not shared:
        raise TsbadError(f"no test is in every file; pick one in each with --test: {some(ids)}")
    groups = {name: {source: runs[name] for source, runs in tests.items()} for name in shared}
    return groups, [name for name in ids if name not in shared]


def line_up(runs: Runs, metric: str | None, published: Published | None = None) -> Comparison:
    if len(runs) < 2 and published is None:
        raise TsbadError("one run is nothing to compare: give another results file, or --published")
    first = next(iter(runs.values()))
    metric = published.metric if published else metric or main_metric(first.plan)
    _require_same_setup(runs, published)
    for name, run in runs.items():
        if metric not in (measured := run.plan.protocol.measured):
            raise TsbadError(f"{name} did not measure {metric}, only {', '.join(measured)}")

    scored = [run.files.keys() for run in runs.values()]
    shared = set(first.files).intersection(*scored, *([published.values] if published else []))
    _require_same_data(runs, sorted(shared), published)
    files = sorted(
        name for name in shared if not any(r.files[name].left_out for r in runs.values())
    )
    if not files:
        raise TsbadError("there is no file in common with enough positives and negatives")

    values = {name: [run.files[f].metrics[metric] for f in files] for name, run in runs.items()}
    if published:
        for column, method in enumerate(published.methods):
            name = f"{method} (published)" if method in runs else method
            values[name] = [published.values[file][column] for file in files]
    chance = averages((first.files[name] for name in files), "mean", chance=True)[metric]
    return Comparison(
        first.plan.setup,
        metric,
        [first.plan.files[name] for name in files],
        [first.files[name].positives for name in files],
        values,
        tuple(runs),
        [
            f"chance: random scores get a mean of {chance:.3f}",
            *_notes(runs, published, shared, len(files)),
        ],
    )


def _require_same_setup(runs: Runs, published: Published | None) -> None:
    def essence(setup: Setup) -> Setup:
        # Which files ran, and on what data, is checked file by file. The leaderboard itself fits
        # some methods on the train rows and others on all.
        protocol = replace(setup.protocol, split="all")
        if protocol.name == LEADERBOARD.name:
            protocol = replace(protocol, fit_on="train")
        return replace(setup, corpus="", protocol=protocol)

    setups = [(name, run.plan.setup) for name, run in runs.items()]
    first, expected = ("the published table", Setup("", LEADERBOARD)) if published else setups[0]
    for name, setup in setups:
        if mismatch := essence(expected).mismatch(essence(setup)):
            raise TsbadError(
                f"{first} ({expected}) and {name} ({setup}) cannot be compared: {mismatch}"
            )


def _require_same_data(runs: Runs, files: list[str], published: Published | None) -> None:
    def identity(file: FileResult) -> tuple[str, int, int]:
        return file.fingerprint, file.rows, file.positives

    (first_name, first), *others = runs.items()
    for name, run in others:
        if differing := [f for f in files if identity(run.files[f]) != identity(first.files[f])]:
            raise TsbadError(
                f"{first_name} and {name} were made on different data: "
                f"the values, labels or train split differ in {some(differing)}"
            )
    if published and (differing := [f for f in files if not published.fits(f, first.files[f])]):
        raise TsbadError(
            f"the published table and {first_name} were made on different data: "
            f"the number of rows or of labelled rows differs in {some(differing)}"
        )


def _notes(runs: Runs, published: Published | None, shared: set[str], used: int) -> Iterator[str]:
    for name, run in runs.items():
        if lost := sorted(run.failures.keys() - run.files.keys()):
            yield (
                f"{name} failed to score {len(lost)} file(s), which may flatter it: {some(lost)}"
            )
        if extra := len(run.files) - len(shared):
            yield f"left out: {extra} of the {len(run.files)} files of {name}, not in common"
    if published and (extra := len(published.values) - len(shared)):
        yield f"left out: {extra} of the {len(published.values)} published files, not in common"
    if len(shared) > used:
        yield f"left out: {len(shared) - used} file(s) with too few positives or no negatives"
    if len({run.plan.protocol.fit_on for run in runs.values()}) > 1:
        fits = (f"{name}: {run.plan.protocol.fit_on}" for name, run in runs.items())
        yield f"the runs differ in fit_on ({', '.join(fits)})"
