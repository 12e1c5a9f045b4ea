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


def test_a_new_or_longer_look_ahead_fails_until_it_is_accepted(repo, monkeypatch, workers):
    repo.write(SOURCE.format("tsb_ad_baseline"))
    repo.run(SAVE).stdout.fnmatch_lines(["the detector does not look ahead"])
    for rows in (5, 15):
        monkeypatch.setenv("AHEAD", str(rows))
        for args in ([], [SAVE]):
            assert "new-look-ahead" in repo.codes(*args, workers)
            assert f"looks ahead by {rows} rows" in repo.said("new-look-ahead")
            assert not repo.said("improved")
        assert repo.run(SAVE, "--tsb-ad-accept").ret == 0
        result = repo.run()
        assert result.ret == 0
        result.stdout.fnmatch_lines([f"the detector looks ahead by {rows} rows"])


def test_only_the_smallest_files_are_tried_and_not_if_unchanged(repo):
    repo.write(SOURCE.format("tsb_ad_floor(auc_roc=0.5)"))
    repo.run()
    calls = repo.calls()
    assert {rows for rows in calls if calls.count(rows) > 1} == {"550", "600"}
    repo.write(SOURCE.format("tsb_ad_baseline"))
    repo.run(SAVE)
    repo.calls()
    repo.run().stdout.fnmatch_lines(["the detector does not look ahead"])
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
