"""A registered metric at every door, in processes that have never seen its code."""

import re
import shlex
import sys
from pathlib import Path

import numpy as np
import pytest

import pytest_tsbad
from pytest_tsbad import Protocol, metrics
from pytest_tsbad._cli import main

# Its values are negative, whether the detector is good or bad.
MARGIN = """
from pytest_tsbad import metrics

@metrics.register{keywords}
def margin(labels, scores):
    return scores[labels == 1].mean() - scores[labels == 0].mean() - 100

@pytest.mark.tsb_ad_floor(margin={floor})
@pytest.mark.tsb_ad_baseline(metrics=["{gated}"], seeds=2)
def test_it(tsb_ad_m_series, tsb_ad):
    tsb_ad.evaluate(bad if breaks(tsb_ad_m_series) else good)
"""
SAVE, BASELINE = "--tsb-ad-save-baseline", "test_det.test_it.baseline.json"


@pytest.fixture
def write(repo, catalog):
    def write(keywords="", floor=-200, gated="margin"):
        repo.write(MARGIN.format(keywords=keywords, floor=floor, gated=gated))

    write()
    return write


@pytest.fixture
def tsbad(catalog, capsys, monkeypatch):
    """A command that starts with the built-in metrics alone."""
    monkeypatch.setattr("sys.path", list(sys.path))

    def run(command, code=0):
        catalog()
        sys.modules.pop("test_det", None)
        capsys.readouterr()
        assert main(shlex.split(command)) == code
        return "".join(capsys.readouterr())

    yield run
    sys.modules.pop("test_det", None)


def test_floors_and_baselines_judge_it(repo, write, catalog, workers, monkeypatch):
    assert repo.results(SAVE)["aggregate"]["margin"] < 0
    assert repo.codes() == set()
    write(floor=-97.5)
    monkeypatch.setenv("BREAK", "Beta")
    catalog()  # under xdist, the controller now knows nothing of it
    assert {"floor-missed", "regression"} <= repo.codes(workers)


def test_a_baseline_minds_its_direction_and_not_its_title(repo, write):
    repo.results(SAVE)
    write('(title="Lead")')
    assert repo.codes() == set()
    write("(lower_is_better=True)", floor=0)
    assert "other-protocol" in repo.codes()
    assert "margin's lower_is_better was False and is True" in repo.said("other-protocol")


def test_a_baseline_outlives_a_metric_that_it_was_not_gated_on(repo, write, catalog):
    write(gated="auc_roc")
    repo.results(SAVE)
    catalog()
    repo.write("""
        @pytest.mark.tsb_ad_baseline(metrics=["auc_roc"])
        def test_it(tsb_ad_m_series, tsb_ad):
            tsb_ad.evaluate(good)
    """)
    assert repo.codes() == set()
    with pytest.raises(pytest_tsbad.TsbadError, match="known only from a stored file"):
        metrics.compute([0, 1], [0, 1], ["margin"])


def test_merge_report_and_compare_need_no_checkout(repo, write, tsbad, monkeypatch):
    write('(title="Lead <&>")')
    for index in 1, 2:
        repo.run(SAVE, f"--tsb-ad-shard={index}/2", f"--tsb-ad-json=shard{index}.json")
    tsbad("merge shard1.json shard2.json --json before.json")
    monkeypatch.setenv("BREAK", "Beta")
    for index in 1, 2:
        repo.run(f"--tsb-ad-shard={index}/2", f"--tsb-ad-json=shard{index}.json")
    repo.write("def test_it(): pass")
    worse = tsbad("merge shard1.json shard2.json", code=1)
    assert re.search(r"Beta +Lead <&> +-97\.\d+ +-102\.\d+ +-98\.\d+ .* worse", worse)
    tsbad("report before.json --html page.html --markdown page.md")
    assert "Lead &lt;&amp;&gt;" in Path("page.html").read_text("utf-8")
    assert "They tie on every file" in tsbad(f"compare {BASELINE} before.json --metric margin")


def test_compare_refuses_two_metrics_of_one_name(repo, write, tsbad):
    for name, keywords, floor in ("up", "", -200), ("down", "(lower_is_better=True)", 0):
        write(keywords, floor)
        repo.run(f"--tsb-ad-json={name}.json", SAVE)
        Path(BASELINE).unlink()
    assert "margin's lower_is_better" in tsbad("compare up.json down.json", code=4)


def test_a_damaged_description_is_refused(repo, write, tsbad):
    repo.results(SAVE)
    text = Path("out.json").read_text()
    for old, new in ('"bounded": false', '"bounded": 3'), ('"bounded"', '"official"'):
        Path("bad.json").write_text(text.replace(old, new))
        assert "is damaged" in tsbad("report bad.json", code=4)


def test_fresh_workers_measure_it(repo, write, tsbad):
    @metrics.register
    def margin(labels, scores):
        return scores[labels == 1].mean() - scores[labels == 0].mean() - 100

    def good(train, test):
        return np.abs(test).sum(axis=1)

    expected = pytest_tsbad.run(good, "corpus", Protocol(metrics=("margin",)), n_jobs=2).aggregate
    assert -100 < expected["margin"] < 0
    Path("plain.py").write_text("def good(train, test): return abs(test).sum(axis=1)")
    for given in "test_det:good --metrics margin -j1", "plain:good --metrics test_det:margin -j2":
        tsbad(f"run {given} --corpus corpus --protocol frozen --json out.json")
        (test,) = repo.read("out.json")["tests"].values()
        assert test["aggregate"] == expected
