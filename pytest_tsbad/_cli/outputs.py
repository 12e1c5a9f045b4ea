"""The options and the last step of the commands that produce results."""

from __future__ import annotations

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

from pytest_tsbad._cli import FAILED
from pytest_tsbad._report import OUTPUTS

if TYPE_CHECKING:
    from pytest_tsbad._results.model import Results


def user_path(text: str) -> Path:
    return Path(text).expanduser()


def add_output_arguments(parser: argparse.ArgumentParser, *kinds: str) -> None:
    for kind in kinds or OUTPUTS:
        parser.add_argument(
            f"--{kind}", type=user_path, metavar="PATH", help=f"write {OUTPUTS[kind]}"
        )


def output_paths(args: argparse.Namespace) -> dict[str, Path]:
    return {kind: path for kind in OUTPUTS if (path := getattr(args, kind, None))}


def finish(results: Results, args: argparse.Namespace) -> int:
    """Print the summary, write the files asked for, and return the exit code."""
    from pytest_tsbad._report.outputs import write_outputs
    from pytest_tsbad._report.terminal import summary
    from pytest_tsbad._results.verdict import overall

    for line, _ in summary(results):
        print(line)
    write_outputs(results, output_paths(args))
    return FAILED if overall(results) == "failed" else 0
