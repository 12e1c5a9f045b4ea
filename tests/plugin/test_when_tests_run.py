"""Which options run the corpus tests, and which are errors."""

import subprocess
import sys

import pytest

USAGE_ERROR = pytest.ExitCode.USAGE_ERROR


@pytest.fixture(params=["variable", "ini"])
def configured(request, repo, monkeypatch):
    if request.param == "variable":
        monkeypatch.setenv("RCF_TSB_AD_M_PATH", str(repo.corpus))
    else:
        repo.pytester.makeini("[pytest]\ntsb_ad_m_path = corpus")
    return repo


def test_plain_pytest_skips_with_one_line_that_says_how_to_run(repo):
    result = repo.pytest("-rs")
    result.assert_outcomes(skipped=1)
    result.stdout.fnmatch_lines(["*run it with --tsb-ad-m-path=PATH*-m slow"])


def test_plain_pytest_skips_a_configured_corpus_too(configured):
    configured.pytest().assert_outcomes(skipped=1)


def test_a_corpus_on_the_command_line_runs_without_a_marker(repo):
    result = repo.pytest(repo.flag)
    result.assert_outcomes(passed=7)
    result.stdout.fnmatch_lines(["tsb-ad: TSB-AD-M, 0 of 200 official files, and 6*kernel: *"])


@pytest.mark.parametrize("args", [("-m", "slow"), ("-m", "tsb_ad"), ("test_det.py::test_it",)])
def test_a_configured_corpus_runs_when_asked_for(configured, args):
    configured.pytest(*args).assert_outcomes(passed=7)


def test_the_node_id_of_one_file_runs_that_file(configured):
    result = configured.pytest(f"test_det.py::test_it[{configured.names[0]}]")
    result.assert_outcomes(passed=1)
    result.stdout.fnmatch_lines(["floors not judged: only 1 of 6 files were selected"])


def test_a_home_folder_is_expanded(repo):
    repo.pytest("--tsb-ad-m-path=~/corpus").assert_outcomes(passed=7)  # pytester sets HOME


@pytest.mark.parametrize("marker", ["slow", "tsb_ad"])
def test_selecting_corpus_tests_without_a_corpus_is_an_error(repo, workers, marker):
    result = repo.pytest("-m", marker, workers)
    result.assert_outcomes(skipped=1, failed=1)
    result.stdout.fnmatch_lines(["*no corpus is given*--tsb-ad-m-path*"])
    repo.write("def test_it(tsb_ad_m_series): ...")
    result = repo.pytest("-m", marker, workers)
    assert result.ret == USAGE_ERROR
    result.stderr.fnmatch_lines(["*no corpus is given*--tsb-ad-m-path*"])


def test_other_slow_tests_run_and_the_summary_tells_of_ungated_skips(repo):
    repo.write("def test_it(tsb_ad_m_series): ...")
    repo.write("@pytest.mark.slow\ndef test_other(): pass", "test_other")
    result = repo.pytest("-m", "slow")
    result.assert_outcomes(passed=1, skipped=1)
    result.stdout.fnmatch_lines(["*no corpus is given*--tsb-ad-m-path*"])
    assert repo.pytest("-m", "slow or tsb_ad").ret == USAGE_ERROR
    repo.pytest().assert_outcomes(passed=1, skipped=1)


def test_a_corpus_whose_tests_are_all_left_out_is_an_error(repo, workers):
    repo.pytester.makeini('[pytest]\naddopts = -m "not slow"')
    repo.write("def test_other(): pass", "test_other")
    result = repo.pytest(repo.flag, workers)
    result.assert_outcomes(passed=1, failed=1)
    result.stdout.fnmatch_lines(['*test_it: -m "not slow" leaves it out: add -m tsb_ad'])
    repo.write("def test_it(tsb_ad_m_series): ...")
    result = repo.pytest(repo.flag, workers)
    assert result.ret == USAGE_ERROR
    result.stderr.fnmatch_lines(['*-m "not slow" leaves out its tests: add -m tsb_ad'])


def test_a_corpus_without_any_test_for_it_is_an_error_unless_node_ids_say_so(repo):
    repo.write("def test_other(): pass")
    assert repo.pytest(repo.flag).ret == repo.pytest(repo.flag, "-k", "other").ret == USAGE_ERROR
    result = repo.pytest(repo.flag, "test_det.py::test_other")
    assert result.ret == 0
    result.stdout.fnmatch_lines(["no corpus test was selected, so nothing was judged"])


@pytest.mark.parametrize(
    "expression", ["not slow", "not (slow or gpu)", "not (slow or (gpu and net))"]
)
def test_leaving_slow_tests_out_needs_no_corpus(repo, monkeypatch, expression):
    monkeypatch.setenv("RCF_TSB_AD_M_PATH", "nowhere")
    repo.write("def test_other(): pass", "test_other")
    repo.pytest("-m", expression).assert_outcomes(passed=1)


def test_an_overridden_series_fixture_is_a_corpus_test_only_if_it_builds_on_ours(repo):
    source = """
        @pytest.fixture
        def tsb_ad_m_series({}): ...

        def test_it(tsb_ad_m_series): ...
    """
    repo.write(source.format("tsb_ad_m_series"))
    repo.run().assert_outcomes(passed=6)
    repo.write(source.format(""))
    repo.pytest().assert_outcomes(passed=1)


