"""What the markers choose, and which of them are errors."""

import numpy as np
import pytest


@pytest.mark.parametrize(
    ("marker", "cause"),
    [
        ("tsb_ad_floor()", "*names no metric*"),
        ("tsb_ad_floor(dataset='Alpha')", "*names no metric*"),
        ("tsb_ad_floor(0.7)", "*keyword arguments only*"),
        ("tsb_ad_floor(auc=0.7)", "*unknown metric 'auc'*auc_roc*"),
        ("tsb_ad_floor(pa_f1=0.7)", "*pa_f1 cannot be gated on*"),
        ("tsb_ad_floor(auc_roc=float('nan'))", "*must be a finite number"),
        ("tsb_ad_floor(auc_roc='0.7')", "*must be a finite number"),
        ("tsb_ad_floor(auc_roc=-1)", "*must lie between*"),
        ("tsb_ad_floor(auc_roc=0.7, dataset='alpha')", "*no file matches*Alpha, Beta"),
        ("tsb_ad_floor(auc_roc=0.7, average='median')", "*unknown average*"),
        ("tsb_ad(dataset=['Alpha', 'Gamma'])", "*no file matches dataset='Gamma'*"),
        ("tsb_ad(dataset=[])", "*must be a name or a list*"),
        ("tsb_ad(max_dim=1)", "*no file matches max_dim=1"),
        ("tsb_ad(split='eval')", "*no file matches split='eval'*"),
        ("tsb_ad(datset='Alpha')", "*unknown tsb_ad argument 'datset'*"),
        ("tsb_ad(protocol='official')", "*unknown protocol*"),
        ("tsb_ad(protocol='leaderboard', max_eval=10)", "*scores every row*"),
        ("tsb_ad(max_eval=10, metrics=['vus_pr'])", "*vus_pr needs every row*"),
        ("tsb_ad(max_eval=0)", "*max_eval=0 must be*"),
        ("tsb_ad(fit_on='test')", "*unknown fit_on*"),
        ("tsb_ad(train=1.5)", "*neither a number of rows nor a fraction*"),
        ("tsb_ad(transform='noise')", "*must be a function*"),
        ("tsb_ad_baseline(seeds=0)", "*seeds=0 must be*"),
        ("tsb_ad_baseline(metrics='pa_f1')", "*pa_f1 cannot be gated on*"),
        ("tsb_ad_baseline(tolerance=0.1)", "*unknown tsb_ad_baseline argument*"),
    ],
)
def test_a_wrong_marker_is_an_error(repo, marker, cause):
    repo.write(f"@pytest.mark.{marker}\ndef test_it(tsb_ad_m_series, tsb_ad): ...")
    result = repo.run()
    assert result.ret == pytest.ExitCode.USAGE_ERROR
    result.stderr.fnmatch_lines([f"*test_det.py::test_it: {cause}"])


@pytest.mark.parametrize("marker", ["tsb_ad_floor(auc_roc=0.7)", "tsb_ad_baseline"])
def test_a_floor_without_a_series_fixture_is_an_error(repo, marker, workers):
    repo.write(f"@pytest.mark.{marker}\ndef test_it(): ...")
    result = repo.pytest(workers)
    assert result.ret == pytest.ExitCode.USAGE_ERROR
    result.stderr.fnmatch_lines(["*test_it has a floor or baseline but no series fixture*"])


def test_two_series_fixtures_are_an_error(repo):
    repo.write("def test_it(tsb_ad_m_series, nab_series): ...")
    repo.run().stderr.fnmatch_lines(["*several series fixtures*"])


def test_tsb_ad_without_a_series_fixture_is_an_error(repo):
    repo.write("def test_it(tsb_ad): ...")
    result = repo.pytest()
    result.assert_outcomes(errors=1)
    result.stdout.fnmatch_lines(["*tsb_ad needs*a series fixture*"])


def test_a_floor_added_by_a_hook_is_not_silently_dropped(repo):
    repo.pytester.makeconftest("""
        import pytest

        def pytest_collection_modifyitems(items):
            for item in items:
                item.add_marker(pytest.mark.tsb_ad_floor(auc_roc=1))
    """)
    assert repo.run().ret == pytest.ExitCode.USAGE_ERROR


@pytest.mark.parametrize(
    ("arguments", "files"),
    [("dataset='Beta'", 2), ("dataset=['Alpha', 'Beta']", 6), ("max_dim=2", 4)],
)
def test_files_left_out_by_the_marker_are_not_missed(repo, arguments, files):
    repo.write(f"""
        pytestmark = pytest.mark.tsb_ad({arguments})

        @pytest.mark.tsb_ad_floor(auc_roc=0.8)
        def test_it(tsb_ad_m_series, tsb_ad):
            tsb_ad.evaluate(good)
    """)
    result = repo.run("-v")
    result.assert_outcomes(passed=files + 1)
    assert (f"({files} of them here)" in result.stdout.str()) == (files < 6)


