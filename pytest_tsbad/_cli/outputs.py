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


def finish(results: Results, args: argparse.Namespace, *, save_to: Path | None = None) -> int:
    """Judge, print the summary, write the files asked for, and return the exit code.

    The baselines of a save are written only if `save_to` names the folder where their paths start.
    """
    from pytest_tsbad._report.outputs import write_baselines, write_outputs
    from pytest_tsbad._report.terminal import summary
    from pytest_tsbad._results.verdict import judge

    verdict = judge(results)
    if save_to:
        write_baselines(verdict, save_to)
    for line, _ in summary(verdict):
        print(line)
    write_outputs(verdict, output_paths(args))
    return FAILED if verdict.status == "failed" else 0
