"""The `tsbad` command. Its subcommands import their work late, so that `--help` is quick."""

import argparse
import io
import sys
from collections.abc import Sequence
from typing import NoReturn

from pytest_tsbad._base.errors import TsbadError
from pytest_tsbad._cli import audit, compare, diff, fetch, merge, report, run
from pytest_tsbad._cli.outputs import FAILED, INTERRUPTED, USAGE_ERROR

# By name: its help, the function that adds its arguments, and the one that runs it.
COMMANDS = {
    "fetch": (fetch.__doc__, fetch.add_arguments, fetch.run),
    "audit": (audit.__doc__, audit.add_arguments, audit.run),
    "run": (run.run.__doc__, run.add_run_arguments, run.run),
    "evaluate": (run.evaluate.__doc__, run.add_evaluate_arguments, run.evaluate),
    "merge": (merge.__doc__, merge.add_arguments, merge.run),
    "diff": (diff.__doc__, diff.add_arguments, diff.run),
    "compare": (compare.__doc__, compare.add_arguments, compare.run),
    "report": (report.__doc__, report.add_arguments, report.run),
}


class _Parser(argparse.ArgumentParser):
    def exit(self, status: int = 0, message: str | None = None) -> NoReturn:
        super().exit(status and USAGE_ERROR, message)  # argparse's 2 would mean "interrupted"


def main(argv: Sequence[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):  # on Windows, a pipe lacks most of Unicode
        sys.stdout.reconfigure(errors="backslashreplace")
    parser = _Parser(
        prog="tsbad", description="Corpora, metrics and reports for time-series anomaly detection."
    )
    commands = parser.add_subparsers(dest="command", required=True)
    for name, (summary, add_arguments, function) in COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=summary)
        add_arguments(command)
        command.set_defaults(run=function)
    args = parser.parse_args(argv)
    try:
        return int(args.run(args))
    except BrokenPipeError:  # as under `| head`: the reader has seen enough
        return FAILED
    except (TsbadError, OSError) as error:
        print(f"tsbad {args.command}: {error}", file=sys.stderr)
        return USAGE_ERROR
    except KeyboardInterrupt:
        print(f"tsbad {args.command}: interrupted", file=sys.stderr)
        return INTERRUPTED
