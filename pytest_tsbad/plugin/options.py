"""The options, and which corpus they give to which test."""

import argparse
import os
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

import pytest

from pytest_tsbad._errors import TsbadError
from pytest_tsbad._report import OUTPUTS
from pytest_tsbad._seeds import DEFAULT_SEED, parse_seed
from pytest_tsbad.corpus import KINDS, Corpus, Kind, demo_corpus, open_corpus

CONFIG_FILES = ("pytest.toml", "pytest.ini", "pyproject.toml", "tox.ini", "setup.cfg", "setup.py")


def pytest_addoption(parser: pytest.Parser) -> None:
    add = parser.getgroup("tsb-ad", "time-series anomaly detection (pytest-tsbad)").addoption
    for kind in KINDS.values():
        where = f"{kind.title}: its folder, the folder's parent, or its zip"
        add(kind.option, metavar="PATH", help=f"{where}. Default: ${kind.variable}")
        parser.addini(kind.ini, where, default=None)
    add("--tsb-ad-demo", action="store_true", help="use a small generated corpus as TSB-AD-M")
    add(
        "--tsb-ad-seed",
        type=parse_seed,
        default=DEFAULT_SEED,
        metavar="N",
        help=f"the value of tsb_ad.seed. Default: {DEFAULT_SEED}",
    )
    for output, what in OUTPUTS.items():
        add(f"--tsb-ad-{output}", metavar="PATH", help=f"write {what}")
    add("--tsb-ad-scores", metavar="DIR", help="write the raw scores, as <test>/<file>.npy")
    add("--tsb-ad-save-baseline", action="store_true", help="record baselines, not check them")
    add(
        "--tsb-ad-shard",
        type=_parse_shard,
        metavar="I/N",
        help="run the I-th of N balanced parts of the files, for `tsbad merge`",
    )


def _parse_shard(text: str) -> tuple[int, int]:
    match = re.fullmatch(r"(\d{1,4})/(\d{1,4})", text)
    if not match or not 1 <= int(match[1]) <= int(match[2]):
        raise argparse.ArgumentTypeError(f"{text!r} is not I/N with I from 1 to N, such as 2/4")
    return int(match[1]), int(match[2])


@dataclass(frozen=True)
class Source:
    """Where a series fixture gets its corpus."""

    open: Callable[[], Corpus]  # lists the files once
    on_command_line: bool = False


class Settings:
    """The options of one run, checked. Every process makes its own."""

    def __init__(self, config: pytest.Config) -> None:
        self.config = config
        self.seed: int = config.getoption("--tsb-ad-seed")
        self.demo: bool = config.getoption("--tsb-ad-demo")
        self.saving: bool = config.getoption("--tsb-ad-save-baseline")
        self.shard: tuple[int, int] | None = config.getoption("--tsb-ad-shard")
        self.scores = self._path("--tsb-ad-scores")
        self.outputs = {name: path for name in OUTPUTS if (path := self._path(f"--tsb-ad-{name}"))}
        self.sources = {key: found for key, kind in KINDS.items() if (found := self._source(kind))}
        # `-m "not slow"` asks for no corpus.
        wanted = re.sub(r"\bnot\b\s*(\w+|\([^()]*\))", "", config.getoption("markexpr"))
        self.named = set(re.findall(r"\b(slow|tsb_ad)\b", wanted))
        if self.shard and self.saving:
            raise pytest.UsageError("a baseline is saved from one run: leave out --tsb-ad-shard")
        if self.shard and "json" not in self.outputs:
            raise pytest.UsageError(
                "--tsb-ad-shard judges no aggregate, so it needs --tsb-ad-json=PATH "
                "for `tsbad merge`"
            )

    @property
    def active(self) -> list[Source]:
        """The corpora whose tests run if they are selected, whatever their node ids."""
        return [source for source in self.sources.values() if source.on_command_line or self.named]

    @property
    def typed_corpus(self) -> bool:
        """Whether a corpus is in the command itself, and not only in `addopts`."""
        options = {"--tsb-ad-demo", *(kind.option for kind in KINDS.values())}
        typed = (str(arg).partition("=")[0] for arg in self.config.invocation_params.args)
        return not options.isdisjoint(typed)

    @property
    def insists(self) -> bool:
        """Whether a run in which every corpus test is skipped would be falsely green."""
        given = any(source.on_command_line for source in self.sources.values())
        return given or self.saving or bool(self.shard) or "tsb_ad" in self.named

    def runs(self, source: Source, test: pytest.Item) -> bool:
        by_node_id = any(_is_node_id(arg, test) for arg in self.config.args)
        return source.on_command_line or bool(self.named) or by_node_id

    def _source(self, kind: Kind) -> Source | None:
        given = self._path(kind.option)
        if self.demo and kind.key == "tsb-ad-m":
            if given:
                raise pytest.UsageError(f"--tsb-ad-demo takes the place of {kind.option}: give one")
            return Source(cache(demo_corpus), on_command_line=True)
        if given:
            return Source(cache(partial(_open, kind, kind.option, str(given), Path())), True)
        for origin, text, start in (
            (kind.variable, os.environ.get(kind.variable), self.config.invocation_params.dir),
            (kind.ini, self.config.getini(kind.ini), self.config.rootpath),
        ):
            if text is not None:
                return Source(cache(partial(_open, kind, origin, text, start)))
        return None

    def _path(self, option: str) -> Path | None:
        text: str | None = self.config.getoption(option)
        if text is None:
            return None
        if not text.strip():
            raise pytest.UsageError(f"{option} is empty")
        path = self.config.invocation_params.dir / Path(text).expanduser()
        if option in self.config.invocation_params.args and self._moved_rootdir(path):
            raise pytest.UsageError(
                f"pytest took {text} for a test path and made {self.config.rootpath} its rootdir, "
                f"which drops your configuration. Write {option}={text}"
            )
        return path

    def _moved_rootdir(self, path: Path) -> bool:
        """pytest picks its rootdir before it knows that a plugin's option takes a value."""
        config, here = self.config, self.config.invocation_params.dir
        if config.option.rootdir or config.option.inifilename or hasattr(config, "workerinput"):
            return False
        configured = (
            d for d in (here, *here.parents) if any((d / f).exists() for f in CONFIG_FILES)
        )
        moved = config.rootpath != next(configured, here)
        return (
            moved and path.exists() and Path(os.path.normpath(path)).is_relative_to(config.rootpath)
        )


SETTINGS = pytest.StashKey[Settings]()


def _open(kind: Kind, origin: str, text: str, start: Path) -> Corpus:
    if not text.strip():
        raise TsbadError(f"{origin} is empty")
    try:
        return open_corpus(kind, start / Path(text).expanduser())
    except (TsbadError, OSError) as error:
        raise TsbadError(f"{origin}: {error}") from None


def _is_node_id(arg: str, test: pytest.Item) -> bool:
    """Whether an argument is `module::test`, `module::Class` or either with parameters."""
    module, *names = arg.partition("[")[0].split("::")
    own = [node.name for node in test.listchain() if isinstance(node, pytest.Class | pytest.Item)]
    same_module = re.split(r"[./\\]", module.removesuffix(".py"))[-1] == test.path.stem
    return bool(names) and same_module and own[: len(names)] == names
