"""Every way in which a run might pass without having judged what it was asked to."""

import base64
import os
import shlex
import signal
import subprocess
import sys

import pytest

from pytest_tsbad._cli import main

NONE_JUDGED = "*were asked for, and none was judged:"
BASELINED = """
@pytest.mark.tsb_ad_baseline(seeds=1)
def test_it(tsb_ad_m_series, tsb_ad):
    tsb_ad.evaluate(bad if breaks(tsb_ad_m_series) else good)
"""
NIGHTLY = """
@pytest.mark.nightly
@pytest.mark.tsb_ad_floor(auc_roc=0.8)
def test_it(tsb_ad_m_series, tsb_ad):
    tsb_ad.evaluate(bad)
"""
OTHER = "@pytest.mark.slow\ndef test_other(): pass"


@pytest.fixture
def inverted(repo, monkeypatch):
    monkeypatch.setenv("BREAK", "90")
    return repo


@pytest.mark.parametrize(
    "args", [("-m", "slow"), ("test_det.py::test_it", "test_other.py::test_other")]
)
def test_asking_without_a_corpus_fails_and_other_tests_still_run(repo, args, workers):
    repo.write(OTHER, "test_other")
    result = repo.pytest(*args, workers, "--tsb-ad-json=out.json")
    result.assert_outcomes(passed=1, skipped=1, failed=1)
    result.stdout.fnmatch_lines([NONE_JUDGED, "  test_det.py::test_it: no corpus is given*"])
    assert repo.read("out.json")["status"] == "failed"


@pytest.mark.parametrize(
    "source",
    [
        NIGHTLY,
        NIGHTLY.replace(
            "nightly", "parametrize('x', [pytest.param(1, marks=pytest.mark.nightly)])"
        ).replace("tsb_ad):", "tsb_ad, x):"),
        "@pytest.fixture(params=[pytest.param(1, marks=pytest.mark.nightly)])\ndef x(): pass"
        + NIGHTLY.replace("@pytest.mark.nightly", "").replace("tsb_ad):", "tsb_ad, x):"),
    ],
    ids=["on the test", "on a parameter", "on a fixture's"],
)
def test_any_marker_asks_for_its_test(repo, source):
    repo.write(source)
    repo.pytester.makeini("[pytest]\nmarkers = nightly")
    repo.pytest("-m", "nightly").assert_outcomes(skipped=1, failed=1)
    repo.pytester.makeini("[pytest]\nmarkers = nightly\ntsb_ad_m_path = corpus")
    repo.pytest("-m", "nightly").assert_outcomes(passed=6, failed=1)
    repo.pytest("-m", "not weekly").assert_outcomes(skipped=1)


def test_a_marker_that_a_hook_adds_asks_too(repo):
    repo.pytester.makeini("[pytest]\nmarkers = nightly\ntsb_ad_m_path = corpus")
    repo.pytester.makeconftest("""
        def pytest_itemcollected(item):
            item.add_marker("nightly")
    """)
    repo.pytest("-m", "nightly").assert_outcomes(skipped=1, failed=1)


@pytest.mark.parametrize("addopts", ['-k "not test_it"', "--deselect test_det.py", '-m "not slow"'])
@pytest.mark.parametrize("asking", ["--tsb-ad-m-path=corpus", "test_det.py::test_it"])
def test_addopts_cannot_deselect_what_is_asked_for(repo, addopts, asking):
    repo.write("def test_other(): pass", "test_other")
    repo.pytester.makeini(f"[pytest]\naddopts = {addopts}\ntsb_ad_m_path = corpus")
    result = repo.pytest(asking, "test_other.py", *["test_det.py"] * ("::" not in asking))
    result.assert_outcomes(passed=1, failed=1)
    result.stdout.fnmatch_lines([NONE_JUDGED, "  test_det.py::test_it: *leaves it out*"])


def test_another_tests_node_id_spares_no_module_that_is_named_whole(repo):
    repo.write("def test_other(): pass", "test_other")
    args = (repo.flag, "-m", "not slow", "test_det.py", "test_other.py::test_other")
    assert repo.failures(*args) == {"nothing-judged"}


