"""Saving a baseline, and being judged by it."""

import json
import os
import re

import pytest

GATED = """
@pytest.fixture
def detector(tsb_ad):
    noise = np.random.default_rng(tsb_ad.seed).normal(0, 0.3, 4000)
    return lambda train, test: good(train, test) + noise[: len(test)]

{markers}
def test_it(tsb_ad_m_series, tsb_ad, detector):
    note(tsb_ad_m_series.name[:3], tsb_ad.seed)
    assert tsb_ad_m_series.name != os.environ.get("CRASH")
    tsb_ad.evaluate(bad if breaks(tsb_ad_m_series) else detector)
"""
NAME = "test_det.test_it.baseline.json"
SAVE, ACCEPT = "--tsb-ad-save-baseline", "--tsb-ad-accept"


def mark(repo, *markers):
    repo.write(GATED.format(markers="\n".join(f"@pytest.mark.{marker}" for marker in markers)))


@pytest.fixture
def gated(repo):
    mark(repo, "tsb_ad_baseline")
    repo.run(SAVE).assert_outcomes(passed=7)
    return repo


def test_saving_runs_every_fixture_afresh_on_each_files_own_seeds(gated):
    baseline = gated.read(NAME)
    assert baseline["seeds"] == [2026, 2027, 2028, 2029, 2030]
    assert list(baseline["files"]) == gated.names
    assert len({call.split()[1] for call in gated.calls()}) == 6 * 5
    stored = baseline["files"][gated.names[2]]["auc_pr"]
    assert len(set(stored)) > 1
    again = gated.results("--tsb-ad-seed=2028")["files"][gated.names[2]]["auc_pr"]
    assert round(again, 5) == stored[2]
    assert f'"auc_pr": {json.dumps(stored)},' in (gated.path / NAME).read_text()


def test_xdist_saves_the_same_bytes(gated):
    def saved():
        """A worker of this process has imported less."""
        return re.sub(r'"packages": {.*?}', "", (gated.path / NAME).read_text(), flags=re.DOTALL)

    expected = saved()
    (gated.path / NAME).unlink()
    assert gated.run(SAVE, "-n2").ret == 0
    assert saved() == expected


def test_a_fresh_seed_passes(gated):
    gated.run("--tsb-ad-seed=1").assert_outcomes(passed=7)


@pytest.mark.parametrize("args", [(), (SAVE,)])
def test_an_unchanged_file_costs_one_run_and_changes_no_byte(gated, args):
    before = (gated.path / NAME).read_bytes()
    gated.calls()
    result = gated.run(*args)
    result.stdout.fnmatch_lines(["*test_it: PASSED, no score changed in 6 files"])
    assert len(gated.calls()) == 6
    assert (gated.path / NAME).read_bytes() == before


def test_only_a_changed_file_runs_on_the_other_seeds(gated, monkeypatch):
    saved = [call for call in gated.calls() if call.startswith("905")]
    monkeypatch.setenv("BREAK", "905")
    gated.run()
    calls = gated.calls()
    assert len(calls) == 5 + 5
    assert [call for call in calls if call.startswith("905")] == saved


def test_a_detector_without_randomness_stops_after_its_second_seed(repo, monkeypatch):
    mark(repo, "tsb_ad_baseline")
    monkeypatch.setenv("BREAK", "90")
    repo.write((repo.path / "test_det.py").read_text().replace("bad if", "good if"))
    repo.run(SAVE).stdout.fnmatch_lines(["saved *: 6 files, 2 seeds*"])
    assert len(repo.calls()) == 6 * 2 + 1  # one repeats in a new process


def test_seeds_that_agree_only_within_one_process_are_not_saved_as_free_of_noise(repo, workers):
    repo.write("""
        weights = []

        @pytest.mark.tsb_ad_baseline
        def test_it(tsb_ad_m_series, tsb_ad):
            weights.append(np.random.uniform(0.1, 1, 3))
            tsb_ad.evaluate(lambda train, test: good(train, test * weights[0][: test.shape[1]]))
    """)
    assert repo.codes(SAVE, workers) == {"does-not-repeat", "not-saved"}
    assert not (repo.path / NAME).exists()


