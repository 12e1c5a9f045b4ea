import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from pytest_tsbad._cli import main
from pytest_tsbad._errors import TsbadError
from pytest_tsbad._results.comparison import line_up
from pytest_tsbad._results.model import Results
from pytest_tsbad._results.published import load_published
from pytest_tsbad._results.significance import Ranking, paired, ranking
from pytest_tsbad._results.storage import dump_results
from pytest_tsbad._results.verdict import judge
from pytest_tsbad.protocol import FROZEN, LEADERBOARD

LOW = np.linspace(0.4, 0.6, 12)
HIGH = LOW + np.linspace(0.05, 0.15, 12)
TABLE = "file,One,Two,ts_len,anomaly_len\nf0.csv,0.1,0.9,1000,10\nf1.csv,0.2,0.8,1000,20\n"


@pytest.fixture
def compare(tmp_path, monkeypatch, capsys):
    """Runs the command on a results file for each keyword, and returns what it printed."""
    monkeypatch.chdir(tmp_path)

    def run(*options, code=0, **runs):
        for name, tests in runs.items():
            results = Results(0, tests if isinstance(tests, dict) else {"test": tests})
            Path(f"{name}.json").write_text(dump_results(judge(results)))
        assert main(["compare", *(f"{name}.json" for name in runs), *options]) == code
        printed = capsys.readouterr()
        return " ".join((printed.err if code else printed.out).split())

    return run


def test_two_runs(compare, make_run):
    printed = compare(old=make_run(LOW), new=make_run(HIGH))
    assert "AUC-ROC on 12 file(s) in common" in printed
    assert "new is better than old. new wins 12, ties 0 and loses 0" in printed
    assert "A 6 0.526 0.639 +0.113 6 0 0" in printed
    assert "mean 12 0.500 0.600 +0.100 12 0 0" in printed
    assert "new is worse than old" in compare(old=make_run(HIGH), new=make_run(LOW))


def test_the_paired_test_and_interval(make_run):
    found = paired(line_up({"old": make_run(LOW), "new": make_run(HIGH)}, None))
    assert found.p == pytest.approx(2 / 2**12)
    assert found.interval == pytest.approx(tuple(stats.ttest_rel(HIGH, LOW).confidence_interval()))


def test_lower_is_better(compare, make_run):
    delay = replace(FROZEN, metrics=("detection_delay",))
    slow, quick, between = (make_run(values, delay) for values in (HIGH, LOW, LOW + 0.01))
    printed = compare(slow=slow, quick=quick)
    assert "(lower is better)" in printed
    assert "quick is better than slow. quick wins 12" in printed
    assert "Mean difference -0.1000" in printed
    assert "quick ranks first" in compare(slow=slow, quick=quick, between=between)


def test_ties_and_rounding(compare, make_run):
    same, rounded = make_run(LOW), make_run(LOW + 1e-15)
    assert "They tie on every file. b wins 0, ties 12" in compare(a=same, b=rounded)
    assert "No clear difference between the 3 methods" in compare(a=same, b=rounded, c=same)


@pytest.mark.parametrize(
    ("moves", "said"),
    [
        ([0.1], "no interval from one file"),
        ([0.1, 0.1, 0.1], "disagree"),  # too few for any rank test
        ([0.1, -0.1] * 6, "p = 1"),
        ([0.01] * 19 + [-0.45], "disagree"),  # better nearly everywhere, worse on average
    ],
)
def test_weak_evidence_claims_nothing(compare, make_run, moves, said):
    printed = compare(a=make_run([0.5] * len(moves)), b=make_run(np.add(0.5, moves)))
    assert "No clear difference" in printed
    assert said in printed


def test_only_files_in_common_count_and_the_rest_are_told(compare, make_run):
    old, new = make_run(LOW), make_run(HIGH[:10])
    del new.files["f9"]
    new.failures["f9"] = "crashed"
    for run in (old, new):
        run.files["f0"] = replace(run.files["f0"], left_out="only 3 positives")
    printed = compare(old=old, new=new)
    assert f"mean 8 {LOW[1:9].mean():.3f} {HIGH[1:9].mean():.3f}" in printed
    assert "left out: 3 of the 12 files of old" in printed
    assert "new failed to score 1 file(s), which may flatter it: f9" in printed
    assert "left out: 1 file(s) with too few positives" in printed


def test_what_cannot_be_compared_is_refused(compare, make_run):
    usual, edited = make_run(LOW), make_run(LOW)
    edited.files["f3"] = replace(edited.files["f3"], fingerprint="other")
    for other, cause in [
        (make_run(LOW, LEADERBOARD), "(protocol frozen) and b (protocol leaderboard) cannot be"),
        (make_run(LOW, replace(FROZEN, smoothing=0.2)), "smoothing was 0.02 and is 0.2"),
        (make_run(LOW, replace(FROZEN, fit_on="all")), "fit_on was"),
        (make_run(LOW, transform="white_noise"), "transform was None"),
        (make_run(LOW, replace(FROZEN, metrics=("auc_pr",))), "b did not measure auc_roc"),
        (edited, "different data: the values, labels or train split differ in f3"),
        (make_run([]), "no file in common"),
        ({}, "b has no test"),
    ]:
        assert cause in compare(a=usual, b=other, code=4)
    assert "nothing to compare" in compare(a=usual, code=4)
    assert "given twice" in compare("a.json", a=usual, code=4)
    assert "given twice" in compare("--html=b.json", a=usual, b=usual, code=4)
    assert "three methods" in compare("--diagram=d.svg", a=usual, b=usual, code=4)


