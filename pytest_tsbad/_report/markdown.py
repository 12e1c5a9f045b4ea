"""Reports in GitHub's Markdown, for a CI summary or a comment."""

import re
from collections.abc import Iterable, Sequence

from pytest_tsbad._gate.model import RunVerdict
from pytest_tsbad._report.blocks import Block, Heading, Problem, Table
from pytest_tsbad._report.outline import outline

SIGNS = {"failed": "❌", "not judged": "⚠️", "passed": "✅", "measured": "📏"}

_MARKUP = re.compile(
    r"""[\\`*\[\]<>#|~&$@]
    | (?<![^\W_])_ | _(?![^\W_])      # an underscore inside a word is only text
    | :(?=//|[\w+-]+:) | (?<=www)\.   # bare links and emoji
    """,
    re.VERBOSE | re.IGNORECASE,
)
_LIST_MARK = re.compile(r"^(\d*)([-+.)])")


def render(verdict: RunVerdict) -> str:
    return document(outline(verdict, detailed=False))


def document(blocks: Iterable[Block]) -> str:
    return "\n\n".join(filter(None, map(_block, blocks))) + "\n"


def _block(block: Block) -> str | None:
    match block:
        case str():
            return _LIST_MARK.sub(r"\1\\\2", _text(block))
        case Heading(level, text, status):
            verdict = f"{SIGNS[status]} {status.upper()}: " if status else ""
            return f"#{'#' * level} {verdict}{_text(text)}"
        case Problem(text):
            fence = "```" + max(re.findall("`+", text), key=len, default="")
            return f"{fence}text\n{text}\n{fence}"
        case Table(headings, rows, totals):
            rule = "|---|" + "--:|" * (len(headings) - 1)
            bold = [_row(row, "**") for row in totals]
            return "\n".join([_row(headings), rule, *map(_row, rows), *bold])
    return None


def _row(cells: Sequence[str], emphasis: str = "") -> str:
    name, *others = map(_text, cells)
    return f"| {' | '.join([emphasis + name + emphasis, *others])} |"


def _text(text: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", " ".join(text.split()))