def test_the_new_process_leaves_the_runs_folder_and_log_alone(repo):
    repo.write("""
        import logging

        @pytest.mark.tsb_ad_baseline
        def test_it(tsb_ad_m_series, tsb_ad, tmp_path):
            (tmp_path / tsb_ad_m_series.name).touch()
            logging.warning(tsb_ad_m_series.name)
            tsb_ad.evaluate(good)
    """)
    assert not repo.codes(SAVE, "--basetemp=kept", "--log-file=run.log")
    assert len({path.name for path in (repo.path / "kept").glob("*/90*")}) == 6
    assert len(set((repo.path / "run.log").read_text().splitlines())) == 6


def test_a_file_that_got_worse_fails_its_item_and_the_aggregate(gated, monkeypatch, workers):
    monkeypatch.setenv("BREAK", "905")
    result = gated.run(workers, "--junitxml=out.xml")
    result.assert_outcomes(passed=5, failed=2)
    result.stdout.re_match_lines(
        [
            r"regression: .* in 1 file, in 1 dataset, as a whole",
            r"1 file worse, 0 better, 5 unchanged; auc_roc 0\.9\d+ -> 0\.8\d+",
            r"file or dataset +metric +before +after +limit +change +result",
            rf"{gated.names[4]} .* worse",
            r"Beta .* worse",
            r"all files +AUC-ROC +0\.9\d+ +0\.8\d+ +0\.9\d+ .* worse",
            rf"FAILED .*{gated.names[4]}",
        ]
    )
    assert f"{gated.names[4]}: auc_roc before 0.9" in (gated.path / "out.xml").read_text()
    assert gated.run("--lf").parseoutcomes()["failed"] == 2
    gated.run("-k", "905").assert_outcomes(failed=1)


def test_many_regressed_files_fit_one_screen_beside_the_gains(repo, monkeypatch):
    for number in range(7, 18):
        repo.add_file(number, "Gamma")
    mark(repo, "tsb_ad_baseline(seeds=2)")
    monkeypatch.setenv("BREAK", "901")
    assert repo.run(SAVE).ret == 0
    monkeypatch.setenv("BREAK", "902 903 904 905 906 907 908 909")
    monkeypatch.setenv("CI", "true")  # where pytest repeats whole messages in its short summary
    result = repo.run("-q")
    result.assert_outcomes(passed=9, failed=9)
    result.stdout.fnmatch_lines(["8 files worse, 1 better, 8 unchanged*", "901_* better"])
    assert len(result.stdout.lines) <= 30


def test_a_gain_passes_with_a_hint(repo, monkeypatch):
    mark(repo, "tsb_ad_baseline(seeds=2)")
    monkeypatch.setenv("BREAK", "905")
    assert repo.run(SAVE).ret == 0
    monkeypatch.delenv("BREAK")
    assert not repo.codes()
    assert SAVE in repo.said("improved")


def test_lower_is_better_is_judged_the_right_way_round(repo, monkeypatch):
    mark(repo, "tsb_ad_baseline(metrics=['detection_delay'])")
    assert repo.run(SAVE).ret == 0
    monkeypatch.setenv("BREAK", "905")
    result = repo.run()
    assert result.ret == 1
    result.stdout.fnmatch_lines(["905_* Delay (rows) * worse"])


def edit(repo, old, new):
    text = (repo.path / NAME).read_text()
    assert old in text
    (repo.path / NAME).write_text(text.replace(old, new, 1))


