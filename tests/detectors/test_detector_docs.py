"""The examples of the manual run as they are written."""

import json
import re

import numpy as np
import pytest
from manual import examples


def words(text):
    return " ".join(text.split())


@pytest.fixture
def corpus(pytester):
    values = np.random.default_rng(0).normal(size=(900, 3))
    labels = np.zeros(900)
    labels[800:860] = 1
    values[800:860] *= 8
    file = pytester.mkdir("corpus") / "901_Noise_id_1_Test_tr_400_1st_800.csv"
    np.savetxt(file, np.c_[values, labels], "%.4g", ",", header="a,b,c,Label", comments="")
    return "--tsb-ad-m-path=corpus"


def test_every_example_finds_an_obvious_anomaly(pytester, corpus):
    # tests/libraries runs the one that needs ADTK and Darts.
    light = [one for one in examples("docs/detectors.md") if "darts" not in one]
    for number, example in enumerate(light + examples("docs/multiscale.md")):
        pytester.makepyfile(**{f"test_example_{number}": example})

    result = pytester.runpytest_subprocess(corpus, "--tsb-ad-json=out.json", "-p", "no:randomly")

    result.assert_outcomes(passed=14)
    tests = json.loads((pytester.path / "out.json").read_text())["tests"]
    aucs = {name: test["aggregate"]["auc_roc"] for name, test in tests.items()}
    assert len(aucs) == 14
    assert min(aucs.values()) > 0.6, aucs  # the streaming one learns the anomaly as it goes


def test_the_examples_of_the_checks(pytester):
    passing, by_hand = examples("docs/checks.md")
    pytester.makepyfile(
        test_passing=passing,
        test_by_hand=by_hand,
        test_reversed=passing.replace("return np", "return -np").replace(", KNN()", ""),
    )
    result = pytester.runpytest_subprocess("-p", "no:randomly")
    result.assert_outcomes(passed=22 + 1 + 9, failed=2)
    (message,) = examples("docs/checks.md", language="text")
    assert words(message) in words(re.sub(r"(?m)^E\b", "", result.stdout.str()))


def test_the_example_of_look_ahead(pytester, corpus):
    (trailing,) = examples("docs/look-ahead.md")
    centred = trailing.replace("center=False", "center=True")
    pytester.makepyfile(test_trailing=trailing, test_centred=centred)
    result = pytester.runpytest_subprocess(corpus, "-p", "no:randomly", "-rA")
    result.stdout.fnmatch_lines_random(["PASSED test_trailing.py::*", "FAILED test_centred.py::*"])
    result.stdout.no_fnmatch_line("FAILED test_trailing.py::*")
    (message,) = examples("docs/look-ahead.md", language="text")
    assert words(message) in words(result.stdout.str())
