"""Timing whole processes, as a user would start them."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

PROJECT = Path(__file__).resolve().parent.parent
# With cached bytecode, as is usual, and with the benchmarks' modules at hand.
ENVIRONMENT = os.environ | {
    "PYTHONDONTWRITEBYTECODE": "",
    "PYTHONPATH": str(PROJECT / "benchmarks"),
}
ENVIRONMENT["no_proxy"] = "127.0.0.1"
TSBAD = Path(sys.executable).with_name("tsbad")


class Timing(NamedTuple):
    seconds: float
    megabytes: float  # the peak resident memory of the largest process, at least its parent's
    output: str


def timed(command, cwd=PROJECT, exit_code=0):
    with tempfile.TemporaryFile("w+") as output:
        started = time.perf_counter()
        process = subprocess.Popen(command, cwd=cwd, stdout=output, stderr=output, env=ENVIRONMENT)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - started
        process.returncode = os.waitstatus_to_exitcode(status)
        output.seek(0)
        printed = output.read()
    if process.returncode != exit_code:
        sys.exit(f"{command} failed:\n{printed[-3000:]}")
    return Timing(seconds, usage.ru_maxrss * 1024 / 1e6, printed)


def pytest_command(corpus, *args):
    return [sys.executable, "-m", "pytest", f"--tsb-ad-m-path={corpus}", "-m", "slow", "-n2", *args]


def main_job(corpus, *args):
    return pytest_command(corpus, "-k", "test_aggregate_auc_above_floor", *args)
