"""The options: which tests they ask for, and which corpus they give to each.

They count as pytest parsed them, whether they come from the command, a file or `addopts`.
"""

from __future__ import annotations

import argparse
import os
import re
import shlex
from collections.abc import Callable, Collection, Iterable
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import pytest

from pytest_tsbad import corpus
from pytest_tsbad._base.errors import TsbadError
from pytest_tsbad._base.seeds import DEFAULT_SEED, parse_seed
from pytest_tsbad._report import OUTPUTS
from pytest_tsbad.corpus import KINDS, Kind
from pytest_tsbad.plugin._private import matches_keyword, matches_markers, matches_names

if TYPE_CHECKING:
    # What a series fixture stands for: a public corpus, or a team's own, found from the rootdir.
    Source = Kind | Callable[[Path], corpus.Corpus]

CONFIG_FILES = ("pytest.toml", "pytest.ini", "pyproject.toml", "tox.ini", "setup.cfg", "setup.py")
OWN_MARKERS = frozenset({"slow", "tsb_ad"})  # every corpus test gets these
GATES = ("tsb_ad_floor", "tsb_ad_baseline")
# Options under which another run judges the tests that this one leaves out: --lf, and those of
# pytest-split and pytest-testmon.
PARTIAL_RUNS = ("lf", "splits", "testmon", "testmon_forceselect")
REPEAT = "TSBAD_REPEAT"  # the variable that tells a new process which files to run again
PARSER = pytest.StashKey[pytest.Parser]()
CLAIMED = pytest.StashKey[ExitStack]()


def pytest_addoption(parser: pytest.Parser, pluginmanager: pytest.PytestPluginManager) -> None:
    config: Any = pluginmanager.get_plugin("pytestconfig")
    config.stash[PARSER] = parser
    add = parser.getgroup("tsb-ad", "time-series anomaly detection (pytest-tsbad)").addoption
    for kind in KINDS.values():
        where = f"{kind.title}: its folder, the folder's parent, or its zip"
        add(kind.option, metavar="PATH", help=f"{where}. Default: ${kind.variable}")
        parser.addini(kind.ini, where, default=None)
    add("--tsb-ad-demo", action="store_true", help="use a small generated corpus as TSB-AD-M")
    add(
        "--tsb-ad-seed",
        type=parse_seed,
        metavar="N",
        help=f"the seed of the run. Default: a baseline's own, or else {DEFAULT_SEED}",
    )
    for output, what in OUTPUTS.items():
        add(f"--tsb-ad-{output}", metavar="PATH", help=f"write {what}")
    add("--tsb-ad-scores", metavar="DIR", help="write the raw scores, as <test>/<file>.npy")
    add("--tsb-ad-save-baseline", action="store_true", help="record baselines, unless worse")
    add("--tsb-ad-accept", action="store_true", help="record baselines, even if worse")
    add("--tsb-ad-reason", metavar="TEXT", help="store this with what --tsb-ad-accept accepts")
    add(
        "--tsb-ad-replay",
        type=parse_seed,
        metavar="SEED",
        help="run each selected file once, under exactly this seed, and judge no gate",
    )
    add("--tsb-ad-resume", action="store_true", help="reuse the files that the last run finished")
    add("--tsb-ad-quick", type=_parse_count, metavar="N", help="judge N files by the baseline")
    add(
        "--tsb-ad-shard",
        type=_parse_shard,
        metavar="I/N",
        help="run the I-th of N balanced parts of the files, for `tsbad merge`",
    )


