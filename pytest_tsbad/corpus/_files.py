"""Files in a folder or a zip behind one type, which of them are tables, and the limits on them."""

from __future__ import annotations

import bz2
import gzip
import io
import lzma
import os
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path, PurePosixPath
from typing import IO, Any, TextIO

from pytest_tsbad._base.errors import TsbadError

MAX_FILE_BYTES = 2 * 10**9
MAX_FILES = 100_000
MAX_UNPACKED_BYTES = 50 * 10**9
MAX_EXPANSION = 200  # of a zip or a compressed file that unpacks to over SMALL_ZIP_BYTES
SMALL_ZIP_BYTES = 100 * 10**6

# What zipfile raises for a damaged archive; RuntimeError is for a password or an unknown method.
ZIP_FAULTS = (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, UnicodeDecodeError)

_ENDING = re.compile(
    r"(?:\.(?P<text>[ct]sv|txt|out|dat))?(?:\.(?P<packed>gz|bz2|xz|zst|zip))?$"
    r"|\.(?P<binary>xlsx?|ods|pq|parquet(?:\.(?:gzip|snappy|zstd))?)$",
    re.IGNORECASE,
)
_NOTES = re.compile(r"(readme.*|licen[cs]e(-.*)?|notice)\.txt", re.IGNORECASE)


@dataclass(frozen=True)
class File:
    """A file that may hold a series. It prints as its path, for messages."""

    path: Path  # for a member of a zip, the zip
    size: int = 0
    member: str | None = None

    @classmethod
    def at(cls, path: Path) -> File:
        # A broken link is still listed, and fails when it is read.
        return cls(path, path.stat().st_size if path.exists() else 0)

    @cached_property
    def location(self) -> Path:
        """Its path, taking a zip for a folder."""
        return self.path.joinpath(*member_parts(self.member)) if self.member else self.path

    @cached_property
    def ending(self) -> str:
        """As `.csv` or `.csv.gz`, in lower case. Empty if it is no kind of table."""
        found = _ENDING.search(self.location.name)
        return found[0].lower() if found and (found["text"] or found["binary"]) else ""

    @property
    def stem(self) -> str:
        return self.location.name[: -len(self.ending)] if self.ending else self.location.stem

    @property
    def folder(self) -> str:
        return self.location.parent.name.removesuffix(".zip")

    @property
    def is_parquet(self) -> bool:
        return self.ending.startswith((".parquet", ".pq"))

    def __str__(self) -> str:
        return str(self.location)

    def check_size(self, size: int) -> None:
        """Called with its size before it is read as text, and as it is unpacked."""
        limit = min(MAX_FILE_BYTES, _unpacked_limit(self.size or size))
        if size > limit:
            raise TsbadError(f"{self}: {size:,} bytes is over the limit of {limit:,}")

    @contextmanager
    def open(self) -> Iterator[TextIO]:
        """Its text. Bytes that are not UTF-8 can spoil a column's name, but never a number."""
        self.check_size(self.size)
        unpack = _UNPACKERS.get(self.location.suffix.lower())
        with (
            self.open_bytes() as stream,
            io.TextIOWrapper(unpack(stream) if unpack else stream, "utf-8-sig", "replace") as text,
        ):
            yield text

    @contextmanager
    def open_bytes(self) -> Iterator[IO[bytes]]:
        try:
            with self._bytes() as stream:
                yield stream
        except OSError as error:
            raise TsbadError(f"{self}: cannot be read: {error.strerror or error}") from error
        except (*ZIP_FAULTS, lzma.LZMAError) as error:
            raise TsbadError(f"{self}: cannot be unpacked: {error}") from error

    def _bytes(self) -> IO[bytes]:
        if self.member is not None:
            archive = _shared_zip(self.path, self.path.stat().st_mtime_ns, os.getpid())
            if self.member not in archive.NameToInfo:
                raise OSError("it is no longer in the zip")
            return archive.open(self.member)
        if self.path.exists() and not self.path.is_file():
            raise OSError("it is not a regular file")  # opening a pipe would wait for ever
        return self.path.open("rb")


def _only_member(stream: IO[bytes]) -> IO[bytes]:
    archive = zipfile.ZipFile(stream)
    members = [m for m in archive.infolist() if not any(map(_is_litter, member_parts(m.filename)))]
    if len(members) != 1 or members[0].compress_type > zipfile.ZIP_DEFLATED:
        raise OSError("it is not a zip of one file, compressed with Deflate; unpack it")
    return archive.open(members[0])


_UNPACKERS: dict[str, Callable[[IO[bytes]], Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zip": _only_member,
}


def _unpacked_limit(size: int) -> int:
    return min(max(MAX_EXPANSION * size, SMALL_ZIP_BYTES), MAX_UNPACKED_BYTES)


@lru_cache(maxsize=4)
def _shared_zip(path: Path, modified: int, process: int) -> zipfile.ZipFile:
    """Reading the index anew for each member would take time in the square of their number."""
    return zipfile.ZipFile(path)


def member_parts(member: str) -> tuple[str, ...]:
    """The folders and name of a zip's member. Some Windows tools write backslashes."""
    return PurePosixPath(member.replace("\\", "/").lstrip("/")).parts


def is_zip(path: Path) -> bool:
    return path.suffix.lower() == ".zip" and not path.is_dir()


def absolute(path: str | os.PathLike[str], root: Path = Path()) -> Path:
    """Series load later, when a test may have changed the working directory."""
    path = root / Path(path).expanduser()
    return path.resolve() if ".." in path.parts else path.absolute()


def table_files(files: list[File], also: str = "") -> list[File]:
    """The files that may be a series: `.out` and `.dat` only if `also` says so.

    One in a form that cannot be read is kept, to fail aloud, unless it is a plain file's copy.
    """
    others = tuple({".out", ".dat"} - {also})
    named = [file for file in files if file.ending and not file.ending.startswith(others)]
    named = [file for file in named if not _NOTES.fullmatch(file.location.name)]
    plain = {file for file in named if file.ending in (".csv", ".tsv", ".txt", ".out")}
    places = {(file.location.parent, file.stem) for file in plain}
    return [f for f in named if f in plain or (f.location.parent, f.stem) not in places]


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
    limit = _unpacked_limit(path.stat().st_size)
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
