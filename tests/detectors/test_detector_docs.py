"""The examples of the manual run as they are written."""

import json
import re
from pathlib import Path

import numpy as np

DOCS = Path(__file__).parents[2] / "docs"


def test_every_example_finds_an_obvious_anomaly(pytester):
    values = np.random.default_rng(0).normal(size=(900, 3))
    labels = np.zeros(900)
    labels[800:860] = 1
    values[800:860] *= 8
    file = pytester.mkdir("corpus") / "901_Noise_id_1_Test_tr_400_1st_800.csv"
    np.savetxt(file, np.c_[values, labels], "%.4g", ",", header="a,b,c,Label", comments="")
    pages = "".join((DOCS / page).read_text() for page in ["detectors.md", "multiscale.md"])
    for number, example in enumerate(re.findall(r"```python\n(.*?)```", pages, re.DOTALL)):
        pytester.makepyfile(**{f"test_example_{number}": example})

    result = pytester.runpytest_subprocess(
        "--tsb-ad-m-path=corpus", "--tsb-ad-json=out.json", "-p", "no:randomly"
    )

    result.assert_outcomes(passed=10)
    tests = json.loads((pytester.path / "out.json").read_text())["tests"]
    aucs = {name: test["aggregate"]["auc_roc"] for name, test in tests.items()}
    assert len(aucs) == 10
    assert min(aucs.values()) > 0.6, aucs  # the streaming one learns the anomaly as it goes
