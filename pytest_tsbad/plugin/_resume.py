"""A record of each finished file in pytest's cache, for `--tsb-ad-resume`.

A record counts only while all that could change a result is as it was: the project's files, the
installed packages, the other files and the environment variables that the project's code names,
and the test's settings. The worker checks the data, by its fingerprint.
"""

import hashlib
import json
import os
import re
import stat
import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from urllib.parse import urlparse
from urllib.request import url2pathname

import msgspec

from pytest_tsbad._engine.result import FileResult
from pytest_tsbad._gate.storage import decode, encode
from pytest_tsbad.plugin._options import Options
from pytest_tsbad.plugin._plan import CorpusTest
from pytest_tsbad.plugin._project import INSTALLED, MOST_ENTRIES, entries_below, text_of

# Code, settings and models. Not every file, since a run writes logs and reports of its own.
PROJECT_FILE = re.compile(
    r".*\.(py|pyx|pxd|pxi|ipynb|so|pyd|dll|dylib|exe|c|cc|cpp|h|hpp|rs|go|java|class|jar|js|ts|r|jl|m"
    r"|sh|awk|toml|ini|cfg|conf|env|ya?ml|json|pt|pth|ckpt|pkl|pickle|joblib|onnx|safetensors|keras"
    r"|bat|cmd|ps1|h5|npy|npz|bin|rcf)",
    re.IGNORECASE,
)
QUOTED_NAME = re.compile(rb"""["'/]([\w.-]+)(?=["'])""")
RUNS_OWN = re.compile(r"_.*|PYTEST_.*|.*_NUM_THREADS")  # variables that differ with -n
MOST_READ = 2**20  # bytes. A larger file is known by its size and time


@dataclass(frozen=True)
class Record:
    stamp: str
    results: Sequence[FileResult]  # one for each seed


class Journal:
    def __init__(self, options: Options, tests: Sequence[CorpusTest]) -> None:
        self.notes: list[str] = []
        self._folder: Path | None = None
        self._finished: dict[tuple[str, str], Sequence[FileResult]] = {}
        self._stamps: dict[str, str] = {}
        cache = getattr(options.config, "cache", None)
        with suppress(OSError):  # a read-only checkout
            if cache and (project := _project_stamp(options)):
                self._folder = cache.mkdir("tsbad")
                self._stamps = {test.id: _test_stamp(project, options, test) for test in tests}
        if options.resume:
            self._read(tests)

    def finished(self, test: CorpusTest, name: str) -> Sequence[FileResult]:
        """The file's results in the run that is being resumed."""
        return self._finished.get((test.id, name), [])

    def record(self, test: CorpusTest, name: str, results: Sequence[FileResult]) -> None:
        plain = [replace(one, trace=one.trace and one.trace.without_values()) for one in results]
        if self._folder:
            with suppress(OSError):  # a record that is missing or cut off only costs a run
                record = encode(Record(self._stamps[test.id], plain))
                self._path(self._folder, test, name).write_text(record, encoding="utf-8")

    def _read(self, tests: Sequence[CorpusTest]) -> None:
        if self._folder is None:
            self.notes.append(
                "nothing was resumed: that needs pytest's cache, "
                f"and a rootdir of at most {MOST_ENTRIES:,} files"
            )
            return
        stale = 0
        for test in tests:
            for name in test.items:
                with suppress(OSError, ValueError, msgspec.MsgspecError):
                    text = self._path(self._folder, test, name).read_text(encoding="utf-8")
                    record = decode(text, Record)
                    if record.stamp != self._stamps[test.id]:
                        stale += 1
                    elif record.results:
                        self._finished[test.id, name] = record.results
        self.notes.append(f"resumed with {len(self._finished)} finished file(s)")
        if stale and not self._finished:  # else they are from a run before the last
            self.notes.append(
                f"{stale} file(s) start afresh: the project's code, its packages, a file or "
                "variable that it names, or the settings have changed"
            )

    @staticmethod
    def _path(folder: Path, test: CorpusTest, name: str) -> Path:
        """A digest, since Windows limits a path's length and ignores its letter case."""
        return folder / f"{hashlib.sha256(repr((test.id, name)).encode()).hexdigest()[:32]}.json"


