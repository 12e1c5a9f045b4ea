"""Measuring detectors on a corpus, in worker processes."""

from __future__ import annotations

import math
import os
import sys
import sysconfig
import traceback
import warnings
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Executor
from contextlib import closing
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from tqdm import tqdm

from pytest_tsbad._base.errors import TsbadError, require_count, require_number
from pytest_tsbad._base.seeds import DEFAULT_SEED, SEEDS
from pytest_tsbad._base.series import Series
from pytest_tsbad._engine.detect import Scores, detect
from pytest_tsbad._engine.measure import measure
from pytest_tsbad._engine.result import FileResult
from pytest_tsbad._gate.average import averages
from pytest_tsbad._gate.baseline import Setup
from pytest_tsbad._gate.model import Evaluation, Plan, Results
from pytest_tsbad._gate.verdict import judge
from pytest_tsbad._report.claims import write_output
from pytest_tsbad._report.csv_tables import official_csv
from pytest_tsbad._report.outputs import write_outputs
from pytest_tsbad._report.terminal import summary
from pytest_tsbad._runner.executors import AN_EXECUTOR, in_executor
from pytest_tsbad._runner.workers import in_workers
from pytest_tsbad.corpus import Corpus, any_corpus
from pytest_tsbad.corpus._selection import Selection, coverage, dataset_names, judgeable
from pytest_tsbad.metrics import METRICS, Metric
from pytest_tsbad.metrics._own import registered
from pytest_tsbad.protocol import Protocol, named_protocol

if TYPE_CHECKING:
    import pandas as pd

# Gives a series' scores under a protocol and a seed. It is called in a worker.
Scorer = Callable[[Protocol, Series, int], Scores]
Workers = Executor | int | None  # or how many processes to start, as `n_jobs`

REPORTS = {".html": "html", ".md": "markdown"}


def run(
    detector: object,
    corpus: Corpus | str | os.PathLike[str],
    protocol: Protocol | str = "leaderboard",
    split: str | None = None,
    dataset: str | Sequence[str] | None = None,
    seed: int = DEFAULT_SEED,
    n_jobs: int | None = None,
    executor: Executor | None = None,
) -> Run:
    """Measure a detector on a corpus, with the figures that a pytest run would give.

    `detector` is anything that `tsb_ad.evaluate` takes, `corpus` is a corpus or the path of one,
    and `protocol` is a `Protocol` or the name of one. `split` (by default the protocol's) and
    `dataset` choose the files. `seed` is that of the detector and of the chance row. By default
    each core gets a worker process; `n_jobs=1` stays in this process. An `executor`, such as
    Dask's `client.get_executor()`, takes the place of those workers, and is left open.
    """
    require_count("seed", seed, 0)
    require_number("seed", seed, 0, SEEDS - 1)
    if executor is not None and not isinstance(executor, Executor):
        raise TsbadError(f"executor must be {AN_EXECUTOR}, and not a {type(executor).__name__}")
    if executor is not None and n_jobs is not None:
        raise TsbadError("an executor has its own workers: remove n_jobs")
    if not isinstance(corpus, Corpus):
        corpus = any_corpus(corpus)
    if not isinstance(protocol, Protocol):
        protocol = named_protocol(protocol, corpus.lags)
    batch = Batch.pick(corpus, protocol, split, dataset)
    workers = n_jobs if executor is None else executor
    (evaluation,) = batch.evaluate([batch.each(partial(_detect, detector))], seed, workers)
    if evaluation.failures:
        (name, cause), *_ = failures = sorted(evaluation.failures.items())
        warnings.warn(
            f"{len(failures)} of {len(batch.series)} files failed, so the aggregate is NaN. "
            f"The first is {name}: {cause}",
            stacklevel=2,
        )
    return Run(getattr(detector, "__name__", type(detector).__name__), evaluation, seed)


def _detect(detector: object, protocol: Protocol, series: Series, seed: int) -> Scores:
    return detect(protocol, series, detector, seed)


