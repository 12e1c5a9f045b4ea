"""The versions of a baseline that git has."""

import os
from contextlib import suppress
from pathlib import Path

from pytest_tsbad._base.errors import TsbadError
from pytest_tsbad._base.git import git
from pytest_tsbad._gate.baseline import Baseline
from pytest_tsbad._gate.held import merged
from pytest_tsbad._gate.storage import load_baseline


def after_conflict(path: Path, taken: Baseline) -> Baseline | None:
    """If the file is one side of a conflict, what both sides together allow.

    git's index keeps the base and both sides, even long after the conflict is marked as resolved.
    """
    listing = git(path.parent, "ls-files", "--resolve-undo", "--", path.name)
    if listing and not _merging(path.parent):
        listing = b""
    listing += git(path.parent, "ls-files", "--unmerged", "--", path.name)
    versions = {}
    for line in listing.splitlines():
        _, blob, stage = line.partition(b"\t")[0].decode().split()
        with suppress(TsbadError):  # a side that cannot be read has accepted nothing
            versions[stage] = load_baseline(path, git(path.parent, "cat-file", "blob", blob))
    base, ours, theirs = map(versions.get, "123")
    if ours and theirs and taken in (ours, theirs):
        return merged(taken, theirs if taken == ours else ours, base)
    return None


def _merging(folder: Path) -> bool:
    """Whether a merge, a rebase or a cherry-pick is under way, or the last commit was a merge."""
    for mark in ("MERGE_HEAD", "CHERRY_PICK_HEAD", "rebase-merge", "rebase-apply"):
        if (folder / os.fsdecode(git(folder, "rev-parse", "--git-path", mark)).strip()).exists():
            return True
    return bool(git(folder, "rev-parse", "--verify", "HEAD^2"))