def test_nor_can_a_hook(repo):
    repo.write("def test_other(): pass", "test_other")
    repo.pytester.makeconftest("""
        def pytest_collection_modifyitems(items):
            items[:] = [item for item in items if "slow" not in item.keywords]
    """)
    repo.pytest().assert_outcomes(passed=1)
    result = repo.pytest(repo.flag)
    result.assert_outcomes(passed=1, failed=1)
    result.stdout.fnmatch_lines([NONE_JUDGED, "  test_det.py::test_it: a hook *leaves it out"])


@pytest.mark.parametrize(
    ("source", "name"),
    [
        ("pytest.importorskip('nonesuch')\n" + BASELINED, "test_two.py"),
        (BASELINED.replace("tsb_ad_m_series", "nab_series"), "test_two.py::test_it"),
        (
            BASELINED.replace("    tsb_ad.", "    pytest.importorskip('no')\n    tsb_ad."),
            "test_two.py::test_it",
        ),
    ],
    ids=["module", "corpus", "body"],
)
def test_a_gate_that_did_not_run_is_listed_in_every_report(repo, source, name, workers):
    source = source.replace("tsb_ad_baseline(seeds=1)", "tsb_ad_floor(auc_roc=0.8)")
    repo.write(source, "test_two")
    outputs = [f"--tsb-ad-{kind}=out.{kind}" for kind in ("json", "markdown", "html")]
    result = repo.run(*outputs, workers)
    assert result.ret == 0
    assert f"{name}: NOT JUDGED" in result.stdout.lines
    result.stdout.fnmatch_lines(["test_det.py::test_it: PASSED, *"])
    assert f"NOT JUDGED: {name}" in (repo.path / "out.markdown").read_text(encoding="utf-8")
    assert f"not judged</span> {name}" in (repo.path / "out.html").read_text(encoding="utf-8")
    stored = repo.read("out.json")
    assert name in stored["not_run"] or stored["tests"][name]["skipped"]

    repo.write(OTHER)
    result = repo.run(workers)
    assert result.ret == 1
    result.stdout.fnmatch_lines([NONE_JUDGED, f"  {name}: *"])


@pytest.mark.parametrize("source", ["command", "file", "variable", "ini", "ini's file"])
@pytest.mark.parametrize(
    "args", [["--tsb-ad-demo", "-m", "not slow"], ["--tsb-ad-demo", "-k", "other"]], ids=" ".join
)
def test_options_ask_alike_wherever_they_come_from(repo, monkeypatch, source, args):
    repo.write("def test_other(): pass", "test_other")
    repo.pytester.maketxtfile(args="\n".join(args))
    addopts = {"ini": shlex.join(args), "ini's file": "@args.txt"}.get(source, '-m "not slow"')
    repo.pytester.makeini(f"[pytest]\naddopts = {addopts}")
    if source == "variable":
        monkeypatch.setenv("PYTEST_ADDOPTS", f"{os.environ['PYTEST_ADDOPTS']} {shlex.join(args)}")
    typed = {"command": args, "file": ["@args.txt"]}.get(source, [])
    assert repo.failures(*typed) == {"nothing-judged"}


@pytest.mark.parametrize(
    ("expression", "asks"),
    [
        ("slow and not gpu", True),
        ("not not slow", True),
        ("nightly(region='eu') or unit", True),
        ("nightly(region='us') or unit", False),
        ("not (slow or (gpu and net))", False),
        ("not gpu", False),
        ("slow and unit", False),
    ],
)
def test_an_expression_asks_if_only_the_tests_markers_make_it_true(repo, expression, asks):
    repo.pytester.makeini(
        "[pytest]\nmarkers =\n nightly\n unit\n gpu\n net\ntsb_ad_m_path = corpus"
    )
    repo.write(NIGHTLY.replace("nightly", "nightly(region='eu')"))
    repo.write(f"@pytest.mark.unit\n{OTHER}\ndef test_plain(): pass", "test_other")
    result = repo.pytest("-m", expression)
    assert result.ret == asks
    assert ("test_det.py::test_it: FAILED" in result.stdout.lines) == asks


