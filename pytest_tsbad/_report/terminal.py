"""The summary in a terminal."""

from collections.abc import Iterator, Sequence

from pytest_tsbad._report.tables import Table, caption, dataset_table, left_out
from pytest_tsbad._results.model import Results
from pytest_tsbad._results.verdict import Status, judge


def table_lines(table: Table) -> list[str]:
    cells = [table.headings, *table.rows, *table.totals]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]

    def line(row: Sequence[str]) -> str:
        rest = (cell.rjust(width) for cell, width in zip(row[1:], widths[1:], strict=True))
        return "  ".join([row[0].ljust(widths[0]), *rest]).rstrip()

    rule = ["-" * (sum(widths) + 2 * (len(widths) - 1))] if table.totals else []
    return [line(table.headings), *map(line, table.rows), *rule, *map(line, table.totals)]


def summary(results: Results) -> Iterator[tuple[str, Status | None]]:
    """Each line, with the status whose colour it should have."""
    for position, (test_id, evaluation) in enumerate(sorted(results.tests.items())):
        verdict = judge(evaluation)
        if position:
            yield "", None
        yield f"{test_id}: {verdict.status.upper()}", verdict.status
        plain = [caption(evaluation)]
        if evaluation.files:
            plain += table_lines(dataset_table(evaluation)) + left_out(evaluation)
        yield from ((line, None) for line in plain + verdict.notes)
        yield from ((problem, "failed") for problem in verdict.problems)
    yield from ((note, None) for note in results.notes)
    yield from ((problem, "failed") for problem in results.problems)