def _test_stamp(project: str, options: Options, test: CorpusTest) -> str:
    """Whether the run checks or saves is no part of it, so a failed check can be accepted."""
    assert test.plan is not None
    plan, gate = test.plan, test.plan.gate
    seeds = (gate.seeds, gate.shared_seeds) if gate else options.seed
    ours = (project, plan.setup, plan.gated_metrics, plan.probed, seeds, _own_options(options))
    return hashlib.sha256(encode(ours).encode()).hexdigest()


def _own_options(options: Options) -> list[str]:
    """`-o`, and the options that a conftest.py or a plugin of the project's may have added."""
    config = options.config
    paths = (Path(getattr(one, "__file__", "") or "") for one in config.pluginmanager.get_plugins())
    own = (path for path in paths if not {"pytest_tsbad", *INSTALLED} & set(path.parts))
    text = b"".join(map(text_of, sorted(own))).decode(errors="replace").replace("-", "_")
    names = {"override_ini", *re.findall(r"""(?:["']__|dest *= *["'])(\w+)""", text)}
    return sorted(
        f"{name}={value!r}" for name, value in vars(config.option).items() if name in names
    )


def _project_stamp(options: Options) -> str | None:
    digest = hashlib.sha256(sys.version.encode())
    roots = {options.config.rootpath}
    for folder in sorted({Path(entry).resolve() for entry in sys.path}):
        if not any(folder.is_relative_to(Path(p).resolve()) for p in (sys.prefix, sys.base_prefix)):
            roots.add(folder)
        for package in sorted(folder.glob("*.dist-info")):
            digest.update(f"{package.name} {package.stat().st_mtime_ns}".encode())
            roots.update(_editable_source(package))
    entries = list(islice(entries_below(roots), MOST_ENTRIES + 1))
    if len(entries) > MOST_ENTRIES:
        return None
    scores = options.scores.glob("*/*.npy") if options.scores else ()
    outputs = set(map(os.path.normpath, [*options.outputs.values(), *scores]))
    files = [entry for entry in entries if entry.is_file() and entry.path not in outputs]

    quoted = {"PYTHONPATH"}  # in the code: the names of variables and of other files among them
    for file in filter(_is_code, files):
        content = _content(file)
        if b'\n "format": ' not in content:  # as in baselines and results, which runs write
            digest.update(os.fsencode(file.path) + content)
        if file.name.endswith(".py"):
            quoted.update(map(os.fsdecode, QUOTED_NAME.findall(content)))
    for file in files:
        if file.name in quoted and not _is_code(file) and not file.name.endswith(".log"):
            digest.update(os.fsencode(file.path) + _content(file))
    names = sorted(name for name in quoted & os.environ.keys() if not RUNS_OWN.fullmatch(name))
    digest.update(repr([(name, os.environ[name]) for name in names]).encode())
    return digest.hexdigest()


def _is_code(file: os.DirEntry[str]) -> bool:
    program = "." not in file.name and file.stat().st_mode & stat.S_IXUSR
    return bool(PROJECT_FILE.fullmatch(file.name) or program)


def _content(file: os.DirEntry[str]) -> bytes:
    status = file.stat()
    if status.st_size <= MOST_READ:
        with suppress(OSError):
            return Path(file).read_bytes()
    return f"{status.st_size} {status.st_mtime_ns}".encode()


def _editable_source(package: Path) -> Iterator[Path]:
    """Where a package was installed from with `pip install --editable`."""
    with suppress(OSError, ValueError, KeyError):
        origin = json.loads((package / "direct_url.json").read_bytes())
        if origin["dir_info"]["editable"]:
            yield Path(url2pathname(urlparse(origin["url"]).path))
