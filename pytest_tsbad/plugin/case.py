"""What the plugin knows of a corpus test, and of each of its items."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

import pytest

from pytest_tsbad._errors import TsbadError
from pytest_tsbad._preprocessing import fingerprint
from pytest_tsbad._results.model import Plan
from pytest_tsbad._series import Series
from pytest_tsbad.plugin.markers import Spec
from pytest_tsbad.plugin.messages import Recording
from pytest_tsbad.plugin.options import Settings


@dataclass(eq=False)
class CorpusTest:
    """One test function under one set of its other parameters."""

    id: str
    fixture: str  # the name of its series fixture
    settings: Settings
    spec: Spec
    plan: Plan
    items: dict[str, pytest.Function] = field(default_factory=dict)  # by file, selected or not
    aggregate: pytest.Function | None = None  # never run: the controller reports for it

    @property
    def every_item(self) -> list[pytest.Function]:
        return [*self.items.values(), *([self.aggregate] if self.aggregate else [])]


@dataclass(eq=False)
class Case:
    """One item: a corpus test on one file with one seed."""

    test: CorpusTest
    source: Series  # stays unloaded, since items live as long as the run
    seed: int
    fingerprint: str = ""  # known once the series has loaded
    recording: Recording | None = None
    attempted: bool = False

    def open(self) -> Series:
        """The series as the test sees it. It loads when first used, and goes with the item."""
        spec = self.test.spec
        self.recording, self.attempted = None, False  # a plugin may run the item again

        def load() -> Series:
            series = replace(self.source)
            if spec.train is not None:
                series = series.with_train(spec.train)
            # Before the transform, whose last digits may differ between machines.
            self.fingerprint = fingerprint(series)
            if spec.transform is None:
                return series
            transformed = spec.transform(series)
            if not isinstance(transformed, Series):
                raise TsbadError(
                    f"transform= returned a {type(transformed).__name__}, not a series"
                )
            return transformed

        return replace(self.source, load=lambda: load().data, count_dims=None)
