"""Real xdist workers, other plugins, and runs that are cut short."""

import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from xml.etree import ElementTree

import pytest

TWO_TESTS = """
@pytest.mark.xdist_group("one")
@pytest.mark.tsb_ad_floor(auc_roc=0.8)
def test_it(tsb_ad_m_series, tsb_ad):
    tsb_ad.evaluate(noisy)

@pytest.mark.tsb_ad_floor(auc_roc=0.8)
def test_broken(tsb_ad_m_series, tsb_ad):
    tsb_ad.evaluate(bad)
"""


def observed(repo, *args):
    """The exit code, the JUnit outcomes and the results, less the timings and the machine."""
    code = repo.pytest("-m", "slow", "--junitxml=out.xml", "--tsb-ad-json=out.json", *args).ret
    cases = {
        case.get("name").removesuffix("@one"): [(part.tag, part.text) for part in case]
        for case in ElementTree.parse(repo.path / "out.xml").iter("testcase")
    }
    results = repo.read("out.json")
    del results["stamp"], results["corpus_options"]  # they are the worker's
    for test in results["tests"].values():
        for file in test["files"].values():
            del file["seconds"]
    return code, cases, results


@pytest.mark.parametrize("mode", ["load", "worksteal", "loadfile", "loadgroup"])
def test_every_scheduler_gives_what_one_process_does(repo, mode):
    repo.write(TWO_TESTS)
    code, cases, results = observed(repo, repo.flag)
    assert (code, len(cases)) == (1, 14)
    assert [name for name, parts in cases.items() if parts] == ["test_broken[aggregate]"]
    assert observed(repo, repo.flag, "-n2", f"--dist={mode}") == (code, cases, results)


def test_a_socket_worker_that_shares_no_folder(repo, tmp_path):
    repo.write(TWO_TESTS)
    expected = observed(repo, repo.flag)
    remote = tmp_path / "remote"
    shutil.copytree(repo.path, remote)
    shutil.rmtree(repo.corpus)  # only the worker has it
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    command = [sys.executable, "-u", "-m", "execnet.script.socketserver", address]
    with subprocess.Popen(command, cwd=remote, stdout=subprocess.PIPE, text=True) as server:
        try:
            assert any("Entering Accept loop" in line for line in server.stdout)
            tx = f"--tx=socket={address}//chdir={remote}"
            assert observed(repo, "--tsb-ad-m-path=corpus", "--dist=load", tx) == expected
        finally:
            server.kill()


@pytest.mark.parametrize("restarts", [0, 4])
def test_a_killed_worker_fails_the_aggregate_by_name(repo, restarts):
    repo.write("""
        @pytest.mark.tsb_ad_floor(auc_roc=0.1)
        def test_it(tsb_ad_m_series, tsb_ad):
            tsb_ad.evaluate(good)
            if "906" in tsb_ad_m_series.name:
                os.kill(os.getpid(), 9)
    """)
    result = repo.run("-n2", f"--max-worker-restart={restarts}")
    assert result.ret == 1
    result.stdout.fnmatch_lines([f"  {repo.names[5]}: it crashed its worker", "FAILED *aggregate*"])


def test_exitfirst_under_xdist_is_red(repo):
    (repo.corpus / f"{repo.names[5]}.csv").write_text("a,b\n" * 9999)
    result = repo.run("-n2", "-x")
    assert result.ret != 0
    assert result.parseoutcomes()["failed"] == 1


def test_running_each_file_on_every_worker_is_refused(repo):
    assert repo.run("--dist=each", "--tx=2*popen").ret == pytest.ExitCode.USAGE_ERROR


def test_workers_start_on_the_largest_files_and_few_threads(repo, monkeypatch):
    for name in ("OMP", "OPENBLAS", "MKL", "NUMBA"):
        monkeypatch.delenv(f"{name}_NUM_THREADS", raising=False)
    repo.write("""
        import joblib

        def test_it(tsb_ad_m_series, request):
            order = [item.name[8:11] for item in request.session.items]
            assert order == ["906", "903", "905", "904", "902", "901"]
            assert int(os.environ["OMP_NUM_THREADS"]) == max(1, joblib.cpu_count() // 2)
    """)
    repo.run("-n2").assert_outcomes(passed=6)
    assert "OMP_NUM_THREADS" not in os.environ


def test_beside_coverage_random_order_timeouts_and_reruns(repo, monkeypatch):
    monkeypatch.delenv("PYTEST_ADDOPTS")
    source = """
        @pytest.mark.tsb_ad_floor(auc_roc=0.8)
        def test_it(tsb_ad_m_series, tsb_ad, request):
            tsb_ad.evaluate(noisy)
            assert getattr(request.node, "execution_count", 2) == 2
    """
    repo.write(source)
    expected = repo.results("-p", "no:rerunfailures", "-p", "no:randomly")["aggregate"]
    others = ["--cov=.", "--randomly-seed=1", "--timeout=60", "--reruns=1", "-n2"]
    result = repo.pytester.runpytest_subprocess(repo.flag, "--tsb-ad-json=out.json", *others)
    assert result.parseoutcomes().items() >= {"passed": 7, "rerun": 6}.items()
    assert repo.read("out.json")["tests"]["test_det.py::test_it"]["aggregate"] == expected


@pytest.mark.skipif(os.name == "nt", reason="sends POSIX signals")
def test_a_second_run_on_one_output_is_refused_and_ctrl_c_leaves_a_failed_one(repo, workers):
    repo.write("""
        import pathlib, time

        @pytest.mark.tsb_ad_floor(auc_roc=0.8)
        def test_it(tsb_ad_m_series, tsb_ad):
            if os.environ.get("WAIT") and "901" in tsb_ad_m_series.name:
                pathlib.Path("waiting").touch()
                time.sleep(60)
            tsb_ad.evaluate(good)
    """)
    repo.results()
    command = [sys.executable, "-m", "pytest", repo.flag, "--tsb-ad-json=out.json", workers]
    with subprocess.Popen(
        command,
        env=os.environ | {"WAIT": "1"},
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # CI may ignore it
    ) as first:
        try:
            while first.poll() is None and not (repo.path / "waiting").exists():
                time.sleep(0.05)
            second = repo.run("--tsb-ad-json=out.json")
        finally:
            os.killpg(first.pid, signal.SIGINT)
    assert second.ret == pytest.ExitCode.USAGE_ERROR
    second.stderr.fnmatch_lines(["*out.json: another run*is writing it"])
    assert first.returncode == pytest.ExitCode.INTERRUPTED
    assert repo.read("out.json")["status"] == "failed"


@pytest.mark.skipif(os.name == "nt", reason="sets a POSIX limit")
def test_a_full_disk_fails_the_run_and_leaves_no_results(repo):
    repo.results()
    # A limit on file size makes a write fail half-way, as a full disk does.
    repo.pytester.makeconftest("""
        import resource

        resource.setrlimit(resource.RLIMIT_FSIZE, (8000, 8000))
    """)
    result = repo.pytester.runpytest_subprocess(repo.flag, "--tsb-ad-json=out.json")
    result.assert_outcomes(passed=7, failed=1)
    result.stdout.fnmatch_lines(["cannot write *out.json: File too large"])
    assert not (repo.path / "out.json").exists()
    assert not list(repo.path.glob(".*.tmp"))
