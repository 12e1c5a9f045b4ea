"""A detector's CPU time and peak memory, and how they compare with a baseline's."""

from __future__ import annotations

import ctypes
import gc
import math
import os
import sys
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import median

import numpy as np
import psutil

from pytest_tsbad._base.errors import require_number

MIB = 2**20
SAMPLE_SECONDS = 0.01
# Costs below these count as these: clocks tick, and allocators keep some memory for reuse.
LEAST_SECONDS, LEAST_SECONDS_A_FILE, LEAST_MIB = 0.03, 0.002, 16
# What imports and compilation may add to a detector's first call in a process.
LOADING_SECONDS, LOADING_MIB = 20, 1024
LARGE = 2  # a ratio that is worth a remark

_metered: set[str] = set()  # the names of the detectors that this process has run


@dataclass(frozen=True)
class Cost:
    """Of one call of a detector."""

    cpu_seconds: float
    peak_mib: int  # above what the process held before the call
    reference_us: int  # what a fixed workload took at that time, in microseconds
    first_call: bool = False  # so it may include imports or compilation

    def __post_init__(self) -> None:
        require_number("cpu_seconds", self.cpu_seconds, 0)
        require_number("peak_mib", self.peak_mib, 0)
        require_number("reference_us", self.reference_us, 1)


class CostMeter:
    """`protocol.detect` puts this around the detector, in a test that has a baseline."""

    cost: Cost

    def __init__(self, detector: object) -> None:
        # Detectors of one name run the same code, which only the first has to load.
        self._subject = getattr(detector, "__qualname__", type(detector).__qualname__)

    def __enter__(self) -> CostMeter:
        self._references = _time_reference()
        self._modules = len(sys.modules)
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
            float(f"{max(own, 0) + children:.3g}"),
            round(sampler.peak / MIB),
            max(1, round(1e6 * median(self._references + _time_reference()))),
            self._subject not in _metered or len(sys.modules) > self._modules,
        )
        _metered.add(self._subject)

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


@dataclass(frozen=True)
class CostChange:
    """The costs of some files, beside the baseline's."""

    slowdown: float
    memory_growth: float
    costs: str  # this run's, in words

    @property
    def large(self) -> bool:
        """Whether a save should store the new costs, even of files whose scores are unchanged."""
        return not all(1 / LARGE < ratio < LARGE for ratio in (self.slowdown, self.memory_growth))

    def __str__(self) -> str:
        ratios = {"is much slower": self.slowdown, "needs much more memory": self.memory_growth}
        grown = " and ".join(word for word, ratio in ratios.items() if ratio >= LARGE)
        return f"the detector {grown}. " * bool(grown) + (
            f"{self.costs}: {self.slowdown:.1f}x the baseline's time "
            f"and {self.memory_growth:.1f}x its memory"
        )


def compare_costs(pairs: Sequence[tuple[Cost, Cost]]) -> CostChange:
    """From each file's cost in the baseline and in this run.

    Which files are a process's first depends on the schedule. So the others are compared exactly,
    and then all are, with an allowance for loading the detector.
    """
    later = [(old, new) for old, new in pairs if not old.first_call and not new.first_call]
    alike = later or [(old, new) for old, new in pairs if old.first_call and new.first_call]
    lenient = [(old, _without_loading(new, old) if new.first_call else new) for old, new in pairs]
    slowdowns, growths = zip(*map(_ratios, filter(None, [alike, lenient])), strict=True)
    return CostChange(max(slowdowns), max(growths), describe_costs([new for _, new in pairs]))


def _without_loading(new: Cost, old: Cost) -> Cost:
    """As much of the growth as loading can explain is taken off."""
    expected = old.cpu_seconds * new.reference_us / old.reference_us
    return replace(
        new,
        cpu_seconds=max(new.cpu_seconds - LOADING_SECONDS, min(new.cpu_seconds, expected)),
        peak_mib=max(new.peak_mib - LOADING_MIB, min(new.peak_mib, old.peak_mib)),
    )


def _ratios(pairs: Sequence[tuple[Cost, Cost]]) -> tuple[float, float]:
    """Of the total time, at the speed of the baseline's machine, and of the highest peak."""
    least = LEAST_SECONDS + LEAST_SECONDS_A_FILE * len(pairs)
    before = math.fsum(old.cpu_seconds for old, _ in pairs)
    after = math.fsum(new.cpu_seconds * old.reference_us / new.reference_us for old, new in pairs)
    old_mib, new_mib = (max(cost.peak_mib for cost in side) for side in zip(*pairs, strict=True))
    return max(after, least) / max(before, least), max(new_mib, LEAST_MIB) / max(old_mib, LEAST_MIB)


def describe_costs(costs: Sequence[Cost]) -> str:
    """For a run that has no costs to compare with."""
    seconds, peak = sum(cost.cpu_seconds for cost in costs), max(cost.peak_mib for cost in costs)
    return f"CPU time is {seconds:,.2f} s and peak memory {peak:,} MiB"
