"""Bringing a stored document up to the present format. Nothing past here knows an older one."""

from collections.abc import Callable, Iterable

import msgspec

from pytest_tsbad._gate.baseline import Outdated
from pytest_tsbad._gate.documents import BASELINE, Document
from pytest_tsbad.metrics._catalog import BUILT_IN, METRICS
from pytest_tsbad.protocol import Protocol

FORMAT = 3

FITTED_THRESHOLD = (
    "at a threshold that was chosen on the rows that the detector was fitted on. This release "
    "chooses it on train rows that the detector has not seen, which gives other figures"
)
SMOOTHED_ALARMS = "with smoothed scores. They are all 0 or 1, and now judged as given"
SKIPPED = "Skipped: "
WITHHELD = {"the aggregate item was deselected": "deselected", "the run stopped early": "stopped"}


def migrate(document: Document) -> None:
    steps: list[Callable[[Document], None]]
    if document["kind"] == BASELINE:
        steps = [_baseline_1_to_2, _baseline_2_to_3]
    else:
        steps = [_results_1_to_2, _results_2_to_3]
    for step in steps[document["format"] - 1 :]:
        step(document)


def _setup_1_to_2(setup: Document) -> None:
    setup["protocol"]["window_rule"] = "1.5"
    setup["fitted_threshold"] = msgspec.convert(setup["protocol"], Protocol).needs_train_scores


def _baseline_1_to_2(baseline: Document) -> None:
    _setup_1_to_2(baseline["setup"])
    baseline["shared_seeds"] = True


def _results_1_to_2(results: Document) -> None:
    for test in results["tests"].values():
        plan = test["plan"]
        _setup_1_to_2(plan["setup"])
        if plan["gate"]:
            plan["gate"] |= {"seeds": [results["seed"]], "shared_seeds": True}
            if baseline := plan["gate"]["baseline"]:
                _baseline_1_to_2(baseline)
        for file in test["files"].values():  # random scores were drawn only once
            file["chance_spread"] = {m: (value, 0) for m, value in file["chance"].items()}
        if test["skipped"] is not None:
            test["failures"] = dict.fromkeys(plan["files"], SKIPPED + test["skipped"])
        elif plan["files"].keys() - test["files"].keys() - test["failures"].keys():
            test["withheld"] = test["withheld"] or "the aggregate item was deselected"


def _setup_2_to_3(setup: Document, files: Iterable[Document]) -> None:
    outdated = []
    protocol = msgspec.convert(setup["protocol"], Protocol)
    if setup.pop("fitted_threshold"):
        names = tuple(name for name in BUILT_IN if METRICS[name].needs_threshold)
        outdated.append(Outdated(names, FITTED_THRESHOLD))
    if protocol.smoothing and not all(file.get("digest") for file in files):  # from format 1
        outdated.append(Outdated((), SMOOTHED_ALARMS, only_alarms=True))
    setup["protocol"]["round_scores"] = False
    setup["outdated"] = msgspec.to_builtins(outdated)


def _baseline_2_to_3(baseline: Document) -> None:
    _setup_2_to_3(baseline["setup"], baseline["files"].values())


def _results_2_to_3(results: Document) -> None:
    results["findings"] = [
        {"code": "uncoded", "text": text, "fails": key == "problems"}
        for key in ("problems", "notes")
        for text in results.get(key, [])
    ]
    for test in results["tests"].values():
        plan = test["plan"]
        plan["causal"] = plan.get("causal") or None  # False meant that it was not set
        _setup_2_to_3(plan["setup"], test["files"].values())
        if plan["gate"] and (baseline := plan["gate"]["baseline"]):
            for name, entry in baseline["files"].items():
                entry |= _as_in_a_baselines_file(baseline, name)
            _baseline_2_to_3(baseline)
        skips = {name: why for name, why in test["failures"].items() if why.startswith(SKIPPED)}
        test["skips"] = {name: why.removeprefix(SKIPPED) for name, why in skips.items()}
        test["withheld"] = test["withheld"] and WITHHELD.get(test["withheld"], "shard")


def _as_in_a_baselines_file(baseline: Document, name: str) -> Document:
    """A baseline inside a results file had a shape of its own, in each format."""
    entry = baseline["files"][name]
    if "reruns" not in entry:  # format 1
        return dict(entry["metrics"])
    runs = [entry["metrics"], *entry["reruns"]]
    by_seed = {metric: [run[metric] for run in runs] for metric in entry["metrics"]}
    return by_seed | {"dataset": baseline["datasets"][name], "counted": not entry["left_out"]}
