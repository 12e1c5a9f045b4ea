"""Saving a baseline, and being judged by it."""

import json

import pytest

GATED = """
@pytest.fixture
def detector(tsb_ad):
    random = np.random.default_rng(tsb_ad.seed)
    return lambda train, test: good(train, test) + random.normal(0, 0.3, len(test))

{markers}
def test_it(tsb_ad_m_series, tsb_ad, detector):
    assert tsb_ad_m_series.name != os.environ.get("CRASH")
    tsb_ad.evaluate(bad if breaks(tsb_ad_m_series) else detector)
"""
NAME = "test_det.test_it.baseline.json"
SAVE = "--tsb-ad-save-baseline"


def mark(repo, *markers):
    repo.write(GATED.format(markers="\n".join(f"@pytest.mark.{marker}" for marker in markers)))


@pytest.fixture
def gated(repo):
    mark(repo, "tsb_ad_baseline")
    repo.run(SAVE).assert_outcomes(passed=6 * 5 + 1)
    return repo


def test_saving_runs_every_fixture_afresh_for_each_seed(gated):
    baseline = gated.read(NAME)
    assert baseline["seeds"] == [2026, 2027, 2028, 2029, 2030]
    assert list(baseline["files"]) == gated.names
    stored = baseline["files"][gated.names[2]]["auc_pr"]
    assert len(set(stored)) > 1
    again = gated.results("--tsb-ad-seed=2028")["files"][gated.names[2]]["auc_pr"]
    assert round(again, 5) == stored[2]
    assert f'"auc_pr": {json.dumps(stored)},' in (gated.path / NAME).read_text()


def test_xdist_saves_the_same_bytes(gated):
    expected = (gated.path / NAME).read_bytes()
    (gated.path / NAME).unlink()
    assert gated.run(SAVE, "-n2").ret == 0
    assert (gated.path / NAME).read_bytes() == expected


def test_a_fresh_seed_passes(gated):
    gated.run("--tsb-ad-seed=1").assert_outcomes(passed=7)


def test_a_file_that_got_worse_fails_its_item_and_the_aggregate(gated, monkeypatch, workers):
    monkeypatch.setenv("BREAK", "905")
    result = gated.run(workers)
    result.assert_outcomes(passed=5, failed=2)
    result.stdout.fnmatch_lines(
        [
            "as a whole:",
            "  all files: * before 0.9*, after 0.8*, limit 0.9*",
            "in 1 dataset(s):",
            "  Beta: *",
            "in 1 file(s):",
            f"  {gated.names[4]}: * before *, after *, limit *",
            f"FAILED *{gated.names[4]}*",
        ]
    )
    assert gated.run("--lf").parseoutcomes()["failed"] == 2
    gated.run("-k", "905").assert_outcomes(failed=1)


def test_a_gain_passes_with_a_hint(repo, monkeypatch):
    mark(repo, "tsb_ad_baseline(seeds=2)")
    monkeypatch.setenv("BREAK", "905")
    assert repo.run(SAVE).ret == 0
    monkeypatch.delenv("BREAK")
    result = repo.run()
    result.assert_outcomes(passed=7)
    result.stdout.fnmatch_lines([f"*clearly improved*{SAVE}"])


def test_lower_is_better_is_judged_the_right_way_round(repo, monkeypatch):
    mark(repo, "tsb_ad_baseline(metrics=['detection_delay'])")
    assert repo.run(SAVE).ret == 0
    monkeypatch.setenv("BREAK", "905")
    result = repo.run()
    result.assert_outcomes(passed=5, failed=2)
    result.stdout.fnmatch_lines(["*905*: detection_delay before *"])


def edit(repo, old, new):
    text = (repo.path / NAME).read_text()
    assert old in text
    (repo.path / NAME).write_text(text.replace(old, new, 1))


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda repo: (repo.path / NAME).unlink(), f"there is no baseline at {NAME}"),
        (lambda repo: (repo.path / NAME).write_text("{"), f"the baseline {NAME} is damaged*"),
        (lambda repo: edit(repo, '"auc_pr": [', '"auc_pr": [0.5, '), "*one auc_pr for each seed"),
        (lambda repo: edit(repo, '"auc_pr": [', '"auc_pr": [NaN, '), "*damaged: it holds NaN"),
        (lambda repo: edit(repo, '"auc_pr": [', '"auc": ['), "*does not have the metrics*"),
        (lambda repo: edit(repo, '"format": 1', '"format": 9'), "*upgrade pytest-tsbad"),
        (
            lambda repo: mark(repo, "tsb_ad_baseline", "tsb_ad(fit_on='all')"),
            "*another protocol: fit_on was 'train' and is 'all'",
        ),
        (lambda repo: mark(repo, "tsb_ad_baseline(metrics='point_f1')"), "*not hold point_f1"),
        (lambda repo: repo.add_file(2, "Alpha", seed=99), "*made on other data*902*"),
        (lambda repo: repo.add_file(7, "Beta"), "*does not have 907*"),
        (lambda repo: (repo.corpus / f"{repo.names[0]}.csv").unlink(), "*this run lacks: 901*"),
    ],
)
def test_a_baseline_that_does_not_fit_fails_with_cause_and_command(gated, change, cause):
    change(gated)
    result = gated.run()
    assert result.ret == 1
    result.stdout.fnmatch_lines([cause, f"*{SAVE}", "FAILED *aggregate*"])
    assert gated.run(SAVE).ret == 0
    assert gated.run().ret == 0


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
    assert gated.pytester.runpytest_inprocess(gated.flag, SAVE, no_reraise_ctrlc=True).ret != 0
    assert (gated.path / NAME).read_bytes() == before


def test_saving_some_files_keeps_the_others(gated, monkeypatch):
    before = gated.read(NAME)["files"]
    monkeypatch.setenv("BREAK", "90")
    gated.run(SAVE, "-k", "905").assert_outcomes(passed=5 + 1)
    after = gated.read(NAME)["files"]
    assert [name for name in before if before[name] != after[name]] == [gated.names[4]]


def test_saving_some_files_cannot_get_round_a_floor(gated, monkeypatch):
    before = (gated.path / NAME).read_bytes()
    mark(gated, "tsb_ad_baseline", "tsb_ad_floor(auc_roc=0.9)")
    monkeypatch.setenv("BREAK", "90")
    result = gated.run(SAVE, "-k", "905")
    result.stdout.fnmatch_lines(["*was not saved: with its other files*not above the floor*"])
    assert (result.ret, (gated.path / NAME).read_bytes()) == (1, before)


def test_saving_names_the_files_that_leave_the_baseline(gated):
    (gated.corpus / f"{gated.names[0]}.csv").unlink()
    gated.run(SAVE).stdout.fnmatch_lines([f"it no longer has *: {gated.names[0]}"])


def test_results_cannot_be_written_over_a_baseline(gated):
    assert gated.run(f"--tsb-ad-json={NAME}").ret == pytest.ExitCode.USAGE_ERROR
    assert "seeds" in gated.read(NAME)


def test_saving_some_files_under_other_seeds_is_refused(gated):
    before = (gated.path / NAME).read_bytes()
    result = gated.run(SAVE, "-k", "905", "--tsb-ad-seed=1")
    assert result.ret == 1
    result.stdout.fnmatch_lines(["*was not saved*other seeds*", "*select every file"])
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
