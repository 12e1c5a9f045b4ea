"""Finding out what is known of the code that runs: what git tracks, and what Python imported."""

import hashlib
import os
import platform
import sys
import sysconfig
from collections.abc import Iterator, Mapping
from contextlib import suppress
from importlib import metadata
from pathlib import Path
from types import ModuleType
from typing import Any

import pytest

from pytest_tsbad._base.git import git
from pytest_tsbad._gate.stamp import Stamp

INSTALLED = frozenset({"site-packages", "dist-packages"})
MOST_EDITED = 20

Origin = tuple[str, int, int]  # a module's file, with its size and time


class Stamper:
    """Keeps this process's stamp. A module is read once, when it is first found imported."""

    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        self._library = sysconfig.get_path("stdlib") + os.sep
        self._seen: set[str] = set()  # files
        self._modules = 0  # how many there were in `sys.modules`
        self.stamp = Stamp(*_checkout(config.rootpath))
        self.stamp.versions["Python"] = platform.python_version()
        self.origins: dict[str, Origin] = {}  # by the name in the stamp
        self.update()

    def update(self) -> Stamp:
        """Add what was imported since the last call."""
        if len(sys.modules) == self._modules:
            return self.stamp
        for name, attributes in self._imported():
            file = attributes.get("__file__")
            if isinstance(file, str) and file not in self._seen:
                self._seen.add(file)
                self._add(name, file, attributes.get("__version__"))
        self._modules = len(sys.modules)
        return self.stamp

    def change_since(self, stamp: Stamp, origins: Mapping[str, Origin]) -> str | None:
        """What differs from an earlier stamp."""
        self.update()
        if change := stamp.other_code(self.stamp) or stamp.other_versions(self.stamp):
            return change
        for name, origin in origins.items():
            # Its file has to tell, if it is not imported yet or is a package without a version.
            unknown = name not in self.origins or self.stamp.versions.get(name) == ""
            if unknown and _origin(origin[0]) != origin:
                return name
        return None

    def adopt(self, stamp: Stamp, origins: Mapping[str, Origin]) -> None:
        """A result that is reused brings along what it had imported."""
        self.stamp.add(stamp)
        self.origins = {**origins, **self.origins}

    def _imported(self) -> Iterator[tuple[str, dict[str, Any]]]:
        # Each conftest.py pushes the one before it out of `sys.modules`.
        plugins = self._config.pluginmanager.list_name_plugin()
        script = sys.modules.get("__main__")  # pytest's, which holds the path of its Python
        for name, module in [*sys.modules.items(), *plugins]:
            if module is not script and issubclass(type(module), ModuleType):
                yield name, object.__getattribute__(module, "__dict__")  # wakes no lazy module

    def _add(self, name: str, file: str, version: object) -> None:
        if not INSTALLED.isdisjoint(file.split(os.sep)):  # noqa: PTH206 - there are thousands
            if "." in name:
                return
            self.stamp.versions[name] = version if isinstance(version, str) else _version(name)
        elif file.startswith(self._library):
            return
        else:
            path, root = Path(file).absolute(), self._config.rootpath
            if path.is_relative_to(root):
                name = path.relative_to(root).as_posix()
            source = b""
            with suppress(OSError):  # it may lie in a zip
                source = path.read_bytes()
            if path.suffix == ".py":
                self.stamp.modules[name] = _digest(source.replace(b"\r\n", b"\n"))
            else:  # compiled, so each machine may build other bytes from one source
                self.stamp.versions[name] = _digest(source)
        self.origins[name] = _origin(file)


def _version(package: str) -> str:
    try:
        return metadata.version(package) or ""
    except metadata.PackageNotFoundError:  # it is installed under another name
        return ""


def _origin(file: str) -> Origin:
    try:
        status = Path(file).stat()
    except OSError:
        return file, 0, 0
    return file, status.st_size, status.st_mtime_ns


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]


def _checkout(root: Path) -> tuple[str | None, tuple[str, ...]]:
    """A digest of the tracked files as they are now, and some of those that were edited.

    It rests on git's ids of their contents, which are the same on every machine.
    """
    listing = os.fsdecode(git(root, "ls-files", "-z", "-t", "--stage", "--modified", ":/"))
    ids, edited, submodules = {}, [], set()
    for entry in listing.split("\0")[:-1]:
        facts, _, name = entry.partition("\t")
        tag, mode, ids[name], _ = facts.split()
        if mode == "160000" and (root / name / ".git").exists():
            submodules.add(name)
        if tag == "C":  # an edited file is listed a second time
            edited.append(name)
    ids |= dict.fromkeys(edited, "gone")
    if present := [name for name in edited if (root / name).is_file() and "\n" not in name]:
        paths = "".join(f"{root / name}\n" for name in present)
        found = git(root, "hash-object", "--stdin-paths", given=paths).decode().split()
        ids |= zip(present, found, strict=False)
    for name in sorted(submodules):
        digest, inside = _checkout(root / name)
        if inside or name in edited:  # else its commit tells, as where it is not checked out
            ids[name] = str(digest)
            edited.append(name)
    return _digest(ascii(ids).encode()) if ids else None, tuple(map(ascii, edited[:MOST_EDITED]))
