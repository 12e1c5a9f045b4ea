"""Running whatever a user passed as a detector.

Each library is recognised by the modules of an object's classes, and imported only then.
"""

from __future__ import annotations

import inspect
from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from pytest_tsbad._errors import TsbadError
from pytest_tsbad.detectors._forest import Forest
from pytest_tsbad.detectors._job import Job, Recipe, check_scores

if TYPE_CHECKING:
    from pytest_tsbad._series import Floats


def run(detector: object, job: Job) -> Floats:
    """The detector's checked scores, higher meaning more anomalous. Its own errors pass through."""
    rows = len(job.test)
    return check_scores(_score(detector, job), rows)


def _score(detector: Any, job: Job) -> object:
    if isinstance(detector, Recipe):
        return detector.score(job)
    if isinstance(detector, type):
        name = detector.__name__
        raise _refusal(f"{name} is a class: pass an instance, such as {name}()")
    libraries = {_library(base) for base in type(detector).__mro__}
    if "rcf_core" in libraries:
        return Forest("score", detector.get_params()).score(job)
    if "pyod" in libraries:  # before scikit-learn, which it builds on with the opposite sign
        return _score_pyod(detector, job)
    if "river" in libraries:
        return _score_river(detector, job)
    if "sklearn" in libraries and not callable(detector):
        return _score_sklearn(detector, job)
    if not callable(detector):
        raise _refusal(
            f"{type(detector).__name__} is neither a function nor an estimator of rcf_core, "
            "scikit-learn, PyOD or River"
        )
    _check_signature(detector)
    job.refuse_stream("a function")
    return detector(job.train, job.test)


def _library(cls: type) -> str:
    return cls.__module__.partition(".")[0]


def _refusal(cause: str) -> TsbadError:
    return TsbadError(
        f"{cause}. Any detector can be given as a function:\n\n"
        "    def detector(train, test):\n"
        "        model = MyModel().fit(train)\n"
        "        return model.score(test)  # one score a test row, higher meaning more anomalous\n"
        "\n"
        "    tsb_ad.evaluate(detector)\n\n"
        "For scores that you already have, use tsb_ad.record(scores)."
    )


def _check_signature(function: Callable[..., object]) -> None:
    try:
        signature = inspect.signature(function, follow_wrapped=False)
    except ValueError:  # a compiled function need not have one
        return
    name = getattr(function, "__name__", type(function).__name__)
    if signature.return_annotation == Recipe.__name__:
        raise _refusal(f"{name} makes a detector: call it, as in {name}(...)")
    try:
        *_, second = signature.bind("train", "test").arguments
    except TypeError:
        raise _refusal(f"{name}{signature} cannot be called as (train, test)") from None
    # As in TSB-AD's run_IForest(data, slidingWindow=100), which would take `test` for a setting.
    if isinstance(signature.parameters[second].default, int | float | str):
        raise _refusal(f"the second parameter of {name}{signature} is a setting, not the test rows")


def _clone_sklearn(estimator: Any, seed: int) -> Any:
    from sklearn.base import clone

    model = clone(estimator)
    unseeded = {
        name: seed
        for name, value in model.get_params(deep=True).items()
        if name.rpartition("__")[2] == "random_state" and value is None
    }
    model.set_params(**unseeded)
    return model


def _score_pyod(estimator: Any, job: Job) -> object:
    job.refuse_stream(f"PyOD's {type(estimator).__name__}")
    model = _clone_sklearn(estimator, job.seed)
    model.fit(job.train)
    if job.fit_on == "all":  # scored afresh, each row would be its own nearest neighbour
        return model.decision_scores_[job.test_rows]
    return model.decision_function(job.test)


def _score_sklearn(estimator: Any, job: Job) -> object:
    from sklearn.base import DensityMixin, OutlierMixin
    from sklearn.neighbors import LocalOutlierFactor
    from sklearn.pipeline import Pipeline

    if isinstance(estimator, Pipeline):
        return _score_pipeline(estimator, job)
    name = type(estimator).__name__
    job.refuse_stream(name)
    if isinstance(estimator, LocalOutlierFactor):
        if job.fit_on == "all":
            model = _clone_sklearn(estimator, job.seed).fit(job.train)
            return -model.negative_outlier_factor_[job.test_rows]
        if not estimator.novelty:
            raise TsbadError(
                f"{name}(novelty=False) scores only the rows that it was fitted on. Pass "
                'novelty=True, or mark the test with @pytest.mark.tsb_ad(fit_on="all")'
            )
    # Higher means more normal throughout scikit-learn, and for whatever takes on one of its roles.
    # Of other subclasses of BaseEstimator we cannot know the sign.
    if hasattr(estimator, "score_samples") and (
        isinstance(estimator, OutlierMixin | DensityMixin) or _library(type(estimator)) == "sklearn"
    ):
        method = "score_samples"
    elif isinstance(estimator, OutlierMixin) and hasattr(estimator, "decision_function"):
        method = "decision_function"
    else:
        raise _refusal(f"{name} is not an outlier detector or density model of scikit-learn")
    model = _clone_sklearn(estimator, job.seed)
    model.fit(job.train)
    return -check_scores(getattr(model, method)(job.test), job.test.shape[0])


def _score_pipeline(pipeline: Any, job: Job) -> object:
    """The last step is a detector in its own right, and so brings its own sign."""
    if len(pipeline) > 1:
        head = _clone_sklearn(pipeline[:-1], job.seed)
        train = head.fit_transform(job.train)
        job = replace(job, train=train, test=head.transform(job.test))
    return _score(pipeline[-1], job)


def _clone_river(estimator: Any, seed: int) -> Any:
    from river.base import Estimator
    from river.compose import Pipeline, TransformerUnion

    if isinstance(estimator, Pipeline):
        parts = estimator.steps
    elif isinstance(estimator, TransformerUnion):
        parts = estimator.transformers
    else:
        names = inspect.signature(type(estimator)).parameters
        parts = {name: getattr(estimator, name) for name in names if hasattr(estimator, name)}
    changes = {
        name: _clone_river(part, seed)
        for name, part in parts.items()
        if isinstance(part, Estimator)
    }
    if "seed" in parts and parts["seed"] is None:
        changes["seed"] = seed
    return estimator.clone(changes)


def _river_scorer(estimator: Any) -> Any:
    """The part of a pipeline or filter that makes the scores."""
    from river.compose import Pipeline

    if isinstance(estimator, Pipeline):
        return _river_scorer([*estimator.steps.values()][-1])
    if hasattr(estimator, "anomaly_detector"):
        return _river_scorer(estimator.anomaly_detector)
    return estimator


def _score_river(estimator: Any, job: Job) -> object:
    from river.anomaly import OneClassSVM

    scorer = _river_scorer(estimator)
    if not hasattr(scorer, "score_one") or "y" in inspect.signature(scorer.score_one).parameters:
        raise _refusal(f"{type(scorer).__name__} is not an unsupervised anomaly detector of River")
    # Alone in River, its score is the margin by which a row is normal.
    sign = -1 if isinstance(scorer, OneClassSVM) else 1
    model = _clone_river(estimator, job.seed)
    for row in job.train:
        model.learn_one(dict(enumerate(row.tolist())))
    scores = []
    for row in job.test:
        features = dict(enumerate(row.tolist()))
        scores.append(model.score_one(features))
        if job.fit_on == "stream":
            model.learn_one(features)
    return sign * check_scores(scores, len(scores))
