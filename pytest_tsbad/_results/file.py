"""The results file. Averages and verdicts are written for other readers, and derived on load."""

from pathlib import Path
from typing import Any

import msgspec

from pytest_tsbad._errors import TsbadError
from pytest_tsbad._results import storage
from pytest_tsbad._results.average import averages
from pytest_tsbad._results.model import Evaluation, Results
from pytest_tsbad._results.verdict import judge, overall


def dump_results(results: Results) -> str:
    document = storage.builtins(results)
    for test_id, evaluation in results.tests.items():
        test = document["tests"][test_id]
        test["files"] = {name: storage.flattened(file) for name, file in test["files"].items()}
        test.update(_derived(evaluation))
    return storage.dump({**document, "status": overall(results)})


def _derived(evaluation: Evaluation) -> dict[str, Any]:
    how, files = evaluation.plan.protocol.average, evaluation.files.values()
    verdict = judge(evaluation)
    return {
        "aggregate": averages(files, how),
        "chance": averages(files, how, chance=True),
        "datasets": {
            name: averages(group.values(), how) for name, group in evaluation.by_dataset.items()
        },
        "verdict": {"status": verdict.status, "problems": verdict.problems, "notes": verdict.notes},
    }


def load_results(path: Path) -> Results:
    return storage.load(path, "results file", _build)


def _build(document: dict[str, Any]) -> Results:
    for test in document["tests"].values():
        test["files"] = {name: storage.nested(file) for name, file in test["files"].items()}
    results = msgspec.convert(document, Results)
    for evaluation in results.tests.values():
        _check(evaluation)
    return results


def _check(evaluation: Evaluation) -> None:
    plan = evaluation.plan
    measured = set(plan.protocol.measured)
    gated = {floor.metric for floor in plan.floors}
    gated.update(plan.gate.tolerance.metrics if plan.gate else ())
    if not gated <= measured:
        raise TsbadError("it is judged by a metric that it does not measure")
    for name, file in evaluation.files.items():
        if name not in plan.files:
            raise TsbadError(f"{name} is not among the files that its test expects")
        complete = set(file.metrics) == set(file.chance) == measured and file.positives > 0
        if not complete and (file.metrics or not file.left_out):
            raise TsbadError(f"{name} lacks some of its figures")
