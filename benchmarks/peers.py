"""The other Random Cut Forests, as detectors: 100 trees of 256 on one thread.

They come from the `bench` dependency group. AWS's needs a JDK and Maven.
"""

import runpy
import subprocess
from functools import cache
from importlib.util import find_spec
from pathlib import Path

import numpy as np

TREES, SAMPLE_SIZE, SEED = 100, 256, 2026
STDERR = 2  # standard output is for the tables
AWS = "software.amazon.randomcutforest:randomcutforest-core:4.4.0"


def new_krcf(dims, seed=SEED):
    from krcf import RandomCutForest

    options = {"dimensions": dims, "shingle_size": 1, "random_seed": seed}
    options |= {"num_trees": TREES, "sample_size": SAMPLE_SIZE, "lambda": 0.1 / SAMPLE_SIZE}
    return RandomCutForest(options | {"parallel_execution_enabled": False})


def new_rcf3(dims, seed=SEED):
    from rcf3 import Forest

    return Forest(dims, num_trees=TREES, capacity=SAMPLE_SIZE, seed=seed)


def _learn_and_score(forest, train, test):
    # Neither library takes a batch, and both read lists faster than arrays.
    for row in train:
        forest.update(row.tolist())
    return np.fromiter(map(forest.score, map(np.ndarray.tolist, test)), float, len(test))


def krcf(train, test, seed=SEED):
    return _learn_and_score(new_krcf(train.shape[1], seed), train, test)


def rcf3(train, test, seed=SEED):
    return _learn_and_score(new_rcf3(train.shape[1], seed), train, test)


@cache
def _rrcf_tree():
    # The package's __init__ imports pkg_resources, which setuptools no longer has.
    return runpy.run_path(Path(find_spec("rrcf").origin).with_name("rrcf.py"))["RCTree"]


class Rrcf:
    """rrcf has only trees. This is a forest of them, each on a uniform sample."""

    def __init__(self, train, seed=SEED, trees=TREES):
        self.rng = np.random.default_rng(seed)
        self.trees = [self._grow(train) for _ in range(trees)]

    def _grow(self, train):
        sample = train[self.rng.choice(len(train), min(len(train), SAMPLE_SIZE), replace=False)]
        seed = int(self.rng.integers(2**32))
        if np.ptp(sample.round(9), axis=0).any():
            return _rrcf_tree()(sample, random_state=seed)
        tree = _rrcf_tree()(random_state=seed)  # its batch constructor fails on equal rows
        for index in range(len(sample)):
            tree.insert_point(sample[0].round(9), index)
        return tree

    def score(self, row):
        total, row = 0.0, np.round(row, 9)  # as it rounds the samples
        for tree in self.trees:
            tree.insert_point(row, "query")
            total += tree.codisp("query")
            tree.forget_point("query")
        return total / len(self.trees)


def rrcf(train, test, seed=SEED):
    return np.fromiter(map(Rrcf(train, seed).score, test), float, len(test))


def aws_argv(program="Detector"):
    """The command of a program in aws/, which is fetched and compiled when first needed.

    `Detector` suits `pytest_tsbad.detectors.command`.
    """
    sources = sorted((Path(__file__).parent / "aws").resolve().glob("*.java"))
    target = sources[0].parent / "target"
    jar = target / ("-".join(AWS.split(":")[1:]) + ".jar")
    if not jar.exists():
        fetch = ["dependency:copy", f"-Dartifact={AWS}", f"-DoutputDirectory={target}"]
        subprocess.run(["mvn", "--quiet", "--batch-mode", *fetch], check=True, stdout=STDERR)
    compiled = target / f"{program}.class"
    if not compiled.exists() or compiled.stat().st_mtime < max(s.stat().st_mtime for s in sources):
        subprocess.run(["javac", "-proc:none", "-cp", jar, "-d", target, *sources], check=True)
    return ["java", "-XX:+UseSerialGC", "-cp", f"{jar}:{target}", program]
