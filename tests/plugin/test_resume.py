"""`--tsb-ad-resume`: finished files are reused, and stale ones never."""

import os
import subprocess
import sys

import numpy as np
import pytest

SOURCE = """
import detector

@pytest.mark.tsb_ad_floor(auc_roc=0.8)
{marker}
def test_it(tsb_ad_m_series, tsb_ad):
    note(tsb_ad_m_series.name[:3])
    if "902" in tsb_ad_m_series.name:
        import late
    tsb_ad.evaluate(bad if breaks(tsb_ad_m_series) or detector.is_bad() else noisy)
    if "904" in tsb_ad_m_series.name and os.path.exists("stop.log"):
        {stop}
"""
DETECTOR = """
import pathlib

def is_bad():
    return any("bad" in path.read_text() for path in pathlib.Path("model").iterdir())
"""
NET = """
from net import model

@pytest.mark.tsb_ad_floor(auc_roc=0.8)
def test_it(tsb_ad_m_series, tsb_ad):
    tsb_ad.evaluate(bad if model.BAD and "906" in tsb_ad_m_series.name else good)
"""
RESUME = "--tsb-ad-resume"
TRIAL = "901"  # the smallest file, which runs again before any is reused


def interrupt(repo, *args, marker="", stop="pytest.exit('enough')"):
    repo.write(SOURCE.format(marker=marker, stop=stop))
    repo.pytester.makepyfile(detector=DETECTOR, late="")
    (repo.path / "model").mkdir(exist_ok=True)
    (repo.path / "stop.log").touch()
    assert repo.run(*args, "--tsb-ad-json=out.json").ret != 0
    (repo.path / "stop.log").unlink()
    repo.calls()


def test_only_the_unfinished_files_and_a_trial_run_again(repo, workers):
    def in_new_process(*args):
        done = subprocess.run([sys.executable, "-m", "pytest", *args], capture_output=True)
        return pytest.RunResult(done.returncode, [], [], 0)

    repo.pytest = in_new_process
    interrupt(repo)
    repo.pytester.maketxtfile(output="of the run")
    resumed = repo.results(RESUME, workers)
    assert set(repo.calls()) == {TRIAL, "904", "905", "906"}
    assert repo.said("resumed") == "resumed with 3 finished files"
    assert resumed["aggregate"] == repo.results()["aggregate"]
    assert len(repo.calls()) == 6


def test_a_file_that_failed_after_its_score_runs_again(repo):
    interrupt(repo, stop="assert False")
    repo.run(RESUME).assert_outcomes(passed=7)
    assert repo.calls() == [TRIAL, "904"]


def test_a_save_goes_on_and_a_regression_stays_one(repo, monkeypatch):
    interrupt(repo, "--tsb-ad-save-baseline", marker="@pytest.mark.tsb_ad_baseline(seeds=3)")
    assert repo.run("--tsb-ad-save-baseline", RESUME).ret == 0
    assert repo.calls() == [TRIAL, *sorted(["904", "905", "906"] * 3)]
    monkeypatch.setenv("BREAK", "905")
    repo.run().assert_outcomes(passed=5, failed=2)
    repo.calls()
    repo.run(RESUME).assert_outcomes(passed=5, failed=2)
    assert repo.run(RESUME, "--tsb-ad-accept").ret == 0
    assert repo.calls() == [TRIAL] * 2


@pytest.mark.parametrize(
    ("change", "named"),
    [
        (lambda repo: repo.pytester.makepyfile(detector=DETECTOR + "# edited"), "detector.py"),
        (lambda repo: ["--tsb-ad-seed=1"], "settings"),
    ],
    ids=["code", "seed"],
)
def test_a_known_change_starts_afresh(repo, change, named):
    interrupt(repo)
    args = change(repo)
    assert not repo.codes(RESUME, *args if isinstance(args, list) else [])
    assert repo.said("not-resumed").startswith("3 files")
    assert named in repo.said("not-resumed")
    assert len(repo.calls()) == 6


def test_a_module_that_only_some_files_import_counts_too(repo):
    interrupt(repo)
    repo.pytester.makepyfile(late="EDITED = True")
    assert not repo.codes(RESUME)
    assert repo.calls() == [TRIAL, "902", "903", "904", "905", "906"]


def test_so_does_the_version_of_an_imported_package_and_of_no_other(repo):
    site = repo.pytester.mkdir("site-packages")
    repo.pytester.makeini("[pytest]\npythonpath = site-packages")
    repo.pytester.makeconftest("import used")
    for name in ("used", "unused"):
        (site / f"{name}.py").write_text("__version__ = '1.0'")
    interrupt(repo)
    (site / "unused.py").write_text("__version__ = '2.0'")
    assert not repo.codes(RESUME)
    assert not repo.said("not-resumed")
    (site / "used.py").write_text("__version__ = '2.0'")
    assert not repo.codes(RESUME)
    assert "used (1.0, 2.0)" in repo.said("not-resumed")


@pytest.mark.parametrize("name", ["model.json", "my weights.csv"])
def test_a_file_that_no_stamp_knows_shows_in_the_trial(repo, name, workers):
    interrupt(repo, stop="pass", marker="@pytest.mark.tsb_ad_floor(auc_roc=1)")
    (repo.path / "model" / name).write_text("bad")
    assert repo.codes(RESUME, workers) == {"floor-missed"}
    assert repo.read("out.json")["tests"]["test_det.py::test_it"]["aggregate"]["auc_roc"] < 0.1
    assert not repo.said("resumed")


