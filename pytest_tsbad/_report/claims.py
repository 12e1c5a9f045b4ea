"""An output takes the place only of a file of its own kind. It loads before a run needs NumPy."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from pytest_tsbad._base.errors import TsbadError
from pytest_tsbad._base.files import claimed, naming_errors, writing
from pytest_tsbad._gate.documents import RESULTS, document_of_kind

# By kind: its name, and what the start of such a file matches.
KINDS = {
    "html": (
        "an HTML report",
        rb"<!DOCTYPE html>.*?'none'.*?(Anomaly detection|Comparison)</title>",
    ),
    "markdown": (
        "a Markdown report",
        rb"## (\S+ [A-Z ]+: (Anomaly detection\s|Baselines against )|Comparison\s.* in common; )",
    ),
    "entry": ("a leaderboard entry", rb"file,Time,AUC-PR,"),
    "csv": ("a comparison's table", rb"method,[^\n]*,covers,window,comparison\r?\n"),
    "latex": ("a comparison's tables", rb"% Needs \\usepackage\{booktabs\}"),
    "diagram": ("a diagram", rb"(\x89PNG|%PDF|<\?xml).*Matplotlib"),
}
MOST_READ = 2**20  # a PDF names its maker at its end


def require_replaceable(path: Path, kind: str) -> None:
    """`kind` is "json" for a results file, or else one of KINDS."""
    with naming_errors(path):
        if not path.is_file() or not path.stat().st_size:
            return
        if kind == "json":
            name, ours = "a results file", bool(document_of_kind(path, RESULTS))
        else:
            name, start = KINDS[kind]
            with path.open("rb") as file:
                ours = bool(re.match(start, file.read(MOST_READ), re.DOTALL))
    if not ours:
        raise TsbadError(
            f"{path} is not {name} of pytest-tsbad, so it stays: give another path, or delete it"
        )


def write_output(path: Path, kind: str, content: str | bytes) -> None:
    require_replaceable(path, kind)
    with writing(path) as file:
        file.write(
            content.encode(errors="backslashreplace") if isinstance(content, str) else content
        )


@contextmanager
def claimed_output(path: Path, kind: str) -> Iterator[None]:
    """Claim a results file or report, and remove an earlier run's.

    However this run dies, the earlier one's verdict then cannot pass for its own.
    """
    with claimed(path):
        require_replaceable(path, kind)
        with naming_errors(path):
            if path.is_file():
                path.resolve().unlink()  # a symbolic link stays a link
        yield
