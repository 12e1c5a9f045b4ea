import os
import subprocess
import sys
import time

import numpy as np
import psutil
import pytest

from pytest_tsbad._base.errors import TsbadError
from pytest_tsbad.detectors import Job, command, run

ROWS = np.zeros((2, 1))


def shell(script, *words, **options):
    """The script finds the words from $0 on, and then the three files."""
    if os.name == "nt":
        pytest.skip(
            "needs a POSIX shell. tests/plugin/test_portability.py has commands for Windows"
        )
    return command(["sh", "-c", script, *(words or ["sh"])], **options)


def test_the_inputs_read_back_bit_for_bit(tmp_path):
    rng = np.random.default_rng(0)
    train = rng.normal(size=(50_000, 3)).round(2)  # more than one block
    train[:3] = [[0.0, -0.0, 5e-324], [1.7976931348623157e308, 0.1 + 0.2, 1e-7], [1e16, 1, -1]]
    test = rng.normal(size=(2, 3))
    shell('cp "$1" "$2" "$0"; printf "1\\n2\\n" > "$3"', tmp_path)(train, test)
    for name, rows in ("train.csv", train), ("test.csv", test):
        assert np.loadtxt(tmp_path / name, delimiter=",").tobytes() == rows.tobytes()


def test_the_seed_is_passed_on_and_no_shell_reads_the_arguments():
    script = """
import os, sys
with open(sys.argv[-1], "w") as scores:
    print(os.environ["TSB_AD_SEED"], len(sys.argv[1]), sep="\\n", file=scores)
"""
    detector = command([sys.executable, "-c", script, "$HOME; a *"])
    assert run(detector, Job(ROWS, ROWS, 77)).tolist() == [77, 10]
    assert run(detector, Job(ROWS, ROWS, 2**32 - 1))[0] == 4_294_967_295  # as the manual says


@pytest.mark.parametrize(
    "text", [b"1.5\n-2", b"\xef\xbb\xbf1.5\r\n-2\r\n", b"\n 1.5 \n\n-2.0E+00\n\n", b"1.5\r-2\r"]
)
def test_scores_as_other_languages_write_them(text, tmp_path):
    (tmp_path / "scores").write_bytes(text)
    assert shell('cp "$0" "$3"', tmp_path / "scores")(ROWS, ROWS).tolist() == [1.5, -2]


@pytest.mark.parametrize(
    ("script", "cause"),
    [
        ('printf "1\\n2\\n" > "$3"; exit 3', "exited with status 3"),
        ("kill -TERM $$", "ended by signal 15"),
        ("true", "wrote no scores"),
        ('echo 1 > "$3"', "2 test rows, got 1"),
        ('printf "1\\nNaN\\n" > "$3"', "row 2: the number is missing or NaN"),
        ('printf "1\\noops\\n" > "$3"', "row 2: .*'oops'"),
        ('printf "\\n2\\n" > "$3"', "2 test rows, got 1"),
        ('printf "1\\n2,5\\n" > "$3"', "row 2: expected 1 cells, found 2"),
    ],
)
def test_a_failure_has_its_cause_and_stderr(script, cause):
    with pytest.raises(TsbadError, match=f"(?s){cause}.*Its stderr:\nwhy$"):
        shell(f"echo why >&2; {script}")(ROWS, ROWS)


def test_only_the_end_of_a_long_stderr_is_shown():
    with pytest.raises(TsbadError, match=r"(?s)The end of its stderr.*100000$") as caught:
        shell("seq 100000 >&2; exit 1")(ROWS, ROWS)
    assert len(str(caught.value)) < 5000


def test_the_time_limit_ends_the_programs_children_too(tmp_path):
    log = tmp_path / "log"
    script = '(for i in $(seq 500); do echo >> "$0"; sleep 0.01; done) & wait'
    with pytest.raises(TsbadError, match=r"stopped after 0\.5 s"):
        shell(script, log, timeout=0.5)(ROWS, ROWS)
    time.sleep(0.05)
    size = log.stat().st_size
    time.sleep(0.2)
    assert log.stat().st_size == size


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@pytest.mark.parametrize("how", ["terminate", "kill"])
def test_a_run_that_is_killed_leaves_nothing_behind(how, tmp_path):
    program = """
import pathlib, subprocess, sys
sleep = [sys.executable, "-c", "import time; time.sleep(300)"]
child = subprocess.Popen(sleep, start_new_session=True)
pathlib.Path("started").touch()
child.wait()
"""
    script = """
import sys
from pytest_tsbad.detectors import command
command([sys.executable, "-c", sys.argv[1]])([[0]], [[0]])
"""
    temporary = tmp_path / "temporary"
    temporary.mkdir()
    env = {**os.environ, "TMPDIR": str(temporary)}
    with subprocess.Popen([sys.executable, "-c", script, program], cwd=tmp_path, env=env) as ours:
        wait_until((tmp_path / "started").exists)
        started = psutil.Process(ours.pid).children(recursive=True)
        assert len(started) >= 2
        assert list(temporary.glob("*/train.csv"))
        getattr(ours, how)()
    wait_until(lambda: all(map(has_ended, started)))
    assert not list(temporary.iterdir())


def test_a_run_that_ends_well_leaves_nothing_behind(tmp_path):
    before = psutil.Process().children()
    script = 'sleep 300 & echo "$! $(dirname "$1")" > "$0"; printf "1\\n2\\n" > "$3"'
    shell(script, tmp_path / "log")(ROWS, ROWS)
    pid, folder = (tmp_path / "log").read_text().split()
    wait_until(lambda: not psutil.pid_exists(int(pid)) or has_ended(psutil.Process(int(pid))))
    assert not os.path.lexists(folder)
    assert psutil.Process().children() == before


def test_refusals(tmp_path):
    for argv in "java -jar my.jar", [], ["sleep", 1]:
        with pytest.raises(TsbadError, match="list of strings"):
            command(argv)
    with pytest.raises(TsbadError, match="timeout=0"):
        command(["true"], timeout=0)
    missing = "(File not found|The system cannot find)" if os.name == "nt" else "No such file"
    with pytest.raises(TsbadError, match=f"could not be started: {missing}"):
        command([tmp_path / "missing"])(ROWS, ROWS)
    with pytest.raises(TsbadError, match='Use fit_on="train"'):
        run(command(["true"]), Job(ROWS, ROWS, 0, "stream"))