def test_a_later_runs_file_does_not_vouch_for_an_earlier_runs(repo):
    interrupt(repo)
    (repo.path / "model/model.json").write_text("bad")
    repo.codes("-k", TRIAL)
    assert repo.codes(RESUME) == {"floor-missed"}
    assert repo.said("not-resumed").startswith("2 files")


def test_a_tracked_file_starts_afresh_whatever_the_trial_would_show(repo, git):
    weights = repo.path / "my weights.csv"
    weights.write_text("1")
    git("add", weights.name)
    interrupt(repo)
    git("commit", "-m", "Add the weights")
    assert not repo.codes(RESUME)
    assert not repo.said("not-resumed")
    for text in ("2", "3"):
        weights.write_text(text)
        assert not repo.codes(RESUME)
        assert weights.name in repo.said("not-resumed")
        assert not repo.said("resumed")


def test_so_does_one_in_a_submodule(repo, git):
    weights = repo.pytester.mkdir("weights") / "model.json"
    weights.write_text("1")
    for args in (["init"], ["add", "."], ["commit", "-m", "Add the weights"]):
        git("-C", "weights", *args)
    git("add", "weights")
    weights.write_text("2")
    interrupt(repo)
    weights.write_text("3")
    assert not repo.codes(RESUME)
    assert repo.said("not-resumed").startswith("3 files")


def test_a_resumed_run_has_the_right_scores_and_its_plots(repo, monkeypatch):
    assert repo.run("--tsb-ad-scores=scores").ret == 0
    monkeypatch.setenv("BREAK", "90")
    repo.run()
    repo.run(RESUME, "--tsb-ad-scores=scores")
    assert [np.load(path).max() < 0 for path in repo.path.glob("scores/*/*")] == [True] * 6
    repo.run(RESUME, "--tsb-ad-html=out.html")
    assert "<svg" in (repo.path / "out.html").read_text("utf-8")


@pytest.mark.skipif(pytest.version_tuple < (9,), reason="subtests came with pytest 9")
def test_the_trials_subtests_are_not_reported(repo):
    repo.write("""
        @pytest.mark.tsb_ad_floor(auc_roc=0.8)
        def test_it(tsb_ad_m_series, tsb_ad, subtests):
            with subtests.test():
                tsb_ad.evaluate(good)
    """)
    assert not repo.codes("-n2")
    assert not repo.codes("-n2", RESUME)
    assert repo.said("resumed")


@pytest.mark.parametrize(("number", "calls"), [(1, ["901", "902"]), (2, [TRIAL, "902"])])
def test_a_file_whose_data_changed_runs_again(repo, number, calls):
    interrupt(repo)
    repo.add_file(number, "Alpha", seed=99)
    assert repo.run(RESUME).ret == 0
    assert repo.calls() == [*calls, "904", "905", "906"]


def test_a_file_whose_times_changed_runs_again(repo, monkeypatch):
    repo.write("""
        import pandas as pd
        from pytest_tsbad import frame_series

        def table(step):
            times = pd.date_range("2026-03-01", periods=500, freq=step)
            labels = np.arange(500) > 450
            return pd.DataFrame({"time": times, "x": np.sin(np.arange(500)), "label": labels})

        hosts = frame_series({"a": table("1min"), "b": table(os.environ.get("STEP", "1min"))})

        @pytest.mark.tsb_ad_floor(time_to_alert="10min")
        def test_it(hosts, tsb_ad):
            tsb_ad.record(np.arange(400) > 355)
    """)
    assert not repo.failures("-m", "slow")
    monkeypatch.setenv("STEP", "60min")
    assert repo.failures("-m", "slow", RESUME) == {"floor-missed"}


def test_a_resumed_file_ends_its_modules_fixtures(repo):
    interrupt(repo, "-k", "904 or 906", stop="assert False")
    repo.write("def test_other(): pass", "test_other")
    repo.pytest(repo.flag)
    repo.add_file(5, "Beta", seed=99)
    repo.pytest(repo.flag, RESUME).assert_outcomes(passed=8)


@pytest.mark.skipif(os.name == "nt", reason="symbolic links need a privilege")
@pytest.mark.parametrize("layout", ["link", "hidden", "outside"])
def test_changed_code_starts_afresh_wherever_it_lies(repo, tmp_path, layout):
    folder, args = repo.path / "net", []
    if layout == "link":
        folder.symlink_to(tmp_path)
    else:
        folder = repo.path / ".build/net" if layout == "hidden" else tmp_path / "net"
        args = ["-o", f"pythonpath={folder.parent}"]
    folder.mkdir(parents=True, exist_ok=True)
    repo.write(NET)
    (folder / "model.py").write_text("BAD = False")
    assert not repo.codes(*args)
    assert not repo.codes(*args, RESUME)
    assert repo.said("resumed") == "resumed with 6 finished files"
    (folder / "model.py").write_text("BAD = True")
    repo.codes(*args, RESUME)
    assert repo.said("not-resumed").startswith("6 files")


def test_no_run_opens_a_file_or_folder_of_the_project_that_it_does_not_import(repo):
    repo.pytester.mkdir("assets").joinpath("model.py").touch()
    repo.pytester.makeconftest("""
        import sys

        def watch(event, args):
            if event in ("open", "os.scandir", "os.listdir") and "assets" in str(args[0]):
                raise SystemExit(f"it touched {args[0]}")

        sys.addaudithook(watch)
    """)
    for args in ([], [RESUME]):
        assert repo.pytester.runpytest_subprocess(repo.flag, "--ignore=assets", *args).ret == 0
