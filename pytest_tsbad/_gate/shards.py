"""Splitting a test's files between machines, and joining their results."""

from collections.abc import Mapping
from copy import copy
from dataclasses import fields, replace
from pathlib import Path

from pytest_tsbad._base.errors import TsbadError, some
from pytest_tsbad._gate.findings import note
from pytest_tsbad._gate.model import Evaluation, Plan, Results
from pytest_tsbad._gate.storage import load_baseline


def shard_of(sizes: Mapping[str, int], count: int) -> dict[str, int]:
    """The shard, from 1, of each file: largest first, each to the lightest shard so far."""
    loads = [0] * min(count, len(sizes))
    shards = {}
    for name in sorted(sizes, key=lambda name: (-sizes[name], name)):
        lightest = loads.index(min(loads))
        loads[lightest] += sizes[name] + 1
        shards[name] = lightest + 1
    return shards


def merge(shards: list[tuple[str, Results]]) -> Results:
    """Join all N shards of one run, each given with its file's name."""
    _check_numbers(shards)
    first_name, first = shards[0]
    tests = {key: Evaluation(test.plan) for key, test in first.tests.items()}
    merged = Results(first.seed, tests, stamp=copy(first.stamp))
    merged.corpus_options = first.corpus_options
    for name, shard in shards:
        if difference := _difference(first, shard):
            raise TsbadError(f"{first_name} and {name} are not shards of one run: {difference}")
        _join_stamp(merged, name, shard)
        merged.not_run |= shard.not_run
        for finding in shard.findings:
            if finding.fails:
                merged.findings.append(replace(finding, text=f"{name}: {finding.text}"))
            elif finding not in merged.findings:
                merged.findings.append(finding)
        for test_id, part in shard.tests.items():
            whole = merged.tests[test_id]
            if twice := (part.files | part.failures).keys() & (whole.files | whole.failures).keys():
                raise TsbadError(f"{name} repeats files of another shard: {some(sorted(twice))}")
            whole.files |= part.files
            whole.failures |= part.failures
            whole.skips |= part.skips
            whole.nodeids |= part.nodeids
    if not merged.problems and not any(test.files or test.failures for test in tests.values()):
        raise TsbadError("no shard measured any file")
    for test_id, whole in merged.tests.items():
        # A shard that stopped early fails the merge as it is.
        if whole.missing and not merged.problems:
            raise TsbadError(f"no shard ran these files of {test_id}: {some(whole.missing)}")
    return merged


def _join_stamp(merged: Results, name: str, shard: Results) -> None:
    """Machines may differ in their packages, but not in the project's code."""
    ours, theirs = merged.stamp, shard.stamp
    if ours is None or theirs is None:
        if ours or theirs:
            raise TsbadError(f"{name} and the shards before it were made by different releases")
        return
    if code := ours.other_code(theirs):
        raise TsbadError(f"{name} and the shards before it were made from different code: {code}")
    if versions := ours.other_versions(theirs):
        text = f"{name} and the shards before it ran with different versions: {versions}"
        merged.findings.append(note("versions-differ", text))
    ours.add(theirs)


def prepare_save(results: Results, root: Path, *, accept: bool, reason: str | None) -> None:
    """A merged save may replace only the very baseline that its shards compared themselves with."""
    for test in results.tests.values():
        gate = test.plan.gate
        if gate is None or not test.plan.saving:
            continue
        path = root / gate.path
        if not path.parent.is_dir() or not path.resolve().is_relative_to(root.resolve()):
            raise TsbadError(f"{gate.path} has no folder in {root}: give pytest's with --rootdir")
        if path.exists() and load_baseline(path) != gate.baseline:
            raise TsbadError(f"{path} is not the baseline that the shards started from")
        mode = "accept" if accept else gate.mode
        test.plan = replace(test.plan, gate=replace(gate, mode=mode, reason=reason or gate.reason))


def _check_numbers(shards: list[tuple[str, Results]]) -> None:
    names: dict[int, str] = {}
    counts = set()
    for name, results in shards:
        if results.shard is None:
            raise TsbadError(f"{name} is not a shard: it was made without --tsb-ad-shard")
        index, count = results.shard
        counts.add(count)
        if len(counts) > 1:
            raise TsbadError(f"{name} is one of {count} shards, and the files before it are not")
        if index in names:
            raise TsbadError(f"shard {index}/{count} is repeated: {names[index]} and {name}")
        names[index] = name
    if missing := [f"{index}/{count}" for index in range(1, count + 1) if index not in names]:
        raise TsbadError(f"missing shards: {some(missing)}")


def _difference(one: Results, other: Results) -> str | None:
    if one.seed != other.seed:
        return f"their seeds are {one.seed} and {other.seed}"
    if odd := sorted(one.tests.keys() ^ other.tests.keys()):
        return f"only one of them has {some(odd)}"
    words = {"setup": "protocol", "coverage": "corpus", "gate": "baseline", "quick": "files"}
    for test_id, test in one.tests.items():
        for part in fields(Plan):
            if getattr(test.plan, part.name) != getattr(other.tests[test_id].plan, part.name):
                return f"{test_id} differs in its {words.get(part.name, part.name)}"
    return None