def test_a_skipped_module_fails_no_project_that_has_no_corpus(repo):
    repo.write("pytest.importorskip('nonesuch')  # no tsb_ad_baseline here")
    repo.write(OTHER, "test_other")
    result = repo.pytester.runpytest_subprocess("-m", "slow")
    result.assert_outcomes(passed=1, skipped=1)
    result.stdout.no_fnmatch_line("*tsb-ad*")


@pytest.mark.parametrize("corpus", ["ini", "variable", "own data", "baseline", "-m tsb_ad"])
def test_a_skipped_module_fails_a_run_that_asks_for_corpus_tests(repo, monkeypatch, corpus):
    markers = "unit or tsb_ad" if corpus == "-m tsb_ad" else "slow"
    ini = "[pytest]\nmarkers = unit\n"
    repo.pytester.makeini(ini + "tsb_ad_m_path = corpus" if corpus == "ini" else ini)
    if corpus == "variable":
        monkeypatch.setenv("RCF_TSB_AD_M_PATH", "corpus")
    elif corpus == "baseline":
        repo.write(BASELINED)
        assert repo.run("--tsb-ad-save-baseline").ret == 0
    own = (
        "import pytest_tsbad\nhosts = pytest_tsbad.csv_series('x')" if corpus == "own data" else ""
    )
    repo.write(f"{own}\npytest.importorskip('nonesuch')\nfrom gates import *")
    repo.write(f"@pytest.mark.unit\n{OTHER}", "test_other")
    assert repo.pytest().ret == repo.pytest("-m", "unit").ret == 0
    assert repo.failures("-m", markers) == {"nothing-judged"}
    assert list(repo.read("out.json")["not_run"]) == ["test_det.py"]


def test_a_skipped_module_fails_no_part_of_a_run_whose_gate_another_part_judges(repo, monkeypatch):
    monkeypatch.setenv(
        "PYTEST_ADDOPTS", os.environ["PYTEST_ADDOPTS"].replace("no:pytest-split", "no:x")
    )
    repo.write("pytest.importorskip('nonesuch')", "test_gpu")
    repo.write("\n".join(OTHER.replace("other", f"n{n}") for n in range(8)), "test_other")
    assert [repo.run("--splits=2", f"--group={group}").ret for group in (1, 2)] == [0, 0]


@pytest.mark.parametrize("args", [("-k", "not 902"), ("--deselect", "test_det.py::test_it[902")])
def test_an_aggregate_whose_files_the_user_removed_fails_and_names_them(repo, args, workers):
    result = repo.run(*args, workers)
    result.assert_outcomes(passed=5, failed=1)
    result.stdout.fnmatch_lines(["the aggregate is selected, but -k*:", f"  {repo.names[1]}"])


def test_pytest_split_leaves_one_group_to_judge_every_file(inverted, monkeypatch):
    monkeypatch.setenv(
        "PYTEST_ADDOPTS", os.environ["PYTEST_ADDOPTS"].replace("no:pytest-split", "no:x")
    )
    inverted.write(OTHER, "test_other")
    groups = [inverted.run("--splits=4", f"--group={group}") for group in (1, 2, 3, 4)]
    assert sorted(group.ret for group in groups) == [0, 0, 0, 1]
    failed = next(group for group in groups if group.ret)
    failed.stdout.fnmatch_lines(["*not above the floor*", "weighted  * 6  * 360 *"])


