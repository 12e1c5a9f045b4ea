"""The files that a run writes, for pytest's options and the commands' alike."""

import getpass
import hashlib
import re
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from typing import BinaryIO

import filelock

from pytest_tsbad._errors import TsbadError
from pytest_tsbad._results.file import dump_results
from pytest_tsbad._results.model import Results
from rcf_core.atomic import replacing


def write_outputs(results: Results, paths: Mapping[str, Path]) -> None:
    """`paths` is keyed as OUTPUTS is."""
    for kind, path in paths.items():
        render = dump_results if kind == "json" else import_module(f"{__package__}.{kind}").render
        write_text(path, render(results))


def write_text(path: Path, text: str) -> None:
    with writing(path) as file:
        file.write(text.encode(errors="backslashreplace"))


@contextmanager
def writing(path: Path) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` once it is whole."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with replacing(path) as file:
            yield file
    except OSError as error:
        raise TsbadError(f"cannot write {path}: {error.strerror or error}") from None


@contextmanager
def claimed(path: Path, is_folder: bool = False) -> Iterator[None]:
    """Keep other runs from writing `path`, and learn before a long run that it can be written."""
    if path.is_dir() and not is_folder:
        raise TsbadError(f"cannot write {path}: it is a folder")
    folder = path if is_folder else path.parent
    # In the temporary folder, so that no lock file ends up in a repository.
    key = _digest(f"{getpass.getuser()}:{path.resolve()}", 32)
    lock = filelock.FileLock(Path(tempfile.gettempdir(), f"pytest-tsbad-{key}.lock"), timeout=0)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
        lock.acquire()
    except filelock.Timeout:
        raise TsbadError(f"cannot write {path}: another run or option is writing it") from None
    except OSError as error:
        raise TsbadError(f"cannot write {path}: {error.strerror}") from None
    try:
        yield
    finally:
        lock.release()


def file_name(test_id: str) -> str:
    """A test's id as a name that every file system takes, and that no other id shares."""
    name = test_id.replace("::", ".").replace(".py.", ".").strip(".")
    safe = re.sub(r"[^\w.=-]+", "_", name, flags=re.ASCII).strip("_")
    return name if safe == name and len(name) < 150 else f"{safe[:150]}-{_digest(test_id, 6)}"


def _digest(text: str, length: int) -> str:
    return hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()[:length]
