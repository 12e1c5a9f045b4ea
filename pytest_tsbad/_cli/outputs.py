"""What the commands share: paths and outputs, the exit codes, and the last step."""

from __future__ import annotations

import argparse
import glob
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from pytest_tsbad._base.errors import TsbadError
from pytest_tsbad._report import OUTPUTS

if TYPE_CHECKING:
    from pytest_tsbad._gate.model import Results

# The exit codes, as pytest's.
FAILED, INTERRUPTED, USAGE_ERROR = 1, 2, 4


def user_path(text: str) -> Path:
    return Path(text).expanduser()


def expand_patterns(paths: Iterable[Path]) -> list[Path]:
    """The files that a pattern such as shard-*.json stands for. Windows's shells pass it on."""
    expanded = []
    for path in paths:
        matches = [] if path.exists() else sorted(glob.glob(str(path)))  # noqa: PTH207
        expanded += [*map(Path, matches)] or [path]
    return expanded


def add_output_arguments(parser: argparse.ArgumentParser, *kinds: str) -> None:
    for kind in kinds or OUTPUTS:
        parser.add_argument(
            f"--{kind}", type=user_path, metavar="PATH", help=f"write {OUTPUTS[kind]}"
        )


def output_paths(args: argparse.Namespace) -> dict[str, Path]:
    return {kind: path for kind in OUTPUTS if (path := getattr(args, kind, None))}


def require_distinct(paths: Iterable[Path | None]) -> None:
    """So that no output replaces an input or another output, and no input counts twice."""
    seen = set()
    for path in filter(None, paths):
        if path.resolve() in seen:
            raise TsbadError(f"{path} is given twice: each input and output needs its own file")
        seen.add(path.resolve())


def finish(results: Results, args: argparse.Namespace, *, save_to: Path | None = None) -> int:
    """Judge, print the summary, write the files asked for, and return the exit code.

    The baselines of a save are written only if `save_to` names the folder where their paths start.
    """
    from pytest_tsbad._gate.verdict import judge
    from pytest_tsbad._report.outputs import write_baselines, write_outputs
    from pytest_tsbad._report.terminal import summary

    verdict = judge(results)
    if save_to:
        write_baselines(verdict, save_to)
    try:
        print(*(line for line, _ in summary(verdict)), sep="\n")
    finally:  # a closed pipe must not lose a long run's results
        write_outputs(verdict, output_paths(args))
    return FAILED if verdict.status == "failed" else 0