def _parse_count(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number, 1 or more")
    return int(text)


def _parse_shard(text: str) -> tuple[int, int]:
    match = re.fullmatch(r"(\d{1,4})/(\d{1,4})", text)
    if not match or not 1 <= int(match[1]) <= int(match[2]):
        raise argparse.ArgumentTypeError(f"{text!r} is not I/N with I from 1 to N, such as 2/4")
    return int(match[1]), int(match[2])


class Options:
    """The options of one run, checked. Every process makes its own."""

    def __init__(self, config: pytest.Config) -> None:
        self.config = config
        self.given_seed: int | None = config.getoption("--tsb-ad-seed")
        self.seed = DEFAULT_SEED if self.given_seed is None else self.given_seed
        self.demo: bool = config.getoption("--tsb-ad-demo")
        self.resume: bool = config.getoption("--tsb-ad-resume")
        self.quick: int | None = config.getoption("--tsb-ad-quick")
        self.shard: tuple[int, int] | None = config.getoption("--tsb-ad-shard")
        self.replay: int | None = config.getoption("--tsb-ad-replay")
        self.reason: str | None = config.getoption("--tsb-ad-reason")
        self.mode = self._mode()
        saving = self.mode != "check"
        if saving and self.quick:
            raise pytest.UsageError("a baseline is saved from all files: leave out --tsb-ad-quick")
        if self.reason is not None and not saving:
            raise pytest.UsageError("--tsb-ad-reason goes with --tsb-ad-accept")
        if self.replay is not None and (saving or self.quick or self.shard or self.resume):
            raise pytest.UsageError("--tsb-ad-replay cannot save, shard, resume or be quick")
        self.scores = self._path("--tsb-ad-scores")
        self.outputs = {name: path for name in OUTPUTS if (path := self._path(f"--tsb-ad-{name}"))}
        self.given = [kind for kind in KINDS.values() if self._path(kind.option)]
        if self.demo:
            if KINDS["tsb-ad-m"] in self.given:
                raise pytest.UsageError(
                    "--tsb-ad-demo takes the place of --tsb-ad-m-path: give one"
                )
            self.given.append(KINDS["tsb-ad-m"])
        if self.shard and "json" not in self.outputs:
            raise pytest.UsageError(
                "--tsb-ad-shard judges no aggregate, so it needs --tsb-ad-json=PATH "
                "for `tsbad merge`"
            )
        self._corpora: dict[Source, corpus.Corpus] = {}

    @property
    def names_tests(self) -> bool:
        """Whether the command has node ids alone, as an editor's has."""
        return bool(self.config.args) and all("::" in arg for arg in self.config.args)

    @property
    def for_corpus_tests(self) -> bool:
        return _for_corpus_tests(self.config.option)

    @property
    def corpus_options(self) -> tuple[str, ...]:
        """Those that name a corpus, as a command would spell them."""
        paths = {kind.option: self.config.getoption(kind.option) for kind in self.given}
        return tuple(f"{name}={path}" if path else "--tsb-ad-demo" for name, path in paths.items())

    @property
    def draws_plots(self) -> bool:
        return bool(self.outputs.keys() & {"json", "html"})

    @property
    def partial(self) -> bool:
        return any(self.config.getoption(name, None) for name in PARTIAL_RUNS)

    @property
    def picks_corpus_tests(self) -> bool:
        """Whether `-m` asks for any corpus test, as `-m slow` does."""
        return _picks_names(OWN_MARKERS, self.config.option.markexpr)

    @property
    def picks_tsb_ad(self) -> bool:
        """Whether it does so by `tsb_ad`, which no other test has."""
        expression = self.config.option.markexpr
        by_both = self.picks_corpus_tests and not _picks_names({"slow"}, expression)
        return by_both or _picks_names({"tsb_ad"}, expression)

    @property
    def expected_kinds(self) -> list[Kind]:
        """The public corpora that the run is known to need before it has collected anything."""
        configured = [kind for kind in KINDS.values() if self.has(kind)]
        return configured if self.picks_corpus_tests else self.given

    def wants(self, source: Source) -> bool:
        """Whether every test on that corpus is to run, whatever its markers."""
        return bool(source in self.given or self.mode != "check" or self.quick or self.shard)

    def picks(self, test: pytest.Item, more: Iterable[pytest.Mark] = ()) -> bool:
        """Whether a node id or `-m` asks for the test, if it gets `more` markers."""
        expression, marks = self.config.option.markexpr, [*test.iter_markers(), *more]
        by_marker = _needs_markers(expression) and matches_markers(marks, expression)
        return by_marker or self.names(test)

    def names(self, test: pytest.Item) -> bool:
        return any(_is_node_id(arg, test) for arg in self.config.args)

    def argument(self, item: pytest.Item) -> str:
        """A file's node id as a command spells it, without the group that xdist may have added."""
        names = item.nodeid[: item.nodeid.rindex("]") + 1].partition("::")[2]
        return f"{relative(item.path, self.config.invocation_params.dir)}::{names}"

    def filter_against(self, item: pytest.Item) -> str | None:
        """The -k or --deselect that leaves the item out."""
        keyword: str = self.config.option.keyword.strip()
        if keyword and not matches_keyword(item, keyword):
            return f'-k "{keyword}"'
        for prefix in self.config.option.deselect or []:
            if item.nodeid.startswith(prefix):
                return f"--deselect {prefix}"
        return None

    def has(self, source: Source) -> bool:
        return not isinstance(source, Kind) or source in self.given or bool(self._setting(source))

    def open(self, source: Source) -> corpus.Corpus:
        """The corpus behind a series fixture. Its files are listed once."""
        if source not in self._corpora:
            root = self.config.rootpath
            self._corpora[source] = self._open(source) if isinstance(source, Kind) else source(root)
        return self._corpora[source]

    def _open(self, kind: Kind) -> corpus.Corpus:
        setting = self._setting(kind)
        if setting is None or (self.demo and kind.key == "tsb-ad-m"):
            return corpus.demo_corpus()
        origin, text, start = setting
        if not text.strip():
            raise TsbadError(f"{origin} is empty")
        try:
            return corpus.open_corpus(kind, start / Path(text).expanduser())
        except (TsbadError, OSError) as error:
            raise TsbadError(f"{origin}: {error}") from None

    def _setting(self, kind: Kind) -> tuple[str, str, Path] | None:
        """What names the corpus's path, the path, and where it starts."""
        config, here = self.config, self.config.invocation_params.dir
        for origin, text, start in (
            (kind.option, config.getoption(kind.option), here),
            (kind.variable, os.environ.get(kind.variable), here),
            (kind.ini, config.getini(kind.ini), config.rootpath),
        ):
            if text is not None:
                return origin, text, start
        return None

    def _mode(self) -> Literal["check", "save", "accept"]:
        option = self.config.option
        saving = option.tsb_ad_accept or option.tsb_ad_save_baseline
        if not saving and self.replay is None:
            return "check"
        # Left there, they would let every run replace or pass over the baseline.
        parse = self.config.stash[PARSER].parse_known_args
        in_ini = parse(self.config.getini("addopts"))
        in_variable = parse(shlex.split(os.environ.get("PYTEST_ADDOPTS", "")))
        for name, lasting in (
            ("--tsb-ad-accept", in_ini.tsb_ad_accept or in_variable.tsb_ad_accept),
            ("--tsb-ad-save-baseline", in_ini.tsb_ad_save_baseline),
            ("--tsb-ad-replay", {in_ini.tsb_ad_replay, in_variable.tsb_ad_replay} != {None}),
        ):
            if lasting:
                raise pytest.UsageError(
                    f"{name} in addopts would turn the gate off: pass it on the command line"
                )
        if not saving:
            return "check"
        return "accept" if option.tsb_ad_accept else "save"

    def _path(self, option: str) -> Path | None:
        text: str | None = self.config.getoption(option)
        if text is None:
            return None
        if not text.strip():
            raise pytest.UsageError(f"{option} is empty")
        path = _absolute(self.config, text)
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


def claim_outputs(config: pytest.Config, given: argparse.Namespace, *, certain: bool) -> None:
    """Take the output files for this run, and remove an earlier run's. It may be called again.

    That is done as early as possible, so that a run that dies leaves no earlier verdict behind.
    Until it is `certain` that corpus tests run, only options that point to them are a reason.
    """
    texts = {name: text for name in OUTPUTS if (text := getattr(given, f"tsb_ad_{name}", None))}
    runs_nothing = any(getattr(given, name, None) for name in ("collectonly", "setuponly", "help"))
    if not texts or runs_nothing or CLAIMED in config.stash:
        return
    if certain or _for_corpus_tests(given) or _picks_names(OWN_MARKERS, given.markexpr):
        from pytest_tsbad._report.claims import claimed_output  # late: most runs have no outputs

        claims = config.stash[CLAIMED] = ExitStack()
        config.add_cleanup(claims.close)
        try:
            for name, text in texts.items():
                claims.enter_context(claimed_output(_absolute(config, text), name))
        except TsbadError as error:
            raise pytest.UsageError(str(error)) from None


def _for_corpus_tests(given: argparse.Namespace) -> bool:
    """Whether an option says that the run is meant for corpus tests, whatever their markers."""
    names = ("demo", "shard", "quick", "save_baseline", "accept")
    corpus_given = any(getattr(given, kind.ini) is not None for kind in KINDS.values())
    return corpus_given or any(getattr(given, f"tsb_ad_{name}") for name in names)


def _needs_markers(expression: str) -> bool:
    """`-m` asks for a test only if it is false without the test's markers. `not gpu` is not."""
    return bool(expression) and not matches_names((), expression)


def _picks_names(markers: Collection[str], expression: str) -> bool:
    return _needs_markers(expression) and matches_names(markers, expression)


def relative(path: Path, start: Path) -> str:
    same_drive = path.drive.lower() == start.drive.lower()  # or Windows has no relative path
    return Path(os.path.relpath(path, start) if same_drive else path).as_posix()


def _absolute(config: pytest.Config, text: str) -> Path:
    return config.invocation_params.dir / Path(text).expanduser()


def _is_node_id(arg: str, test: pytest.Item) -> bool:
    """Whether an argument is `module::test`, `module::Class` or either with parameters."""
    module, *names = arg.partition("[")[0].split("::")
    own = [
        node.name.partition("[")[0]
        for node in test.listchain()
        if isinstance(node, pytest.Class | pytest.Item)
    ]
    same_module = re.split(r"[./\\]", module.removesuffix(".py"))[-1] == test.path.stem
    return bool(names) and same_module and own[: len(names)] == names
