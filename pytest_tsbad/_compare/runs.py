"""Results files and baselines as rows of the frame, and which of their tests to compare."""

from collections.abc import Mapping, Sequence
from math import nan
from pathlib import Path

import pandas as pd

from pytest_tsbad._base.errors import TsbadError, some
from pytest_tsbad._engine.result import DIGITS
from pytest_tsbad._gate.average import weight
from pytest_tsbad._gate.baseline import Baseline
from pytest_tsbad._gate.model import Evaluation
from pytest_tsbad._gate.storage import as_evaluation, load_results_or_baseline

Runs = dict[str, pd.DataFrame]  # each one's rows, by its name


def stored_runs(path: Path) -> Runs:
    """The tests in a results file, by id. A baseline's one test has the id ""."""
    stored = load_results_or_baseline(path)
    if isinstance(stored, Baseline):
        return {"": run_rows(as_evaluation(stored), stored)}
    return {name: run_rows(run) for name, run in stored.tests.items()}


def run_rows(run: Evaluation, baseline: Baseline | None = None) -> pd.DataFrame:
    """A row for each file and metric. `comparison.COLUMNS` says what the columns mean."""
    plan, rows = run.plan, []
    for name, file in run.files.items():
        first_seed = baseline.files[name] if baseline else file
        for metric in plan.protocol.measured:
            size = weight(file, metric, "weighted")
            row = {
                "file": name,
                "metric": metric,
                "value": file.metrics.get(metric, nan) if size else nan,
                "weight": size or nan,
                "chance": file.chance.get(metric, nan),
                "first_seed": round(first_seed.metrics.get(metric, nan), DIGITS),
                "dataset": plan.files[name],
                "rows": file.rows or nan,  # not every baseline tells
                "positives": file.positives,
                "fingerprint": file.fingerprint,
                "digest": first_seed.digest or "",
            }
            rows.append(row)
    failed = sorted(run.failures.keys() - run.files.keys())
    return pd.DataFrame(rows).assign(
        setup=pd.Series([plan.setup] * len(rows)),
        kind="baseline" if baseline else "run",
        main_metric=plan.main_metric,
        window_rule=plan.protocol.window_rule,
        fitted_threshold=plan.setup.fitted_threshold,
        failures=len(failed),
        failed_files=some(failed),
    )


def pair_up(
    sources: Mapping[str, Runs], wanted: Sequence[str] = ()
) -> tuple[dict[str, Runs], list[str]]:
    """Which tests to compare, by a title for each comparison; and the ids of those left over.

    One test in each file: those. One results file: its tests with each other. Otherwise each test
    with its namesakes. `wanted` keeps the tests whose id contains one of its texts, and baselines.
    """
    tests: dict[str, Runs] = {}
    for source, runs in sources.items():
        if not runs:
            raise TsbadError(f"{source} has no test")
        ids = [name for name in runs if not name or any(t in name for t in wanted or [""])]
        if not ids:
            raise TsbadError(f"{source} has no test that matches --test, only {some(list(runs))}")
        tests[source] = {name: runs[name] for name in sorted(ids)}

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
