"""Download a public corpus, or the tables of TSB-AD's leaderboard."""

import argparse
import os
import re
import shlex
import subprocess

from pytest_tsbad._base.errors import TsbadError
from pytest_tsbad._cli.outputs import user_path
from pytest_tsbad.corpus import KINDS, open_corpus


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("corpus", type=str.lower, choices=[*KINDS, "leaderboard"])
    parser.add_argument(
        "folder",
        nargs="?",
        type=user_path,
        default="data",
        metavar="DIR",
        help="where to put the new folder (default: data)",
    )
    parser.add_argument("--url", help="a mirror of the zip, in place of the official address")
    parser.add_argument(
        "--sha256", type=_checksum, help="the zip's checksum, in place of the published one"
    )


def _checksum(text: str) -> str:
    if not re.fullmatch("[0-9a-f]{64}", text.lower()):
        raise argparse.ArgumentTypeError("a SHA-256 checksum is 64 hexadecimal digits")
    return text.lower()


def _quoted(word: str) -> str:
    return subprocess.list2cmdline([word]) if os.name == "nt" else shlex.quote(word)


def run(args: argparse.Namespace) -> int:
    from pytest_tsbad.corpus._fetch import fetch_corpus, fetch_leaderboard

    kind, folder = KINDS.get(args.corpus), args.folder
    title = kind.title if kind else args.corpus
    target = folder if folder.name.lower() == args.corpus else folder / title
    if target.exists() and any(target.iterdir()):
        print(f"{target} is already there and was left as it is; remove it to download again.")
    elif kind:
        fetch_corpus(kind, target, args.url, args.sha256)
    else:
        fetch_leaderboard(target, args.url, args.sha256)
    if not kind:
        print(f"The leaderboard's tables in {target}: {len([*target.glob('*.csv')])}. Run:")
        print(f"tsbad compare results.json {_quoted(f'--published={target}')}")
        return 0
    try:
        print(f"{title} in {target}: {open_corpus(kind, target).coverage}. Run:")
    except TsbadError as error:
        raise TsbadError(f"{error}; remove that folder, or fetch into another") from error
    print(f"pytest {_quoted(f'{kind.option}={target}')} -m slow -n auto")
    return 0
