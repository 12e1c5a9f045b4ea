"""Results files and baselines as rows of the frame, and which of their tests to compare."""

from collections.abc import Mapping, Sequence
from math import nan
from pathlib import Path

import pandas as pd

from pytest_tsbad._base.errors import TsbadError, some
from pytest_tsbad._gate.baseline import DIGITS, Baseline, Entry, File
from pytest_tsbad._gate.diff import judge_diff
from pytest_tsbad._gate.documents import BASELINE, document_of_kind
from pytest_tsbad._gate.model import Evaluation, Plan, Verdict
from pytest_tsbad._gate.storage import load_baseline, load_results_or_baseline

Runs = dict[str, pd.DataFrame]  # each one's rows, by its name


def stored_runs(path: Path) -> Runs:
    """The tests in a results file, by id. A baseline's one test has the id ""."""
    stored = load_results_or_baseline(path)
    if isinstance(stored, Baseline):
        datasets = {name: entry.dataset for name, entry in stored.files.items()}
        return {"": _rows(Plan(stored.setup, "", datasets), stored.files, "baseline")}
    return {name: run_rows(run) for name, run in stored.tests.items()}


def gate_verdicts(paths: Mapping[str, Path]) -> dict[str, Verdict]:
    """If the first file is a baseline, the verdict on each other baseline against it."""
    stored = {name: path for name, path in paths.items() if document_of_kind(path, BASELINE)}
    if next(iter(paths), None) not in stored:
        return {}
    (_, old), *others = ((name, load_baseline(path)) for name, path in stored.items())
    return {name: judge_diff(old, new, next(iter(paths))) for name, new in others}


def run_rows(run: Evaluation) -> pd.DataFrame:
    return _rows(run.plan, run.files, "run", sorted(run.failures.keys() - run.files.keys()))


def _rows(
    plan: Plan, files: Mapping[str, File], kind: str, failed: Sequence[str] = ()
) -> pd.DataFrame:
    """A row for each file and metric. `comparison.COLUMNS` says what the columns mean."""
    rows = []
    for name, file in files.items():
        values, chance = (
            (file.means, {}) if isinstance(file, Entry) else (file.metrics, file.chance)
        )
        for metric in plan.protocol.measured:
            size = file.data.weight(metric, "weighted")
            row = {
                "file": name,
                "metric": metric,
                "value": values.get(metric, nan) if size else nan,
                "weight": size or nan,
                "chance": chance.get(metric, nan),
                "first_seed": round(file.metrics.get(metric, nan), DIGITS),
                "dataset": plan.files[name],
                "rows": file.data.rows or nan,  # not every baseline tells
                "positives": file.data.positives,
                "fingerprint": file.data.fingerprint,
                "digest": file.scores.digest or "",
            }
            rows.append(row)
    return pd.DataFrame(rows).assign(
        setup=pd.Series([plan.setup] * len(rows)),
        kind=kind,
        main_metric=plan.main_metric,
        window_rule=plan.protocol.window_rule,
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