@pytest.mark.parametrize(
    ("change", "code", "named"),
    [
        (lambda repo: (repo.path / NAME).unlink(), "no-baseline", NAME),
        (
            lambda repo: mark(repo, "tsb_ad_baseline", "tsb_ad(fit_on='all')"),
            "other-protocol",
            "fit_on was 'train' and is 'all'",
        ),
        (
            lambda repo: mark(repo, "tsb_ad_baseline(metrics='point_f1')"),
            "other-metrics",
            "point_f1",
        ),
        (lambda repo: repo.add_file(2, "Alpha", seed=99), "other-data", "902"),
        (lambda repo: repo.add_file(7, "Beta"), "new-file", "907"),
    ],
)
def test_a_baseline_that_does_not_fit_fails_with_cause_and_command(gated, change, code, named):
    change(gated)
    result = gated.run("--tsb-ad-json=out.json")
    assert result.ret == 1
    assert named in gated.said(code)
    result.stdout.fnmatch_lines([f"*{named}*", f"*{SAVE}", "FAILED *aggregate*"])
    assert gated.run(SAVE).ret == 0
    assert gated.run().ret == 0


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda repo: (repo.path / NAME).write_text("{"), f"the baseline {NAME} is damaged*"),
        (lambda repo: edit(repo, "  ", "<<<<<<< HEAD\n"), "*holds a merge conflict of git*"),
        (
            lambda repo: edit(repo, '"auc_pr": [', '"auc_pr": [0.5, '),
            "*one of each metric for each*",
        ),
        (lambda repo: edit(repo, '"auc_pr": [', '"auc_pr": [NaN, '), "*damaged: it holds NaN"),
        (lambda repo: edit(repo, '"auc_pr": [', '"auc": ['), "*does not have the metrics*"),
        (lambda repo: edit(repo, '"format": 3', '"format": 9'), "*upgrade pytest-tsbad"),
        (lambda repo: (repo.corpus / f"{repo.names[0]}.csv").unlink(), "*this run lacks: 901*"),
    ],
)
def test_a_baseline_that_would_be_lost_is_replaced_only_if_accepted(gated, change, cause):
    change(gated)
    before = (gated.path / NAME).read_bytes()
    for args in ((), (SAVE,)):
        result = gated.run(*args)
        assert result.ret == 1
        result.stdout.fnmatch_lines([cause, f"*{ACCEPT}*", "FAILED *aggregate*"])
    assert (gated.path / NAME).read_bytes() == before
    assert gated.run(SAVE, ACCEPT).ret == 0
    assert gated.run().ret == 0


@pytest.mark.parametrize("other_change", ["", "tsb_ad(train=150)"])
def test_a_worse_save_is_refused_with_before_and_after(gated, monkeypatch, other_change):
    before = gated.read(NAME)
    mark(gated, "tsb_ad_baseline", *filter(None, [other_change]))
    monkeypatch.setenv("BREAK", "905")
    table = rf"{gated.names[4]} \(broke\) +AUC-ROC +(1\.0|0\.9)\d+ +0\.0\d+ .* worse"
    result = gated.run(SAVE)
    result.stdout.re_match_lines([f".*{ACCEPT}", ".* was not saved", table])
    assert (result.ret, gated.read(NAME)) == (1, before)
    result = gated.run(SAVE, ACCEPT)
    result.stdout.re_match_lines(["accepted: regression: detection got worse", "saved ", table])
    assert gated.run().ret == 0


def test_a_baselines_diff_opens_with_the_last_save_and_shows_only_what_changed(gated, monkeypatch):
    before = gated.read(NAME)
    monkeypatch.setenv("BREAK", "905")
    assert gated.run(ACCEPT).ret == 0
    after = gated.read(NAME)
    assert list(after)[:2] == ["last_save", "aggregate"]
    assert after["aggregate"]["auc_roc"] < before["aggregate"]["auc_roc"] - 0.1
    changed = [n for n, file in after["files"].items() if file != before["files"][n]]
    assert changed == [gated.names[4]]


