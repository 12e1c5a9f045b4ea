"""Baselines and results as JSON files. See docs/formats.md."""

import json
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from pytest_tsbad._base.errors import TsbadError
from pytest_tsbad._gate.average import averages, chance_averages
from pytest_tsbad._gate.baseline import DIGITS, Baseline, Entry
from pytest_tsbad._gate.documents import (
    BASELINE,
    RESULTS,
    Document,
    naming_damage,
    read_document,
)
from pytest_tsbad._gate.migrations import FORMAT, migrate
from pytest_tsbad._gate.model import Evaluation, Results, RunVerdict, Verdict
from pytest_tsbad.metrics import METRICS
from pytest_tsbad.metrics._own import learn

T = TypeVar("T")

# JSON escapes a line break in a string, so this can only match a real list of numbers.
_NUMBER_LIST = re.compile(r"\[\n\s*([-\d][-+\d.e,\s]*?)\n\s*\]")


def encode(message: object) -> str:
    """Dataclasses as JSON text, which xdist always carries. A `numpy.float64` would crash it."""
    return msgspec.json.encode(message, enc_hook=_plain).decode()


def decode(text: str, kind: type[T]) -> T:
    if '"own_metrics"' in text:
        json.loads(text, object_hook=_learn_metrics)
    return msgspec.json.decode(text, type=kind)


def _learn_metrics(part: Document) -> Document:
    """Those of a plan or a baseline, before either is built. A baseline's may be out of date."""
    if isinstance(setup := part.get("setup"), dict):
        learn(setup.get("own_metrics", {}), current="gate" in part)
    return part


def dump_baseline(baseline: Baseline) -> str:
    """It opens with the last save and the aggregates, which a reviewer wants first."""

    def means(files: Iterable[Entry]) -> dict[str, float]:
        figures = averages(files, baseline.setup.protocol.average, lambda file: file.means)
        return {metric: round(value, DIGITS - 1) for metric, value in figures.items()}

    datasets: dict[str, list[Entry]] = {}
    for file in baseline.files.values():
        datasets.setdefault(file.dataset, []).append(file)
    document = _builtins(baseline)
    _flatten_baseline(document)
    document["aggregate"] = means(baseline.files.values())
    document["datasets"] = {name: means(files) for name, files in datasets.items()}
    return _dump(BASELINE, document)


def dump_results(verdict: RunVerdict) -> str:
    """Averages and verdicts are written for other programs, and derived again on load."""
    results = verdict.results
    document = _builtins(results)
    for test_id, evaluation in results.tests.items():
        test, judged = document["tests"][test_id], verdict.tests[test_id]
        plan, files = evaluation.plan, evaluation.files
        how = plan.protocol.average
        for file in test["files"].values():
            del file["trace"]
            _flatten(file, "metrics")
        if plan.gate and plan.gate.baseline:
            _flatten_baseline(test["plan"]["gate"]["baseline"])
        traces = {name: file.trace.without_values() for name, file in files.items() if file.trace}
        test |= {
            "traces": _builtins(traces),
            "aggregate": averages(files.values(), how),
            "chance": chance_averages(files.values(), how),
            "datasets": {n: averages(g.values(), how) for n, g in plan.by_dataset(files).items()},
            "skipped": evaluation.skipped,
            "verdict": _said(judged) | {"headline": judged.headline, "outcome": judged.outcome},
        }
    return _dump(RESULTS, document | _said(verdict))


def _said(verdict: Verdict | RunVerdict) -> Document:
    texts = {"problems": verdict.problems, "notes": verdict.notes}
    return texts | {"status": verdict.status, "findings": _builtins(verdict.findings)}


def load_baseline(path: Path, text: bytes | None = None) -> Baseline:
    stored = load_results_or_baseline(path, "baseline", text)
    if not isinstance(stored, Baseline):
        raise TsbadError(f"the baseline {path} is a results file")
    return stored


def load_results(path: Path) -> Results:
    stored = load_results_or_baseline(path, "results file")
    if not isinstance(stored, Results):
        raise TsbadError(f"{path} is a baseline, and not a results file")
    return stored


