"""How each kind of detector is fitted and scored, with the right axis and sign.

A library is recognised by the modules of an object's classes, so none is imported in vain.
"""

from __future__ import annotations

import inspect
from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from pytest_tsbad._base.errors import TsbadError
from pytest_tsbad.detectors._copies import (
    copy_estimator,
    copy_object,
    copy_river,
    copy_stream,
    library_of,
    overrides,
)
from pytest_tsbad.detectors._forest import score_forest
from pytest_tsbad.detectors._job import Job, Recipe, check_scores
from pytest_tsbad.detectors._stream import score_stream
from rcf_core import RandomCutForest, StreamDetector

if TYPE_CHECKING:
    from pytest_tsbad._base.series import Floats

# Given other rows than they were fitted on, these raise no error, but their scores mean nothing.
FITTED_ROWS_ONLY = {("TSB_AD", "POLY"), ("TSB_AD", "Left_STAMPi"), ("sktime", "SubLOF")}


def score(detector: Any, job: Job) -> object:
    """What any detector gives for the job's test rows, not yet checked."""
    if isinstance(detector, Recipe):
        return detector.score(job)
    if isinstance(detector, type):
        name = detector.__name__
        raise _refusal(f"{name} is a class: pass an instance, such as {name}()")
    if isinstance(detector, RandomCutForest):
        return score_forest(detector, job)
    if isinstance(detector, StreamDetector):
        return score_stream(detector, job)
    classes = _classes(detector)
    libraries = {library for library, _ in classes}
    streams = hasattr(detector, "score_one") and hasattr(detector, "learn_one")
    in_batches = hasattr(detector, "fit") and job.fit_on != "stream"
    if streams and "river" not in libraries and not (in_batches and libraries & ADAPTERS.keys()):
        return _score_one_by_one(copy_stream(detector, job.seed), job)
    if classes & FITTED_ROWS_ONLY:
        job.require_fit_on_all(_name(detector))
    for library, adapter in ADAPTERS.items():
        if library in libraries:
            return adapter(detector, job)
    return _score_function(detector, job)


def _classes(detector: object) -> set[tuple[str, str]]:
    """The library and the name of its class, and of each base class."""
    return {(library_of(cls), cls.__name__) for cls in type(detector).__mro__}


def _name(detector: object) -> str:
    return type(detector).__name__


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


def _supervised(detector: object) -> TsbadError:
    return _refusal(
        f"{_name(detector)} is supervised: it learns from labels, and a detector is never given any"
    )


def _score_function(function: Any, job: Job) -> object:
    if not callable(function):
        raise _refusal(
            f"{_name(function)} is neither a function nor an estimator of "
            f"{', '.join(ADAPTERS)} or rcf_core, and lacks the methods score_one and learn_one"
        )
    _check_signature(function)
    job.refuse_stream("a function")
    return function(job.train, job.test)


def _check_signature(function: Callable[..., object]) -> None:
    try:
        signature = inspect.signature(function, follow_wrapped=False)
    except ValueError:  # a compiled function need not have one
        return
    name = getattr(function, "__name__", _name(function))
    if signature.return_annotation == Recipe.__name__:
        raise _refusal(f"{name} makes a detector: call it, as in {name}(...)")
    try:
        *_, second = signature.bind("train", "test").arguments
    except TypeError:
        raise _refusal(f"{name}{signature} cannot be called as (train, test)") from None
    # As in TSB-AD's run_IForest(data, slidingWindow=100), which would take `test` for a setting.
    if isinstance(signature.parameters[second].default, int | float | str):
        raise _refusal(f"the second parameter of {name}{signature} is a setting, not the test rows")


def _score_one_by_one(model: Any, job: Job) -> Floats:
    """The streaming interface, which is River's: a row is a dict from column number to value."""
    for row in np.asarray(job.train):
        model.learn_one(dict(enumerate(row.tolist())))
    scores = []
    for row in np.asarray(job.test):
        scores.append(model.score_one(dict(enumerate(row.tolist()))))
        if job.fit_on == "stream":
            model.learn_one(dict(enumerate(row.tolist())))
    return check_scores(scores, len(scores))


def _score_river(estimator: Any, job: Job) -> object:
    from river.anomaly import OneClassSVM

    scorer = _river_scorer(estimator)
    if not hasattr(scorer, "score_one") or "y" in inspect.signature(scorer.score_one).parameters:
        raise _refusal(f"{_name(scorer)} is not an unsupervised anomaly detector of River")
    # Alone in River, its score is the margin by which a row is normal.
    sign = -1 if isinstance(scorer, OneClassSVM) else 1
    return sign * _score_one_by_one(copy_river(estimator, job.seed), job)


