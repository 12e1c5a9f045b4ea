"""Measure score files made in any language against a corpus's labels."""

import argparse
import os

from pytest_tsbad._cli.inputs import require_distinct
from pytest_tsbad._cli.outputs import add_output_arguments, finish, output_paths, user_path
from pytest_tsbad._seeds import DEFAULT_SEED, parse_seed
from pytest_tsbad.corpus import KINDS


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "scores",
        type=user_path,
        metavar="SCORES_DIR",
        help="holds <file stem>.npy, or .txt or .csv with one number a line, for each series",
    )
    add("--corpus", type=user_path, required=True, metavar="PATH", help="a folder or a zip")
    add("--kind", choices=KINDS, help="which corpus it is (default: told from its files)")
    add(
        "--protocol",
        choices=("leaderboard", "frozen"),
        default="leaderboard",
        help="leaderboard (default): a score for every row; frozen: for every test row",
    )
    add("--split", choices=("eval", "tuning", "all"), help="default: the protocol's")
    add("--dataset", nargs="+", metavar="NAME", help="only these datasets")
    add("--metrics", nargs="+", metavar="NAME", help="default: the protocol's")
    add("--seed", type=parse_seed, default=DEFAULT_SEED, help="of the chance row")
    add("-j", "--jobs", type=int, default=os.cpu_count() or 1, help="default: one for each core")
    add("--csv", type=user_path, metavar="PATH", help="write the official runner's table")
    add_output_arguments(parser)


def run(args: argparse.Namespace) -> int:
    from dataclasses import replace

    from pytest_tsbad._files import write_text
    from pytest_tsbad._report.official import official_csv, require_official
    from pytest_tsbad._results.model import Results
    from pytest_tsbad._results.offline import evaluate_folder
    from pytest_tsbad._selection import Selection, dataset_names
    from pytest_tsbad.corpus import guess_kind, open_corpus
    from pytest_tsbad.protocol import named_protocol

    require_distinct([args.corpus, args.csv, *output_paths(args).values()])
    kind = KINDS[args.kind] if args.kind else guess_kind(args.corpus)
    steps = {name: value for name in ("split", "metrics") if (value := getattr(args, name))}
    protocol = replace(named_protocol(args.protocol, kind.lags), **steps)
    if args.csv:
        require_official(protocol)
    evaluation = evaluate_folder(
        args.scores,
        open_corpus(kind, args.corpus),
        protocol,
        Selection(dataset_names(args.dataset), split_was_asked_for=bool(args.split)),
        seed=args.seed,
        jobs=args.jobs,
        traces=bool(args.json or args.html),
    )
    code = finish(Results(args.seed, {args.scores.resolve().name: evaluation}), args)
    if args.csv and code:
        print(f"{args.csv} was not written: a table with files missing is no leaderboard entry")
    elif args.csv:
        write_text(args.csv, official_csv(evaluation))
    return code
