"""A detector in any language, as a program that reads and writes files."""

from __future__ import annotations

import os
import shlex
import signal
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from pytest_tsbad._base.errors import TsbadError, require_number
from pytest_tsbad.corpus._write import csv_rows
from pytest_tsbad.detectors._cleanup import Workspace, end_process_tree
from pytest_tsbad.detectors._job import Job, Recipe, check_scores

if TYPE_CHECKING:
    from pytest_tsbad._base.series import Floats

STDERR_BYTES_SHOWN = 4000


@dataclass(frozen=True)
class Command(Recipe):
    argv: tuple[str, ...]
    timeout: float

    handles_stride = False

    def score(self, job: Job) -> Floats:
        job.refuse_stream("a command")
        with Workspace() as workspace:
            train, test, scores, stderr = (
                workspace.folder / name
                for name in ("train.csv", "test.csv", "scores.txt", "stderr")
            )
            _write_rows(train, job.train)
            _write_rows(test, job.test)
            try:
                self._execute([train, test, scores], job.seed, stderr, workspace)
                return check_scores(_read_scores(scores), len(job.test))
            except TsbadError as error:
                raise TsbadError(f"`{shlex.join(self.argv)}`: {error}{_tail(stderr)}") from None

    def _execute(self, files: list[Path], seed: int, stderr: Path, workspace: Workspace) -> None:
        with stderr.open("wb") as log:
            try:
                process = subprocess.Popen(
                    [*self.argv, *files],
                    stdin=subprocess.DEVNULL,
                    stderr=log,
                    env={**os.environ, "TSB_AD_SEED": str(seed)},
                    start_new_session=True,  # Windows ignores it
                )
            except OSError as error:
                raise TsbadError(f"could not be started: {error.strerror}") from None
        try:
            workspace.watch(process.pid)
            status = process.wait(self.timeout)
        except subprocess.TimeoutExpired:
            raise TsbadError(
                f"was stopped after {self.timeout:g} s. For more time, pass timeout="
            ) from None
        finally:
            end_process_tree(process.pid)
            process.wait()
        if status < 0:
            raise TsbadError(f"was ended by signal {-status} ({signal.strsignal(-status)})")
        if status > 0:
            raise TsbadError(f"exited with status {status}")


def _write_rows(path: Path, rows: Floats) -> None:
    with path.open("wb") as file:
        file.writelines(csv_rows(rows))


def _read_scores(path: Path) -> Floats:
    from pytest_tsbad.corpus._table import read_numbers  # late, since it imports pandas

    if not path.is_file():
        raise TsbadError("wrote no scores. They go in the file named by its last argument")
    return read_numbers(path)


def _tail(stderr: Path) -> str:
    with stderr.open("rb") as file:
        start = file.seek(max(0, stderr.stat().st_size - STDERR_BYTES_SHOWN))
        text = file.read().decode(errors="replace").rstrip()
    return f"\n{'The end of its' if start else 'Its'} stderr:\n{text}" if text else ""


def command(argv: Sequence[str | os.PathLike[str]], *, timeout: float = 600) -> Recipe:
    """Run `argv` with TRAIN.csv TEST.csv SCORES.txt for each file, for at most `timeout` seconds.

    The inputs are comma-separated numbers without a header. The program writes one score a line
    to SCORES.txt, and finds the seed in the variable TSB_AD_SEED. No shell is involved.
    """
    if (
        not isinstance(argv, list | tuple)
        or not argv
        or not all(isinstance(word, str | os.PathLike) for word in argv)
    ):
        raise TsbadError(
            f'argv must be a list of strings, such as ["java", "-jar", "my.jar"], got {argv!r}'
        )
    require_number("timeout", timeout, 0.001)
    return Command(tuple(map(os.fspath, argv)), timeout)
