"""The built-in forest on real files, against AWS's Java library."""

import json

import numpy as np
import pandas as pd
import pytest


def run_suite(pytester, *args):
    arguments = ["--pyargs", "pytest_tsbad.suite", "-m", "slow", "--tsb-ad-json=out.json", *args]
    result = pytester.runpytest_subprocess(*arguments)
    assert result.ret == 0
    tests = json.loads((pytester.path / "out.json").read_text())["tests"]
    return result, {name.partition("::")[2]: test for name, test in tests.items()}


def test_tsb_ad_m_agrees_with_aws_java(pytester, real_data):
    corpus = f"--tsb-ad-m-path={real_data / 'tsb-ad-m-subset.zip'}"
    result, tests = run_suite(pytester, corpus, "-n2", "--tsb-ad-scores=scores")
    result.stdout.fnmatch_lines(
        ["tsb-ad: *71 of 200 official files*", "*71 of 200 official files*"]
    )
    ours = tests["test_aggregate_auc_above_floor"]
    aws = pd.read_csv(real_data / "aws-rcf-reference.csv")

    def weighted(files):
        return np.average(files.auc_roc, weights=files.positives)

    assert ours["aggregate"]["auc_roc"] == pytest.approx(weighted(aws), abs=0.005)
    for dataset, files in aws.groupby(aws.file.str.split("_").str[1]):
        assert ours["datasets"][dataset]["auc_roc"] == pytest.approx(weighted(files), abs=0.025)
    (folder,) = pytester.path.glob("scores/*test_aggregate_auc_above_floor")
    for file in aws.itertuples():
        stem = file.file.removesuffix(".csv")
        assert ours["files"][stem]["positives"] == file.positives
        assert np.load(folder / f"{stem}.npy").mean() == pytest.approx(file.mean_raw_score, rel=0.1)
    codisp = tests["test_codisp_aggregate_auc_above_floor"]["aggregate"]["auc_roc"]
    assert codisp == pytest.approx(0.744, abs=0.005)


def test_the_other_corpora_pass_and_nab_agrees_with_aws_java(pytester, real_data):
    _, tests = run_suite(
        pytester,
        f"--nab-path={real_data / 'nab.zip'}",
        f"--tsb-ad-u-path={real_data / 'tsb-ad-u-subset.zip'}",
        f"--tsb-uad-path={real_data / 'tsb-uad-sample.zip'}",
    )
    assert sorted(len(test["files"]) for test in tests.values()) == [3, 7, 23]
    nab = tests["test_nab_auc_above_floor"]["aggregate"]["auc_roc"]
    assert nab == pytest.approx(0.821, abs=0.01)
