"""Run the checks on the detectors of scikit-learn, PyOD, River, aeon and PySAD.

    .ci/libraries
    .venv-libraries/bin/python -m pip install combo suod
    .venv-libraries/bin/python benchmarks/libraries.py [LIBRARY or DETECTOR ...]

It prints a Markdown table, and the messages on stderr. docs/measurements/checks.md has the results.
"""

import contextlib
import importlib
import inspect
import io
import pkgutil
import signal
import sys
import time
import warnings
from functools import partial

import numpy as np
import pytest
from pyod.models.knn import KNN
from sklearn.neighbors import KNeighborsRegressor

from pytest_tsbad import checks

MOST_SECONDS = 30  # of CPU, for a detector that is not named on the command line
BOUNDS = {"feature_mins": [-3] * checks.COLUMNS, "feature_maxes": [3] * checks.COLUMNS}
# Arguments that are required, or that make a model small enough to train in under a second.
OPTIONS = {
    "PyOD": {
        "AE1SVM": {"epochs": 2},
        "ALAD": {"epochs": 20},
        "AnoGAN": {"epochs": 2, "epochs_query": 1},
        "AnomalyTransformer": {
            "epochs": 1,
            "window_size": 8,
            "d_model": 8,
            "n_heads": 1,
            "n_layers": 1,
        },
        "AutoEncoder": {"epoch_num": 3},
        "CBLOF": {"n_clusters": 12},
        "DIF": {"n_ensemble": 5, "hidden_neurons": [32, 16]},
        "DeepSAD": {"n_features": checks.COLUMNS, "epochs": 5},
        "DeepSVDD": {"n_features": checks.COLUMNS, "epochs": 5},
        "KShape": {"n_clusters": 2, "window_size": 10, "max_iter": 2},
        "LMDD": {"n_iter": 3},
        "LSCP": {"detector_list": [KNN(n_neighbors=5), KNN(n_neighbors=10)]},
        "LSTMAD": {"epochs": 1, "window_size": 10},
        "LUNAR": {"n_epochs": 2},
        "MO_GAAL": {"k": 2, "stop_epochs": 2},
        "SAND": {"n_clusters": 2, "window_size": 10, "max_iter": 2},
        "SO_GAAL": {"stop_epochs": 2, "epoch_num": 2},
        "SUOD": {
            "base_estimators": [KNN(n_neighbors=5), KNN()],
            "approx_clf": KNeighborsRegressor(),
        },
        "VAE": {"epoch_num": 3},
    },
    "aeon": {
        "CBLOF": {"n_clusters": 12},
        "ExtendedIsolationForest": {"n_estimators": 10},
        "IsolationForest": {"n_estimators": 20},
        "PyODAdapter": {"pyod_model": KNN()},
        "ROCKAD": {"n_estimators": 2, "n_kernels": 5},
    },
    "PySAD": {
        "HalfSpaceTrees": {**BOUNDS, "num_trees": 10, "max_depth": 8},
        "IForestASD": {"window_size": 256, "n_estimators": 5},
        "Inqmad": {"input_shape": checks.COLUMNS, "dim_x": 100},
        "KNNCAD": {"probationary_period": 100},
        "KitNet": {"grace_anomaly_detector": 300},
        "LODA": {"num_random_cuts": 20},
        "LocalOutlierProbability": {"initial_X": checks.make_series()[0][:50]},
        "RSHash": {**BOUNDS, "num_components": 10},
        "RelativeEntropy": {"min_val": -3, "max_val": 3},
        "RobustRandomCutForest": {"num_trees": 3, "tree_size": 64},
        "SeasonalESD": {"period": 25, "window_size": 100},
        "SeasonalHybridESD": {"period": 25, "window_size": 100},
        "xStream": {"num_components": 10, "n_chains": 10, "depth": 8},
    },
}
FIT_ON = {"MatrixProfile": "all"}
ONE_COLUMN = {
    *("MAD", "KNNCAD", "MedianAbsoluteDeviation", "RelativeEntropy", "SeasonalESD"),
    *("SeasonalHybridESD", "StandardAbsoluteDeviation"),
}
FIXED_COLUMNS = {"n_features", "feature_mins", "input_shape", "initial_X"}
LEFT_OUT = {"AudioAE", "EmbeddingOD", "MultiModalOD"}  # they take sound, text or images
LEFT_OUT |= {"NullModel", "PerfectModel", "RandomModel"}  # stand-ins for PySAD's own tests


def sklearn_classes():
    from sklearn.base import DensityMixin, OutlierMixin
    from sklearn.utils import all_estimators

    for name, cls in all_estimators():
        if issubclass(cls, OutlierMixin | DensityMixin) or name == "KernelDensity":
            yield name, cls


