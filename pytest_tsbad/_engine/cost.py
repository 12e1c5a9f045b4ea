"""A detector's CPU time and peak memory."""

from __future__ import annotations

import ctypes
import gc
import os
import sys
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from statistics import median

import numpy as np
import psutil

from pytest_tsbad._base.errors import require_number

MIB = 2**20
SAMPLE_SECONDS = 0.01


@dataclass(frozen=True)
class Cost:
    """Of one call of a detector."""

    cpu_seconds: float | None  # none under coverage or a debugger
    peak_mib: int  # above what the process held before the call
    reference_us: int  # what a fixed workload took at that time, in microseconds
    first_call: bool = False  # it had no warm-up, so it may include imports or compilation

    def __post_init__(self) -> None:
        require_number("cpu_seconds", self.cpu_seconds or 0, 0)
        require_number("peak_mib", self.peak_mib, 0)
        require_number("reference_us", self.reference_us, 1)


class CostMeter:
    """`detect` puts this around the detector, in a test that sets a bound on its cost."""

    cost: Cost

    def __enter__(self) -> CostMeter:
        self._references = _time_reference()
        self._collecting = 0.0
        _release_free_memory()
        self._sampler = _Sampler()
        self._sampler.start()
        gc.callbacks.append(self._time_collection)
        self._started, self._started_children = time.process_time(), _ended_children_seconds()
        return self

    def __exit__(self, *error: object) -> None:
        gc.callbacks.remove(self._time_collection)
        sampler = self._sampler
        sampler.stop()
        own = time.process_time() - self._started - sampler.own_seconds - self._collecting
        # Samples miss a child's first and last moments. The system's count misses living ones.
        children = max(_ended_children_seconds() - self._started_children, sampler.child_seconds)
        self.cost = Cost(
            None if is_traced() else float(f"{max(own, 0) + children:.3g}"),
            round(sampler.peak / MIB),
            max(1, round(1e6 * median(self._references + _time_reference()))),
        )

    def _time_collection(self, phase: str, info: object) -> None:
        """A garbage collection walks all of pytest's objects, in whichever call it falls."""
        self._collecting += time.thread_time() * (1 if phase == "stop" else -1)


class _Sampler(threading.Thread):
    """Follows the memory of this process, and the memory and CPU time of its children."""

    def __init__(self) -> None:
        super().__init__(name="tsbad-cost", daemon=True)
        self.peak = 0  # bytes above the start
        self.own_seconds = 0.0
        self._process, self._done = psutil.Process(), threading.Event()
        self._began, self._resident = time.time(), self._process.memory_info().rss
        self._kernel_peak = _reset_kernel_peak()
        self._first: dict[psutil.Process, tuple[float, int]] = {}  # CPU time and memory
        self._seconds: dict[psutil.Process, float] = {}

    @property
    def child_seconds(self) -> float:
        return sum(self._seconds.values())

    def run(self) -> None:
        children: list[psutil.Process] = []
        used, next_search = time.process_time(), 0.0
        while not self._done.wait(SAMPLE_SECONDS):
            # Listing children reads every process of the machine, so do it only while this one
            # waits, for a tenth of the time at most, and less often the longer the call lasts.
            waiting = time.process_time() - used < SAMPLE_SECONDS / 4
            if waiting and time.monotonic() >= next_search:
                before = time.thread_time()
                with suppress(psutil.Error):
                    children = self._process.children(recursive=True)
                pause = max(10 * (time.thread_time() - before), (time.time() - self._began) / 10)
                next_search = time.monotonic() + pause
            self._sample(children)
            used = time.process_time()
        self._sample(children)
        self.own_seconds = time.thread_time()

    def stop(self) -> None:
        self._done.set()
        self.join()
        if self._kernel_peak:
            self.peak = max(self.peak, _read_kernel_peak() - self._resident)

    def _sample(self, children: Sequence[psutil.Process]) -> None:
        total = self._process.memory_info().rss - self._resident
        for child in children:
            with suppress(psutil.Error):  # it has ended
                forked = child.cmdline() == self._process.cmdline()
                seconds, resident = sum(child.cpu_times()[:2]), child.memory_info().rss
                first_seconds, first_resident = self._first.setdefault(child, (seconds, resident))
                self._seconds[child] = seconds - first_seconds
                if child.create_time() < self._began - 1:  # Linux rounds it down by up to 1 s
                    resident -= first_resident
                elif forked:
                    resident -= self._resident  # the pages that it shares with this process
                total += max(0, resident)
        self.peak = max(self.peak, total)


def is_traced() -> bool:
    """Whether coverage or a debugger follows each line, in the old way or in Python 3.12's."""
    if sys.gettrace():
        return True
    if sys.version_info >= (3, 12):
        return any(map(sys.monitoring.get_tool, range(6)))
    return False


def _ended_children_seconds() -> float:
    times = os.times()  # always 0 on Windows
    return times.children_user + times.children_system


def _release_free_memory() -> None:
    """The C allocator keeps freed memory, whose reuse would not show as growth."""
    with suppress(AttributeError):  # musl has no such call, and keeps little
        if sys.platform == "linux":
            ctypes.CDLL(None).malloc_trim(0)
        elif sys.platform == "darwin":
            ctypes.CDLL(None).malloc_zone_pressure_relief(None, ctypes.c_size_t(0))


def _reset_kernel_peak() -> bool:
    """Linux keeps an exact peak, which also sees what is allocated and freed between samples."""
    with suppress(OSError):
        if sys.platform == "linux":
            Path("/proc/self/clear_refs").write_bytes(b"5")
            return True
    return False


def _read_kernel_peak() -> int:
    return 1024 * int(Path("/proc/self/status").read_bytes().partition(b"VmHWM:")[2].split()[0])


def _time_reference() -> list[float]:
    """Some timings of interpreter and array work, each too short to be interrupted often."""
    numbers, timings = np.arange(8000.0), []
    for _ in range(3):
        started = time.perf_counter()
        sum(range(3000))
        np.sqrt(numbers).cumsum().cumsum()
        timings.append(time.perf_counter() - started)
    return timings
