"""Opening a stored file as JSON, and telling its kind. A plain pytest run may do so: no NumPy."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from pytest_tsbad._base.errors import TsbadError

Document = dict[str, Any]

BASELINE, RESULTS = "pytest-tsbad baseline", "pytest-tsbad results"  # what `kind` may be
MAX_BYTES = 512 * 2**20  # 200 files of one test take about 1 MiB


def read_document(path: Path, text: bytes | None = None) -> Document:
    """`text` stands for the file's content, where git has it."""
    if text is None and path.stat().st_size > MAX_BYTES:
        raise TsbadError(f"it is larger than the limit of {MAX_BYTES >> 20} MiB")
    text = path.read_bytes() if text is None else text
    if re.search(rb"^<{7} ", text, re.MULTILINE):
        raise TsbadError(
            "it holds a merge conflict of git. Take either side, as with `git checkout --ours`, "
            "and then save again"
        )
    document: Document = json.loads(text, parse_constant=_refuse, parse_float=_finite)
    if type(document["format"]) is not int:
        raise TsbadError("its format is no number")
    if document["format"] in (1, 2):  # they did not say what they are
        if document.keys() >= {"seed", "tests"}:
            document["kind"] = RESULTS
        elif document.keys() >= {"setup", "files"}:
            document["kind"] = BASELINE
    return document


def document_of_kind(path: Path, kind: str, text: bytes | None = None) -> Document | None:
    """None for any other file, be it unreadable, damaged or another tool's."""
    try:
        with naming_damage(path, "file"):
            document = read_document(path, text)
            return document if document["kind"] == kind else None
    except TsbadError:
        return None


@contextmanager
def naming_damage(path: Path, what: str) -> Iterator[None]:
    """The block may raise whatever a wrong shape makes it raise."""
    try:
        yield
    except OSError as error:
        raise TsbadError(f"cannot read the {what} {path}: {error.strerror}") from None
    except KeyError as error:
        raise TsbadError(f"the {what} {path} is damaged: it lacks {error}") from None
    except (ValueError, TypeError, AttributeError, RecursionError) as error:
        raise TsbadError(f"the {what} {path} is damaged: {error}") from None


def _refuse(word: str) -> float:
    raise ValueError(f"it holds {word}")


def _finite(text: str) -> float:
    number = float(text)
    return number if abs(number) < float("inf") else _refuse(text)