def test_testmon_cannot_take_files_from_an_aggregate(repo, monkeypatch):
    monkeypatch.setenv(
        "PYTEST_ADDOPTS", os.environ["PYTEST_ADDOPTS"].replace("no:pytest-testmon", "no:x")
    )
    repo.write("""
        import detector

        @pytest.mark.tsb_ad_floor(auc_roc=0.8)
        def test_it(tsb_ad_m_series, tsb_ad):
            tsb_ad.evaluate(detector.narrow if tsb_ad_m_series.dataset == "Alpha" else good)
    """)
    source = "def narrow(train, test):\n    return {}abs(test).sum(axis=1)"
    for sign, code in (("", 0), ("-", 1), ("-", 1)):
        repo.pytester.makepyfile(detector=source.format(sign))
        assert repo.pytester.runpytest_subprocess(repo.flag, "--testmon").ret == code


def test_without_its_aggregate_a_test_judges_each_complete_dataset(repo, monkeypatch):
    repo.write("""
        @pytest.mark.tsb_ad_floor(auc_roc=0.99)
        @pytest.mark.tsb_ad_floor(auc_roc=0.8, dataset="Beta")
        def test_it(tsb_ad_m_series, tsb_ad):
            tsb_ad.evaluate(bad if breaks(tsb_ad_m_series) else good)
    """)
    result = repo.run("-k", "Beta")
    result.assert_outcomes(passed=2)
    result.stdout.fnmatch_lines(
        ["floors not judged: only 2 of 6*", "*on Beta is *above the floor*"]
    )
    monkeypatch.setenv("BREAK", "90")
    repo.run("-k", "Beta").assert_outcomes(passed=2, failed=1)
    repo.run("-k", "905").assert_outcomes(passed=1)


@pytest.mark.parametrize(
    "edit",
    [
        lambda repo: repo.write(BASELINED.replace("@pytest.mark.tsb_ad_baseline(seeds=1)", "")),
        lambda repo: repo.write(BASELINED.replace("test_it", "test_renamed")),
        lambda repo: (repo.path / "test_det.py").unlink(),
    ],
    ids=["marker removed", "test renamed", "module removed"],
)
def test_a_baseline_that_belongs_to_no_test_fails_the_run(repo, edit, workers):
    repo.write(BASELINED)
    repo.write(OTHER, "test_other")
    assert repo.run("--tsb-ad-save-baseline").ret == 0
    for args in ([], ["test_other.py"], ["--ignore=test_det.py"], ["-k", "other"], ["--lf"]):
        assert repo.pytest(*args).ret == 0
    edit(repo)
    assert repo.failures(workers) == {"orphan-baseline"}
    assert "test_det.test_it.baseline.json" in repo.said("orphan-baseline")


def test_an_ordinary_test_beside_a_baseline_imports_no_numpy(repo):
    repo.write(BASELINED)
    assert repo.run("--tsb-ad-save-baseline").ret == 0
    repo.pytester.makepyfile(test_plain="import sys\ndef test(): assert 'numpy' not in sys.modules")
    repo.pytester.runpytest_subprocess("test_plain.py").assert_outcomes(passed=1)


def test_a_baseline_whose_module_a_conftest_ignores_is_named(repo):
    repo.write(BASELINED, "test_two")
    assert repo.run("--tsb-ad-save-baseline").ret == 0
    repo.pytester.makeconftest("collect_ignore = ['test_two.py']")
    repo.run().stdout.fnmatch_lines(["not judged: *test_two.test_it.baseline.json, whose test*"])


@pytest.mark.parametrize(
    "marker", ["tsb_ad_flor(auc_roc=0.8)", "tsbad_baseline", "TSB_AD(train=9)"]
)
def test_a_misspelt_marker_is_an_error(repo, marker):
    repo.write(f"@pytest.mark.{marker}\ndef test_it(tsb_ad_m_series, tsb_ad): ...")
    result = repo.run("-Wignore::pytest.PytestUnknownMarkWarning")
    assert result.ret == pytest.ExitCode.USAGE_ERROR
    result.stderr.fnmatch_lines(["*there is no marker *: did you mean tsb_ad*"])


