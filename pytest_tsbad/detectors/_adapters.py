"""How each kind of detector is fitted and scored, with the right axis and sign."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from copy import copy
from dataclasses import replace
from typing import Any

import numpy as np

from pytest_tsbad._base.errors import TsbadError
from pytest_tsbad.detectors._copies import seeded_copy, trained, unfitted_copy
from pytest_tsbad.detectors._factories import is_factory, make
from pytest_tsbad.detectors._forest import score_forest
from pytest_tsbad.detectors._job import Job, Recipe, check_scores, refusal
from pytest_tsbad.detectors._models import (
    classes_of,
    libraries_of,
    library_of,
    name_of,
    overrides,
    parts_of,
)
from pytest_tsbad.detectors._river import score_one_by_one, score_river
from pytest_tsbad.detectors._stream import score_stream
from rcf_core import RandomCutForest, StreamDetector

# Given other rows than they were fitted on, these raise no error, but their scores mean nothing.
FITTED_ROWS_ONLY = {
    *(("TSB_AD", name) for name in ("Left_STAMPi", "MatrixProfile", "POLY")),
    ("sktime", "SubLOF"),
}
# With `normalize`, these scale the rows in `fit` but not in `decision_function`.
SCALED_IN_FIT_ONLY = {
    ("TSB_AD", name) for name in ("CBLOF", "COPOD", "FFT", "IForest", "KNN", "LOF")
}
# Their task is "segmentation", but each segment that they give is an anomaly.
ANOMALOUS_SEGMENTS = {
    ("sktime", name)
    for name in (
        "CAPA",
        "CircularBinarySegmentation",
        "StatThresholdAnomaliser",
        "ThresholdDetector",
    )
}


def score(detector: Any, job: Job) -> object:
    """What any detector gives for the job's test rows, not yet checked."""
    if isinstance(detector, Recipe):
        return detector.score(job)
    if is_factory(detector):
        return score(make(detector, job.seed), replace(job, origin="factory"))
    if isinstance(detector, RandomCutForest):
        return score_forest(detector, job)
    if isinstance(detector, StreamDetector):
        return score_stream(detector, job)
    libraries = libraries_of(detector)
    streams = hasattr(detector, "score_one") and hasattr(detector, "learn_one")
    in_batches = hasattr(detector, "fit") and job.fit_on != "stream"
    if streams and "river" not in libraries and not (in_batches and libraries & ADAPTERS.keys()):
        return score_one_by_one(detector, job)
    for part in parts_of(detector):
        if classes_of(part) & FITTED_ROWS_ONLY:
            job.require_fit_on_all(name_of(part))
    for library, adapter in ADAPTERS.items():
        if library in libraries:
            return adapter(detector, job)
    return _score_function(detector, job)


def _holds(model: object, classes: set[tuple[str, str]]) -> bool:
    """Whether the model, or a step or another part of it, is of one of these classes."""
    return any(classes_of(part) & classes for part in parts_of(model))


def _supervised(detector: object) -> TsbadError:
    return refusal(
        f"{name_of(detector)} is supervised: it learns from labels, and a detector never gets any"
    )