def pyod_classes():
    import pyod.models
    from pyod.models.base import BaseDetector

    for module in pkgutil.iter_modules(pyod.models.__path__, "pyod.models."):
        if not module.name.rpartition(".")[2].startswith(("_", "base", "pyg_")):
            for name, cls in subclasses(module.name, BaseDetector):
                yield name + " (new)" * module.name.endswith("_new"), cls


def river_classes():
    from river.base import AnomalyDetector, SupervisedAnomalyDetector

    return subclasses("river.anomaly", AnomalyDetector | SupervisedAnomalyDetector)


def aeon_classes():
    from aeon.anomaly_detection.series.base import BaseSeriesAnomalyDetector

    for part in "", ".distance_based", ".distribution_based", ".outlier_detection":
        yield from subclasses(f"aeon.anomaly_detection.series{part}", BaseSeriesAnomalyDetector)


def pysad_classes():
    from pysad.core.base_model import BaseModel

    return subclasses("pysad.models", BaseModel)


def subclasses(module, base):
    for name, cls in inspect.getmembers(importlib.import_module(module), inspect.isclass):
        own = cls.__module__.startswith(module)
        if own and issubclass(cls, base) and not inspect.isabstract(cls):
            yield name, cls


LIBRARIES = {
    "scikit-learn": sklearn_classes,
    "PyOD": pyod_classes,
    "River": river_classes,
    "aeon": aeon_classes,
    "PySAD": pysad_classes,
}


def build(library, name, cls):
    """The detector as its library's manual uses it, and the options of its checks."""
    from river import feature_extraction, preprocessing

    options = OPTIONS.get(library, {}).get(cls.__name__, {})
    if name.startswith("SO_GAAL"):  # its two versions name the epochs differently
        options = {k: v for k, v in options.items() if k in inspect.signature(cls).parameters}
    if (library, name) == ("scikit-learn", "LocalOutlierFactor"):
        options = {"novelty": True}
    detector = cls(**options)
    if library == "PySAD":  # many draw in the constructor, so they need a factory
        detector = partial(cls, **options)
    if (library, name) == ("River", "HalfSpaceTrees"):
        detector = preprocessing.MinMaxScaler() | detector
    if (library, name) == ("River", "OneClassSVM"):
        detector = feature_extraction.RBFSampler(0.3, 20) | detector
    columns = checks.COLUMNS if FIXED_COLUMNS & options.keys() else None
    if name in ONE_COLUMN or (
        library == "aeon" and not cls.get_class_tag("capability:multivariate")
    ):
        columns = 1
    return detector, {"fit_on": FIT_ON.get(name, "train"), "columns": columns}


class TooSlow(BaseException):
    pass


def stop(*arguments):
    raise TooSlow


def findings(detector, options):
    """The checks that do not pass, each with its message."""
    for item in checks.parametrize_with_checks([detector], causal=True, **options).args[1]:
        check, noise = item.values[1], io.StringIO()
        try:
            with contextlib.redirect_stdout(noise), contextlib.redirect_stderr(noise):
                check(detector)
        except TooSlow:
            yield f"(stopped in {check.name})", ""
            return
        except pytest.skip.Exception as skipped:
            yield f"({check.name} skipped)", str(skipped)
        except AssertionError as error:
            message = str(error).partition("\n")[0]
            if "supervised" in message:
                yield "(refused as supervised)", message
                return
            yield check.name, message


def main(names):
    warnings.simplefilter("ignore")
    np.seterr(all="ignore")
    signal.signal(signal.SIGVTALRM, stop)
    print("| Library | Detector | Checks that fail | CPU seconds |\n|---|---|---|---|")
    only_libraries = set(names) <= LIBRARIES.keys()
    for library, classes in LIBRARIES.items():
        if names and only_libraries and library not in names:
            continue
        for name, cls in classes():
            if name in LEFT_OUT or not (only_libraries or name in names):
                continue
            try:
                detector, options = build(library, name, cls)
            except ImportError as error:
                print(f"| {library} | {name} | (not installed: {error}) | |")
                continue
            started = time.process_time()
            signal.setitimer(signal.ITIMER_VIRTUAL, MOST_SECONDS if only_libraries else 0)
            found = dict(findings(detector, options))
            signal.setitimer(signal.ITIMER_VIRTUAL, 0)
            seconds = time.process_time() - started
            print(f"| {library} | {name} | {', '.join(found)} | {seconds:.1f} |", flush=True)
            for message in found.values():
                print(f"    {name}: {message:.260}", file=sys.stderr, flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