def _river_scorer(estimator: Any) -> Any:
    """The part of a pipeline or filter that makes the scores."""
    from river.compose import Pipeline

    if isinstance(estimator, Pipeline):
        return _river_scorer([*estimator.steps.values()][-1])
    if hasattr(estimator, "anomaly_detector"):
        return _river_scorer(estimator.anomaly_detector)
    return estimator


def _score_pysad(original: Any, job: Job) -> object:
    if not hasattr(original, "fit_score"):
        raise _refusal(f"{_name(original)} is not a model of PySAD")
    model = copy_object(original, job.seed, **_pysad_arguments(original))
    model.fit(job.train)
    if job.fit_on != "stream":
        return model.score(job.test)
    if not any(overrides(model, name, "pysad") for name in ("score_partial", "fit_partial")):
        return model.fit_score(job.test)
    scores = []  # the stock shortcuts for both steps would pass over a subclass's own
    for row in job.test:
        scores.append(model.score_partial(row))
        model.fit_partial(row)
    return scores


def _pysad_arguments(model: Any) -> dict[str, object]:
    """Two models draw their trees or hashes when built, but keep arguments under other names."""
    if ("pysad", "HalfSpaceTrees") in _classes(model) and getattr(model, "step", None) == 0:
        return {"initial_window_X": None}
    kept_as = {
        "feature_mins": "minimum",
        "feature_maxes": "maximum",
        "num_components": "m",
        "num_hash_fns": "num_hash",
    }
    if ("pysad", "RSHash") in _classes(model):
        return {name: vars(model)[kept] for name, kept in kept_as.items() if kept in vars(model)}
    return {}


def _score_pyod(estimator: Any, job: Job) -> object:
    return _score_like_pyod(estimator, job, copy_estimator, "pyod")


def _score_tsb_ad(estimator: Any, job: Job) -> object:
    return _score_like_pyod(estimator, job, _copy_tsb_ad, "TSB_AD")


def _copy_tsb_ad(estimator: Any, seed: int) -> Any:
    from sklearn.base import BaseEstimator

    model = copy_object(estimator, seed)
    # Its models call scikit-learn's `check_is_fitted`, whose recent versions ask for these tags.
    if not hasattr(model, "__sklearn_tags__") and hasattr(BaseEstimator, "__sklearn_tags__"):
        model.__sklearn_tags__ = BaseEstimator().__sklearn_tags__
    return model


def _score_like_pyod(
    estimator: Any, job: Job, copy: Callable[[Any, int], Any], library: str
) -> object:
    name = _name(estimator)
    job.refuse_stream(name)
    if not hasattr(estimator, "fit") or not hasattr(estimator, "decision_function"):
        raise _refusal(f"{name} lacks the method fit or decision_function")
    if type(estimator).__module__.startswith("pyod.models.pyg_"):
        raise _refusal(f"{name} takes a graph, not the rows of a series")
    labels = inspect.signature(estimator.fit).parameters.get("y")
    if labels and labels.default is labels.empty:
        raise _supervised(estimator)
    model = copy(estimator, job.seed)
    model.fit(job.train)
    # Scored afresh, each row would be its own nearest neighbour.
    if job.fit_on == "all" and not overrides(model, "decision_function", library):
        fitted = getattr(model, "decision_scores_", None)
        if fitted is not None:
            return check_scores(fitted, job.train.shape[0])[job.test_rows]
    try:
        scores = model.decision_function(job.test)
    except NotImplementedError:
        job.require_fit_on_all(name)
        raise
    if scores is None and hasattr(model, "decision_scores_"):
        job.require_fit_on_all(name)
    return scores


def _score_aeon(estimator: Any, job: Job) -> object:
    if ("aeon", "BaseSeriesAnomalyDetector") not in _classes(estimator):
        raise _refusal(f"{_name(estimator)} is not one of aeon's anomaly detectors for a series")
    job.refuse_stream(_name(estimator))
    if estimator.get_tag("requires_y"):
        raise _supervised(estimator)
    model = copy_estimator(estimator, job.seed)
    # aeon's default is a column for each time step.
    if job.fit_on == "all" and not any(
        overrides(model, m, "aeon") for m in ("predict", "_predict")
    ):
        return check_scores(model.fit_predict(job.train, axis=0), len(job.train))[job.test_rows]
    model.fit(job.train, axis=0)
    return model.predict(job.test, axis=0)


