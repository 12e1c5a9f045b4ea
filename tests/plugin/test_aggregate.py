"""The aggregate item: never green without having judged every file."""

import pytest

from pytest_tsbad._cli import main


def test_the_summary_has_datasets_both_averages_and_chance(repo):
    result = repo.run("-v")
    result.assert_outcomes(passed=7)
    result.stdout.re_match_lines(
        [
            r"test_det.py::test_it: PASSED",
            r"dataset +files +positives +AUC-ROC +AUC-PR +VUS-ROC +VUS-PR",
            r"Alpha +4 +240 +0\.9\d\d",
            r"Beta +2 +120 +0\.9\d\d",
            r"weighted +6 +360 +0\.9\d\d",
            r"mean +6 +360 +0\.9\d\d",
            r"chance \(weighted\) +6 +360 +0\.[3-6]\d\d",
            r"weighted auc_roc is 0\.9\d+, above the floor of 0\.8",
        ]
    )


def test_a_failed_floor_shows_value_floor_and_datasets(repo, monkeypatch):
    monkeypatch.setenv("BREAK", "Beta")
    result = repo.run()
    result.assert_outcomes(passed=6, failed=1)
    result.stdout.fnmatch_lines(
        [
            "weighted auc_roc is 0.6*, not above the floor of 0.8; pulled down by:",
            "  Beta: 0.0*, with 33% of the weight",
            "FAILED test_det.py::test_it[[]aggregate]*",
        ]
    )


def test_averages_weigh_by_positives_and_leave_out_thin_files(repo):
    heavy = repo.add_file(7, "Beta", positives=500)
    thin = repo.add_file(8, "Beta", positives=4)
    none = repo.add_file(9, "Beta", positives=0)
    repo.write("""
        @pytest.mark.tsb_ad_floor(auc_roc=0.7, average="mean", min_files=7)
        def test_it(tsb_ad_m_series, tsb_ad):
            tsb_ad.evaluate(bad if "907" in tsb_ad_m_series.name else good)
    """)
    test = repo.results()
    files = test["files"]
    counted = [*repo.names, heavy]
    total = sum(files[name]["auc_roc"] * files[name]["positives"] for name in counted)
    assert test["aggregate"]["auc_roc"] == pytest.approx(total / 860)
    assert test["aggregate"]["auc_roc"] < 0.5
    assert set(test["datasets"]) == {"Alpha", "Beta"}
    assert (files[thin]["left_out"], files[none]["left_out"]) == (
        "only 4 positives",
        "no positives",
    )
    repo.run("-v").stdout.fnmatch_lines([f"left out: {thin} (only 4 positives)"])


@pytest.mark.parametrize(
    ("floor", "message"),
    [
        ("auc_roc=0.5, dataset='Beta'", "weighted auc_roc on Beta is 0.0*"),
        ("auc_roc=0.1, min_files=7", "*needs at least 7 files*has 6"),
        ("auc_roc=0.1, point_f1=0.99", "weighted point_f1 is *not above the floor of 0.99*"),
        ("false_alarm_rate=0", "*false_alarm_rate is *not below the ceiling of 0*"),
    ],
)
def test_every_stacked_floor_is_judged(repo, floor, message):
    repo.write(f"""
        @pytest.mark.tsb_ad_floor(auc_roc=0.9, dataset="Alpha")
        @pytest.mark.tsb_ad_floor({floor})
        def test_it(tsb_ad_m_series, tsb_ad):
            tsb_ad.evaluate(bad if tsb_ad_m_series.dataset == "Beta" else good)
    """)
    result = repo.run()
    result.assert_outcomes(passed=6, failed=1)
    result.stdout.fnmatch_lines([message])


def test_a_ceiling_passes_when_lower_and_a_floor_below_chance_is_called_out(repo):
    repo.write("""
        @pytest.mark.tsb_ad_floor(detection_delay=20, auc_roc=0.1)
        def test_it(tsb_ad_m_series, tsb_ad):
            tsb_ad.evaluate(good)
    """)
    result = repo.run()
    result.assert_outcomes(passed=7)
    result.stdout.fnmatch_lines(["*below the ceiling of 20;*", "the floor of 0.1*is below chance*"])


