"""Runs on an executor that the user gives, and on a real Dask cluster."""

import math
import multiprocessing
import os
import shlex
import sys
import threading
import time
from concurrent.futures import Executor, Future, ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path

import numpy as np
import psutil
import pytest
from manual import commands, examples

import pytest_tsbad
from pytest_tsbad import Protocol, TsbadError, metrics
from pytest_tsbad._cli import main
from pytest_tsbad._runner.executors import in_executor

try:  # here, since pytester would unload it after a test
    import distributed
except ImportError:
    distributed = None

LOOPBACK = {"host": "127.0.0.1", "dashboard_address": None, "worker_dashboard_address": None}
needs_dask = pytest.mark.skipif(distributed is None, reason="needs distributed")


def noisy(before=lambda rows: None):
    """A local function, which goes to a worker by value."""

    def detector(train, test):
        before(len(test))
        time.sleep(0.01)  # for another thread to disturb the seed
        return np.abs(test).sum(axis=1) + np.random.normal(0, 3, len(test))

    return detector


def figures(detector, protocol="frozen", **options):
    return (
        pytest_tsbad.run(detector, "corpus", protocol, **options).to_frame().drop(columns="seconds")
    )


def processes():
    return ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))


@pytest.mark.parametrize("make", [lambda: ThreadPoolExecutor(4), processes])
def test_the_standard_executors_give_a_local_runs_figures_and_stay_open(repo, make):
    with make() as executor:
        assert figures(noisy(), executor=executor).equals(figures(noisy(), n_jobs=1))
        assert executor.submit(abs, -1).result() == 1


def test_a_broken_pool_names_the_files_that_it_lost(repo):
    with processes() as executor:
        for lost in 5, 6:  # the second time, it is broken from the start
            with pytest.warns(UserWarning, match=f"{lost} of 6 .* lost it: BrokenProcessPool"):
                found = pytest_tsbad.run(
                    noisy(lambda rows: rows == 750 and os._exit(9)),
                    "corpus",
                    "frozen",
                    executor=executor,
                )
            assert math.isnan(found.aggregate["auc_roc"])


def test_a_cancelled_task_is_named_and_a_run_that_ends_cancels_the_rest():
    class Idle(Executor):
        def submit(self, *task):
            futures.append(Future())
            if len(futures) == 1:
                futures[0].cancel()
            return futures[-1]

    futures = []
    outcomes = in_executor({"a": int, "b": int}, Idle())
    assert next(outcomes) == ("a", "the executor lost it: CancelledError")
    outcomes.close()
    assert futures[1].cancelled()


def test_wrong_arguments_are_refused(repo, capsys):
    with pytest.raises(TsbadError, match=r"get_executor\(\), and not a str"):
        figures(noisy(), executor="dask")
    with ThreadPoolExecutor() as executor, pytest.raises(TsbadError, match="remove n_jobs"):
        figures(noisy(), executor=executor, n_jobs=2)
    for options, cause in [
        ("concurrent.futures:ThreadPoolExecutor -j2", "remove --jobs"),
        ("builtins:dict", "and not a dict"),
        ("builtins:len", "failed: TypeError"),
    ]:
        command = f"run pytest_tsbad.detectors:rcf --corpus corpus --executor {options}"
        assert main(command.split()) == 4
        assert cause in capsys.readouterr().err


@pytest.fixture
def cluster(repo):
    import dask

    with (
        dask.config.set({"distributed.scheduler.allowed-failures": 1}),
        distributed.LocalCluster(n_workers=2, threads_per_worker=1, **LOOPBACK) as cluster,
        distributed.Client(cluster) as client,
    ):
        yield client


@needs_dask
def test_a_cluster_that_loses_workers_gives_the_figures_or_names_the_file(repo, cluster, catalog):
    @metrics.register
    def top(labels, scores):
        return scores.max()

    killed, protocol = repo.path / "killed", Protocol(metrics=("auc_pr", "top"))

    def kill_once(rows):
        if rows == 700 and not killed.exists():
            killed.touch()
            psutil.Process().kill()

    local = figures(noisy(), protocol, n_jobs=1)
    assert figures(noisy(kill_once), protocol, executor=cluster.get_executor()).equals(local)
    assert killed.exists()

    deadly = noisy(lambda rows: rows == 700 and psutil.Process().kill())
    with pytest.warns(UserWarning, match=f"{repo.names[3]}: the executor lost it: KilledWorker"):
        found = figures(deadly, protocol, executor=cluster.get_executor())
    assert found["auc_pr"].dropna().equals(local["auc_pr"].drop(repo.names[3]))

    lock = threading.Lock()
    with pytest.raises(TsbadError, match="cannot be sent"):
        figures(noisy(lambda rows: lock.locked()), executor=cluster.get_executor())


@needs_dask
def test_the_manuals_grid_on_a_cluster(repo, monkeypatch, capsys):
    monkeypatch.setattr("sys.path", list(sys.path))
    source = examples("docs/run.md")[-1].replace("worker=1", f"worker=1, **{LOOPBACK}")
    Path("cluster.py").write_text(source)
    ((line, _),) = commands(*examples("docs/run.md", "sh"))
    line = line.replace("data/TSB-AD-M", "demo --dataset Spikes").replace("25,100", "3,5")
    _, *args = shlex.split(line)
    try:
        assert main(args) == 0
    finally:
        client = distributed.default_client()
        client.close()
    on_cluster = capsys.readouterr().out
    assert main([*args[:-2], "-j1"]) == 0
    assert capsys.readouterr().out == on_cluster
    assert "The winner is" in on_cluster
