import re
import subprocess
import sys
import zipfile
from dataclasses import replace
from pathlib import Path
from shutil import which

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from pytest_tsbad._base.errors import TsbadError
from pytest_tsbad._cli import main
from pytest_tsbad._compare.line_up import line_up
from pytest_tsbad._compare.published import published_methods
from pytest_tsbad._compare.runs import run_rows
from pytest_tsbad._compare.significance import Ranking, paired, ranking
from pytest_tsbad._engine.result import ScoreFacts
from pytest_tsbad._gate.average import averages
from pytest_tsbad._gate.baseline import Baseline, Entry
from pytest_tsbad._gate.model import Results
from pytest_tsbad._gate.storage import dump_baseline, dump_results
from pytest_tsbad._gate.verdict import judge
from pytest_tsbad._report.csv_tables import official_csv
from pytest_tsbad.corpus import KINDS, official_files
from pytest_tsbad.metrics import METRICS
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


def lined_up(**runs):
    return line_up({name: run_rows(run) for name, run in runs.items()})


def read(path, metric="vus_pr"):
    """The figures of a published table, by method and file."""
    rows = pd.concat(published_methods([path], metric)).set_index("file")
    methods = rows[rows["metric"] == (metric or "vus_pr")].groupby("method", sort=False)["value"]
    return {name: values.to_dict() for name, values in methods}


def test_two_runs(compare, make_run):
    printed = compare(old=make_run(LOW), new=make_run(HIGH))
    assert "AUC-ROC on 12 file(s) in common" in printed
    assert "new is better than old. new wins 12, ties 0 and loses 0" in printed
    assert "A 6 0.526 0.639 +0.113 6 0 0" in printed
    assert "mean 12 0.500 0.600 +0.100 12 0 0" in printed
    assert "new is worse than old" in compare(old=make_run(HIGH), new=make_run(LOW))


def test_the_paired_test_and_interval(make_run):
    found = paired(lined_up(old=make_run(LOW), new=make_run(HIGH)))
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


def with_facts(file, **facts):
    return replace(file, data=replace(file.data, **facts))


def test_only_files_in_common_count_and_the_rest_are_told(compare, make_run):
    old, new = make_run(LOW), make_run(HIGH[:10])
    del new.files["f9"]
    new.failures["f9"] = "crashed"
    for run in (old, new):
        run.files["f0"] = with_facts(run.files["f0"], left_out="only 3 positives")
    printed = compare(old=old, new=new)
    assert f"mean 8 {LOW[1:9].mean():.3f} {HIGH[1:9].mean():.3f}" in printed
    assert "left out: 3 of the 12 files of old" in printed
    assert "new failed to score 1 file(s), which may flatter it: f9" in printed
    assert "left out: 1 file(s) with too few positives" in printed


def test_each_metric_is_averaged_as_in_the_run(compare, make_run):
    protocol = replace(FROZEN, metrics=("recall", "false_alarm_rate"))
    runs = {"a": make_run(LOW, protocol), "b": make_run(HIGH, protocol)}
    for run in runs.values():
        for name, file in run.files.items():
            weights = {"false_alarm_rate": 1000 - file.data.positives}
            run.files[name] = with_facts(file, weights=weights)
        alarms = {"false_alarm_rate": 50.0}
        # A healthy host, which counts for its false alarms alone.
        healthy = with_facts(run.files["f0"], positives=0, left_out="no positives")
        run.files["f0"] = replace(healthy, metrics=alarms, chance=alarms)
    for metric, files in ("recall", 11), ("false_alarm_rate", 12):
        assert f"on {files} file(s)" in compare("--csv=c.csv", f"--metric={metric}", **runs)
        table = pd.read_csv("c.csv", index_col="method")[list(protocol.metrics)]
        for name, run in runs.items():
            assert dict(table.loc[name]) == pytest.approx(averages(run.files.values(), "weighted"))


def test_chance_comes_from_any_run_that_measured_the_metric(compare, make_run):
    one, both = make_run(LOW, replace(FROZEN, metrics=("auc_roc",))), make_run(HIGH)
    assert "chance 0.533 0.650 0.650 0.650" in compare(a=one, b=both, c=both)