def _score_function(function: Any, job: Job) -> object:
    if not callable(function):
        raise refusal(
            f"{name_of(function)} is neither a function nor an estimator of "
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
    name = getattr(function, "__name__", name_of(function))
    try:
        *_, second = signature.bind("train", "test").arguments
    except TypeError:
        raise refusal(f"{name}{signature} cannot be called as (train, test)") from None
    # As in TSB-AD's run_IForest(data, slidingWindow=100), which would take `test` for a setting.
    if isinstance(signature.parameters[second].default, int | float | str):
        raise refusal(f"the second parameter of {name}{signature} is a setting, not the test rows")


def _score_pysad(model: Any, job: Job) -> object:
    if not hasattr(model, "fit_score"):
        raise refusal(f"{name_of(model)} is not a model of PySAD")
    if job.origin != "fitted":
        model = seeded_copy(model, job)
        model.fit(job.train)  # it adds to what the model has learned
    if job.fit_on != "stream":
        return model.score(job.test)
    if not any(overrides(model, name, "pysad") for name in ("score_partial", "fit_partial")):
        return model.fit_score(job.test)
    scores = []  # the stock shortcuts for both steps would pass over a subclass's own
    for row in job.test:
        scores.append(model.score_partial(row))
        model.fit_partial(row)
    return scores


def _score_pyod(estimator: Any, job: Job) -> object:
    if type(estimator).__module__.startswith("pyod.models.pyg_"):
        raise refusal(f"{name_of(estimator)} takes a graph, not the rows of a series")
    return _score_like_pyod(estimator, job, "pyod", "decision_function")


def _score_tsb_ad(estimator: Any, job: Job) -> object:
    from sklearn.base import BaseEstimator

    classes = classes_of(estimator)
    method = "predict" if ("TSB_AD", "KMeansAD") in classes else "decision_function"
    scales = classes & SCALED_IN_FIT_ONLY and getattr(estimator, "normalize", False)
    if scales and not overrides(estimator, method, "TSB_AD"):
        name = f"{name_of(estimator)}(normalize=True) does not scale new rows, so it"
        job.require_fit_on_all(name, "Pass normalize=False, or")
    # Its models call scikit-learn's `check_is_fitted`, whose recent versions ask for these tags.
    if not hasattr(estimator, "__sklearn_tags__") and hasattr(BaseEstimator, "__sklearn_tags__"):
        estimator = copy(estimator)
        estimator.__sklearn_tags__ = BaseEstimator().__sklearn_tags__
    scores = _score_like_pyod(estimator, job, "TSB_AD", method)
    return np.ravel(scores) if np.shape(scores)[1:] == (1,) else scores  # FFT gives a column


def _score_like_pyod(estimator: Any, job: Job, library: str, method: str) -> Any:
    name = name_of(estimator)
    job.refuse_stream(name)
    scores_new_rows = not classes_of(estimator) & FITTED_ROWS_ONLY
    if not hasattr(estimator, "fit") or (scores_new_rows and not hasattr(estimator, method)):
        raise refusal(f"{name} lacks the method fit or {method}")
    labels = inspect.signature(estimator.fit).parameters.get("y")
    if labels and labels.default is labels.empty:
        raise _supervised(estimator)
    model = trained(estimator, job)
    # Scored afresh, each row would be its own nearest neighbour. Some models of windows keep a
    # score for each window instead, and only their method gives one for each row.
    if job.fit_on == "all" and not overrides(model, method, library):
        kept = np.asarray(getattr(model, "decision_scores_", None))
        if kept.shape[:1] == job.train.shape[:1]:
            return kept[job.test_rows]
    try:
        scores = getattr(model, method)(job.test)
    except NotImplementedError:
        job.require_fit_on_all(name)
        raise
    if scores is None and hasattr(model, "decision_scores_"):
        job.require_fit_on_all(name)
    return scores


def _score_aeon(estimator: Any, job: Job) -> object:
    if ("aeon", "BaseSeriesAnomalyDetector") not in classes_of(estimator):
        raise refusal(f"{name_of(estimator)} is not one of aeon's anomaly detectors for a series")
    job.refuse_stream(name_of(estimator))
    if estimator.get_tag("requires_y"):
        raise _supervised(estimator)
    # aeon's default is a column for each time step.
    if job.fit_on == "all" and not any(
        overrides(estimator, m, "aeon") for m in ("predict", "_predict")
    ):
        model = unfitted_copy(estimator, job)
        return check_scores(model.fit_predict(job.train, axis=0), len(job.train))[job.test_rows]
    return trained(estimator, job, axis=0).predict(job.test, axis=0)


def _score_sktime(estimator: Any, job: Job) -> object:
    import pandas as pd

    name = name_of(estimator)
    task = estimator.get_tag("task", None, raise_error=False)
    in_segments = task == "segmentation" and _holds(estimator, ANOMALOUS_SEGMENTS)
    if task != "anomaly_detection" and not in_segments:
        raise refusal(f'{name} is not a detector of sktime with the task "anomaly_detection"')
    job.refuse_stream(name)
    if estimator.get_tag("learning_type") == "supervised":
        raise _supervised(estimator)
    if _holds(estimator, {("sktime", "PyODDetector")}):
        raise TsbadError(
            "sktime's PyODDetector does not say which rows it flags: pass its estimator, alone or "
            "in a pipeline of scikit-learn"
        )
    model = trained(estimator, job, pd.DataFrame(job.train))
    rows = pd.DataFrame(job.train if job.fit_on == "all" else job.test)
    try:
        scores = model.transform_scores(rows)
    except NotImplementedError:  # most only flag rows
        scores = _sktime_flags(model, rows)
    return check_scores(np.ravel(scores), len(rows))[job.test_rows or slice(None)]


def _sktime_flags(model: Any, rows: Any) -> Any:
    """`transform` flags points with 1, but it numbers segments, from 0."""
    if not overrides(model, "transform", "sktime"):
        found = model.predict(rows)
        if len(found) and found["ilocs"].dtype == "interval":
            return model.sparse_to_dense(found[["ilocs"]], rows.index) >= 0
        return model.sparse_to_dense(found, rows.index)
    return model.transform(rows)


def _score_sklearn(estimator: Any, job: Job) -> object:
    from sklearn.neighbors import LocalOutlierFactor
    from sklearn.pipeline import Pipeline

    if callable(estimator):
        return _score_function(estimator, job)
    own = _own_scoring_method(estimator)
    if isinstance(estimator, Pipeline) and not own and not overrides(estimator, "fit", "sklearn"):
        return _score_pipeline(estimator, job)
    job.refuse_stream(name_of(estimator))
    if isinstance(estimator, LocalOutlierFactor) and not own:
        if job.fit_on == "all":
            return -trained(estimator, job).negative_outlier_factor_[job.test_rows]
        if not estimator.novelty:
            job.require_fit_on_all(f"{name_of(estimator)}(novelty=False)", "Pass novelty=True, or")
    method, sign = _sklearn_method(estimator)
    model = trained(estimator, job)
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
    if ("pyod", "BaseDetector") in classes_of(estimator):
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
    raise refusal(
        f"{name_of(estimator)} is not an outlier detector or density model of scikit-learn"
    )


def _score_pipeline(pipeline: Any, job: Job) -> object:
    """The last step is a detector in its own right, and so brings its own sign."""
    if isinstance(pipeline[-1], RandomCutForest) and overrides(pipeline, "score", "sklearn"):
        raise refusal(f"{name_of(pipeline)} has its own `score`, which would be passed over")
    if len(pipeline) > 1:
        head = pipeline[:-1]
        if job.origin != "fitted":
            head = unfitted_copy(head, job)
            job = replace(job, train=head.fit_transform(job.train))
        job = replace(job, test=head.transform(job.test), source=None)
    return score(pipeline[-1], job)


# By the name of the library's package. scikit-learn is last, since others build on its classes.
ADAPTERS: dict[str, Callable[[Any, Job], object]] = {
    "river": score_river,
    "pysad": _score_pysad,
    "pyod": _score_pyod,
    "TSB_AD": _score_tsb_ad,
    "aeon": _score_aeon,
    "sktime": _score_sktime,
    "sklearn": _score_sklearn,
}
