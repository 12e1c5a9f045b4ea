"""Show a results file again, or write it as an HTML page or a Markdown summary."""

import argparse

from pytest_tsbad._cli.outputs import (
    add_output_arguments,
    finish,
    output_paths,
    require_distinct,
    user_path,
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("results", type=user_path, metavar="RESULTS.json")
    add_output_arguments(parser, "html", "markdown")


def run(args: argparse.Namespace) -> int:
    from pytest_tsbad._gate.storage import load_results

    require_distinct([args.results, *output_paths(args).values()])
    return finish(load_results(args.results), args)