@pytest.mark.skipif(os.name == "nt", reason="POSIX signals")
@pytest.mark.parametrize(
    ("where", "death"),
    [
        ("test", f"os.kill(os.getpid(), {signal.SIGSEGV})"),
        ("test", "os.kill(os.getpid(), 9)"),
        ("test", f"os.kill(os.getpid(), {signal.SIGTERM})"),
        ("test", "os._exit(0)"),
        ("conftest", "os.kill(os.getpid(), 9)"),
    ],
)
def test_a_run_that_dies_leaves_no_earlier_verdict_and_keeps_the_baseline(repo, where, death):
    repo.write(BASELINED)
    assert repo.run("--tsb-ad-save-baseline").ret == 0
    baseline = repo.read("test_det.test_it.baseline.json")
    args = ["--tsb-ad-shard=1/1", "--tsb-ad-json=1.json", "--tsb-ad-html=1.html"]
    assert repo.run(*args, "--tsb-ad-scores=scores").ret == main(["merge", "1.json"]) == 0
    if where == "test":
        repo.write(BASELINED + f"    {death}")
    else:
        repo.pytester.makeconftest(f"import os; {death}")
    environment = {name: value for name, value in os.environ.items() if "XDIST" not in name}
    command = [sys.executable, "-m", "pytest", repo.flag, *args, "--tsb-ad-scores=scores"]
    subprocess.run([*command, "--tsb-ad-accept"], env=environment, capture_output=True)
    assert not list(repo.path.glob("1.*"))
    assert main(["merge", "1.json"]) == 4
    assert repo.read("test_det.test_it.baseline.json") == baseline
    assert len(list(repo.path.glob("scores/*/*"))) == (1 if where == "test" else 6)


def test_a_run_of_other_tests_leaves_the_outputs_of_addopts_alone(repo):
    repo.pytester.makeini("[pytest]\naddopts = --tsb-ad-json=out.json")
    assert repo.run().ret == repo.pytest().ret == repo.run("--collect-only").ret == 0
    assert repo.read("out.json")["status"] == "passed"


def test_a_conftest_that_parametrizes_first_mixes_up_no_file(repo):
    repo.pytester.makeconftest("""
        import pytest

        @pytest.hookimpl(wrapper=True, tryfirst=True)
        def pytest_generate_tests(metafunc):
            metafunc.parametrize("sign", [1, -1], ids=["up", "down"])
            return (yield)
    """)
    repo.write("""
        @pytest.mark.tsb_ad_floor(auc_roc=0.8)
        def test_it(tsb_ad_m_series, tsb_ad, sign, request):
            assert tsb_ad_m_series.name in request.node.name
            tsb_ad.evaluate(good if sign > 0 else bad)
    """)
    result = repo.run()
    result.assert_outcomes(passed=13, failed=1)
    result.stdout.fnmatch_lines(["*test_it[[]down]: FAILED", "*test_it[[]up]: PASSED, *"])


def test_an_async_test_is_judged_like_any_other(inverted, monkeypatch):
    monkeypatch.setenv("PYTEST_ADDOPTS", os.environ["PYTEST_ADDOPTS"].replace("no:asyncio", "no:x"))
    source = (inverted.path / "test_det.py").read_text()
    inverted.write(source.replace("def test_it", "@pytest.mark.asyncio\nasync def test_it"))
    inverted.run("--tsb-ad-json=out.json").assert_outcomes(passed=6, failed=1)
    assert inverted.said("floor-missed")


def test_a_floor_within_reach_of_chance_is_called_out(repo):
    source = (repo.path / "test_det.py").read_text()
    repo.write(source.replace("0.8", "0.58"))
    repo.run().stdout.fnmatch_lines(["the floor of 0.58 * is within reach of chance*"])
    repo.write(source.replace("0.8", "0.9"))
    repo.run().stdout.no_fnmatch_line("the floor of *chance*")
    repo.write(source.replace("auc_roc=0.8", "detection_delay=1000"))
    repo.run().stdout.fnmatch_lines(["the ceiling of 1000 * lets chance through*"])