def test_what_cannot_be_compared_is_refused(compare, make_run):
    usual, edited = make_run(LOW), make_run(LOW)
    edited.files["f3"] = with_facts(edited.files["f3"], fingerprint="other")
    for other, cause in [
        (make_run(LOW, LEADERBOARD), "b (protocol leaderboard, window rule current) cannot be"),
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
    found = ranking(lined_up(**{name: make_run(values) for name, values in columns.items()}))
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
    ours.files["f1"] = with_facts(ours.files["f1"], rows=999)
    assert "different data" in compare(option, a=ours, code=4)


@pytest.mark.parametrize(
    "text",
    [
        TABLE.replace(",", ";").replace("\n", ";\n"),
        TABLE.replace(",", ";").replace("0.", "0,").replace("f0,", "f0."),
        TABLE + "Total,0.3,1.7,,\n",
        ",One,file,Two\n0,0.1,f0,0.9\n1,0.2,f1,0.8",
        TABLE.replace(",", "\t").replace(".csv", ""),
        "\ufeffResults\r\n\r\n" + TABLE.replace("file", "File").replace("\n", "\r\n,,,,\r\n"),
    ],
)
def test_a_table_as_people_save_it(tmp_path, text):
    (tmp_path / "t.csv").write_bytes(text.encode())
    expected = {"One": {"f0": 0.1, "f1": 0.2}, "Two": {"f0": 0.9, "f1": 0.8}}
    assert read(tmp_path / "t.csv") == expected


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "is empty"),
        (TABLE.replace("file", "series"), "no column named 'file'"),
        (TABLE.replace("0.2", "high"), "row 3: column 'One' holds 'high'"),
        (TABLE.replace("1000,20", "many,20"), "row 3: column 'ts_len' holds 'many'"),
        (TABLE.replace("0.2", "20"), "from 0 to 1"),
        (TABLE.replace("0.2", "0,2"), "row 3: expected 5 cells, found 6"),
        (TABLE.replace("f1", "f0"), "'f0.csv', a second time"),
        (TABLE.replace("f1.csv", ""), "row 3: .* no name"),
        (TABLE.replace("Two", "One"), "its own"),
        ("file,One,Two\nmean,0.1,0.2\n", "only a summary"),
    ],
)
def test_a_bad_table(tmp_path, text, cause):
    (tmp_path / "t.csv").write_text(text)
    with pytest.raises(TsbadError, match=cause):
        read(tmp_path / "t.csv")


def test_tables_that_all_lack_the_metric_are_refused(compare):
    Path("t_VUS-PR.csv").write_text(TABLE)
    said = compare("t_VUS-PR.csv", "--metric=auc_roc", code=4)
    assert "nothing to compare: left out: 1 table(s) without auc_roc" in said


def test_a_table_of_methods_has_to_tell_its_metric(tmp_path):
    (tmp_path / "t.csv").write_text(TABLE)
    with pytest.raises(TsbadError, match="give --metric"):
        read(tmp_path / "t.csv", None)


@pytest.mark.parametrize(("kind", "methods"), [("multi", 23), ("uni", 32)])
def test_the_real_tables(real_data, kind, methods):
    path = real_data / f"{kind}_mergedTable_VUS-PR.csv"
    table, expected = pd.DataFrame(read(path, None)), pd.read_csv(path).iloc[:, 1 : methods + 1]
    assert list(table) == list(expected)
    np.testing.assert_allclose(table, expected, atol=1e-15)


def test_the_real_leaderboard(real_data):
    path = real_data / "leaderboard-results.zip"
    rows = pd.concat(published_methods([path], None))
    with zipfile.ZipFile(path) as archive:
        tables = {
            Path(name).stem: pd.read_csv(archive.open(name), index_col=0)
            for name in archive.namelist()
            if name.endswith(".csv")
        }
    assert len(tables) == 15
    assert set(rows["table"]) == set(tables)
    for (source, name, metric), column in rows.groupby(["table", "method", "metric"]):
        table = tables[source]
        expected = table[name if name in table else METRICS[metric].official]
        got = column.set_index("file")["value"][[f[:-4] for f in table.index]]
        np.testing.assert_allclose(got, expected, atol=1e-15)


@pytest.mark.parametrize(
    ("kind", "said"),
    [
        ("multi", ["180 of the 180 official evaluation files of TSB-AD-M", "of the 30 others"]),
        ("multi", ["Time_RCD has a sliding_window of 0 for 180 file(s)"]),
        ("uni", ["350 of the 350 official evaluation files of TSB-AD-U", "of the 40 others"]),
    ],
)
def test_the_paper_and_the_leaderboard_at_once(compare, real_data, kind, said):
    paths = real_data / f"{kind}_mergedTable_VUS-PR.csv", real_data / "leaderboard-results.zip"
    printed = compare("--published", *map(str, paths))
    for text in [*said, "Time_RCD was measured on only some of the rows", "rules may differ"]:
        assert text in printed


