"""Judge each baseline in the working tree against the same file at a git revision."""

from __future__ import annotations

import argparse
import os
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from pytest_tsbad._base.errors import TsbadError
from pytest_tsbad._base.git import git
from pytest_tsbad._cli.outputs import FAILED, user_path
from pytest_tsbad._gate.documents import BASELINE, document_of_kind

if TYPE_CHECKING:
    from pytest_tsbad._gate.model import Verdict


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("ref", nargs="?", default="HEAD", metavar="REF", help="a git revision (default: HEAD)")
    add(
        "--markdown",
        nargs="?",
        const=Path("-"),
        type=user_path,
        metavar="PATH",
        help="write it as Markdown too; without PATH, print that in place of the text",
    )


def run(args: argparse.Namespace) -> int:
    from pytest_tsbad._report import markdown
    from pytest_tsbad._report.claims import write_output
    from pytest_tsbad._report.outline import diff_outline
    from pytest_tsbad._report.terminal import lines

    verdicts = dict(_verdicts(args.ref))
    blocks = list(diff_outline(verdicts, args.ref))
    if args.markdown == Path("-"):
        print(markdown.document(blocks), end="")
    else:
        print(*(line for line, _ in lines(blocks)), sep="\n")
        if args.markdown:
            write_output(args.markdown, "markdown", markdown.document(blocks))
    return FAILED if any(one.status == "failed" for one in verdicts.values()) else 0


def _verdicts(ref: str) -> Iterator[tuple[str, Verdict]]:
    from pytest_tsbad._gate.diff import judge_diff
    from pytest_tsbad._gate.findings import note
    from pytest_tsbad._gate.model import Verdict
    from pytest_tsbad._gate.storage import load_baseline

    top = os.fsdecode(git(Path.cwd(), "rev-parse", "--show-toplevel")).strip()
    if not top:
        raise TsbadError("this needs git, and has to be run in a checkout")
    root = Path(top)
    commit = git(root, "rev-parse", "--verify", "--end-of-options", f"{ref}^{{commit}}").strip()
    if not commit:
        raise TsbadError(f"git does not know the revision {ref}")
    for before, after in _changed_files(root, commit.decode()):
        text = git(root, "cat-file", "blob", f"{commit.decode()}:{before}") if before else b""
        was_one = bool(before and document_of_kind(root / before, BASELINE, text))
        if before and was_one and after:
            old = load_baseline(Path(f"{ref}:{before}"), text)
            verdict = judge_diff(old, load_baseline(root / after), after)
            if before != after:  # git pairs them by likeness, and may be wrong
                verdict.findings.append(note("renamed", f"git takes it for {before}, renamed"))
            yield after, verdict
        elif before and was_one:
            yield before, Verdict("not judged", findings=[note("not-judged", "it was deleted")])
        elif after and document_of_kind(root / after, BASELINE):
            yield after, Verdict("not judged", findings=[note("not-judged", "it is new")])


def _changed_files(root: Path, commit: str) -> Iterator[tuple[str | None, str | None]]:
    """Each JSON file's path before and after. Renames are followed, even with many new figures."""
    changed = git(root, "diff", "-z", "--name-status", "--find-renames=10%", commit, "--", "*.json")
    fields = iter(os.fsdecode(changed).split("\0")[:-1])
    for status in fields:
        path = next(fields)
        after = next(fields) if status.startswith("R") else path
        yield None if status == "A" else path, None if status == "D" else after
    untracked = git(root, "ls-files", "-z", "--others", "--exclude-standard", "--", "*.json")
    yield from ((None, path) for path in os.fsdecode(untracked).split("\0")[:-1])