@pytest.mark.parametrize("option", [SAVE, ACCEPT])
@pytest.mark.parametrize("addopts", ["{}", "@args.txt"])
def test_saving_cannot_be_left_in_addopts(gated, option, addopts):
    gated.pytester.maketxtfile(args=option)
    gated.pytester.makeini(f"[pytest]\naddopts = {addopts.format(option)}")
    result = gated.run()
    assert result.ret == pytest.ExitCode.USAGE_ERROR
    result.stderr.fnmatch_lines([f"*{option} in addopts would turn the gate off*"])


def test_accepting_may_come_from_the_commands_own_file_but_not_from_the_variable(
    gated, monkeypatch
):
    gated.pytester.maketxtfile(args=ACCEPT)
    monkeypatch.setenv("BREAK", "905")
    assert not gated.codes("@args.txt")
    assert gated.said("saved")
    monkeypatch.setenv("PYTEST_ADDOPTS", f"{os.environ['PYTEST_ADDOPTS']} @args.txt")
    assert gated.run().ret == pytest.ExitCode.USAGE_ERROR


@pytest.mark.filterwarnings("ignore:.*every score is")
def test_a_baseline_of_constant_scores_is_refused(repo):
    repo.write("""
        @pytest.mark.tsb_ad_baseline
        def test_it(tsb_ad_m_series, tsb_ad):
            tsb_ad.evaluate(lambda train, test: np.zeros(len(test)))
    """)
    assert repo.codes(SAVE, ACCEPT) == {"not-saved", "all-constant"}
    assert not (repo.path / NAME).exists()


def test_a_skipped_test_does_not_keep_the_others_from_saving(repo):
    mark(repo, "tsb_ad_baseline(seeds=1)")
    source = "@pytest.mark.skipif(True, reason='no GPU')\n@pytest.mark.tsb_ad_baseline\n"
    repo.write(source + "def test_gpu(tsb_ad_m_series, tsb_ad): ...", "test_gpu")
    result = repo.run(SAVE)
    assert (result.ret, [path.name for path in repo.path.glob("*.json")]) == (0, [NAME])
    result.stdout.fnmatch_lines(["*test_gpu: NOT JUDGED"])


def test_a_change_inside_a_transform_is_noticed(repo):
    source = """
        from dataclasses import replace

        def scaled(series):
            return series.with_data(replace(series.data, values=series.values * {}))

        @pytest.mark.tsb_ad(transform=lambda series: scaled(series))
        @pytest.mark.tsb_ad_baseline(seeds=1)
        def test_it(tsb_ad_m_series, tsb_ad):
            tsb_ad.evaluate(good)
    """
    repo.write(source.format(2))
    assert repo.run(SAVE).ret == 0
    repo.write(source.format("(2 + 4e-16)"))  # as on another machine
    assert repo.run().ret == 0
    repo.write(source.format(2.1))
    assert repo.codes() == {"other-data"}
    assert "the transform of 901" in repo.said("other-data")


def test_a_quick_run_judges_some_files_and_says_so(gated, monkeypatch, workers):
    gated.calls()
    result = gated.run("--tsb-ad-quick=3", "--tsb-ad-markdown=out.md", workers)
    result.assert_outcomes(passed=3 + 1)
    ran = [call[:3] for call in gated.calls()]
    assert {number > "904" for number in ran} == {False, True}  # both datasets
    assert "a quick run: it judges 3 of 6 files" in (gated.path / "out.md").read_text("utf-8")
    monkeypatch.setenv("BREAK", ran[-1])
    gated.run("--tsb-ad-quick=3", workers).assert_outcomes(passed=2, failed=2)
    assert gated.run("--tsb-ad-quick=3", SAVE).ret == pytest.ExitCode.USAGE_ERROR


@pytest.mark.parametrize("args", [(), ("-k", "901"), ("-k", "not aggregate", "-n2")])
def test_a_missing_baseline_fails_once_whatever_is_selected(repo, args):
    mark(repo, "tsb_ad_baseline")
    result = repo.run(*args)
    assert (result.ret, result.parseoutcomes()["failed"]) == (1, 1)


