"""Reports in a terminal."""

from collections.abc import Iterable, Iterator, Sequence

from pytest_tsbad._gate.model import Evaluation, RunVerdict, Status, Verdict
from pytest_tsbad._report.blocks import Block, Heading, Problem, Table
from pytest_tsbad._report.outline import section, sections


def summary(verdict: RunVerdict) -> Iterator[tuple[str, Status | None]]:
    """Each line of a run's summary, with the status whose colour it should have."""
    run: list[Block] = [*verdict.notes, *map(Problem, verdict.problems)]
    return lines([*sections(verdict, detailed=False), *run])


def verdict_text(evaluation: Evaluation, verdict: Verdict) -> str:
    """One test's section, as the message of its failed aggregate in JUnit XML or an editor."""
    return "\n".join(line for line, _ in lines(section(evaluation, verdict, detailed=False)))


def lines(blocks: Iterable[Block]) -> Iterator[tuple[str, Status | None]]:
    for position, block in enumerate(blocks):
        match block:
            case str():
                yield block, None
            case Heading(_, text, status):
                if position:
                    yield "", None
                yield f"{text}: {status.upper()}" if status else text, status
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