def test_only_the_page_holds_the_datas_values(repo):
    repo.write("""
        @pytest.mark.tsb_ad(protocol="leaderboard")
        @pytest.mark.tsb_ad_baseline(seeds=1)
        def test_it(tsb_ad_m_series, tsb_ad):
            tsb_ad.evaluate(lambda train, test: test[:, 0])
    """)
    test = repo.results("--tsb-ad-save-baseline", "--tsb-ad-html=out.html")
    trace = test["traces"][repo.names[0]]
    assert (trace["signals"], trace["score"]["bottom"], trace["score"]["top"]) == ([], 0, 1)
    assert len(base64.b64decode(trace["score"]["highs"])) == 750 // 10
    assert 'class="lane signal"' in (repo.path / "out.html").read_text(encoding="utf-8")


@pytest.mark.skipif(os.name == "nt", reason="POSIX users")
def test_a_user_without_a_name_can_write_results(repo, monkeypatch):
    for name in ("LOGNAME", "USER", "LNAME", "USERNAME"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr("os.getuid", lambda: 2**31 - 7)
    assert repo.results()["verdict"]["status"] == "passed"


def test_another_tools_baseline_is_left_alone(repo, workers):
    repo.write("def test_other(): pass")
    (repo.path / "speed.baseline.json").write_text('{"format": 1, "files": {}, "seeds": [1]}')
    repo.pytest(workers).assert_outcomes(passed=1)


def test_a_baseline_in_another_folder_belongs_to_its_test_even_if_that_is_not_imported(repo):
    source = BASELINED.replace("seeds=1", "seeds=1, path='../stored/net.baseline.json'")
    repo.pytester.mkdir("gates")
    repo.write(source, "gates/test_net")
    repo.write(OTHER)
    assert repo.run("--tsb-ad-save-baseline").ret == 0
    assert repo.pytest("--ignore=gates").ret == 0
    repo.write("pytest.importorskip('nonesuch')" + source, "gates/test_net")
    assert repo.pytest().ret == 0
    repo.write("", "gates/test_net")
    assert repo.pytest().ret == 1


@pytest.mark.parametrize(
    "markers", ["slow and not tsb_ad", "slow and unit", "unit or not (slow or (a and b))"]
)
def test_a_skipped_module_is_not_asked_for_by_markers_that_leave_it_out(repo, markers):
    repo.pytester.makeini("[pytest]\nmarkers =\n unit\n a\n b")
    repo.write("pytest.importorskip('nonesuch')\n" + BASELINED)
    repo.write(f"@pytest.mark.unit\n{OTHER}", "test_other")
    assert repo.pytest("-m", markers).ret == 0


def test_a_skipped_folder_may_hold_anything(repo):
    repo.write(OTHER)
    repo.pytester.mkdir("optional").joinpath("folder.py").mkdir()
    repo.write("pytest.importorskip('nonesuch')", "optional/conftest")
    repo.pytest().assert_outcomes(passed=1, skipped=1)


def test_with_every_file_at_hand_the_floors_are_judged_though_the_aggregate_is_not_selected(
    inverted,
):
    assert inverted.codes("-k", "not aggregate") == {"floor-missed"}
    inverted.pytester.makeini("[pytest]\naddopts = -k 'not aggregate'")
    assert inverted.codes() == {"floor-missed"}


def test_a_first_save_of_some_files_gets_round_no_floor(inverted):
    inverted.write("@pytest.mark.tsb_ad_floor(auc_roc=0.8)" + BASELINED)
    result = inverted.run("--tsb-ad-save-baseline", "-k", "not 901")
    assert result.ret == pytest.ExitCode.USAGE_ERROR
    result.stderr.fnmatch_lines([f"*floors have to hold for a save*: {inverted.names[0]}"])


@pytest.mark.parametrize("option", ["-k", "-m"])
def test_a_wrong_expression_gets_pytests_own_message(repo, option):
    repo.write("pytest.importorskip('nonesuch')" + BASELINED, "test_two")
    result = repo.run(option, "slow and")
    assert result.ret == pytest.ExitCode.USAGE_ERROR
    result.stderr.fnmatch_lines(["*Wrong expression passed to*"])