def test_the_leaderboard_allows_either_way_of_fitting(compare, make_run):
    on_all = make_run(HIGH, replace(LEADERBOARD, fit_on="all", split="all"))
    printed = compare(a=make_run(LOW, LEADERBOARD), b=on_all)
    assert "VUS-PR on 12" in printed
    assert "differ in fit_on (a: train, b: all)" in printed


def test_which_tests_are_compared(compare, make_run):
    old = {"m.py::one": make_run(LOW), "m.py::two": make_run(HIGH), "m.py::gone": make_run(LOW)}
    new = {"m.py::one": make_run(HIGH), "m.py::two": make_run(LOW)}
    assert "two is worse than one" in compare(new=new)
    printed = compare(old=old, new=new)
    assert "1 test(s) that some files lack: m.py::gone" in printed
    assert printed.index("new is better") < printed.index("m.py::two") < printed.index("is worse")
    assert "is worse" not in compare("--test=one", old=old, new=new)
    assert "no test that matches" in compare("--test=three", old=old, new=new, code=4)
    assert "no test is in every file" in compare(old=old, new=make_run(LOW), code=4)


def test_ranks_by_hand(make_run):
    columns = {"c": [0.1, 0.1, 0.5, 0.1], "b": [0.5, 0.9, 0.1, 0.5], "a": [0.9, 0.9, 0.9, 0.9]}
    found = ranking(line_up({name: make_run(values) for name, values in columns.items()}, None))
    assert list(found.ranks.items()) == [("a", 1.125), ("b", 2.125), ("c", 2.75)]
    assert found.p == pytest.approx(np.exp(-5.375 / (1 - 6 / 96) / 2))  # corrected for the tie
    assert found.critical_difference == pytest.approx(2.343 * 0.5**0.5, abs=1e-3)  # Demšar's q


def test_groups_are_the_longest_runs_within_the_critical_difference():
    ranks = {"a": 1, "b": 1.5, "c": 1.9, "d": 2.6, "e": 5}
    assert Ranking(ranks, 0.01, 1).groups == [["a", "b", "c"], ["c", "d"]]
    assert Ranking(ranks, 0.2, 1).groups == [list(ranks)]


def test_three_runs_with_every_output(compare, make_run):
    runs = {"low": make_run(LOW), "$\\bad{$ <b>": make_run(LOW + 0.01), "high": make_run(HIGH)}
    printed = compare("--diagram=d.png", "--html=c.html", "--markdown=c.md", all=runs)
    assert "high ranks first, clearly ahead of 2 of the 2 others" in printed
    assert "low 3.00 0.500 0.533 0 0 12 worse" in printed
    assert Path("d.png").read_bytes().startswith(b"\x89PNG")
    page = Path("c.html").read_text(encoding="utf-8")
    assert 'src="data:image/svg+xml' in page
    assert "<b>" not in page
    assert "| high | 1.00 | 0.600 |" in Path("c.md").read_text(encoding="utf-8")


def test_published_methods_join_on_the_files_in_common(compare, make_run):
    Path("t_VUS-PR.csv").write_text(TABLE + "other.csv,1,0,5,1\n")
    option, ours = "--published=t_VUS-PR.csv", make_run([0.5] * 3, LEADERBOARD)
    printed = compare(option, One=ours)
    assert "Two 1.00 0.850 0.833 2 0 0 unclear One 2.00 0.500 0.500 - - - - One (publ" in printed
    assert "1 of the 3 files of One" in printed
    assert "1 of the 3 published files" in printed
    assert "cannot be compared" in compare(option, a=make_run([0.5]), code=4)
    assert "holds vus_pr" in compare(option, "--metric=auc_roc", a=ours, code=4)
    ours.files["f1"] = replace(ours.files["f1"], rows=999)
    assert "different data" in compare(option, a=ours, code=4)


@pytest.mark.parametrize(
    "text",
    [
        TABLE.replace(",", ";").replace("\n", ";\n"),
        ",One,file,Two\n0,0.1,f0,0.9\n1,0.2,f1,0.8",
        TABLE.replace(",", "\t").replace(".csv", ""),
        "\ufeffResults\r\n\r\n" + TABLE.replace("file", "File").replace("\n", "\r\n,,,,\r\n"),
    ],
)
def test_a_table_as_people_save_it(tmp_path, text):
    (tmp_path / "t.csv").write_bytes(text.encode())
    table = load_published(tmp_path / "t.csv", "vus_pr")
    assert (table.methods, table.values) == (["One", "Two"], {"f0": [0.1, 0.9], "f1": [0.2, 0.8]})


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "no header"),
        (TABLE.replace("0.2", ""), "line 3: One is ''"),
        (TABLE.replace("0.2", "20"), "from 0 to 1"),
        (TABLE.replace("0.2", "0,2"), "line 3 has 6 cells"),
        (TABLE.replace("f1", "f0"), "repeats f0"),
        (TABLE.replace("Two", "One"), "its own"),
    ],
)
def test_a_bad_table(tmp_path, text, cause):
    (tmp_path / "t.csv").write_text(text)
    with pytest.raises(TsbadError, match=cause):
        load_published(tmp_path / "t.csv", "vus_pr")
    with pytest.raises(TsbadError, match="give --metric"):
        load_published(tmp_path / "t.csv", None)


@pytest.mark.parametrize(("kind", "methods"), [("multi", 23), ("uni", 32)])
def test_the_real_tables(real_data, kind, methods):
    path = real_data / f"{kind}_mergedTable_VUS-PR.csv"
    table, expected = load_published(path, None), pd.read_csv(path).iloc[:, 1 : methods + 1]
    assert (table.metric, table.methods) == ("vus_pr", list(expected))
    np.testing.assert_allclose(list(table.values.values()), expected, atol=1e-15)


def test_without_the_extra(compare, make_run, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    assert "pytest-tsbad[compare]" in compare(a=make_run(LOW), code=4)
