"""Reports as one page that needs no script, no network and no other file."""

from base64 import b64encode
from collections.abc import Iterable, Sequence
from html import escape
from importlib.resources import files

from pytest_tsbad._gate.model import RunVerdict
from pytest_tsbad._report.blocks import Block, Heading, Headline, Picture, Plot, Problem, Table
from pytest_tsbad._report.outline import outline
from pytest_tsbad._report.plots import figure

LONGEST_OPEN = 8  # a problem with more lines starts folded, so that it hides no other
_TONES = {"failed": "bad", "worse": "bad", "passed": "good", "better": "good", "not judged": "warn"}
_POLICY = "default-src 'none'; style-src 'unsafe-inline'; img-src data:"


def render(verdict: RunVerdict) -> str:
    return document(outline(verdict, detailed=True))


def document(blocks: Iterable[Block]) -> str:
    """The first block is a heading, which also names the page."""
    first, *others = blocks
    assert isinstance(first, Heading)
    title = f"{first.status.upper()}: {first.text}" if first.status else first.text
    style = files("pytest_tsbad._report").joinpath("page.css").read_text(encoding="utf-8")
    body = "\n".join(map(_block, [first, *others]))
    return f"""<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="{_POLICY}">
<title>{escape(title)}</title>
<style>
{style}</style>
</head>
<body>
{body}
</body>
</html>
"""


def _block(block: Block) -> str:
    match block:
        case Headline():
            return f'<p class="headline">{escape(block.replace("->", "→"))}</p>'
        case str():
            return f"<p>{escape(block)}</p>"
        case Heading(level, text, status):
            badge = f"{_badge(status)} " if status else ""
            return f"<h{level}>{badge}{escape(text)}</h{level}>"
        case Problem(text):
            return _problem(text)
        case Table():
            return _table(block)
        case Plot():
            return figure(block)
        case Picture(description, svg):
            source = f"data:image/svg+xml;base64,{b64encode(svg).decode()}"
            return f'<img alt="{escape(description)}" src="{source}">'


def _badge(word: str) -> str:
    return f'<span class="badge {_TONES.get(word, "plain")}">{word}</span>'


def _problem(text: str) -> str:
    first, _, rest = escape(text).partition("\n")
    if not rest:
        return f'<p class="problem">{first}</p>'
    state = " open" if rest.count("\n") < LONGEST_OPEN else ""
    summary = f"<summary>{first.removesuffix(':')}</summary>"
    return f'<details class="problem"{state}>{summary}<pre>{rest}</pre></details>'


def _table(table: Table) -> str:
    def row(cells: Sequence[str]) -> str:
        rest = (
            f"<td>{_badge(cell) if cell in _TONES else escape(cell)}</td>" for cell in cells[1:]
        )
        return f"<tr><th>{escape(cells[0])}</th>{''.join(rest)}</tr>\n"

    head = "".join(f"<th>{escape(heading)}</th>" for heading in table.headings)
    body, foot = ("".join(map(row, rows)) for rows in (table.rows, table.totals))
    return (
        f'<div class="table"><table>\n<thead><tr>{head}</tr></thead>\n'
        f"<tbody>\n{body}</tbody>\n<tfoot>\n{foot}</tfoot>\n</table></div>"
    )
