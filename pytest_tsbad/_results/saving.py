"""Making the baseline to store from a run's results."""

from collections.abc import Mapping, Sequence

from pytest_tsbad._errors import TsbadError
from pytest_tsbad._results.baseline import Baseline, StoredFile, stored_file
from pytest_tsbad._results.floor import check_floor
from pytest_tsbad._results.gate import Gate
from pytest_tsbad._results.model import Evaluation, Plan
from pytest_tsbad.protocol import FileResult


def new_baseline(
    plan: Plan, gate: Gate, seeds: tuple[int, ...], runs: Mapping[str, Sequence[FileResult]]
) -> Baseline:
    """From each file's result under each seed. If some files did not run, the old ones stay."""
    files = {name: stored_file(plan.files[name], results) for name, results in runs.items()}
    if len(files) < len(plan.files) and (gate.baseline or gate.problem):
        files = _old_files(plan, gate, seeds) | files
        if files.keys() >= plan.files.keys():
            _require_floors(plan, files)
    if not any(file.counted for file in files.values()):
        raise TsbadError("no file has enough positives and negatives for a baseline")
    return Baseline(plan.setup, seeds, files)


def _old_files(plan: Plan, gate: Gate, seeds: tuple[int, ...]) -> dict[str, StoredFile]:
    old, cause = gate.baseline, gate.unusable(plan.setup)
    if old and not cause:
        if old.seeds == seeds and set(old.metrics) == set(plan.protocol.measured):
            return old.files
        cause = f"the baseline {gate.path} has other seeds or metrics"
    raise TsbadError(f"{cause}\nSo a part of it cannot be replaced: select every file")


def _require_floors(plan: Plan, files: Mapping[str, StoredFile]) -> None:
    """A run of some files judges no floor, which must not let a broken detector in."""
    results = {}
    for name in plan.files:
        file = files[name]
        first = {metric: values[0] for metric, values in file.metrics.items()}
        left_out = None if file.counted else "left out"
        results[name] = FileResult(0, 0, file.positives, file.fingerprint, first, first, left_out)
    for floor in plan.floors:
        check = check_floor(floor, Evaluation(plan, results).by_dataset)
        if not check.passed:
            raise TsbadError(f"with its other files, {check.message}")
