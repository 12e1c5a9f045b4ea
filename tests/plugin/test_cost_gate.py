"""`max_slowdown` and `max_memory`, in a real run."""

import pytest

COSTLY = """
import time

def costly(train, test):
    held = np.ones(int(os.environ.get("MIB", 20)) * 2**17)
    end = time.process_time() + float(os.environ.get("SECONDS_OF_WORK", 0.02))
    while time.process_time() < end:
        pass
    return good(train, test)

@pytest.mark.tsb_ad_baseline(seeds=1, {})
@pytest.mark.tsb_ad(max_dim=2)
def test_it(tsb_ad_m_series, tsb_ad):
    tsb_ad.evaluate(costly)
"""
SAVE = "--tsb-ad-save-baseline"


@pytest.mark.parametrize(
    ("bound", "variable", "value", "remark"),
    [
        ("max_slowdown=3", "SECONDS_OF_WORK", "0.25", "much slower"),
        ("max_memory=2", "MIB", "80", "much more memory"),
    ],
)
def test_a_costlier_detector_fails_its_bound_and_gets_a_remark_without_one(
    repo, monkeypatch, bound, variable, value, remark
):
    repo.write(COSTLY.format(bound))
    assert repo.run(SAVE).ret == 0
    assert repo.run().ret == 0
    monkeypatch.setenv(variable, value)
    result = repo.run()
    result.assert_outcomes(passed=4, failed=1)
    result.stdout.fnmatch_lines([f"*{remark}*which is over {bound}", "*--tsb-ad-accept"])
    repo.write(COSTLY.format(""))
    result = repo.run()
    assert result.ret == 0
    result.stdout.fnmatch_lines([f"*{remark}*"])


def test_a_bound_on_recorded_scores_is_refused(repo):
    record = "record(np.arange(len(tsb_ad_m_series.labels) - 200))"
    repo.write(COSTLY.format("max_slowdown=2").replace("evaluate(costly)", record))
    result = repo.run(SAVE)
    assert result.ret == 1
    result.stdout.fnmatch_lines(["*tsb_ad.evaluate() measures it*"])
