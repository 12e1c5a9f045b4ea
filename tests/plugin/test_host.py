"""The plugin leaves alone the project, the tests and the plugins that it runs among."""

import json
import os
import random

import numpy as np
import pytest

from pytest_tsbad._base.seeds import globally_seeded, watching_generators
from pytest_tsbad._cli import main

SEEDING = """
import random

import numpy as np
import pytest

@pytest.fixture(scope="session", autouse=True)
def seeded():
    np.random.seed({0})
    random.seed({0})
"""
UNRELATED = """
import random

def test_draws():
    assert np.random.rand() == np.random.RandomState({0}).rand()
    assert random.random() == random.Random({0}).random()
"""
BASELINED = """
@pytest.mark.tsb_ad_baseline(seeds=2)
def test_it(tsb_ad_m_series, tsb_ad, tmp_path):
    tsb_ad.evaluate(bad if breaks(tsb_ad_m_series) else noisy)
"""


@pytest.mark.parametrize("module", ["test_before", "test_later"])
@pytest.mark.parametrize("seed", [0, 2026], ids=["its own", "the run's"])
def test_a_session_fixtures_seed_holds_for_other_tests(repo, module, seed):
    repo.write(BASELINED)
    repo.pytester.makeconftest(SEEDING.format(seed))
    repo.write(UNRELATED.format(seed), module)
    repo.pytest(repo.flag, "--tsb-ad-save-baseline").assert_outcomes(passed=8)


def test_watching_the_generators_changes_no_draw():
    with globally_seeded(5), watching_generators({}):
        assert np.random.rand(1000).tolist() == np.random.RandomState(5).rand(1000).tolist()
        assert random.getrandbits(64_000) == random.Random(5).getrandbits(64_000)


def test_a_wider_fixture_that_is_asked_for_by_name_gets_the_runs_seed(repo):
    repo.write("""
        @pytest.fixture(scope="module")
        def weights():
            return np.random.uniform(0.1, 1, 3)

        @pytest.mark.tsb_ad_baseline(seeds=2)
        def test_it(tsb_ad_m_series, tsb_ad, request):
            weights = request.getfixturevalue("weights")
            tsb_ad.evaluate(lambda train, test: good(train, test * weights[: test.shape[1]]))
    """)
    assert not repo.codes("--tsb-ad-save-baseline", "--tsb-ad-seed=7")
    for args in (["-n2"], ["-k", "Beta"]):
        assert repo.results(*args)["verdict"]["headline"].startswith("no score changed")


@pytest.mark.skipif((os.cpu_count() or 1) < 2, reason="needs two cores")
def test_numba_may_use_every_core_in_a_worker(repo, monkeypatch):
    pytest.importorskip("numba")
    for name in ("OMP", "OPENBLAS", "MKL", "NUMBA"):
        monkeypatch.delenv(f"{name}_NUM_THREADS", raising=False)
    repo.write("def test_it(tsb_ad_m_series):\n    import numba\n    numba.set_num_threads(2)")
    repo.run("-n2").assert_outcomes(passed=6)


def test_the_workers_share_only_the_cores_of_a_quota(repo, monkeypatch):
    """joblib takes the least of this variable, the affinity and the cgroup's quota."""
    for name in ("OMP", "OPENBLAS", "MKL"):
        monkeypatch.delenv(f"{name}_NUM_THREADS", raising=False)
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")
    repo.write("def test_it(tsb_ad_m_series): assert os.environ['OMP_NUM_THREADS'] == '1'")
    repo.run("-n1").assert_outcomes(passed=6)


@pytest.mark.parametrize("kind", ["json", "html", "markdown"])
def test_an_output_replaces_only_a_file_of_its_kind(repo, kind):
    others = {
        "test_b.py": "def test_b(): pass",
        "package.json": '{"format": 2, "tests": {}}',
        "index.html": "<!DOCTYPE html><title>Anomaly detection</title>",
        "README.md": "## Anomaly detection\n",
        "notes.md": "## Comparison\n\nOurs is better.",
    }
    for name, text in others.items():
        (repo.path / name).write_text(text)
        assert repo.run(f"--tsb-ad-{kind}", name).ret == pytest.ExitCode.USAGE_ERROR
        assert (repo.path / name).read_text() == text
    (repo.path / "out").touch()  # as mktemp leaves it
    assert repo.run(f"--tsb-ad-{kind}=out").ret == repo.run(f"--tsb-ad-{kind}=out").ret == 0


@pytest.mark.parametrize(
    "command",
    [
        "report a.json --html",
        "report a.json --markdown",
        "merge a.json --json",
        "run rcf_core:RandomCutForest --corpus corpus -j1 --csv",
        *(f"compare a.json b.json --{kind}" for kind in ("html", "markdown", "csv", "latex")),
        "compare a.json b.json c.json --diagram",
    ],
)
def test_so_does_a_commands(repo, command):
    for name in "abc":
        repo.run("--tsb-ad-shard=1/1", f"--tsb-ad-json={name}.json")
    (repo.path / "paper.pdf").write_text("%PDF of a paper")
    assert main([*command.split(), "paper.pdf"]) == 4
    assert (repo.path / "paper.pdf").read_text() == "%PDF of a paper"
    for suffix in ("pdf", "png", "svg") if "diagram" in command else ("out",):
        assert [main([*command.split(), f"new.{suffix}"]) for _ in range(2)] == [0, 0]


@pytest.mark.parametrize("resume", [[], ["--tsb-ad-resume"]], ids=["run", "resumed"])
def test_allure_records_what_failed(repo, monkeypatch, workers, resume):
    repo.write(BASELINED)
    assert not repo.codes("--tsb-ad-save-baseline")
    monkeypatch.setenv("PYTEST_ADDOPTS", os.environ["PYTEST_ADDOPTS"].replace("no:allure", "no:x"))
    monkeypatch.setenv("BREAK", "905")
    for args in ([], ["--alluredir=allure", workers, *resume]):
        assert repo.pytester.runpytest_subprocess(repo.flag, *args).ret == 1
    records = [json.loads(path.read_bytes()) for path in repo.path.glob("allure/*-result.json")]
    assert sorted(record["status"] for record in records) == ["failed"] * 2 + ["passed"] * 5
    failed = {one["name"]: one["statusDetails"] for one in records if one["status"] == "failed"}
    assert failed.keys() == {f"test_it[{repo.names[4]}]", "test_it[aggregate]"}
    assert all("got worse" in details["message"] for details in failed.values())


def test_a_conftests_hooks_cannot_skip_or_break_the_aggregate(repo, monkeypatch, workers):
    repo.pytester.makeconftest("""
        import pytest

        def pytest_runtest_setup(item):
            if "aggregate" in item.name:
                pytest.skip()

        def pytest_runtest_makereport(item, call):
            if call.when == "call":
                item.funcargs["tsb_ad"]
    """)
    monkeypatch.setenv("BREAK", "Beta")
    repo.run(workers).assert_outcomes(passed=6, failed=1)