@pytest.mark.parametrize(
    ("action", "cause"),
    [
        ("raise RuntimeError('boom')", "RuntimeError: boom"),
        ("pytest.skip('not today')", "Skipped: not today"),
        ("pytest.xfail('known')", "xfailed"),
        ("return", "it never recorded a score*"),
        ("tsb_ad.evaluate(good); assert 1 == 2, 'odd'", "AssertionError: odd"),
        ("tsb_ad.evaluate(good); pytest.skip('late')", "Skipped: late"),
        ("request.addfinalizer(lambda: 1 / 0)", "ZeroDivisionError*"),
        ("tsb_ad.evaluate(good)", "a second evaluate() or record()*"),
        ("tsb_ad.record([1.0, 2.0]); return", "*600 test rows, got 2*"),
        ("tsb_ad.record(np.full(600, np.nan)); return", "*nan*"),
        ("tsb_ad.evaluate(lambda train, test: None); return", "*None*"),
        ("tsb_ad.evaluate('forest'); return", "*str*"),
        ("request.applymarker(pytest.mark.tsb_ad_floor(auc_pr=1))", "*too late to count"),
    ],
)
def test_a_file_without_a_passing_score_fails_the_aggregate(repo, action, cause):
    repo.write(f"""
        @pytest.mark.tsb_ad_floor(auc_roc=0.6)
        def test_it(tsb_ad_m_series, tsb_ad, request):
            if "902" in tsb_ad_m_series.name:
                {action}
            tsb_ad.evaluate(good)
    """)
    result = repo.run()
    assert result.ret == 1
    result.stdout.fnmatch_lines([f"  {repo.names[1]}: {cause}", "FAILED *[[]aggregate]*"])


def test_a_skipping_file_fails_the_run_even_without_the_aggregate(repo):
    repo.write("""
        @pytest.mark.tsb_ad_floor(auc_roc=0.6)
        def test_it(tsb_ad_m_series):
            pytest.skip()
    """)
    assert repo.run("-k", "Beta").ret == 1


def test_a_bad_file_fails_its_own_item_and_the_aggregate(repo):
    (repo.corpus / f"{repo.names[0]}.csv").write_text("a,Label\n1,0\noops,0\n")
    result = repo.run()
    result.assert_outcomes(passed=5, failed=2)
    result.stdout.fnmatch_lines([f"*{repo.names[0]}.csv*3*oops*"])
    result.stdout.no_fnmatch_line("*readers.py*")


SKIPPED = """
@pytest.mark.skipif(True, reason="no GPU")
@pytest.mark.tsb_ad_floor(auc_roc=0.6)
def test_gpu(tsb_ad_m_series, tsb_ad): ...
"""


def test_a_skip_marker_on_one_whole_test_is_reported_as_not_judged(repo):
    repo.write(SKIPPED, "test_gpu")
    repo.run("--tsb-ad-shard=1/1", "--tsb-ad-json=1.json").assert_outcomes(passed=6, skipped=8)
    assert main(["merge", "1.json", "--json=out.json"]) == 0
    merged = repo.read("out.json")
    assert merged["status"] == "not judged"
    assert merged["tests"]["test_gpu.py::test_gpu"]["verdict"]["notes"] == ["skipped: no GPU"]


def test_a_run_in_which_markers_skip_every_corpus_test_fails(repo):
    repo.write(SKIPPED)
    repo.run().assert_outcomes(skipped=7, failed=1)
    repo.run("--tsb-ad-shard=1/1", "--tsb-ad-json=1.json")
    assert main(["merge", "1.json"]) != 0


def test_a_faulty_skip_marker_is_reported_by_the_files(repo):
    repo.write(SKIPPED.replace(', reason="no GPU"', ""))
    repo.run().assert_outcomes(errors=6, failed=1)


@pytest.mark.skipif(pytest.version_tuple < (9,), reason="subtests came with pytest 9")
def test_a_skipped_subtest_is_no_skipped_file(repo):
    repo.write("""
        @pytest.mark.tsb_ad_floor(auc_roc=0.6)
        def test_it(tsb_ad_m_series, tsb_ad, subtests):
            tsb_ad.evaluate(good)
            with subtests.test():
                pytest.skip()
    """)
    assert repo.run().ret == 0


def test_two_tests_with_one_id_are_refused(repo):
    repo.write("""
        @pytest.mark.tsb_ad_floor(auc_roc=0.6)
        @pytest.mark.parametrize("second", ["x-y", "y"])
        @pytest.mark.parametrize("first", ["k", "k-x"])
        def test_it(tsb_ad_m_series, tsb_ad, first, second): ...
    """)
    repo.run().stderr.fnmatch_lines(["*two tests have the id *test_it[[]k-x-y]*"])


def test_a_test_outside_the_rootdir_has_its_module_in_its_id(repo):
    args = ("--pyargs", "pytest_tsbad.suite", "-k", "test_aggregate")
    assert repo.results(*args, test="pytest_tsbad.suite::test_aggregate_auc_above_floor")["files"]


def test_a_run_that_fails_early_replaces_a_green_report(repo, workers):
    repo.results()
    repo.write("import nonesuch")
    assert repo.run("--tsb-ad-json=out.json", workers).ret != 0
    assert repo.read("out.json")["status"] == "failed"


def test_last_failed_runs_the_aggregates_that_exitfirst_never_reached(repo, monkeypatch):
    monkeypatch.setenv("BREAK", "Beta")
    repo.write("def test_other(): assert False", "test_other")
    repo.pytest(repo.flag, "-x").assert_outcomes(passed=6, failed=1)
    repo.write("def test_other(): pass", "test_other")
    repo.pytest(repo.flag, "--lf").assert_outcomes(passed=7, failed=1)


