"""`metrics.register`, without a run."""

from dataclasses import fields
from datetime import timedelta

import numpy as np
import pytest

from pytest_tsbad import Protocol, TsbadError, metrics
from pytest_tsbad._engine.result import DataFacts, FileResult, ScoreFacts
from pytest_tsbad._gate.baseline import Entry

pytestmark = pytest.mark.usefixtures("catalog")
LABELS, SCORES = [0, 0, 1, 1], [0.4, 0.1, 0.9, 0.3]


def named(name, value=0.5, home="here.py"):
    module = {"value": value, "__file__": home}
    exec(f"def {name}(labels, scores): return value", module)
    return module[name]


def test_a_bare_metric_promises_nothing():
    function = named("mine", np.float32(-7))
    assert metrics.register(function) is function
    assert metrics.compute(LABELS, SCORES, ["mine"]) == {"mine": -7}
    assert (metrics.METRICS["mine"].title, metrics.METRICS["mine"].sign) == ("mine", 1)
    with pytest.raises(TsbadError, match="needs every row"):
        Protocol(metrics=("mine",), max_eval=100)


def test_it_gets_what_it_needs_and_spoils_no_other_metric():
    @metrics.register(needs_threshold=True, needs_window=True, needs_times=True)
    def mine(labels, scores, *, times, window, threshold):
        scores.sort()
        labels -= 1
        return times.seconds + window + threshold

    given = {"threshold": 0.5, "window": 2, "times": timedelta(seconds=10)}
    found = metrics.compute(LABELS, np.array(SCORES), ["mine", "auc_roc"], **given)
    assert found == {"mine": 12.5, "auc_roc": 0.75}


@pytest.mark.parametrize("value", [np.nan, np.inf, None, "1", [1], 1.01, -0.01])
def test_a_bad_value_is_refused(value):
    metrics.register(bounded=True)(named("mine", value))
    with pytest.raises(TsbadError, match=r"the metric mine=.* must"):
        metrics.compute(LABELS, SCORES, ["mine"])


def test_a_name_that_is_taken_is_refused():
    stored = [
        one.name for kind in (DataFacts, ScoreFacts, FileResult, Entry) for one in fields(kind)
    ]
    for name in [*metrics.METRICS, *stored, "counted", "pa_k_f1", "error", "min_files"]:
        with pytest.raises(TsbadError, match="another name"):
            metrics.register(named(name))


def test_only_the_same_module_may_register_a_name_again():
    metrics.register(named("mine", 1))
    metrics.register(named("mine", 2))
    with pytest.raises(TsbadError, match=r"here\.py has already registered mine"):
        metrics.register(named("mine", 3, "there.py"))
    assert metrics.compute(LABELS, SCORES, ["mine"]) == {"mine": 2}


@pytest.mark.parametrize(
    ("function", "keywords", "cause"),
    [
        (lambda labels, scores: 0, {}, "with def"),
        ("mine", {}, "with def"),
        (named("mine"), {"needs_threshold": True}, r"mine\(labels, scores, threshold=\)"),
        (named("mine"), {"lower_is_better": "no"}, "True or False"),
        (named("mine"), {"title": "two\nlines"}, "a line of text"),
        (named("mine"), {"pooled_by": "files"}, "unknown pooled_by"),
        (named("mine"), {"pooled_by": "normal days"}, "needs_times=True"),
    ],
)
def test_a_wrong_registration_names_its_cause(function, keywords, cause):
    with pytest.raises(TsbadError, match=cause):
        metrics.register(**keywords)(function)
    assert "mine" not in metrics.METRICS