def load_results_or_baseline(
    path: Path, what: str = "file", text: bytes | None = None
) -> Results | Baseline:
    with naming_damage(path, what):
        document = read_document(path, text)
        version = document["format"]
        if 1 <= version <= FORMAT:
            if document["kind"] not in (BASELINE, RESULTS):
                raise TsbadError(f"its kind is {document['kind']!r}")
            try:
                migrate(document)
                return _results(document) if document["kind"] == RESULTS else _baseline(document)
            except msgspec.MsgspecError as error:
                raise TsbadError(str(error)) from None
    raise TsbadError(
        f"the {what} {path} has format {version}, and this release reads up to format {FORMAT}: "
        "upgrade pytest-tsbad"
    )


def _flatten(file: Document, figures: str) -> None:
    """On disk, a file's facts and metrics stand side by side."""
    for part in ("data", "scores", figures):
        file |= file.pop(part)


def _nested(file: Document, figures: str) -> Document:
    """The way back. Each part takes the keys that it knows, and passes over the others."""
    return file | {
        "data": file,
        "scores": file,
        figures: {m: file[m] for m in METRICS if m in file},
    }


def _flatten_baseline(baseline: Document) -> None:
    for name, entry in baseline["files"].items():
        _flatten(entry, "figures")
        always = {"counted": not entry.pop("left_out"), "positives": entry["positives"]}
        always["dataset"] = entry["dataset"]
        baseline["files"][name] = {key: value for key, value in entry.items() if value} | always


def _nest_baseline(baseline: Document) -> None:
    _learn_metrics(baseline)
    for name, entry in baseline["files"].items():
        counted = msgspec.convert(entry["counted"], bool)
        left_out = None if counted else "too few positives, or no negatives"
        facts = {"rows": 0, "dims": 0} | entry | {"left_out": left_out}
        baseline["files"][name] = _nested(facts, "figures")


def _baseline(document: Document) -> Baseline:
    _nest_baseline(document)
    return msgspec.convert(document, Baseline)


def _results(document: Document) -> Results:
    for test in document["tests"].values():
        _learn_metrics(test["plan"])
        for name, file in test["files"].items():
            test["files"][name] = _nested(file, "metrics") | {"trace": test["traces"].get(name)}
        if (gate := test["plan"]["gate"]) and gate["baseline"]:
            _nest_baseline(gate["baseline"])
    results = msgspec.convert(document, Results)
    # `judge` finds that again, from all shards together.
    results.findings = [one for one in results.findings if one.code != "nothing-judged"]
    for evaluation in results.tests.values():
        _check(evaluation)
    return results


def _check(evaluation: Evaluation) -> None:
    plan = evaluation.plan
    measured = set(plan.protocol.measured)
    if not set(plan.gated_metrics) <= measured:
        raise TsbadError("it is judged by a metric that it does not measure")
    for name, file in evaluation.files.items():
        if name not in plan.files:
            raise TsbadError(f"{name} is not among the files that its test expects")
        data = file.data
        figures = (file.metrics, file.chance, *file.reruns, file.metrics | data.weights)
        if any(set(one) != set(file.metrics) for one in figures) or not (
            data.left_out or (set(file.metrics) == measured and data.positives > 0)
        ):
            raise TsbadError(f"{name} lacks some of its figures")
        false_alarms = file.alerts.false_alarms if file.alerts else 0
        if not 0 <= data.positives <= data.positives + false_alarms <= data.rows:
            raise TsbadError(f"the counts of {name}'s rows do not add up")


def _builtins(value: object) -> Any:
    """Dataclasses as dicts and lists."""
    return msgspec.to_builtins(value, enc_hook=_plain)


def _plain(number: Any) -> Any:
    """A setting may be one of NumPy's numbers."""
    return number.item()


def _dump(kind: str, document: Document) -> str:
    """Strict, sorted JSON with each list of numbers on one line, to be read in a diff."""
    document = document | {"format": FORMAT, "kind": kind}
    first = {"last_save": document.pop("last_save")} if "last_save" in document else {}
    ordered = first | json.loads(json.dumps(document, sort_keys=True))
    text = json.dumps(ordered, indent=1, allow_nan=False)
    return _NUMBER_LIST.sub(lambda match: f"[{' '.join(match[1].split())}]", text) + "\n"