def test_a_corpus_that_no_selected_test_uses_is_an_error(repo):
    repo.write("def test_it(nab_series): pass")
    result = repo.run()
    assert result.ret == USAGE_ERROR
    result.stderr.fnmatch_lines(["*--nab-path*"])


@pytest.mark.parametrize(
    ("args", "cause"),
    [
        (["--tsb-ad-m-path="], "*--tsb-ad-m-path is empty"),
        (["--tsb-ad-m-path=nowhere"], "*nowhere*"),
        (["--tsb-ad-m-path=empty"], "*holds no TSB-AD-M series*"),
        (["--tsb-ad-m-path=corpus", "--tsb-ad-demo"], "*--tsb-ad-demo*--tsb-ad-m-path*"),
        (["--tsb-ad-demo", "--tsb-ad-seed=-1"], "*not a whole number*"),
        (["--tsb-ad-demo", "--tsb-ad-shard=0/2"], "*is not I/N*"),
        (["--tsb-ad-demo", "--tsb-ad-shard=1/2"], "*needs --tsb-ad-json*"),
        (["--tsb-ad-demo", "--tsb-ad-save-baseline"], "*no selected test has a tsb_ad_baseline*"),
        (["--tsb-ad-demo", "--stepwise"], "*--stepwise would pass over floors*"),
        (["--tsb-ad-demo", "--tsb-ad-json=empty"], "*cannot write*it is a folder"),
        (["--tsb-ad-demo", "--tsb-ad-json=tox.ini/out.json"], "*cannot write*out.json*"),
    ],
)
def test_a_bad_option_is_a_usage_error(repo, args, cause):
    (repo.path / "empty").mkdir()
    result = repo.pytest(*args, "-m", "slow")
    assert result.ret == USAGE_ERROR
    result.stderr.fnmatch_lines([cause])


def test_an_empty_variable_is_an_error_only_when_it_is_needed(repo, monkeypatch):
    monkeypatch.setenv("RCF_TSB_AD_M_PATH", "")
    repo.pytest().assert_outcomes(skipped=1)
    for args in (["-m", "slow"], ["test_det.py::test_it"]):
        result = repo.pytest(*args)
        assert result.ret == USAGE_ERROR
        result.stderr.fnmatch_lines(["*RCF_TSB_AD_M_PATH is empty"])


def test_a_path_that_became_the_rootdir_is_refused(repo, tmp_path):
    elsewhere = repo.corpus.rename(tmp_path / "corpus")
    result = repo.pytest("--tsb-ad-m-path", str(elsewhere), "-m", "slow")
    assert result.ret == USAGE_ERROR
    result.stderr.fnmatch_lines([f"*Write --tsb-ad-m-path={elsewhere}"])


def test_a_path_after_a_space_works_where_it_does_no_harm(repo):
    repo.pytest("--tsb-ad-m-path", "corpus", "-m", "slow").assert_outcomes(passed=7)


def test_collection_opens_no_series(repo):
    for file in repo.corpus.iterdir():
        file.write_text("broken")
    result = repo.run("--collect-only", "-q")
    assert result.ret == 0
    result.stdout.fnmatch_lines([f"*test_it[[]{repo.names[0]}]", "*test_it[[]aggregate]"])


def test_an_unrelated_run_imports_and_prints_nothing_new(repo):
    (repo.path / "test_det.py").write_text(
        "import sys, pytest\n"
        "@pytest.mark.slow\n"
        "def test_light():\n"
        "    assert 'pytest_tsbad.plugin' in sys.modules\n"
        "    assert not {'numpy', 'pandas', 'msgspec'} & set(sys.modules)\n"
    )
    result = repo.pytester.runpytest_subprocess("-m", "slow")
    result.assert_outcomes(passed=1)
    result.stdout.no_fnmatch_line("*tsb-ad*")


def test_the_metrics_need_no_pytest():
    code = "import sys, pytest_tsbad.metrics; sys.exit('pytest' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


@pytest.mark.parametrize("autoload", [True, False])
@pytest.mark.parametrize(
    "conftest",
    [
        'pytest_plugins = ["pytest_tsbad.plugin"]',
        'pytest_plugins = ["pytest_tsbad"]',
        'from pytest_tsbad import *\npytest_plugins = ["pytest_tsbad.plugin"]',
    ],
)
def test_every_way_of_loading_the_plugin(repo, monkeypatch, conftest, autoload):
    if not autoload:
        monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    repo.pytester.makeconftest(conftest)
    repo.run().assert_outcomes(passed=7, warnings=0)


def test_imported_fixtures_without_the_plugin_say_how_to_load_it(repo, monkeypatch):
    repo.pytester.makeconftest("from pytest_tsbad import tsb_ad, tsb_ad_m_series")
    repo.run().assert_outcomes(passed=7)
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    result = repo.pytest()
    result.assert_outcomes(errors=1)
    result.stdout.fnmatch_lines(["*plugin is not loaded*-p pytest_tsbad.plugin*"])
