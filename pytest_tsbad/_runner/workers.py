"""Worker processes for runs without pytest. One may die, and costs only the task that it had."""

from __future__ import annotations

import multiprocessing.connection
import os
import pickle
import signal
import threading
from collections.abc import Callable, Generator, Mapping
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from typing import TYPE_CHECKING, TypeVar

from joblib import cpu_count
from joblib.externals.loky import BrokenProcessPool, ProcessPoolExecutor
from joblib.externals.loky.process_executor import TerminatedWorkerError

from pytest_tsbad._base.cores import thread_limits
from pytest_tsbad._base.errors import TsbadError, require_count

if TYPE_CHECKING:
    from multiprocessing.connection import Connection

K = TypeVar("K")
T = TypeVar("T")

GRACE_SECONDS = 2  # for an interrupted worker to clean up
DIED = "its worker process died, as after a segmentation fault or when memory runs out"


def in_workers(
    tasks: Mapping[K, Callable[[], T]], n_jobs: int | None
) -> Generator[tuple[K, T | str]]:
    """Each task's result as it ends, or DIED. Tasks start in order. Close this when done.

    `n_jobs` of None or -1 is a worker for each core. With 1, the tasks run in this process.
    """
    if n_jobs is None or n_jobs == -1:
        n_jobs = cpu_count()
    else:
        require_count("n_jobs", n_jobs)
        if n_jobs == 1:
            yield from ((key, task()) for key, task in tasks.items())
            return

    count = min(n_jobs, len(tasks))
    environment = thread_limits(count)
    their_end, our_end = multiprocessing.Pipe(duplex=False)
    pools: list[ProcessPoolExecutor] = []
    running: dict[Future[T], tuple[K, ProcessPoolExecutor]] = {}
    waiting = list(tasks.items())[::-1]

    def start(pool: ProcessPoolExecutor | None) -> None:
        # A pool for each worker, since a pool fails all its tasks when one of its processes dies.
        if pool is None:
            pool = ProcessPoolExecutor(
                1, initializer=_follow, initargs=(their_end,), env=environment
            )
            pools.append(pool)
        key, task = waiting[-1]
        try:
            running[pool.submit(task)] = key, pool
        except BrokenProcessPool:  # killed between two tasks
            start(None)
        else:
            waiting.pop()

    try:
        for _ in range(count):
            start(None)
        while running:
            # On Windows, Ctrl-C does not interrupt a wait.
            for future in wait(running, timeout=0.5, return_when=FIRST_COMPLETED).done:
                key, pool = running.pop(future)
                error = future.exception()
                died = isinstance(error, TerminatedWorkerError)
                # A pool also breaks when its worker cannot unpickle a task.
                if isinstance(error, pickle.PicklingError | BrokenProcessPool) and not died:
                    cause = str(error.__cause__).strip('"\n ').splitlines()[-1]
                    raise TsbadError(
                        "the detector, a metric or the data cannot be sent to a worker process "
                        f"({cause}). Run in this process, with n_jobs=1 or -j 1"
                    )
                if waiting:
                    start(None if died else pool)
                yield key, DIED if died else future.result()
    finally:
        if running:
            our_end.close()
            wait(running, timeout=GRACE_SECONDS)
        with ThreadPoolExecutor(count) as closers:  # each interpreter takes a while to exit
            for pool in pools:
                closers.submit(pool.shutdown, kill_workers=bool(running))
        our_end.close()
        their_end.close()


def _follow(parent: Connection) -> None:
    """Runs first in each worker, and ends it once the parent closes the pipe or dies."""

    def watch() -> None:
        multiprocessing.connection.wait([parent])
        os.kill(os.getpid(), signal.SIGTERM)  # on which a `command` detector ends its program

    signal.signal(signal.SIGINT, lambda *_: None)  # Ctrl-C is the parent's to report
    threading.Thread(target=watch, daemon=True).start()
