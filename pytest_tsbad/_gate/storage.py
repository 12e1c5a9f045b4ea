"""Baselines and results as JSON files, and the migration of format 1. See docs/formats.md."""

import json
import re
from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path
from statistics import fmean
from typing import Any, TypeVar

import msgspec

from pytest_tsbad._base.errors import TsbadError
from pytest_tsbad._engine.result import DIGITS, FileResult
from pytest_tsbad._gate.average import averages
from pytest_tsbad._gate.baseline import Baseline
from pytest_tsbad._gate.model import DESELECTED, SKIPPED, Evaluation, Plan, Results, RunVerdict
from pytest_tsbad.metrics import METRICS
from pytest_tsbad.protocol import Protocol

T = TypeVar("T")
Document = dict[str, Any]

FORMAT = 2
MAX_BYTES = 512 * 2**20  # 200 files of one test take about 1 MiB

# JSON escapes a line break in a string, so this can only match a real list of numbers.
_NUMBER_LIST = re.compile(r"\[\n\s*([-\d][-+\d.e,\s]*?)\n\s*\]")


def encode(message: object) -> str:
    """Dataclasses as JSON text, which xdist always carries. A `numpy.float64` would crash it."""
    return msgspec.json.encode(_builtins(message)).decode()


def decode(text: str, kind: type[T]) -> T:
    return msgspec.json.decode(text, type=kind)


def dump_baseline(baseline: Baseline) -> str:
    """It opens with the aggregates, which is what a reviewer wants first from its diff."""
    document = _builtins(baseline)
    for name, dataset in document.pop("datasets").items():
        entry, file = document["files"][name], baseline.files[name]
        facts = {key: value for key, value in entry.items() if value}
        for key in ("metrics", "reruns", "left_out"):
            facts.pop(key, None)
        facts |= {"dataset": dataset, "counted": not file.left_out, "positives": file.positives}
        document["files"][name] = facts | {metric: file.by_seed(metric) for metric in file.metrics}

    def rounded(files: Iterable[FileResult]) -> dict[str, float]:
        figures = averages(files, baseline.setup.protocol.average)
        return {metric: round(value, DIGITS - 1) for metric, value in figures.items()}

    means = as_evaluation(baseline)
    document["aggregate"] = rounded(means.files.values())
    document["datasets"] = {name: rounded(g.values()) for name, g in means.by_dataset.items()}
    return _dump(document)


def as_evaluation(baseline: Baseline) -> Evaluation:
    """A baseline as the results of a run, with each figure's mean over the seeds."""
    files = {
        name: replace(file, metrics={m: fmean(file.by_seed(m)) for m in file.metrics}, reruns=())
        for name, file in baseline.files.items()
    }
    return Evaluation(Plan(baseline.setup, f"{len(files)} files", baseline.datasets), files)


def dump_results(verdict: RunVerdict) -> str:
    """Averages and verdicts are written for other programs, and derived again on load."""
    document = _builtins(verdict.results)
    for test_id, evaluation in verdict.results.tests.items():
        test, judged = document["tests"][test_id], verdict.tests[test_id]
        how, files = evaluation.plan.protocol.average, evaluation.files
        for file in test["files"].values():
            del file["trace"]
            file |= file.pop("metrics")
        traces = {name: file.trace.without_values() for name, file in files.items() if file.trace}
        test |= {
            "traces": _builtins(traces),
            "aggregate": averages(files.values(), how),
            "chance": averages(files.values(), how, chance=True),
            "datasets": {n: averages(g.values(), how) for n, g in evaluation.by_dataset.items()},
            "skipped": evaluation.skipped,
            "verdict": {k: getattr(judged, k) for k in ("status", "headline", "problems", "notes")},
        }
    return _dump(document | {"status": verdict.status})


def load_baseline(path: Path) -> Baseline:
    return _load(path, "baseline", _baseline)


def load_results(path: Path) -> Results:
    return _load(path, "results file", _results)


def load_results_or_baseline(path: Path) -> Results | Baseline:
    def build(document: Document) -> Results | Baseline:
        return _results(document) if "tests" in document else _baseline(document)

    return _load(path, "file", build)


def _baseline(document: Document) -> Baseline:
    files, datasets = document["files"], {}
    for name, entry in files.items():
        datasets[name] = entry["dataset"]
        by_seed = {metric: entry[metric] for metric in METRICS if metric in entry}
        files[name] = _baseline_entry(name, entry, by_seed)
    if document["format"] == 1:
        _migrate_baseline(document)
    return msgspec.convert(document | {"datasets": datasets}, Baseline)