def test_our_own_entry_is_one_method_with_nine_metrics(compare, make_run):
    entry = make_run(HIGH, LEADERBOARD)
    entry.files = {name: replace(file, seconds=0.9) for name, file in entry.files.items()}
    Path("Multi_Entry.csv").write_text(official_csv(entry))
    Path("Entry.json").write_text(dump_results(judge(Results(0, {"test": entry}))))
    Path("mine.csv").write_text(official_csv(make_run(LOW, LEADERBOARD)))
    for printed in (
        compare("--published", "Multi_Entry.csv", mine=make_run(LOW, LEADERBOARD)),
        compare("--published", "mine.json", "Multi_Entry.csv"),
        compare("mine.csv", "--published", "Multi_Entry.csv"),
        compare("mine.csv", "Entry.json"),
    ):
        assert "Entry is better than mine. Entry wins 12" in printed
        assert "Entry" + " 0.600" * 9 + " mine" + " 0.500" * 9 in printed


def test_a_folder_of_tables(compare, make_run):
    Path("all").mkdir()
    for name, text in {
        "a_VUS-PR.csv": TABLE,
        "b_VUS-PR.csv": TABLE.replace("0.9", "0.7"),  # repeats One, and has another Two
        "c_VUS-PR.csv": TABLE.replace("f0", "g0").replace("f1", "g1"),
        "d_AUC-PR.csv": TABLE,
        "Gaps.csv": "file,VUS-PR,AUC-PR\nf0,0.3,\nf1,0.3,0.4",
        "README.md": "no table",
    }.items():
        Path("all", name).write_text(text)
    ours = make_run([0.5] * 2, LEADERBOARD)
    printed = compare("--published=all", "--csv=out.csv", ours=ours)
    table = pd.read_csv("out.csv", index_col="method")
    assert list(table.index) == ["Two", "Two (b_VUS-PR)", "ours", "Gaps", "One"]
    assert list(table["auc_pr"].dropna().index) == ["ours"]
    assert "1 table(s) with none of these files: c_VUS-PR" in printed
    assert "1 table(s) without vus_pr (each holds auc_pr): d_AUC-PR" in printed
    assert "Gaps has no auc_pr for 1 file(s), so it has no average there" in printed
    printed = compare("--published=all", "--metric=auc_pr", ours=ours)
    assert "on 1 file(s) in common" in printed
    assert "Gaps has no auc_pr for 1 file(s), so they are left out for all" in printed
    assert "elsewhere" in compare("--published=all", "--csv=all/Gaps.csv", ours=ours, code=4)


def test_the_files_that_won_and_lost_most(compare, make_run):
    moves = np.array([0.01, -0.3, 0.2, 0, -0.1, 0.02, 0.03, 0.04, 0.05])
    printed = compare(old=make_run([0.5] * 9), new=make_run(0.5 + moves))
    won, lost = printed.split("Where new won most against old")[1].split("Where new lost most")
    assert re.findall(r"f\d", won) == ["f2", "f8", "f7", "f6", "f5"]
    assert "f1 0.500 0.200 -0.300 f4 0.500 0.400 -0.100 chance" in lost


def test_baselines(compare, make_run):
    def save(name, *values):
        first, second = map(make_run, values)
        files = {
            file: Entry.of(
                replace(result, scores=ScoreFacts(name)).with_rerun(second.files[file]),
                first.plan.files[file],
            )
            for file, result in first.files.items()
        }
        baseline = Baseline(first.plan.setup, (0, 1), files)
        Path(name).write_text(dump_baseline(baseline))

    save("old.json", LOW, LOW + 0.02)
    save("new.json", HIGH, HIGH + 0.04)
    save("steady.json", LOW, LOW)
    assert "mean 12 0.510 0.620 +0.110 12 0 0" in compare("old.json", "new.json")
    tests = {"same": make_run(LOW), "other": make_run(HIGH)}
    assert "They tie on every file" in compare("steady.json", "--test=same", run=tests)
    run = make_run(LOW)
    for name, file in run.files.items():  # two have the scores of the baseline's first seed
        run.files[name] = replace(
            file, scores=ScoreFacts("old.json" if name in ("f0", "f1") else "other")
        )
    assert "old wins 10, ties 2 and loses 0" in compare("old.json", run=run)
    run.files["f3"] = with_facts(run.files["f3"], fingerprint="other")
    assert "different data" in compare("old.json", run=run, code=4)


@pytest.mark.parametrize("name", ["baseline.json", "results.json"])
def test_files_of_format_1(compare, name):
    stored = Path(__file__).parent.parent / "results" / "format1" / name
    Path("copy.json").write_bytes(stored.read_bytes())
    assert "They tie on every file" in compare(str(stored), "copy.json")


