"""The forest inside scikit-learn."""

import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from forest_oracle import samples
from sklearn.base import clone
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_dataframe_column_names_consistency, check_estimator

from rcf_core import RandomCutForest
from rcf_core.sklearn import RandomCutForestDetector

ROWS = np.random.default_rng(0).normal(size=(1000, 3)) * [1, 100, 10_000]


def test_the_forest_can_end_a_pipeline():
    pipeline = clone(make_pipeline(StandardScaler(), RandomCutForest(n_trees=10, seed=0))).fit(ROWS)
    scaled = StandardScaler().fit_transform(ROWS)
    wanted = RandomCutForest(n_trees=10, seed=0).fit(scaled).score(scaled)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(pipeline)).score(ROWS), wanted)
    assert "RandomCutForest(n_trees=10" in repr(pipeline)


def test_a_forest_in_a_pipeline_takes_set_params():
    pipeline = make_pipeline(StandardScaler(), RandomCutForest(sample_size=32, time_decay=0))
    pipeline.set_params(randomcutforest__n_trees=5, randomcutforest__seed=3)
    wanted = make_pipeline(StandardScaler(), RandomCutForest(5, 32, 0, 3))
    np.testing.assert_array_equal(pipeline.fit(ROWS).score(ROWS), wanted.fit(ROWS).score(ROWS))


def test_set_params_empties_the_forest_unless_only_the_threads_change():
    forest = RandomCutForest(n_trees=5, seed=0).fit(ROWS[:500])
    wanted = RandomCutForest(n_trees=5, seed=0).fit(ROWS[:500]).score_and_update(ROWS[500:])
    with pytest.raises(ValueError, match="n_trees must be from 1"):
        forest.set_params(n_trees=0)
    assert forest.set_params(n_jobs=2, n_trees=5).n_jobs == 2
    np.testing.assert_array_equal(forest.score_and_update(ROWS[500:]), wanted)
    assert forest.set_params(seed=None).rows_seen == 0
    assert forest.seed is None


@pytest.mark.parametrize(("n_jobs", "threads"), [(-2, 7), (-8, 1), (-100, 1)])
def test_the_detector_counts_threads_back_from_the_cpus(n_jobs, threads, monkeypatch):
    monkeypatch.setattr("rcf_core.sklearn.cpu_count", lambda: 8)
    assert RandomCutForestDetector(n_trees=5, n_jobs=n_jobs).fit(ROWS).forest_.n_jobs == threads


def test_the_detector_can_choose_its_own_threshold():
    detector = RandomCutForestDetector(contamination="auto", random_state=0)
    pipeline = make_pipeline(StandardScaler(), detector)
    assert (pipeline.fit_predict(ROWS) == -1).mean() < 0.03
    assert pipeline.predict([[0, 0, 0], [9, 0, 0]]).tolist() == [1, -1]
    with pytest.raises(ValueError, match="or \"auto\", got 'most'"):
        RandomCutForestDetector(contamination="most").fit(ROWS)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
def test_the_detector_passes_the_checks_of_scikit_learn():
    detector = RandomCutForestDetector(n_trees=10)
    results = check_estimator(detector)
    assert sum(result["status"] == "passed" for result in results) > 40
    check_dataframe_column_names_consistency("RandomCutForestDetector", detector)


def test_the_detector_flags_the_share_that_it_is_told_to():
    detector = RandomCutForestDetector(n_trees=20, contamination=0.05, random_state=0)
    pipeline = make_pipeline(StandardScaler(), detector)
    assert (pipeline.fit_predict(pd.DataFrame(ROWS)) == -1).sum() == 50
    assert pipeline.predict([[0, 0, 0], [9, 0, 0]]).tolist() == [1, -1]


def test_the_detector_samples_all_rows_alike():
    detector = RandomCutForestDetector(n_trees=20, random_state=0).fit(np.arange(50_000)[:, None])
    assert (samples(detector.forest_) < 25_000).mean() == pytest.approx(0.5, abs=0.03)


def test_the_forest_itself_imports_only_numpy():
    code = (
        "import sys; sys.modules.update(sklearn=None, scipy=None, pandas=None); import rcf_core; "
        "print(rcf_core.RandomCutForest().fit([[0], [1]]).rows_seen)"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "2\n"
