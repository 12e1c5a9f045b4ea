"""A small repository with a small corpus, in which the plugin's tests run pytest."""

import importlib
import json
import os
import pkgutil
import subprocess
import textwrap

import numpy as np
import pytest

import pytest_tsbad
from pytest_tsbad.corpus import KINDS, demo_corpus

# pytester unloads what an in-process run imports, and extension modules cannot load twice.
for module in pkgutil.walk_packages(pytest_tsbad.__path__, "pytest_tsbad."):
    if module.name != "pytest_tsbad.suite":
        importlib.import_module(module.name)
demo_corpus().series[0].load()

PRELUDE = """
import os

import numpy as np
import pytest


def good(train, test):
    return np.abs(test).sum(axis=1)


def bad(train, test):
    return -good(train, test)


def noisy(train, test):
    return good(train, test) + np.random.normal(0, 0.3, len(test))


def note(*words):
    with open(os.path.join(os.path.dirname(__file__), "calls.log"), "a") as log:
        print(*words, file=log)


def breaks(series):
    '''Whether the test should do badly on this series.'''
    return any(part in series.name for part in os.environ.get("BREAK", "").split())
"""

FLOORED = """
@pytest.mark.tsb_ad_floor(auc_roc=0.8)
def test_it(tsb_ad_m_series, tsb_ad):
    tsb_ad.evaluate(bad if breaks(tsb_ad_m_series) else good)
"""


class Repo:
    def __init__(self, pytester):
        self.pytester = pytester
        self.path = pytester.path
        self.corpus = self.path / "corpus"
        self.corpus.mkdir()
        self.names = [self.add_file(n, "Alpha" if n <= 4 else "Beta") for n in range(1, 7)]
        self.flag = f"--tsb-ad-m-path={self.corpus}"
        self.write(FLOORED)
        pytester.makeini("[pytest]")

    def add_file(self, number, dataset, positives=60, seed=None):
        rows, dims = 700 + 50 * number, 2 if dataset == "Alpha" else 3
        values = np.random.default_rng(number if seed is None else seed).normal(size=(rows, dims))
        labels = np.zeros(rows)
        labels[rows - positives :] = 1
        values[rows - positives :] += 3
        name = f"{900 + number}_{dataset}_id_{number}_Test_tr_200_1st_{rows - positives}"
        header = ",".join([*"abc"[:dims], "Label"])
        table = np.column_stack([values, labels])
        np.savetxt(self.corpus / f"{name}.csv", table, "%.4g", ",", header=header, comments="")
        return name

    def write(self, source, name="test_det"):
        (self.path / f"{name}.py").write_text(PRELUDE + textwrap.dedent(source))

    def pytest(self, *args):
        """pytest with just these arguments."""
        return self.pytester.runpytest(*args)

    def run(self, *args):
        """The main job."""
        return self.pytest(self.flag, "-m", "slow", *args)

    def results(self, *args, test="test_det.py::test_it"):
        """One test's entry in the results file of the main job, which has to pass."""
        assert self.run("--tsb-ad-json=out.json", *args).ret == 0
        return self.read("out.json")["tests"][test]

    def codes(self, *args):
        """Those of the findings that fail the main job, whether they are the run's or a test's."""
        return self.failures(self.flag, "-m", "slow", *args)

    def failures(self, *args):
        """The same for pytest with just these arguments. Its exit code has to agree."""
        code = self.pytest(*args, "--tsb-ad-json=out.json").ret
        found = {one["code"] for one in self.findings() if one["fails"]}
        assert code == (1 if found else 0)
        return found

    def findings(self):
        """All that the last out.json says."""
        results = self.read("out.json")
        verdicts = [results, *(test["verdict"] for test in results["tests"].values())]
        return [finding for verdict in verdicts for finding in verdict["findings"]]

    def said(self, code):
        return "\n".join(one["text"] for one in self.findings() if one["code"] == code)

    def calls(self):
        """What the tests have passed to `note` since this was last asked."""
        log = self.path / "calls.log"
        lines = log.read_text().splitlines() if log.exists() else []
        log.unlink(missing_ok=True)
        return sorted(lines)

    def read(self, name):
        return json.loads((self.path / name).read_text())


@pytest.fixture
def repo(pytester, monkeypatch):
    for kind in KINDS.values():
        monkeypatch.delenv(kind.variable, raising=False)
    monkeypatch.setenv("COLUMNS", "200")
    # A test file may be rewritten within the second in which it was cached.
    monkeypatch.setattr("sys.dont_write_bytecode", True)
    monkeypatch.setenv("PYTEST_ADDOPTS", f"{os.environ['PYTEST_ADDOPTS']} --assert=plain")
    return Repo(pytester)


@pytest.fixture
def git(repo):
    """Makes the repository a checkout, and runs git in it."""

    def run(*args):
        author = ["-c", "user.name=Test", "-c", "user.email=test@example.com"]
        subprocess.run(["git", *author, *args], cwd=repo.path, check=True, capture_output=True)

    run("init")
    return run


@pytest.fixture
def scored(repo):
    """The folder of a leaderboard run's scores, and that run's results."""
    repo.write("""
        @pytest.mark.tsb_ad(protocol="leaderboard")
        def test_it(tsb_ad_m_series, tsb_ad):
            tsb_ad.evaluate(good)
    """)
    return repo.path / "scores" / "test_det.test_it", repo.results("--tsb-ad-scores=scores")


@pytest.fixture(params=[0, 2], ids=["alone", "xdist"])
def workers(request):
    return f"-n{request.param}"
