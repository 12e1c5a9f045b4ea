"""Join the results files of all shards, and judge their floors and baselines."""

import argparse

from pytest_tsbad._cli.inputs import require_distinct
from pytest_tsbad._cli.outputs import add_output_arguments, finish, output_paths, user_path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("shards", nargs="+", type=user_path, metavar="SHARD.json")
    add_output_arguments(parser)


def run(args: argparse.Namespace) -> int:
    from pytest_tsbad._results.file import load_results
    from pytest_tsbad._results.shards import merge

    require_distinct([*dict.fromkeys(args.shards), *output_paths(args).values()])
    return finish(merge([(str(path), load_results(path)) for path in args.shards]), args)
