"""A detector in any language, as a program that reads and writes files."""

from __future__ import annotations

import os
import shlex
import signal
import subprocess
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from pytest_tsbad._errors import TsbadError, require_number
from pytest_tsbad.detectors._job import Job, Recipe, check_scores

if TYPE_CHECKING:
    from pytest_tsbad._series import Floats

CELLS_PER_WRITE = 2**17
STDERR_BYTES_SHOWN = 4000


@dataclass(frozen=True)
class Command(Recipe):
    argv: tuple[str, ...]
    timeout: float

    def score(self, job: Job) -> Floats:
        job.refuse_stream("a command")
        with tempfile.TemporaryDirectory(prefix="tsbad-") as folder:
            train, test, scores, stderr = (
                Path(folder, name) for name in ("train.csv", "test.csv", "scores.txt", "stderr")
            )
            _write_rows(train, job.train)
            _write_rows(test, job.test)
            try:
                self._execute([train, test, scores], job.seed, stderr)
                return check_scores(_read_scores(scores), len(job.test))
            except TsbadError as error:
                raise TsbadError(f"`{shlex.join(self.argv)}`: {error}{_tail(stderr)}") from None

    def _execute(self, files: list[Path], seed: int, stderr: Path) -> None:
        with stderr.open("wb") as log:
            try:
                process = subprocess.Popen(
                    [*self.argv, *files],
                    stdin=subprocess.DEVNULL,
                    stderr=log,
                    env={**os.environ, "TSB_AD_SEED": str(seed)},
                    start_new_session=True,
                )
            except OSError as error:
                raise TsbadError(f"could not be started: {error.strerror}") from None
        try:
            status = process.wait(self.timeout)
        except subprocess.TimeoutExpired:
            raise TsbadError(
                f"was stopped after {self.timeout:g} s. For more time, pass timeout="
            ) from None
        finally:
            # The whole group, since the program is often a script that starts the real one.
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
        if status < 0:
            raise TsbadError(f"was ended by signal {-status} ({signal.strsignal(-status)})")
        if status > 0:
            raise TsbadError(f"exited with status {status}")


def _write_rows(path: Path, rows: Floats) -> None:
    step = max(1, CELLS_PER_WRITE // rows.shape[1])
    with path.open("w", encoding="ascii", newline="") as file:
        for start in range(0, len(rows), step):
            block = rows[start : start + step]
            # Formatting is the cost, and sensors repeat their values: format each one once.
            # Compared as bits, so that -0.0 stays.
            bits, which = np.unique(block.ravel().view(np.int64), return_inverse=True)
            texts = np.array([*map(repr, bits.view(np.float64).tolist())], dtype=object)
            cells = np.full((len(block), 2 * block.shape[1]), np.array(",", dtype=object))
            cells[:, ::2] = texts[which].reshape(block.shape)
            cells[:, -1] = "\n"
            file.write("".join(cells.ravel().tolist()))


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
    """Run `ARGV... TRAIN.csv TEST.csv SCORES.txt` for each file, for at most `timeout` seconds.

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
