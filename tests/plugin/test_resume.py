"""`--tsb-ad-resume`: finished files are reused, and stale ones never."""

import os
import subprocess
import sys

import pytest

SOURCE = """
import detector

@pytest.mark.tsb_ad_floor(auc_roc=0.8)
{marker}
def test_it(tsb_ad_m_series, tsb_ad):
    note(tsb_ad_m_series.name[:3])
    tsb_ad.evaluate(bad if breaks(tsb_ad_m_series) or detector.BAD else noisy)
    if "904" in tsb_ad_m_series.name and os.path.exists("stop.log"):
        {stop}
"""
NET = """
from net import model

@pytest.mark.tsb_ad_floor(auc_roc=0.8)
def test_it(tsb_ad_m_series, tsb_ad):
    tsb_ad.evaluate(bad if model.BAD else good)
"""
RESUME = "--tsb-ad-resume"


def interrupt(repo, *args, marker="", stop="pytest.exit('enough')"):
    repo.write(SOURCE.format(marker=marker, stop=stop))
    repo.pytester.makepyfile(detector="BAD, WEIGHTS = False, './weights.txt'")
    (repo.path / "stop.log").touch()
    assert repo.run(*args).ret != 0
    (repo.path / "stop.log").unlink()
    repo.calls()


def test_only_the_unfinished_files_run_again(repo, workers):
    def in_new_process(*args):
        """This one has more on its sys.path than a worker, and pytester's leave files behind."""
        done = subprocess.run([sys.executable, "-m", "pytest", *args], capture_output=True)
        return pytest.RunResult(done.returncode, [], [], 0)

    repo.pytest = in_new_process
    interrupt(repo)
    repo.pytester.maketxtfile(output="of the run")
    resumed = repo.results(RESUME, workers)
    assert repo.calls() == ["904", "905", "906"]
    assert resumed["aggregate"] == repo.results()["aggregate"]
    assert len(repo.calls()) == 6


def test_a_file_that_failed_after_its_score_runs_again(repo):
    interrupt(repo, stop="assert False")
    repo.run(RESUME).assert_outcomes(passed=7)
    assert repo.calls() == ["904"]


def test_a_save_goes_on_and_a_regression_stays_one(repo, monkeypatch):
    interrupt(repo, "--tsb-ad-save-baseline", marker="@pytest.mark.tsb_ad_baseline(seeds=3)")
    assert repo.run("--tsb-ad-save-baseline", RESUME).ret == 0
    assert repo.calls() == sorted(["904", "905", "906"] * 3)
    monkeypatch.setenv("BREAK", "905")
    repo.run().assert_outcomes(passed=5, failed=2)
    repo.calls()
    repo.run(RESUME).assert_outcomes(passed=5, failed=2)
    assert repo.run(RESUME, "--tsb-ad-accept").ret == 0
    assert repo.calls() == []


@pytest.mark.parametrize(
    "change",
    [
        lambda repo, patch: repo.pytester.makepyfile(detector="BAD = True"),
        lambda repo, patch: repo.pytester.makefile(".yaml", settings="trees: 3"),
        lambda repo, patch: repo.pytester.maketxtfile(weights="0.5"),
        lambda repo, patch: patch.setenv("BREAK", "901"),
        lambda repo, patch: ["--tsb-ad-seed=1"],
        lambda repo, patch: ["--model=large"],
    ],
    ids=["code", "settings file", "named file", "variable", "seed", "option"],
)
def test_any_change_starts_afresh(repo, monkeypatch, change):
    repo.pytester.makeconftest("def pytest_addoption(parser): parser.addoption('--model')")
    interrupt(repo)
    args = change(repo, monkeypatch)
    result = repo.run(RESUME, *args if isinstance(args, list) else [])
    result.stdout.fnmatch_lines(["3 file(s) start afresh*"])
    assert len(repo.calls()) == 6


def test_a_file_whose_data_changed_runs_again(repo):
    interrupt(repo)
    repo.add_file(2, "Alpha", seed=99)
    assert repo.run(RESUME).ret == 0
    assert repo.calls() == ["902", "904", "905", "906"]


def test_a_resumed_file_ends_its_modules_fixtures(repo):
    interrupt(repo, "-k", "904 or 906", stop="assert False")
    repo.write("def test_other(): pass", "test_other")
    repo.pytest(repo.flag)
    repo.add_file(5, "Beta", seed=99)
    repo.pytest(repo.flag, RESUME).assert_outcomes(passed=8)


@pytest.mark.skipif(os.name == "nt", reason="symbolic links need a privilege")
@pytest.mark.parametrize("layout", ["link", "hidden", "venv at the root", "scores at the root"])
def test_changed_code_starts_afresh_wherever_it_lies(repo, tmp_path, layout):
    folder, args = repo.path / "net", []
    if layout == "link":
        folder.symlink_to(tmp_path)
        (tmp_path / "circle").symlink_to(repo.path)
        args = ["--ignore=net"]  # pytest itself would go round the circle
    elif layout == "hidden":
        folder, args = repo.path / ".build/net", ["-o", "pythonpath=.build"]
    elif layout == "venv at the root":
        (repo.path / "pyvenv.cfg").touch()
    else:
        args = ["--tsb-ad-scores=."]
    folder.mkdir(parents=True, exist_ok=True)
    repo.write(NET)
    (folder / "model.py").write_text("BAD = False")
    assert repo.run(*args).ret == 0
    repo.run(*args, RESUME).stdout.fnmatch_lines(["resumed with 6 finished file(s)"])
    (folder / "model.py").write_text("BAD = True")
    assert repo.run(*args, RESUME).ret == 1


@pytest.mark.parametrize("args", [["--variant=b"], ["--other=b"], ["-o", "variant=b"]])
def test_a_projects_own_settings_start_afresh(repo, args):
    repo.pytester.makepyfile(settings="def pytest_addoption(parser): parser.addoption('--other')")
    repo.pytester.makeconftest("""
        pytest_plugins = ["settings"]

        def pytest_addoption(parser):
            parser.addoption("--variant", dest="chosen")
            parser.addini("variant", "which model")
    """)
    assert repo.run().ret == 0
    repo.run(RESUME, *args).stdout.fnmatch_lines(["6 file(s) start afresh*"])
