"""Downloading a corpus or the leaderboard's tables, into a hidden folder that is then renamed."""

from __future__ import annotations

import shutil
import tempfile
import zipfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import BinaryIO

import pooch

from pytest_tsbad._base.errors import TsbadError
from pytest_tsbad.corpus._files import ZIP_FAULTS, File, list_files, member_parts
from pytest_tsbad.corpus._kinds import Kind, kind_named
from pytest_tsbad.corpus._listing import locate, open_corpus

# The leaderboard grows, so it has no checksum.
LEADERBOARD_URL = "https://github.com/TheDatumOrg/TSB-AD/archive/refs/heads/main.zip"
LEADERBOARD_FOLDERS = ("benchmark_eval_results", "leaderboard_results")  # the paper's; later ones

MAX_DOWNLOAD_BYTES = 10 * 10**9
SPARE_DISK_BYTES = 200 * 10**6
RETRIES = 3
TIMEOUT_SECONDS = 60  # of silence from the server


class _Hopeless(Exception):
    """A fault that another try would not mend. pooch retries every ValueError, so this is none."""


def fetch_corpus(kind: Kind, target: Path, url: str | None, sha256: str | None) -> None:
    """Download `kind` and unpack its series as the new folder `target`."""
    unpack, use = partial(_unpack_corpus, kind), f"{kind.option}=ZIP"
    _fetch(kind.title, target, url or kind.url, sha256 or kind.sha256, unpack, use)


def fetch_leaderboard(target: Path, url: str | None, sha256: str | None) -> None:
    """Download TSB-AD's repository and unpack its tables of results as the new folder `target`."""
    use = "tsbad compare --published ZIP, if it holds only the tables"
    _fetch("leaderboard", target, url or LEADERBOARD_URL, sha256, _unpack_tables, use)


def _fetch(
    title: str,
    target: Path,
    url: str,
    sha256: str | None,
    unpack: Callable[[Path, Path], Path],
    use: str,
) -> None:
    if not url.lower().startswith(("http://", "https://")):
        raise TsbadError(f"{url} is not an http(s) URL; a zip on disk works as {use}")
    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".fetch-", dir=target.parent) as work:
        archive = Path(work, f"{title}.zip")
        try:
            _download(url, archive)
            _check(url, archive, sha256)
            unpacked = unpack(archive, Path(work, "unpacked"))
        except (_Hopeless, TsbadError) as error:
            raise TsbadError(
                f"could not fetch {title}: {str(error).replace(str(archive), url)}. "
                f"Try again later, give a mirror as --url, or get the zip another way and "
                f"use it as it is, with {use}"
            ) from error
        if target.exists():
            target.rmdir()  # it is empty, but Windows renames nothing onto a folder
        unpacked.rename(target)


def _download(url: str, archive: Path) -> None:
    # pooch is given no checksum, as it would answer a wrong one by downloading everything again.
    source = pooch.create(
        archive.parent,
        base_url="",
        registry={archive.name: None},
        urls={archive.name: url},
        retry_if_failed=RETRIES,
    )
    pooch.get_logger().setLevel("WARNING")  # its notes name the hidden folder
    try:
        source.fetch(archive.name, downloader=_get)
    except OSError as error:  # which every error of requests is
        raise TsbadError(f"{url} failed: {error}") from error


def _check(url: str, archive: Path, sha256: str | None) -> None:
    """Only a whole zip's hash is shown, since the message offers to trust it."""
    if not zipfile.is_zipfile(archive):
        with archive.open("rb") as file:
            page = file.read(1000).lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"<")
        cause = f"what {url} sent is cut off, damaged or not a zip"
        if page:
            cause += ": it is a web page, such as an error or a sign-in page"
        raise TsbadError(cause)
    if sha256 and (found := pooch.file_hash(str(archive))) != sha256:
        raise TsbadError(
            f"the zip's SHA-256 is {found}, and should be {sha256}. "
            f"If you trust {url}, pass the zip's as --sha256"
        )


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


def _unpack_corpus(kind: Kind, archive: Path, folder: Path) -> Path:
    """Unpack only the series and their labels, and return the folder that holds them."""
    files, windows = locate(kind, archive)  # which applies the limits on a zip's expansion
    _extract(archive, [*files, *filter(None, [windows])], folder)
    top, *others = folder.iterdir()
    if not others and top.is_dir() and kind_named(top.name) == kind:
        folder = top
    open_corpus(kind, folder)  # what cannot be listed must not take the corpus's name
    return folder


def _unpack_tables(archive: Path, folder: Path) -> Path:
    """Unpack only the tables of results, and return a folder that holds them side by side."""
    tables = [
        file
        for file in list_files(archive)
        if file.ending == ".csv" and file.location.parent.name in LEADERBOARD_FOLDERS
    ]
    if not tables:
        raise TsbadError(f"{archive} holds no table in {' or '.join(LEADERBOARD_FOLDERS)}")
    _extract(archive, tables, folder)
    (flat := folder.with_name("tables")).mkdir()
    for table in list_files(folder):
        if (flat / table.path.name).exists():
            raise TsbadError(f"{archive} holds two tables named {table.path.name}")
        table.path.rename(flat / table.path.name)
    return flat


def _extract(archive: Path, files: list[File], folder: Path) -> None:
    members = {file.member: file.size for file in files if file.member}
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