def test_a_baseline_of_format_1_ties_with_the_run_that_left_it_unchanged(compare):
    folder = Path(__file__).parent.parent / "results" / "format1"
    printed = compare(str(folder / "baseline.json"), str(folder / "results.json"))
    assert "They tie on every file" in printed
    assert "window rule 1.5." in printed


def test_a_comparison_across_window_rules_says_so(compare, make_run):
    old, new = make_run(LOW, replace(FROZEN, window_rule="1.5")), make_run(HIGH)
    assert "the window rules differ (1.5: old; current: new)" in compare(old=old, new=new)
    assert "window rules" not in compare(old=old, new=old)
    Path("multi_mergedTable_VUS-PR.csv").write_text(TABLE)
    option = "--published=multi_mergedTable_VUS-PR.csv"
    assert "rules differ (current: a; 1.5: One, Two)" in compare(
        option, a=make_run(LOW, LEADERBOARD)
    )
    as_paper = make_run(LOW, replace(LEADERBOARD, window_rule="1.5"))
    assert "window rules" not in compare(option, a=as_paper)


def test_every_format_tells_the_coverage(compare):
    names = list(official_files(KINDS["tsb-ad-m"]).items())
    picked = [name for name, file in names if file.split == "eval"][:3]
    picked += [name for name, file in names if file.split == "tuning"][:1]
    Path("t_VUS-PR.csv").write_text("file,A,B\n" + "".join(f"{n},0.1,0.2\n" for n in picked))
    outputs = {"--csv": "c.csv", "--latex": "c.tex", "--markdown": "c.md", "--html": "c.html"}
    printed = compare("t_VUS-PR.csv", *map("=".join, outputs.items()))
    for text in [printed, *(Path(path).read_text() for path in outputs.values())]:
        assert "3 of the 180 official evaluation files of TSB-AD-M and 1 of the 20" in text


def test_the_tables_are_sorted_by_the_metric_in_every_format(compare, make_run):
    # `spiky` has the best mean, and the worst rank.
    spiky = make_run([1.0, 0.4, 0.4, 0.4], LEADERBOARD)
    runs = {"flat": make_run([0.5] * 4, LEADERBOARD), "low": make_run([0.45] * 4, LEADERBOARD)}
    printed = compare("--csv=c.csv", "--latex=c.tex", "--markdown=c.md", **runs, spiky=spiky)
    assert "method all A B spiky 0.550 0.700 0.400 flat 0.500 0.500 0.500 low 0.450" in printed
    assert "covers none of the official files" in printed
    assert "| spiky | 0.550 | 0.700 | 0.400 |\n| flat |" in Path("c.md").read_text()
    rows = (
        r"spiky & \textbf{0.550} & \textbf{0.700} & 0.400 \\" "\n" r"flat & 0.500 & 0.500 & \textbf"
    )
    assert rows in Path("c.tex").read_text()
    table = pd.read_csv("c.csv", index_col="method")
    assert list(table.index) == ["spiky", "flat", "low"]
    assert list(table.loc["spiky", ["pa_f1", "vus_pr on A"]]) == pytest.approx([0.55, 0.7])


AWKWARD = [r"\input{x} 50% $a_b^c$ & #1 ~", "[1] <a|b> --x", "*β-VAE é Ψ", "1e5", "=1+1"]


def test_names_stay_text_in_csv(compare, make_run):
    compare("--csv=c.csv", all={name: make_run(LOW) for name in AWKWARD})
    assert set(pd.read_csv("c.csv")["method"]) == {*AWKWARD[:-2], "'1e5", "'=1+1"}


@pytest.mark.skipif(not all(map(which, ["pdflatex", "pdftotext"])), reason="needs TeX and Poppler")
def test_names_stay_text_in_compiled_latex(compare, make_run):
    compare("--latex=c.tex", all={name: make_run(LOW) for name in AWKWARD})
    preamble = r"\documentclass{article}\usepackage{booktabs,graphicx}\usepackage[T1]{fontenc}"
    Path("paper.tex").write_text(preamble + r"\begin{document}\input{c}\end{document}")
    subprocess.run(["pdflatex", "-halt-on-error", "paper.tex"], check=True, capture_output=True)
    shown = subprocess.check_output(["pdftotext", "-layout", "paper.pdf", "-"], encoding="utf-8")
    for name in AWKWARD:
        assert name.replace(" ", "") in shown.replace(" ", "")


def test_without_the_extra(compare, make_run, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    assert "pytest-tsbad[compare]" in compare(a=make_run(LOW), code=4)