def _score_sktime(estimator: Any, job: Job) -> object:
    import pandas as pd

    name = _name(estimator)
    if estimator.get_tag("task", None, raise_error=False) != "anomaly_detection":
        raise _refusal(f'{name} is not a detector of sktime with the task "anomaly_detection"')
    job.refuse_stream(name)
    if estimator.get_tag("learning_type") == "supervised":
        raise _supervised(estimator)
    if name == "PyODDetector":
        raise TsbadError(f"sktime's {name} does not say which rows it flags: pass its estimator")
    model = copy_estimator(estimator, job.seed)
    model.fit(pd.DataFrame(job.train))
    rows = pd.DataFrame(job.train if job.fit_on == "all" else job.test)
    try:
        scores = model.transform_scores(rows)
    except NotImplementedError:  # most only flag rows, with 1
        scores = model.transform(rows)
    return check_scores(np.ravel(scores), len(rows))[job.test_rows or slice(None)]


def _score_sklearn(estimator: Any, job: Job) -> object:
    from sklearn.neighbors import LocalOutlierFactor
    from sklearn.pipeline import Pipeline

    if callable(estimator):
        return _score_function(estimator, job)
    own = _own_scoring_method(estimator)
    if isinstance(estimator, Pipeline) and not own and not overrides(estimator, "fit", "sklearn"):
        return _score_pipeline(estimator, job)
    job.refuse_stream(_name(estimator))
    if isinstance(estimator, LocalOutlierFactor) and not own:
        if job.fit_on == "all":
            model = copy_estimator(estimator, job.seed)
            model.fit(job.train)
            return -model.negative_outlier_factor_[job.test_rows]
        if not estimator.novelty:
            job.require_fit_on_all(f"{_name(estimator)}(novelty=False)", "Pass novelty=True, or")
    method, sign = _sklearn_method(estimator)
    model = copy_estimator(estimator, job.seed)
    model.fit(job.train)
    return sign * check_scores(getattr(model, own or method)(job.test), job.test.shape[0])


def _own_scoring_method(estimator: Any) -> str | None:
    """The one that the object, or else the youngest subclass outside scikit-learn, overrides."""
    owners = [estimator, *type(estimator).__mro__]
    for index, owner in enumerate(owners):
        stock = isinstance(owner, type) and library_of(owner) == "sklearn"
        for method in ("score_samples", "decision_function"):
            inherited = any(method in vars(base) for base in owners[index + 1 :])
            if method in vars(owner) and inherited and not stock:
                return method
    return None


def _sklearn_method(estimator: Any) -> tuple[str, int]:
    """The method that scores, and the sign that makes higher mean more anomalous."""
    from sklearn.base import DensityMixin, OutlierMixin
    from sklearn.pipeline import Pipeline

    if isinstance(estimator, Pipeline):
        return _sklearn_method(estimator.steps[-1][1])
    if ("pyod", "BaseDetector") in _classes(estimator):
        return "decision_function", 1
    # Higher means more normal throughout scikit-learn, and for whatever takes on one of its roles.
    # Of other subclasses of BaseEstimator we cannot know the sign.
    owners = [cls for cls in type(estimator).__mro__ if "score_samples" in vars(cls)]
    if hasattr(estimator, "score_samples") and (
        isinstance(estimator, OutlierMixin | DensityMixin) or "sklearn" in map(library_of, owners)
    ):
        return "score_samples", -1
    if isinstance(estimator, OutlierMixin) and hasattr(estimator, "decision_function"):
        return "decision_function", -1
    raise _refusal(
        f"{_name(estimator)} is not an outlier detector or density model of scikit-learn"
    )


def _score_pipeline(pipeline: Any, job: Job) -> object:
    """The last step is a detector in its own right, and so brings its own sign."""
    if isinstance(pipeline[-1], RandomCutForest) and overrides(pipeline, "score", "sklearn"):
        raise _refusal(f"{_name(pipeline)} has its own `score`, which would be passed over")
    if len(pipeline) > 1:
        head = copy_estimator(pipeline[:-1], job.seed)
        train = head.fit_transform(job.train)
        job = replace(job, train=train, test=head.transform(job.test))
    return score(pipeline[-1], job)


# By the name of the library's package. scikit-learn is last, since others build on its classes.
ADAPTERS: dict[str, Callable[[Any, Job], object]] = {
    "river": _score_river,
    "pysad": _score_pysad,
    "pyod": _score_pyod,
    "TSB_AD": _score_tsb_ad,
    "aeon": _score_aeon,
    "sktime": _score_sktime,
    "sklearn": _score_sklearn,
}
