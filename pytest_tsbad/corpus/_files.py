"""Files in a folder, in a zip or in memory, behind one type; and the limits on them."""

from __future__ import annotations

import io
import os
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from pathlib import Path, PurePosixPath
from typing import IO, TextIO

from pytest_tsbad._errors import TsbadError

MAX_FILE_BYTES = 2 * 10**9
MAX_FILES = 100_000
MAX_UNPACKED_BYTES = 50 * 10**9
MAX_EXPANSION = 200  # of a whole zip, once it unpacks to more than SMALL_ZIP_BYTES
SMALL_ZIP_BYTES = 100 * 10**6

# What zipfile raises for a damaged archive; RuntimeError is for a password or an unknown method.
ZIP_FAULTS = (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, UnicodeDecodeError)


@dataclass(frozen=True)
class File:
    """A file that may hold a series. It prints as its path, for messages."""

    path: Path  # for a member of a zip, the zip
    size: int = 0
    member: str | None = None
    content: bytes | None = field(default=None, repr=False)  # for a generated file

    @classmethod
    def at(cls, path: Path) -> File:
        # A broken link is still listed, and fails when it is read.
        return cls(path, path.stat().st_size if path.exists() else 0)

    @cached_property
    def location(self) -> Path:
        """Its path, taking a zip for a folder."""
        return self.path.joinpath(*member_parts(self.member)) if self.member else self.path

    def __str__(self) -> str:
        return str(self.location)

    @contextmanager
    def open(self) -> Iterator[TextIO]:
        """Its text. Bytes that are not UTF-8 can spoil a column's name, but never a number."""
        if self.size > MAX_FILE_BYTES:
            raise TsbadError(f"{self}: {self.size:,} bytes is over the limit of {MAX_FILE_BYTES:,}")
        try:
            with io.TextIOWrapper(self._bytes(), encoding="utf-8-sig", errors="replace") as text:
                yield text
        except OSError as error:
            raise TsbadError(f"{self}: cannot be read: {error.strerror or error}") from error
        except ZIP_FAULTS as error:
            raise TsbadError(f"{self}: cannot be unpacked: {error}") from error

    def _bytes(self) -> IO[bytes]:
        if self.content is not None:
            return io.BytesIO(self.content)
        if self.member is not None:
            archive = _shared_zip(self.path, self.path.stat().st_mtime_ns, os.getpid())
            if self.member not in archive.NameToInfo:
                raise OSError("it is no longer in the zip")
            return archive.open(self.member)
        if self.path.exists() and not self.path.is_file():
            raise OSError("it is not a regular file")  # opening a pipe would wait for ever
        return self.path.open("rb")


@lru_cache(maxsize=4)
def _shared_zip(path: Path, modified: int, process: int) -> zipfile.ZipFile:
    """Reading the index anew for each member would take time in the square of their number."""
    return zipfile.ZipFile(path)


def member_parts(member: str) -> tuple[str, ...]:
    """The folders and name of a zip's member. Some Windows tools write backslashes."""
    return PurePosixPath(member.replace("\\", "/").lstrip("/")).parts


def is_zip(path: Path) -> bool:
    return path.suffix.lower() == ".zip" and not path.is_dir()


def list_files(path: Path) -> list[File]:
    """Every file in a folder or zip, at any depth, less litter. A plain file lists itself."""
    if not path.exists():
        raise TsbadError(f"{path} does not exist")
    if is_zip(path):
        return _list_zip(path)
    if not path.is_dir():
        return [File.at(path)]
    files: list[File] = []
    try:
        for file in _walk(path, ()):
            files.append(file)
            _check_count(path, len(files))
    except OSError as error:
        raise TsbadError(f"{error.filename} cannot be listed: {error.strerror}") from error
    return files


def _is_litter(name: str) -> bool:
    return name == "__MACOSX" or (name.startswith((".", "~$")) and name != "..")


def _walk(folder: Path, above: tuple[Path, ...]) -> Iterator[File]:
    real = folder.resolve()
    if real in above:  # a link back to a folder that is being listed
        return
    for path in folder.iterdir():
        if _is_litter(path.name):
            continue
        if path.is_dir():
            yield from _walk(path, (*above, real))
        else:
            yield File.at(path)


def _check_count(path: Path, count: int) -> None:
    if count > MAX_FILES:
        raise TsbadError(f"{path} holds more than the limit of {MAX_FILES:,} files")


def _list_zip(path: Path) -> list[File]:
    try:
        with zipfile.ZipFile(path) as archive:
            members = archive.infolist()
    except OSError as error:
        raise TsbadError(f"{path} cannot be read: {error.strerror or error}") from error
    except ZIP_FAULTS as error:
        raise TsbadError(
            f"{path} is cut off, damaged or not a zip ({error}); download it again"
        ) from error
    _check_count(path, len(members))
    # zipfile stops at a member's declared size, but only these methods unpack in bounded steps.
    if any(m.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for m in members):
        raise TsbadError(f"{path} is not compressed with Deflate; unpack it and give the folder")
    unpacked = sum(member.file_size for member in members)
    limit = min(max(MAX_EXPANSION * path.stat().st_size, SMALL_ZIP_BYTES), MAX_UNPACKED_BYTES)
    if unpacked > limit:
        raise TsbadError(
            f"{path} would unpack to {unpacked:,} bytes, over the limit of {limit:,} "
            "for a zip of its size"
        )
    return [
        File(path, member.file_size, member.filename)
        for member in members
        if not member.filename.endswith(("/", "\\"))
        and not any(map(_is_litter, member_parts(member.filename)))
    ]
