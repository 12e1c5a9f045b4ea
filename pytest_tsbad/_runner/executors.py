"""Runs on an executor that the user gave, such as a cluster's."""

from __future__ import annotations

import queue
import threading
from collections.abc import Callable, Generator, Mapping
from concurrent.futures import BrokenExecutor, Executor, Future
from contextlib import suppress
from typing import TypeVar

from joblib import wrap_non_picklable_objects

from pytest_tsbad._base.errors import TsbadError

K = TypeVar("K")
T = TypeVar("T")

AN_EXECUTOR = "a concurrent.futures.Executor, such as Dask's client.get_executor()"
# A detector is seeded through its process's global generators, which threads would share.
_TURN = threading.RLock()


def in_executor(
    tasks: Mapping[K, Callable[[], T]], executor: Executor
) -> Generator[tuple[K, T | str]]:
    """Each task's result as it ends, or why the executor lost it. Close this when done."""
    running: dict[Future[T], K] = {}
    # Unlike `as_completed`, a callback also hears of a task that a shutdown has cancelled.
    ended: queue.SimpleQueue[Future[T]] = queue.SimpleQueue()
    try:
        for key, task in tasks.items():
            # The standard library's processes would refuse a lambda.
            portable = wrap_non_picklable_objects(task, keep_wrapper=False)
            try:
                future: Future[T] = executor.submit(_in_turn, portable)
            except BrokenExecutor as error:
                yield key, _lost(error)
            except Exception as error:
                cause = f"{type(error).__name__}: {error}"
                raise TsbadError(f"the run cannot be sent to the executor ({cause})") from error
            else:
                running[future] = key
                future.add_done_callback(ended.put)
        while running:
            with suppress(queue.Empty):
                future = ended.get(timeout=0.5)  # on Windows, Ctrl-C does not interrupt a wait
                yield running.pop(future), _outcome(future)
    finally:
        for future in running:
            future.cancel()


def _in_turn(task: Callable[[], T]) -> T:
    with _TURN:
        return task()


def _outcome(future: Future[T]) -> T | str:
    try:
        return future.result()
    except Exception as error:
        return _lost(error)


def _lost(error: Exception) -> str:
    return f"the executor lost it: {type(error).__name__}: {error}".removesuffix(": ")
