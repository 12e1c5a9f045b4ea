"""An order of the items that keeps xdist's workers equally busy."""

from itertools import groupby

import pytest

from pytest_tsbad.plugin.fixtures import CASE


def balance(items: list[pytest.Item], workers: int) -> list[pytest.Item]:
    """Each test's files, largest first, so that the run ends on small ones. Other items stay put.

    xdist opens by giving each worker two neighbours, so the largest is paired with a smaller one.
    """
    ordered: list[pytest.Item] = []
    for test, group in groupby(items, lambda item: CASE in item.stash and item.stash[CASE].test):
        run = list(group)
        if test:
            run.sort(key=lambda item: -item.stash[CASE].source.size)
            if len(run) >= 2 * workers:
                pairs = zip(run[:workers], reversed(run[workers : 2 * workers]), strict=True)
                run[: 2 * workers] = [item for pair in pairs for item in pair]
        ordered += run
    return ordered
