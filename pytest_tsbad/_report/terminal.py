"""Reports in a terminal."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise

from pytest_tsbad._gate.model import Evaluation, RunVerdict, Status, Verdict
from pytest_tsbad._report.blocks import Block, Heading, Problem, Table
from pytest_tsbad._report.outline import section, sections


def summary(verdict: RunVerdict, verbosity: int = 1) -> Iterator[tuple[str, Status | None]]:
    """Each line of a run's summary, with the status whose colour it should have."""
    run: list[Block] = [*verdict.notes, *map(Problem, verdict.problems)]
    return lines([*sections(verdict, verbosity), *run])


def verdict_text(evaluation: Evaluation, verdict: Verdict) -> str:
    """One test's section, as the message of its failed aggregate in JUnit XML or an editor."""
    return "\n".join(line for line, _ in lines(section(evaluation, verdict, 0)))


def lines(blocks: Iterable[Block]) -> Iterator[tuple[str, Status | None]]:
    for previous, block in pairwise([None, *blocks]):
        match block:
            case str():
                yield block, None
            case Heading(_, text, status, remark):
                if previous and not (isinstance(previous, Heading) and previous.remark):
                    yield "", None
                title = f"{text}: {status.upper()}" if status else text
                yield f"{title}, {remark}" if remark else title, status
            case Problem(text):
                yield text, "failed"
            case Table():
                yield from ((line, None) for line in table_lines(block))


def table_lines(table: Table) -> list[str]:
    cells = [table.headings, *table.rows, *table.totals]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]

    def line(row: Sequence[str]) -> str:
        rest = (cell.rjust(width) for cell, width in zip(row[1:], widths[1:], strict=True))
        return "  ".join([row[0].ljust(widths[0]), *rest]).rstrip()

    rule = ["-" * (sum(widths) + 2 * (len(widths) - 1))] if table.totals else []
    return [line(table.headings), *map(line, table.rows), *rule, *map(line, table.totals)]
