"""Join the results files of all shards, judge them, and write the baselines of a sharded save."""

import argparse
from contextlib import ExitStack

from pytest_tsbad._cli.outputs import (
    add_output_arguments,
    expand_patterns,
    finish,
    output_paths,
    require_distinct,
    user_path,
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("shards", nargs="+", type=user_path, metavar="SHARD.json")
    add("--accept", action="store_true", help="save the baselines even if they are worse")
    add("--reason", metavar="TEXT", help="store this with what --accept accepts")
    add(
        "--rootdir",
        type=user_path,
        default=".",
        metavar="DIR",
        help="pytest's rootdir, where the paths of baselines start (default: here)",
    )
    add_output_arguments(parser)


def run(args: argparse.Namespace) -> int:
    from pytest_tsbad._gate.shards import merge, prepare_save
    from pytest_tsbad._gate.storage import load_results
    from pytest_tsbad._report.claims import claimed_output

    shards = expand_patterns(args.shards)
    require_distinct([*dict.fromkeys(shards), *output_paths(args).values()])
    with ExitStack() as claims:
        for kind, path in output_paths(args).items():
            claims.enter_context(claimed_output(path, kind))
        results = merge([(str(path), load_results(path)) for path in shards])
        prepare_save(results, args.rootdir, accept=args.accept, reason=args.reason)
        return finish(results, args, save_to=args.rootdir)
