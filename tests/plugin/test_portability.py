"""What differs on Windows. These run everywhere, and `make test-windows` runs them under Wine."""

import io
import os
import signal
import sys
import threading
import time
from functools import partial
from pathlib import Path

import numpy as np
import psutil
import pytest

from pytest_tsbad import TsbadError
from pytest_tsbad._base.files import write_text
from pytest_tsbad._cli import main
from pytest_tsbad._runner.workers import in_workers
from pytest_tsbad.detectors import command

only_windows = pytest.mark.skipif(os.name != "nt", reason="for Windows")
ROWS = np.zeros((2, 1))
BASELINED = """
@pytest.mark.tsb_ad_baseline
def test_it(tsb_ad_m_series, tsb_ad):
    tsb_ad.evaluate(bad if breaks(tsb_ad_m_series) else good)
"""


def test_any_test_id_gets_files_of_its_own(repo):
    ids = ["a:b", "A:B", '*?"<>|', "..\\up", "x" * 300]
    repo.write(f"@pytest.mark.parametrize('odd', {ids})" + BASELINED.replace("ad):", "ad, odd):"))
    assert repo.run("--tsb-ad-save-baseline", "--tsb-ad-scores=scores").ret == 0
    for pattern in "*.baseline.json", "scores/*":
        names = {path.name.lower() for path in repo.path.glob(pattern)}
        assert len(names) == len(ids)
        assert not set('<>:"\\|?*') & set("".join(names))


def test_a_baseline_still_judges_once_git_has_changed_the_line_endings(repo, monkeypatch):
    repo.write(BASELINED)
    assert repo.run("--tsb-ad-save-baseline").ret == 0
    for path in *repo.path.glob("*.baseline.json"), *repo.corpus.iterdir():
        path.write_text(path.read_text(), newline="\r\n")
    repo.run().assert_outcomes(passed=7)
    monkeypatch.setenv("BREAK", "903")
    repo.run().assert_outcomes(passed=5, failed=2)


@only_windows
def test_a_baseline_may_be_on_another_drive(repo):
    repo.write(BASELINED.replace("baseline", "baseline(path='Q:/absent.json')"))
    result = repo.run()
    assert result.ret == pytest.ExitCode.TESTS_FAILED
    result.stdout.fnmatch_lines(["*Q:/absent.json*"])


def test_the_commands_expand_patterns_and_print_what_the_encoding_lacks(repo, monkeypatch):
    repo.add_file(7, "東京")
    for index in 1, 2:
        assert repo.run(f"--tsb-ad-shard={index}/2", f"--tsb-ad-json=shard-{index}.json").ret == 0
    monkeypatch.setattr("sys.stdout", io.TextIOWrapper(io.BytesIO(), "cp1252", write_through=True))
    assert main(["merge", "shard-*.json", "--markdown", "summary.md"]) == 0
    assert rb"\u6771\u4eac" in sys.stdout.buffer.getvalue()
    assert "東京" in Path("summary.md").read_text(encoding="utf-8")


def test_a_file_is_replaced_once_its_reader_lets_go(tmp_path):
    path = tmp_path / "report.md"
    path.write_text("old")
    closer = threading.Timer(0.2, path.open().close)
    closer.start()
    write_text(path, "new")
    closer.join()
    assert path.read_text() == "new"


@only_windows
def test_a_file_that_stays_open_is_named_and_kept(tmp_path):
    path = tmp_path / "report.md"
    path.write_text("old")
    with path.open(), pytest.raises(TsbadError, match=r"cannot write .*report\.md"):
        write_text(path, "new")
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_ctrl_c_is_heard_while_the_workers_are_busy():
    """Windows delivers it as this does: to another thread, which wakes no wait."""
    results = in_workers({"quick": int, "slow": partial(time.sleep, 600)}, 2)
    assert next(results) == ("quick", 0)
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Timer(0.2, signal.raise_signal, [signal.SIGINT]).start()
    started = time.monotonic()
    try:
        with pytest.raises(KeyboardInterrupt):
            next(results)
    finally:
        signal.signal(signal.SIGINT, previous)
    assert time.monotonic() - started < 300, "it waited for the slow task"


@only_windows
def test_a_batch_file_is_a_command(tmp_path):
    script = tmp_path / "my detector.bat"
    script.write_text("@echo 1.5 > %3\n@echo %TSB_AD_SEED% >> %3\n")
    assert command([script])(ROWS, ROWS).tolist() == [1.5, 2026]
    script.write_text("@echo why>&2\n@exit /b 3\n")
    with pytest.raises(TsbadError, match="exited with status 3\nIts stderr:\nwhy"):
        command([script])(ROWS, ROWS)


@only_windows
def test_the_time_limit_ends_what_a_batch_file_started(tmp_path):
    script = tmp_path / "slow.bat"
    code = "import os, time; print(os.getpid(), flush=True); time.sleep(600)"
    script.write_text(f'@"{sys.executable}" -c "{code}" > "{tmp_path / "pid"}"\n')
    with pytest.raises(TsbadError, match="stopped after 10 s"):
        command([script], timeout=10)(ROWS, ROWS)
    pid, deadline = int((tmp_path / "pid").read_text()), time.monotonic() + 60
    while psutil.pid_exists(pid):
        assert time.monotonic() < deadline
        time.sleep(0.05)
