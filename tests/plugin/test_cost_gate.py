"""`max_slowdown` and `max_memory`, in a real run."""

import os

import pytest

COSTLY = """
import threading, time

loaded = []

def costly(train, test):
    note(len(test), any(thread.name == "tsbad-cost" for thread in threading.enumerate()))
    seconds = float(os.environ.get("SECONDS_OF_WORK", 0.02))
    if not loaded:
        loaded.append(np.ones(int(os.environ.get("LOADING_MIB", 0)) * 2**17))
        seconds += float(os.environ.get("LOADING_SECONDS", 0))
    assert len(test) >= int(os.environ.get("FEWEST_ROWS", 0))
    largest = len(test) == 700
    held = np.ones((20 + largest * int(os.environ.get("MIB", 0))) * 2**17)
    end = time.process_time() + seconds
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
    ("bound", "variable", "value"),
    [("max_slowdown=3", "SECONDS_OF_WORK", "0.25"), ("max_memory=2", "MIB", "400")],
)
def test_a_costlier_detector_fails_its_bound(repo, monkeypatch, bound, variable, value, workers):
    repo.write(COSTLY.format(bound))
    assert not repo.codes(SAVE, workers)
    assert not repo.codes(workers)
    monkeypatch.setenv(variable, value)
    assert repo.codes(workers) == {"over-budget"}
    assert f"which is over {bound}" in repo.said("over-budget")
    assert repo.codes(SAVE) == {"over-budget", "not-saved"}
    assert not repo.codes("--tsb-ad-accept")
    assert not repo.codes()


def test_without_a_bound_nothing_is_metered_or_warmed_up(repo):
    repo.write(COSTLY.format(""))
    repo.run(SAVE)
    repo.calls()
    assert not repo.codes()
    assert repo.calls() == [f"{rows} False" for rows in (550, 600, 650, 700)]
    repo.write(COSTLY.format("max_memory=2"))
    assert repo.codes() == {"no-cost"}
    assert repo.calls() == ["500 False"] * 4 + [f"{rows} True" for rows in (550, 600, 650, 700)]
    assert not repo.codes(SAVE)
    assert not repo.codes()


@pytest.mark.parametrize("fewest_rows", ["0", "550"], ids=["small call", "full call"])
def test_loading_the_detector_is_no_cost(repo, monkeypatch, fewest_rows):
    repo.write(COSTLY.format("max_slowdown=3, max_memory=2"))
    assert not repo.codes(SAVE)
    for name, value in {"LOADING_SECONDS": "1", "LOADING_MIB": "200"}.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setenv("FEWEST_ROWS", fewest_rows)
    assert not repo.codes()


def test_the_warm_up_teaches_the_measured_detector_nothing(repo):
    repo.write("""
        @pytest.mark.tsb_ad_baseline(seeds=1, max_memory=2)
        def test_it(tsb_ad_m_series, tsb_ad):
            calls = []

            def remembers(train, test):
                calls.append(test)
                return good(train, test) if len(calls) == 1 else bad(train, test)

            tsb_ad.evaluate(remembers)
    """)
    assert repo.results(SAVE)["aggregate"]["auc_roc"] > 0.9


def test_a_resumed_run_hides_no_slowdown(repo, monkeypatch):
    repo.write(COSTLY.format("max_slowdown=3"))
    assert not repo.codes(SAVE)
    assert not repo.codes("--tsb-ad-resume")
    assert repo.said("resumed")
    monkeypatch.setenv("SECONDS_OF_WORK", "0.25")
    assert repo.codes("--tsb-ad-resume") == {"over-budget"}


def test_under_coverage_time_is_neither_judged_nor_stored(repo, monkeypatch):
    def covered(*args):
        options = (repo.flag, "--cov=.", "--tsb-ad-json=out.json", *args)
        return repo.pytester.runpytest_subprocess(*options).ret

    monkeypatch.setenv(
        "PYTEST_ADDOPTS", os.environ["PYTEST_ADDOPTS"].replace("no:pytest_cov", "no:x")
    )
    repo.write(COSTLY.format("max_slowdown=2, max_memory=2"))
    assert covered(SAVE) == 0
    assert repo.codes() == {"no-cost"}
    assert not repo.codes(SAVE)
    monkeypatch.setenv("SECONDS_OF_WORK", "0.2")
    assert covered() == covered(SAVE) == 0
    assert repo.said("time-not-judged")
    assert repo.codes("--tsb-ad-resume") == {"over-budget"}
    monkeypatch.setenv("MIB", "100")
    assert covered() == 1


def test_a_bound_on_recorded_scores_is_refused(repo):
    record = "record(np.arange(len(tsb_ad_m_series.labels) - 200))"
    repo.write(COSTLY.format("max_slowdown=2").replace("evaluate(costly)", record))
    assert repo.codes(SAVE) == {"no-cost", "not-saved"}
