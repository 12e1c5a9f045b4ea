"""A detector that reads later rows, as a baseline and `causal=True` see it."""

import pytest

SOURCE = """
def averaged(train, test):
    ahead = int(os.environ.get("AHEAD", 0))
    padded = np.pad(good(train, test), (20 - ahead, ahead), mode="edge")
    note(len(test))
    return np.convolve(padded, np.ones(21), "valid")

@pytest.mark.{}
def test_it(tsb_ad_m_series, tsb_ad):
    tsb_ad.evaluate(averaged)
"""
SAVE = "--tsb-ad-save-baseline"


def test_a_new_or_longer_look_ahead_fails_until_the_marker_allows_it(repo, monkeypatch, workers):
    repo.write(SOURCE.format("tsb_ad_baseline"))
    assert not repo.codes(SAVE)
    assert repo.said("no-look-ahead")
    for rows in (5, 15):
        monkeypatch.setenv("AHEAD", str(rows))
        for args in ([], [SAVE], ["--tsb-ad-accept"]):
            assert "leak" in repo.codes(*args, workers)
            assert f"looks ahead by {rows} rows" in repo.said("leak")
            assert not repo.said("improved")
        repo.write(SOURCE.format("tsb_ad_baseline\n@pytest.mark.tsb_ad(causal=False)"))
        assert not repo.codes(SAVE)
        repo.write(SOURCE.format("tsb_ad_baseline"))
        assert not repo.codes()
        assert repo.said("look-ahead") == f"the detector looks ahead by {rows} rows"


@pytest.mark.parametrize(
    "body",
    [
        "record(averaged(0, tsb_ad_m_series.test))",
        "evaluate(lambda *rows: averaged(*rows) * np.random.default_rng().uniform(1, 2))",
        "evaluate(lambda train, test: averaged(train, test / tsb_ad_m_series.values.std(0)))",
    ],
    ids=["record", "unseeded", "scaled by the fixture's values"],
)
def test_none_may_not_turn_into_unknown(repo, body):
    source = SOURCE.format("tsb_ad_baseline")
    repo.write(source)
    assert not repo.codes(SAVE)
    repo.write(source.replace("evaluate(averaged)", body))
    assert "leak" in repo.codes()
    assert "leak" in repo.codes(SAVE)
    assert "can no longer be told" in repo.said("leak")


def test_scaling_by_the_highest_score_is_a_leak_though_no_figure_moves(repo):
    source = SOURCE.format("tsb_ad_baseline")
    repo.write(source)
    assert not repo.codes(SAVE)
    repo.write(source.replace('"valid")', '"valid") / padded.max()'))
    assert repo.codes() == {"leak"}


def test_the_fixtures_train_rows_are_free_to_read(repo):
    body = "evaluate(lambda train, test: averaged(train, test / tsb_ad_m_series.train.std(0)))"
    repo.write(SOURCE.format("tsb_ad(causal=True)").replace("evaluate(averaged)", body))
    assert not repo.codes()


def test_a_stored_unknown_is_tried_again_and_hides_no_leak(repo, monkeypatch):
    source = SOURCE.format("tsb_ad_baseline")
    repo.write(source.replace("    tsb_ad.eval", "    tsb_ad_m_series.values\n    tsb_ad.eval"))
    assert not repo.codes(SAVE)
    assert "unknown" in repo.said("look-ahead")
    repo.write(source)
    assert not repo.codes()
    assert repo.said("no-look-ahead")
    monkeypatch.setenv("AHEAD", "5")
    assert "leak" in repo.codes()


def test_new_and_smaller_files_let_no_leak_through(repo, monkeypatch):
    repo.write(SOURCE.format("tsb_ad_baseline"))
    assert not repo.codes(SAVE)
    for number in (-1, -2):
        repo.add_file(number, "Alpha", seed=9)
    monkeypatch.setenv("AHEAD", "5")
    assert "leak" in repo.codes(SAVE)


def test_causal_does_not_pass_if_the_files_that_are_tried_skip(repo):
    skipping = "    if tsb_ad_m_series.name < '903':\n        pytest.skip()\n    tsb_ad.eval"
    repo.write(SOURCE.format("tsb_ad(causal=True)").replace("    tsb_ad.eval", skipping))
    assert repo.codes() == {"files-failed"}


def test_only_the_smallest_files_are_tried_and_not_if_unchanged(repo):
    repo.write(SOURCE.format("tsb_ad_floor(auc_roc=0.5)"))
    repo.run()
    calls = repo.calls()
    assert {rows for rows in calls if calls.count(rows) > 1} == {"550", "600"}
    repo.write(SOURCE.format("tsb_ad_baseline"))
    repo.run(SAVE)
    repo.calls()
    assert not repo.codes()
    assert repo.said("no-look-ahead")
    assert len(repo.calls()) == 6


def test_causal_forbids_it_outright(repo, monkeypatch):
    repo.write(SOURCE.format("tsb_ad(causal=True)"))
    repo.run().assert_outcomes(passed=6)
    monkeypatch.setenv("AHEAD", "5")
    result = repo.run()
    result.assert_outcomes(passed=4, failed=2)
    result.stdout.fnmatch_lines(["no score may depend on later rows*looks ahead by 5 rows*"])


@pytest.mark.parametrize(
    ("marker", "code"),
    [("tsb_ad_floor(auc_roc=0.5)", 0), ("tsb_ad(causal=True)", 1), ("tsb_ad(fit_on='stream')", 1)],
)
def test_recorded_scores_cannot_be_tried(repo, marker, code):
    repo.write(
        SOURCE.format(marker).replace("evaluate(averaged)", "record(good(0, tsb_ad_m_series.test))")
    )
    result = repo.run()
    assert result.ret == code
    result.stdout.fnmatch_lines(["*look-ahead unknown*tsb_ad.record()*"])
