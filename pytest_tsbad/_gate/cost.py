"""Holding a detector's CPU time and memory to `max_slowdown` and `max_memory`."""

import math
from collections.abc import Sequence
from dataclasses import replace

from pytest_tsbad._engine.cost import Cost
from pytest_tsbad._gate.baseline import Entries
from pytest_tsbad._gate.findings import Finding, note
from pytest_tsbad._gate.tolerance import Tolerance

Pairs = Sequence[tuple[Cost, Cost]]  # each file's cost in the baseline and in this run

# Costs below these count as these: clocks tick, and allocators keep some memory for reuse.
LEAST_SECONDS, LEAST_SECONDS_A_FILE, LEAST_MIB = 0.03, 0.002, 16
LARGE = 2  # a ratio of costs that no noise explains


def slowdown(pairs: Pairs) -> float | None:
    """Of the total time, at the speed of the baseline's machine. None if some time is unknown."""
    before, after = [], []
    for old, new in pairs:
        if old.cpu_seconds is None or new.cpu_seconds is None:
            return None
        before.append(old.cpu_seconds)
        after.append(new.cpu_seconds * old.reference_us / new.reference_us)
    least = LEAST_SECONDS + LEAST_SECONDS_A_FILE * len(pairs)
    return max(math.fsum(after), least) / max(math.fsum(before), least)


def memory_growth(pairs: Pairs) -> float:
    """Of the highest peak."""
    before = max(old.peak_mib for old, _ in pairs)
    after = max(new.peak_mib for _, new in pairs)
    return max(after, LEAST_MIB) / max(before, LEAST_MIB)


def similar_costs(pairs: Pairs) -> bool:
    return all(1 / LARGE < ratio < LARGE for ratio in (slowdown(pairs) or 1, memory_growth(pairs)))


def judge_cost(old: Entries, new: Entries, tolerance: Tolerance, *, whole: bool) -> list[Finding]:
    """Only the `whole` test can fail: a few files take too little time to be judged by."""
    costs = [entry.cost for entry in new.values() if entry.cost]
    if not costs or not tolerance.bounds_cost:
        return []
    findings, parts, over = [], [], []
    pairs = _pairs(old, new)
    # What a first call spent on loading could hide the others' growth, so they count apart too.
    warm = [pair for pair in pairs if not pair[0].first_call] or pairs
    seconds = [cost.cpu_seconds for cost in costs if cost.cpu_seconds is not None]
    if len(seconds) == len(costs):
        parts.append(f"CPU time is {sum(seconds):,.2f} s")
        if pairs and (ratio := slowdown(pairs)):
            ratio = max(ratio, slowdown(warm) or 0)
            parts[-1] += f" ({ratio:.1f}x the baseline's)"
            if tolerance.max_slowdown and ratio > tolerance.max_slowdown:
                over.append(f"max_slowdown={tolerance.max_slowdown:g}")
    elif tolerance.max_slowdown:
        text = "time is not judged: coverage or a debugger slows the detector"
        findings.append(note("time-not-judged", text))
    parts.append(f"peak memory is {max(cost.peak_mib for cost in costs):,} MiB")
    if pairs:
        ratio = max(memory_growth(pairs), memory_growth(warm))
        parts[-1] += f" ({ratio:.1f}x the baseline's)"
        if tolerance.max_memory and ratio > tolerance.max_memory:
            over.append(f"max_memory={tolerance.max_memory:g}")
    text = " and ".join(parts)
    if over and whole:
        return [*findings, Finding("over-budget", f"{text}, which is over {' and '.join(over)}")]
    return [*findings, note("cost", text)]


def lacking_cost(old: Entries, new: Entries, tolerance: Tolerance) -> Finding | None:
    """Why a bound that is set cannot be held against the baseline."""
    if not tolerance.bounds_cost:
        return None
    if not all(entry.cost for entry in [*old.values(), *new.values()]):
        return Finding(
            "no-cost",
            "max_slowdown and max_memory need the detector's cost, in the baseline and in this "
            "run. tsb_ad.evaluate() measures it where one is set, and tsb_ad.record() cannot",
        )
    pairs = _pairs(old, new)
    if tolerance.max_slowdown and any(a.cpu_seconds is None and b.cpu_seconds for a, b in pairs):
        text = "the baseline has no CPU time, since it was saved under coverage or a debugger"
        return Finding("no-cost", text)
    return None


def costs_to_store(old: Entries, new: Entries, *, accepted: bool) -> dict[str, Cost | None]:
    """For a save. The old time and memory stay until they clearly fall, or a rise is `accepted`."""
    pairs = _pairs(old, new)
    keep_time = not accepted and (slowdown(pairs) or 1) > 1 / LARGE
    keep_memory = not accepted and bool(pairs) and memory_growth(pairs) > 1 / LARGE
    costs = {}
    for name, entry in new.items():
        cost, before = entry.cost, old[name].cost if name in old else None
        if cost and before and not before.first_call:
            # Under coverage there is no new time, and the old one lets no slowdown in.
            timed = keep_time and before.cpu_seconds is not None
            time = before if timed or cost.cpu_seconds is None else cost
            cost = replace(time, peak_mib=(before if keep_memory else cost).peak_mib)
        costs[name] = cost
    return costs


def _pairs(old: Entries, new: Entries) -> Pairs:
    costs = ((old[name].cost, new[name].cost) for name in new if name in old)
    return [(before, after) for before, after in costs if before and after]
