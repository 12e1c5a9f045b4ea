"""Measuring a folder of score files, for `tsbad evaluate`."""

import signal
from concurrent.futures import Executor, ProcessPoolExecutor, ThreadPoolExecutor, as_completed
from concurrent.futures.process import BrokenProcessPool
from dataclasses import replace
from pathlib import Path

import numpy as np
from tqdm import tqdm

from pytest_tsbad._errors import TsbadError, require_count
from pytest_tsbad._results.baseline import Setup
from pytest_tsbad._results.model import Evaluation, Plan
from pytest_tsbad._selection import Selection, coverage
from pytest_tsbad._series import Series
from pytest_tsbad.corpus import Corpus
from pytest_tsbad.corpus._table import read_numbers
from pytest_tsbad.protocol import FileResult, Protocol, accept, measure

SUFFIXES = (".npy", ".txt", ".csv")


def evaluate_folder(
    folder: Path,
    corpus: Corpus,
    protocol: Protocol,
    selection: Selection,
    *,
    seed: int,
    jobs: int,
    traces: bool,
) -> Evaluation:
    """A series whose scores are missing or wrong becomes a failure, and the others go on."""
    require_count("--jobs", jobs)
    picked = selection.pick(corpus.series, protocol.split)
    found = _score_files(folder)
    if not any(series.name in found for series in picked):
        raise TsbadError(
            f"{folder} has no score file for this corpus, such as {picked[0].name}.npy"
        )
    datasets = {series.name: series.dataset for series in picked}
    evaluation = Evaluation(Plan(Setup(corpus.title, protocol), coverage(corpus, picked), datasets))

    pool = _pool(min(jobs, len(picked)))
    try:
        tasks = {
            pool.submit(_measure, one, found.get(one.name, []), protocol, seed, traces): one.name
            for one in sorted(picked, key=lambda one: -one.size)
        }
        for task in tqdm(as_completed(tasks), total=len(tasks), unit="file", disable=None):
            name = tasks[task]
            try:
                evaluation.files[name] = task.result()
            except (TsbadError, OSError, BrokenProcessPool) as error:
                evaluation.failures[name] = str(error)
    finally:
        pool.shutdown(cancel_futures=True)
    return evaluation


def _pool(jobs: int) -> Executor:
    if jobs == 1:
        return ThreadPoolExecutor(1)
    # Ctrl-C is the parent's to report.
    ignore = (signal.SIGINT, signal.SIG_IGN)
    return ProcessPoolExecutor(jobs, initializer=signal.signal, initargs=ignore)


def _score_files(folder: Path) -> dict[str, list[Path]]:
    """By the name of the series: `<stem>.npy`, and also `<stem>.csv.npy` or a bare `<stem>`."""
    found: dict[str, list[Path]] = {}
    for path in sorted(folder.iterdir()):
        stem = path
        while stem.suffix.lower() in SUFFIXES:
            stem = stem.with_suffix("")
        found.setdefault(stem.name, []).append(path)
    return found


def _measure(
    series: Series, paths: list[Path], protocol: Protocol, seed: int, traces: bool
) -> FileResult:
    if len(paths) != 1:
        names = " and ".join(path.name for path in paths)
        raise TsbadError(f"it has two score files: {names}" if paths else "it has no score file")
    series = replace(series)  # so that the data goes when this returns
    scores = accept(protocol, series, _read(paths[0]))
    return measure(protocol, series, scores, seed, traced=traces)


def _read(path: Path) -> object:
    if path.suffix.lower() != ".npy":
        return read_numbers(path)
    try:
        # Mapped, so that a header which claims a huge array allocates nothing.
        return np.asarray(np.lib.format.open_memmap(path, mode="r"))
    except (ValueError, EOFError) as error:
        raise TsbadError(f"{path.name} is not a NumPy array of numbers: {error}") from None
