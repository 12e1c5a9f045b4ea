"""Downloading a corpus. All the work is done in a hidden folder, which is renamed at the end."""

from __future__ import annotations

import shutil
import tempfile
import zipfile
from pathlib import Path
from typing import BinaryIO

import pooch

from pytest_tsbad._errors import TsbadError
from pytest_tsbad.corpus._files import ZIP_FAULTS, member_parts
from pytest_tsbad.corpus._kinds import Kind, kind_named
from pytest_tsbad.corpus._listing import locate, open_corpus

MAX_DOWNLOAD_BYTES = 10 * 10**9
SPARE_DISK_BYTES = 200 * 10**6
RETRIES = 3
TIMEOUT_SECONDS = 60  # of silence from the server


class _Hopeless(Exception):
    """A fault that another try would not mend. pooch retries every ValueError, so this is none."""


def fetch_corpus(
    kind: Kind, target: Path, *, url: str | None = None, sha256: str | None = None
) -> None:
    """Download `kind` and unpack its series as the new folder `target`."""
    url = url or kind.url
    if not url.lower().startswith(("http://", "https://")):
        raise TsbadError(f"{url} is not an http(s) URL; a zip on disk works as {kind.option}=ZIP")
    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".fetch-", dir=target.parent) as work:
        archive = Path(work, f"{kind.title}.zip")
        try:
            _download(url, sha256 or kind.sha256, archive)
            unpacked = _unpack(kind, archive, Path(work, "unpacked"))
        except (_Hopeless, TsbadError) as error:
            raise TsbadError(
                f"could not fetch {kind.title}: {str(error).replace(str(archive), url)}. "
                f"Try again later, give a mirror as --url, or get the zip another way and "
                f"use it as it is, with {kind.option}=ZIP"
            ) from error
        unpacked.rename(target)


def _download(url: str, sha256: str | None, archive: Path) -> None:
    source = pooch.create(
        archive.parent,
        base_url="",
        registry={archive.name: sha256},
        urls={archive.name: url},
        retry_if_failed=RETRIES,
    )
    pooch.get_logger().setLevel("WARNING")  # its notes name the hidden folder
    try:
        source.fetch(archive.name, downloader=_get)
    except OSError as error:  # which every error of requests is
        raise TsbadError(f"{url} failed: {error}") from error
    except ValueError as error:
        raise TsbadError(
            f"{str(error).partition('. ')[0]}. If you trust {url}, pass that hash as --sha256"
        ) from error


def _get(url: str, path: str, source: object) -> None:
    """One try at the download, in the form that pooch calls."""
    download = pooch.HTTPDownloader(progressbar=True, chunk_size=2**18, timeout=TIMEOUT_SECONDS)
    try:
        with Path(path).open("wb") as file:
            download(url, _Capped(file, min(MAX_DOWNLOAD_BYTES, _room(Path(path)))), source)
    except OSError as error:
        status = getattr(getattr(error, "response", None), "status_code", None)
        if status in (401, 403, 404, 410):
            raise _Hopeless(f"{url} answered {status}") from error
        raise


class _Capped:
    """A file that takes only so many bytes, whatever length the server declared."""

    def __init__(self, file: BinaryIO, limit: int) -> None:
        self.file, self.limit, self.flush = file, limit, file.flush

    def write(self, chunk: bytes) -> None:
        if self.file.tell() + len(chunk) > self.limit:
            raise _Hopeless(f"the download is over the {self.limit:,} bytes there is room for")
        self.file.write(chunk)


def _room(path: Path) -> int:
    return max(shutil.disk_usage(path.parent).free - SPARE_DISK_BYTES, 0)


def _unpack(kind: Kind, archive: Path, folder: Path) -> Path:
    """Unpack only the series and their labels, and return the folder that holds them."""
    files, windows = locate(kind, archive)  # which applies the limits on a zip's expansion
    members = {file.member: file.size for file in (*files, windows) if file and file.member}
    for member in members:
        if ".." in member_parts(member) or member.startswith(("/", "\\")):
            raise TsbadError(f"the zip's member {member!r} points outside its folder")
    size, room = sum(members.values()), _room(archive)
    if size > room:
        raise TsbadError(f"it unpacks to {size:,} bytes, and the disk has room for {room:,}")
    try:
        with zipfile.ZipFile(archive) as source:
            source.extractall(folder, members)
    except ZIP_FAULTS as error:
        raise TsbadError(f"{archive} is damaged ({error})") from error
    top, *others = folder.iterdir()
    if not others and top.is_dir() and kind_named(top.name) == kind:
        folder = top
    open_corpus(kind, folder)  # what cannot be listed must not take the corpus's name
    return folder