def test_a_test_that_records_nothing_fails_even_alone(gated):
    gated.write("@pytest.mark.tsb_ad_baseline\ndef test_it(tsb_ad_m_series, tsb_ad): ...")
    gated.run("-k", "901").assert_outcomes(failed=1)


@pytest.mark.parametrize("fault", ["file", "floor", "other test", "interrupt"])
def test_a_run_that_fails_saves_nothing(gated, monkeypatch, fault):
    before = (gated.path / NAME).read_bytes()
    monkeypatch.setenv("BREAK", "Beta")
    if fault == "file":
        monkeypatch.setenv("CRASH", gated.names[0])
    elif fault == "floor":
        mark(gated, "tsb_ad_baseline", "tsb_ad_floor(auc_roc=0.9)")
    else:
        error = "KeyboardInterrupt" if fault == "interrupt" else "ValueError"
        gated.write(f"def test_other(): raise {error}", "test_other")
    assert (
        gated.pytester.runpytest_inprocess(gated.flag, SAVE, ACCEPT, no_reraise_ctrlc=True).ret != 0
    )
    assert (gated.path / NAME).read_bytes() == before


def test_saving_some_files_keeps_the_others(gated, monkeypatch):
    before = gated.read(NAME)["files"]
    monkeypatch.setenv("BREAK", "90")
    gated.run(SAVE, ACCEPT, "-k", "905").assert_outcomes(passed=1 + 1)
    after = gated.read(NAME)["files"]
    assert [name for name in before if before[name] != after[name]] == [gated.names[4]]


def test_saving_some_files_cannot_get_round_a_floor(gated, monkeypatch):
    before = (gated.path / NAME).read_bytes()
    mark(gated, "tsb_ad_baseline", "tsb_ad_floor(auc_roc=0.9)")
    monkeypatch.setenv("BREAK", "90")
    assert gated.codes(SAVE, ACCEPT, "-k", "905") == {"not-saved", "floor-missed"}
    assert (gated.path / NAME).read_bytes() == before


def test_saving_names_the_files_that_leave_the_baseline(gated):
    (gated.corpus / f"{gated.names[0]}.csv").unlink()
    gated.run(SAVE, ACCEPT).stdout.fnmatch_lines([f"accepted: * this run lacks: {gated.names[0]}"])


def test_results_cannot_be_written_over_a_baseline(gated):
    assert gated.run(f"--tsb-ad-json={NAME}").ret == pytest.ExitCode.USAGE_ERROR
    assert "seeds" in gated.read(NAME)


def test_saving_some_files_under_other_seeds_is_refused(gated):
    before = (gated.path / NAME).read_bytes()
    assert gated.codes(SAVE, "-k", "905", "--tsb-ad-seed=1") == {"not-saved", "other-seeds"}
    assert (gated.path / NAME).read_bytes() == before


def test_the_demo_never_replaces_the_real_baseline(gated):
    before = (gated.path / NAME).read_bytes()
    mark(gated, "tsb_ad_baseline(seeds=1)", "tsb_ad(max_dim=3)")
    assert gated.pytest("--tsb-ad-demo", SAVE).ret == 0
    assert (gated.path / NAME).read_bytes() == before
    assert gated.pytest("--tsb-ad-demo").ret == 0


def test_each_parameter_set_needs_a_file_of_its_own(repo):
    sweep = "parametrize('text', ['a/b', 'a:b'])"
    source = "@pytest.mark.{}\n@pytest.mark.{}\ndef test_it(tsb_ad_m_series, tsb_ad, text):\n"
    repo.write(source.format(sweep, "tsb_ad_baseline(seeds=1)") + "    tsb_ad.evaluate(good)")
    assert repo.run(SAVE).ret == 0
    assert len(list(repo.path.glob("*.baseline.json"))) == 2
    repo.write(source.format(sweep, "tsb_ad_baseline(path='one.json')") + "    ...")
    assert repo.run(SAVE, "-k", "a/b").ret == pytest.ExitCode.USAGE_ERROR