@pytest.mark.parametrize(
    ("args", "outcomes", "note"),
    [
        (["-k", "Alpha"], {"passed": 4}, "only 4 of 6 files were selected"),
        (["-k", "not (901 or aggregate)"], {"passed": 5}, "only 5 of 6 files were selected"),
    ],
)
def test_a_part_of_the_files_judges_no_floor_and_says_so(repo, args, outcomes, note):
    result = repo.run(*args)
    result.assert_outcomes(**outcomes)
    result.stdout.fnmatch_lines(["*: NOT JUDGED", f"floors not judged: {note}"])


def test_the_aggregate_alone_brings_its_files_along(repo, monkeypatch, workers):
    monkeypatch.setenv("BREAK", "Beta")
    repo.run("test_det.py::test_it[aggregate]", workers).assert_outcomes(passed=6, failed=1)


def test_each_parameter_set_has_its_own_aggregate_and_markers(repo):
    repo.write("""
        class TestIt:
            @pytest.mark.tsb_ad(dataset="Beta")
            @pytest.mark.tsb_ad_floor(auc_roc=0.8)
            @pytest.mark.parametrize(
                "detector", [pytest.param(good, marks=pytest.mark.tsb_ad(dataset="Alpha")), bad]
            )
            def test_it(self, tsb_ad_m_series, tsb_ad, detector):
                tsb_ad.evaluate(detector)
    """)
    result = repo.run("--tsb-ad-json=out.json")
    result.assert_outcomes(passed=4 + 1 + 2, failed=1)
    result.stdout.fnmatch_lines(["FAILED test_det.py::TestIt::test_it[[]aggregate-bad]*"])
    tests = repo.read("out.json")["tests"]
    assert {name: list(test["datasets"]) for name, test in tests.items()} == {
        "test_det.py::TestIt::test_it[good]": ["Alpha"],
        "test_det.py::TestIt::test_it[bad]": ["Beta"],
    }


def test_a_test_without_a_floor_has_a_table_and_no_aggregate(repo):
    repo.write("""
        def test_it(tsb_ad_m_series, tsb_ad):
            assert tsb_ad.evaluate(good)["auc_roc"] > 0.9

        def test_series_alone(tsb_ad_m_series):
            assert len(tsb_ad_m_series.train) == 200
    """)
    result = repo.run()
    result.assert_outcomes(passed=12)
    result.stdout.fnmatch_lines(["test_det.py::test_it: MEASURED", "weighted *"])
    result.stdout.no_fnmatch_line("*test_series_alone: *")


def test_last_failed_stays_red_until_the_aggregate_is_judged_green(repo, monkeypatch, workers):
    monkeypatch.setenv("BREAK", "Beta")
    repo.write("@pytest.mark.slow\ndef test_other(): pass", "test_other")
    repo.run(workers).assert_outcomes(passed=7, failed=1)
    assert repo.run("-k", "Alpha").ret == 0
    repo.run("--lf", workers).assert_outcomes(passed=6, failed=1)
    monkeypatch.delenv("BREAK")
    repo.run("--lf").assert_outcomes(passed=7)
    assert repo.read(".pytest_cache/v/cache/lastfailed") == {}


def test_it_works_without_the_cache(repo, monkeypatch):
    monkeypatch.setenv("BREAK", "Beta")
    repo.run("-p", "no:cacheprovider").assert_outcomes(passed=6, failed=1)


def test_exitfirst_stops_at_a_file_and_last_failed_then_runs_all(repo):
    file = repo.corpus / f"{repo.names[1]}.csv"
    whole = file.read_text()
    file.write_text("")
    repo.run("-x", "--tsb-ad-json=out.json").assert_outcomes(passed=1, failed=1)
    assert repo.read("out.json")["status"] == "failed"
    file.write_text(whole)
    repo.run("--lf").assert_outcomes(passed=7)


@pytest.mark.parametrize("stop", ["pytest.exit('enough', 0)", "raise KeyboardInterrupt"])
def test_a_run_that_stops_early_leaves_no_green_results(repo, stop):
    repo.results()
    repo.write(f"""
        @pytest.mark.tsb_ad_floor(auc_roc=0.8)
        def test_it(tsb_ad_m_series, tsb_ad):
            if "903" in tsb_ad_m_series.name:
                {stop}
            tsb_ad.evaluate(good)
    """)
    args = (repo.flag, "--tsb-ad-json=out.json")
    result = repo.pytester.runpytest_inprocess(*args, no_reraise_ctrlc=True)
    assert result.ret == pytest.ExitCode.INTERRUPTED
    assert [one["code"] for one in repo.findings() if one["fails"]] == ["stopped"]