def _baseline_entry(name: str, entry: Document, by_seed: dict[str, list[float]]) -> Document:
    longest = max(map(len, by_seed.values()), default=0)
    if len(set(map(len, by_seed.values()))) > 1:
        raise TsbadError(f"{name} does not have one of each metric for each of {longest} seeds")
    first, *reruns = [{m: by_seed[m][seed] for m in by_seed} for seed in range(longest)] or [{}]
    left_out = None if msgspec.convert(entry["counted"], bool) else "left out"
    figures = {"metrics": first, "reruns": reruns, "chance": {}, "left_out": left_out}
    return {"rows": 0, "dims": 0} | entry | figures


def _results(document: Document) -> Results:
    for test in document["tests"].values():
        for name, file in test["files"].items():
            file["metrics"] = {metric: file[metric] for metric in METRICS if metric in file}
            file["trace"] = test["traces"].get(name)
        if document["format"] == 1:
            _migrate_test(test, document["seed"])
    results = msgspec.convert(document, Results)
    for evaluation in results.tests.values():
        _check(evaluation)
    return results


def _migrate_setup(setup: Document) -> None:
    setup["protocol"]["window_rule"] = "1.5"
    setup["fitted_threshold"] = msgspec.convert(setup["protocol"], Protocol).needs_train_scores


def _migrate_baseline(baseline: Document) -> None:
    _migrate_setup(baseline["setup"])
    baseline["shared_seeds"] = True


def _migrate_test(test: Document, seed: int) -> None:
    plan = test["plan"]
    _migrate_setup(plan["setup"])
    if plan["gate"]:
        plan["gate"] |= {"seeds": [seed], "shared_seeds": True}
        if baseline := plan["gate"]["baseline"]:
            _migrate_baseline(baseline)
            files = baseline["files"]
            baseline["datasets"] = {name: entry["dataset"] for name, entry in files.items()}
            baseline["files"] = {n: _baseline_entry(n, e, e["metrics"]) for n, e in files.items()}
    if test["skipped"] is not None:
        test["failures"] = dict.fromkeys(plan["files"], SKIPPED + test["skipped"])
    elif plan["files"].keys() - test["files"].keys() - test["failures"].keys():
        test["withheld"] = test["withheld"] or DESELECTED


def _check(evaluation: Evaluation) -> None:
    plan = evaluation.plan
    measured = set(plan.protocol.measured)
    if not set(plan.gated_metrics) <= measured:
        raise TsbadError("it is judged by a metric that it does not measure")
    for name, file in evaluation.files.items():
        if name not in plan.files:
            raise TsbadError(f"{name} is not among the files that its test expects")
        figures = (file.metrics, file.chance, *file.reruns, file.metrics | file.weights)
        if any(set(one) != set(file.metrics) for one in figures) or not (
            file.left_out or (set(file.metrics) == measured and file.positives > 0)
        ):
            raise TsbadError(f"{name} lacks some of its figures")
        false_alarms = file.alerts.false_alarms if file.alerts else 0
        if not 0 <= file.positives <= file.positives + false_alarms <= file.rows:
            raise TsbadError(f"the counts of {name}'s rows do not add up")


def _builtins(value: object) -> Any:
    """Dataclasses as dicts and lists. A setting may be one of NumPy's numbers."""
    return msgspec.to_builtins(value, enc_hook=lambda number: number.item())


def _dump(document: Document) -> str:
    """Strict, sorted JSON with each list of numbers on one line, to be read in a diff."""
    text = json.dumps({"format": FORMAT, **document}, indent=1, sort_keys=True, allow_nan=False)
    return _NUMBER_LIST.sub(lambda match: f"[{' '.join(match[1].split())}]", text) + "\n"


def _load(path: Path, what: str, build: Callable[[Document], T]) -> T:
    """`build` may raise whatever a wrong shape makes it raise."""
    try:
        if path.stat().st_size > MAX_BYTES:
            raise TsbadError(f"it is larger than the limit of {MAX_BYTES >> 20} MiB")
        text = path.read_bytes()
        if re.search(rb"^<{7} ", text, re.MULTILINE):
            raise TsbadError("it holds a merge conflict of git. Take one side, and then save again")
        document = json.loads(text, parse_constant=_refuse, parse_float=_finite)
        version = msgspec.convert(document["format"], int)
        if 1 <= version <= FORMAT:
            return build(document)
    except OSError as error:
        raise TsbadError(f"cannot read the {what} {path}: {error.strerror}") from None
    except KeyError as error:
        raise TsbadError(f"the {what} {path} is damaged: it lacks {error}") from None
    except (ValueError, TypeError, AttributeError, RecursionError, msgspec.MsgspecError) as error:
        raise TsbadError(f"the {what} {path} is damaged: {error}") from None
    raise TsbadError(
        f"the {what} {path} has format {version}, and this release reads up to format {FORMAT}: "
        "upgrade pytest-tsbad"
    )


def _refuse(word: str) -> float:
    raise ValueError(f"it holds {word}")


def _finite(text: str) -> float:
    number = float(text)
    return number if abs(number) < float("inf") else _refuse(text)
