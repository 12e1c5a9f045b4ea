from dataclasses import replace

import numpy as np
import pytest

from pytest_tsbad._base.series import Data, Series
from pytest_tsbad._engine.detect import Scores
from pytest_tsbad._engine.measure import measure
from pytest_tsbad._engine.result import DataFacts, FileResult, ScoreFacts
from pytest_tsbad._gate.baseline import Baseline, Entry, Setup
from pytest_tsbad._gate.floor import Floor
from pytest_tsbad._gate.model import Evaluation, Gate, Plan, Results
from pytest_tsbad._gate.tolerance import Tolerance
from pytest_tsbad.protocol import FROZEN


@pytest.fixture
def make_run():
    """An evaluation in which file `f<i>` has the i-th value for every metric."""

    def make(values, protocol=FROZEN, transform=None):
        files = {}
        for index, value in enumerate(values):
            figures = dict.fromkeys(protocol.measured, float(value))
            data = DataFacts(1000, 2, 10 * (index + 1), "print")
            files[f"f{index}"] = FileResult(data, ScoreFacts(), figures, figures)
        datasets = {name: "AB"[index % 2] for index, name in enumerate(files)}
        return Evaluation(Plan(Setup("corpus", protocol, transform), "some files", datasets), files)

    return make


@pytest.fixture
def regression():
    """Results of real scores on three files, of which `broken` fell below its baseline."""

    def make(broken="broken", column="x", dataset="set", test="test_it", rows=20_000):
        rng = np.random.default_rng(0)
        labels = np.zeros(rows, np.int8)
        labels[rows // 2 : rows // 2 + rows // 50] = 1
        values = rng.normal(size=(rows, 1)) + 5 * labels[:, None]
        values[rows * 3 // 4] = 100
        series = Series("series", dataset, lambda: Data((column,), values, labels, rows // 10))
        good, bad = Scores(series.test[:, 0].copy(), seconds=0.25), Scores(-series.test[:, 0])
        before, after = (measure(FROZEN, series, s, 0, traced=True) for s in (good, bad))
        empty = replace(before.data, positives=0, left_out="no positives")
        unmeasured = replace(before, data=empty, metrics={}, chance={}, trace=None)

        files = {"fine": before, broken: before, "empty": unmeasured}
        setup = Setup("corpus", FROZEN)
        datasets = dict.fromkeys(files, dataset)
        baseline = Baseline(setup, (0,), {n: Entry.of(file, dataset) for n, file in files.items()})
        gate = Gate("baseline.json", Tolerance(("auc_roc",)), baseline, seeds=(0,))
        floors = (Floor("auc_roc", 0.3, "weighted"),)
        evaluation = Evaluation(
            Plan(setup, "3 files", datasets, floors, gate), files | {broken: after}
        )
        return Results(7, {test: evaluation})

    return make
