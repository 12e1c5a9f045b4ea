"""Run the checks on every detector of scikit-learn, PyOD and River that can be imported.

    python benchmarks/libraries.py [NAME ...]

Prints a Markdown table. docs/measurements/libraries.md holds it, and says what it means.
"""

import contextlib
import importlib
import inspect
import io
import pkgutil
import sys
import time
import warnings

import pyod.models
import pytest
from pyod.models.base import BaseDetector
from pyod.models.knn import KNN
from river import anomaly, feature_extraction, preprocessing
from sklearn.base import DensityMixin, OutlierMixin
from sklearn.neighbors import KernelDensity, LocalOutlierFactor
from sklearn.utils import all_estimators

from pytest_tsbad import checks

# Arguments that are required, or that make a network small enough to train in a second.
OPTIONS = {
    "AE1SVM": {"epochs": 3},
    "ALAD": {"epochs": 20},
    "AnoGAN": {"epochs": 3, "epochs_query": 1},
    "AnomalyTransformer": {"epochs": 1, "window_size": 20, "d_model": 16, "n_layers": 1},
    "AutoEncoder": {"epoch_num": 3},
    "DIF": {"n_ensemble": 5, "hidden_neurons": [32, 16]},
    "DeepSVDD": {"n_features": checks.COLUMNS, "epochs": 5},
    "LSCP": {"detector_list": [KNN(n_neighbors=5), KNN(n_neighbors=10)]},
    "LSTMAD": {"epochs": 2, "window_size": 20},
    "LUNAR": {"n_epochs": 10},
    "MO_GAAL": {"k": 2, "stop_epochs": 2},
    "SO_GAAL": {"stop_epochs": 2, "epoch_num": 2},
    "VAE": {"epoch_num": 3},
}
COLUMNS = {"DeepSVDD": checks.COLUMNS, "MAD": 1}
FIT_ON_ALL = {"MatrixProfile"}
LEFT_OUT = {
    "AudioAE": "takes audio",
    "EmbeddingOD": "takes text or images",
    "MultiModalOD": "takes text or images",
    "LOCI": "too slow",
    "RGraph": "too slow",
}


def sklearn_detectors():
    for name, cls in all_estimators():
        if issubclass(cls, OutlierMixin | DensityMixin) or cls is KernelDensity:
            yield name, cls(novelty=True) if cls is LocalOutlierFactor else cls()


def pyod_detectors():
    for module in pkgutil.iter_modules(pyod.models.__path__, "pyod.models."):
        short = module.name.rpartition(".")[2]
        if short.startswith(("_", "base", "pyg_")):
            continue
        try:
            members = dict(vars(importlib.import_module(module.name)))
        except ImportError as error:
            yield short, f"does not import: {error}"
            continue
        for name, cls in members.items():
            own = inspect.isclass(cls) and cls.__module__ == module.name
            if own and issubclass(cls, BaseDetector) and not inspect.isabstract(cls):
                accepted = inspect.signature(cls).parameters
                options = {k: v for k, v in OPTIONS.get(name, {}).items() if k in accepted}
                try:
                    detector = LEFT_OUT.get(name) or cls(**options)
                except ImportError as error:
                    detector = f"does not import: {error}"
                yield name + " (new)" * short.endswith("_new"), detector


def river_detectors():
    yield "HalfSpaceTrees", preprocessing.MinMaxScaler() | anomaly.HalfSpaceTrees()
    yield "OneClassSVM", feature_extraction.RBFSampler(0.3, 20) | anomaly.OneClassSVM()
    for name in anomaly.__all__:
        cls = getattr(anomaly, name)
        if inspect.isclass(cls) and name not in ("HalfSpaceTrees", "OneClassSVM"):
            yield name, "wraps a detector" if name.endswith("Filter") else cls()


def findings(name, detector):
    """The names of the checks that fail, each with its message."""
    fit_on, columns = "all" if name in FIT_ON_ALL else "train", COLUMNS.get(name)
    mark = checks.parametrize_with_checks([detector], True, fit_on=fit_on, columns=columns)
    for item in mark.args[1]:
        check = item.values[1]
        try:
            with (
                contextlib.redirect_stdout(io.StringIO()),
                contextlib.redirect_stderr(io.StringIO()),
            ):
                check(detector)
        except pytest.skip.Exception as skipped:
            yield f"({check.name} skipped)", str(skipped)
        except AssertionError as error:
            message = str(error).partition("\n")[0]
            if "supervised" in message:
                yield "refused: supervised", message
                return
            yield check.name, message


def main(names):
    warnings.simplefilter("ignore")
    print("| Library | Detector | Checks that fail | CPU seconds |\n|---|---|---|---|")
    libraries = {
        "scikit-learn": sklearn_detectors,
        "PyOD": pyod_detectors,
        "River": river_detectors,
    }
    for library, detectors in libraries.items():
        for name, detector in detectors():
            if names and name not in names and library not in names:
                continue
            if isinstance(detector, str):
                print(f"| {library} | {name} | Not run: {detector} | |")
                continue
            started = time.process_time()
            found = dict(findings(name, detector))
            seconds = time.process_time() - started
            print(f"| {library} | {name} | {', '.join(found)} | {seconds:.1f} |", flush=True)
            for message in found.values():
                print(f"    {name}: {message:.200}", file=sys.stderr)


if __name__ == "__main__":
    main(sys.argv[1:])
