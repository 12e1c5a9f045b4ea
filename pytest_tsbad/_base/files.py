"""Claiming, naming and writing the files that a run produces."""

import hashlib
import re
import secrets
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import filelock

from pytest_tsbad._base.errors import TsbadError


def write_text(path: Path, text: str) -> None:
    with writing(path) as file:
        file.write(text.encode(errors="backslashreplace"))


@contextmanager
def writing(path: Path) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` once it is whole."""
    from rcf_core.atomic import replacing  # late: a run claims its outputs before it needs NumPy

    with naming_errors(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        with replacing(path) as file:
            yield file


@contextmanager
def claimed(path: Path, is_folder: bool = False) -> Iterator[None]:
    """Keep other runs from writing `path`, and learn before a long run that it can be written."""
    if path.is_dir() and not is_folder:
        raise TsbadError(f"cannot write {path}: it is a folder")
    folder = path if is_folder else path.parent
    with naming_errors(path):
        folder.mkdir(parents=True, exist_ok=True)
        # Not tempfile's, which on Windows tries for ever in a folder that it may not write to.
        probe = folder / f".{secrets.token_hex(8)}.tmp"
        probe.touch(exist_ok=False)
        user = probe.stat().st_uid
        probe.unlink()
        # In the temporary folder, so that no lock file ends up in a repository. Each user has
        # locks of their own, since they may not open each other's.
        name = f"pytest-tsbad-{_digest(f'{user}:{path.resolve()}', 32)}.lock"
        lock = filelock.FileLock(Path(tempfile.gettempdir(), name), timeout=0)
        try:
            lock.acquire()
        except filelock.Timeout:
            raise TsbadError(f"cannot write {path}: another run or option is writing it") from None
    try:
        yield
    finally:
        lock.release()


@contextmanager
def naming_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise TsbadError(f"cannot write {path}: {error.strerror or error}") from None


def file_name(test_id: str) -> str:
    """A test's id as a name that every file system takes, and that no other id shares."""
    name = test_id.replace("::", ".").replace(".py.", ".").strip(".")
    safe = re.sub(r"[^\w.=-]+", "_", name, flags=re.ASCII).strip("_")
    return name if safe == name and len(name) < 150 else f"{safe[:150]}-{_digest(test_id, 6)}"


def _digest(text: str, length: int) -> str:
    return hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()[:length]