def test_the_leaderboard_protocol_takes_the_evaluation_list_and_nine_metrics(repo):
    repo.write("""
        @pytest.mark.tsb_ad(protocol="leaderboard", max_dim=10)
        def test_it(tsb_ad_m_series, tsb_ad):
            assert tsb_ad_m_series.split == "eval"
            assert len(tsb_ad.record(np.abs(tsb_ad_m_series.values).sum(axis=1))) == 9
    """)
    result = repo.pytest("--tsb-ad-demo")
    assert result.ret == 0
    result.stdout.fnmatch_lines(["*synthetic*", "dataset*PA-F1 (best thr.)*", "chance (mean)*"])


def test_a_sweep_of_transforms_has_a_floor_each_and_records_them(repo):
    repo.write("""
        from functools import partial
        from pytest_tsbad.transforms import white_noise

        def noise(strength, floor):
            transform = pytest.mark.tsb_ad(transform=partial(white_noise, strength=strength))
            floored = pytest.mark.tsb_ad_floor(auc_roc=floor)
            return pytest.param(strength, marks=[transform, floored])

        @pytest.mark.parametrize("strength", [noise(0.1, 0.95), noise(50, 0.95)])
        def test_it(tsb_ad_m_series, tsb_ad, strength):
            tsb_ad.evaluate(good)
    """)
    result = repo.run("--tsb-ad-json=out.json")
    result.assert_outcomes(passed=13, failed=1)
    test = repo.read("out.json")["tests"]["test_det.py::test_it[50]"]
    assert test["plan"]["setup"]["transform"] == "white_noise(strength=50)"
    assert test["verdict"]["status"] == "failed"


def test_train_moves_the_split(repo):
    repo.write("""
        @pytest.mark.tsb_ad(train=0.5)
        def test_it(tsb_ad_m_series):
            assert len(tsb_ad_m_series.train) == len(tsb_ad_m_series.test)
    """)
    repo.run().assert_outcomes(passed=6)


def test_own_csvs_are_a_corpus_like_any_other(repo):
    repo.pytester.makeconftest("""
        import pytest_tsbad

        pumps = pytest_tsbad.csv_series("corpus", label="Label", train=100)
    """)
    repo.write("""
        @pytest.mark.tsb_ad_floor(auc_roc=0.8)
        def test_it(pumps, tsb_ad):
            assert pumps.train_end == 100
            tsb_ad.evaluate(good)
    """)
    repo.pytest().assert_outcomes(skipped=1)
    repo.pytest("-m", "slow", "-n2").assert_outcomes(passed=7)


def test_the_seed_reaches_the_test_and_the_global_generators(repo):
    repo.write("""
        import random

        def test_a_before():
            np.random.seed(1)
            random.seed(1)

        def test_it(tsb_ad_m_series, tsb_ad):
            assert tsb_ad.seed == 7
            assert np.random.random() == np.random.RandomState(7).random()
            assert random.random() == random.Random(7).random()

        def test_z_after():
            assert np.random.random() == np.random.RandomState(1).random()
            assert random.random() == random.Random(1).random()
    """)
    repo.pytest(repo.flag, "--tsb-ad-seed=7").assert_outcomes(passed=8)


def test_constant_scores_get_a_warning(repo):
    repo.write("""
        def test_it(tsb_ad_m_series, tsb_ad):
            assert tsb_ad.evaluate(lambda train, test: np.full(len(test), 0.1))["auc_roc"] == 0.5
    """)
    result = repo.run()
    result.assert_outcomes(passed=6, warnings=6)
    result.stdout.fnmatch_lines(["*test_det.py*ConstantScoresWarning*every score is 0.1*"])


def test_raw_scores_are_written_a_folder_per_test(repo):
    repo.write("""
        def test_it(tsb_ad_m_series, tsb_ad):
            tsb_ad.record(np.arange(len(tsb_ad_m_series.test)))
    """)
    assert repo.run("--tsb-ad-scores=scores").ret == 0
    saved = np.load(repo.path / "scores" / "test_det.test_it" / f"{repo.names[0]}.npy")
    assert saved.tolist() == list(range(550))
    repo.write("def test_it(tsb_ad_m_series, tsb_ad): tsb_ad.record([])")
    assert repo.run("--tsb-ad-scores=scores").ret == 1
    assert not list(repo.path.glob("scores/*/*"))


def test_numpy_numbers_are_numbers(repo):
    repo.write("""
        @pytest.mark.tsb_ad(max_eval=np.int64(200))
        @pytest.mark.tsb_ad_floor(auc_roc=np.float64(0.75))
        def test_it(tsb_ad_m_series, tsb_ad):
            tsb_ad.evaluate(good)
    """)
    assert repo.results("-n2")["plan"]["floors"][0]["value"] == 0.75
