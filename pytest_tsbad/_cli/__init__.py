"""The `tsbad` command. Each module here is one subcommand, and imports its work late."""

import argparse
import sys
from collections.abc import Sequence
from importlib import import_module
from typing import NoReturn

from pytest_tsbad._errors import TsbadError

COMMANDS = ("fetch", "audit", "evaluate", "merge", "compare", "report")

# As pytest's.
FAILED, INTERRUPTED, USAGE_ERROR = 1, 2, 4


class _Parser(argparse.ArgumentParser):
    def exit(self, status: int = 0, message: str | None = None) -> NoReturn:
        super().exit(status and USAGE_ERROR, message)  # argparse's 2 would mean "interrupted"


def main(argv: Sequence[str] | None = None) -> int:
    parser = _Parser(
        prog="tsbad", description="Corpora, metrics and reports for time-series anomaly detection."
    )
    commands = parser.add_subparsers(dest="command", required=True)
    for name in COMMANDS:
        module = import_module(f"{__name__}.{name}")
        command = commands.add_parser(name, help=module.__doc__, description=module.__doc__)
        module.add_arguments(command)
        command.set_defaults(run=module.run)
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