class Run:
    """What `pytest_tsbad.run` found. It prints as the table of datasets."""

    def __init__(self, name: str, evaluation: Evaluation, seed: int) -> None:
        self._evaluation = evaluation
        self._verdict = judge(Results(seed, {name: evaluation}))

    @property
    def aggregate(self) -> dict[str, float]:
        """Each metric's average. NaN if a file failed, since the others' may flatter a detector."""
        protocol = self._evaluation.plan.protocol
        files = [] if self.failures else self._evaluation.files.values()
        return dict.fromkeys(protocol.measured, math.nan) | averages(files, protocol.average)

    @property
    def failures(self) -> dict[str, str]:
        """Why each file failed that has no figures."""
        return dict(sorted(self._evaluation.failures.items()))

    def to_frame(self) -> pd.DataFrame:
        """A row for each file, with its name as the index."""
        import pandas as pd

        evaluation, facts = self._evaluation, ("rows", "positives", "seconds", "left_out")
        rows = []
        for name, dataset in sorted(evaluation.plan.files.items()):
            row: dict[str, object] = {
                "file": name,
                "dataset": dataset,
                "error": evaluation.failures.get(name),
            }
            if file := evaluation.files.get(name):
                row |= file.metrics | asdict(file.data) | {"seconds": file.seconds}
            rows.append(row)
        columns = ["file", "dataset", *evaluation.plan.protocol.measured, *facts, "error"]
        return pd.DataFrame(rows, columns=columns).set_index("file")

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write to `path` the results, the leaderboard's `.csv`, or a `.html` or `.md` report."""
        path = Path(path).expanduser()
        if path.suffix.lower() == ".csv":
            write_output(path, "entry", official_csv(self._evaluation))
        else:
            write_outputs(self._verdict, {REPORTS.get(path.suffix.lower(), "json"): path})

    def __repr__(self) -> str:
        return "\n".join(line for line, _ in summary(self._verdict))


@dataclass(frozen=True)
class Batch:
    """The files that a run covers."""

    plan: Plan
    series: list[Series]

    @classmethod
    def pick(cls, corpus: Corpus, protocol: Protocol, split: str | None, dataset: object) -> Batch:
        """A `split` of None is the protocol's, or every file of a corpus that has no lists."""
        if split is not None:
            protocol = replace(protocol, split=split)  # type: ignore[arg-type]  # it checks that
        selection = Selection(dataset_names(dataset), split_was_asked_for=split is not None)
        picked, one_sided = judgeable(selection.pick(corpus.series, protocol.split))
        datasets = {series.name: series.dataset for series in picked}
        setup = Setup(corpus.title, protocol)
        return cls(Plan(setup, coverage(corpus, picked), datasets, one_sided=one_sided), picked)

    def each(self, scorer: Scorer) -> dict[str, Scorer]:
        return dict.fromkeys(self.plan.files, scorer)

    def evaluate(
        self,
        methods: Sequence[Mapping[str, Scorer]],
        seed: int,
        workers: Workers,
        traced: bool = False,
    ) -> list[Evaluation]:
        """What each method gets, given its scorer for each file. A failed file stops no other."""
        evaluations = [Evaluation(self.plan) for _ in methods]
        protocol = self.plan.protocol
        own = registered(protocol.measured)
        tasks = {
            # Unloaded copies, so that no data is sent to a worker.
            (index, one.name): partial(
                _measure, scorers[one.name], protocol, own, replace(one), seed, traced
            )
            for one in sorted(self.series, key=lambda one: -one.size)  # no long one comes last
            for index, scorers in enumerate(methods)
        }
        if isinstance(workers, Executor):
            outcomes = in_executor(tasks, workers)
        else:
            outcomes = in_workers(tasks, workers)
        with closing(outcomes):
            shown = tqdm(outcomes, total=len(tasks), unit="file", leave=False, disable=_no_bar())
            for (index, name), outcome in shown:
                if isinstance(outcome, str):
                    evaluations[index].failures[name] = outcome
                else:
                    evaluations[index].files[name] = outcome
        return evaluations


def _no_bar() -> bool | None:
    """None leaves it to tqdm, which draws in a terminal only. A notebook gets the bar too."""
    return False if "ipykernel" in sys.modules else None


def _measure(
    scorer: Scorer,
    protocol: Protocol,
    own: Mapping[str, Metric],
    series: Series,
    seed: int,
    traced: bool,
) -> FileResult | str:
    """One file's result, or why it has none."""
    METRICS.update(own)  # a worker may not have run the code that registers them
    series = replace(series)  # so that its data goes when this returns
    try:
        return measure(protocol, series, scorer(protocol, series, seed), seed, traced=traced)
    except TsbadError as error:
        return str(error)
    except KeyboardInterrupt:
        raise
    except BaseException as error:  # `sys.exit` and `pytest.fail` raise no `Exception`
        return describe_error(error)


def describe_error(error: BaseException) -> str:
    """An error of the user's code in one line, with the last place in that code."""
    libraries = (sysconfig.get_path("stdlib"), sysconfig.get_path("purelib"), "<frozen")
    ours = str(Path(__file__).parents[1])
    frames = traceback.extract_tb(error.__traceback__)
    own = [frame for frame in frames if not frame.filename.startswith((*libraries, ours))]
    place = ""
    if own:
        file = Path(own[-1].filename)  # a function that was sent to a worker may have lost it
        of_file = f" of {file.name}" if file.is_file() else ""
        place = f" (in {own[-1].name}, line {own[-1].lineno}{of_file})"
    return f"{type(error).__name__}: {error}{place}"
