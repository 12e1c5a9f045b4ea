"""CSV tables: the one of TSB-AD's runner, for a leaderboard entry, and that of a comparison."""

import csv
import io
import re
from collections.abc import Iterable, Mapping, Sequence

from pytest_tsbad._base.errors import TsbadError
from pytest_tsbad._gate.model import Evaluation
from pytest_tsbad.metrics import LEADERBOARD, METRICS
from pytest_tsbad.protocol import Protocol

# Text that a spreadsheet would run as a formula, or turn into a number or a date.
_NO_TEXT = re.compile(r"\s*([=+@-]|\.?\d[\d\s.,:/%eE+-]*$)")


def require_official(protocol: Protocol) -> None:
    if protocol.name != "leaderboard" or not set(LEADERBOARD) <= set(protocol.measured):
        raise TsbadError(
            "--csv is the leaderboard's table: it needs that protocol and all nine metrics"
        )


def official_csv(evaluation: Evaluation) -> str:
    """`Time` is the detector's. It stays empty for score files, which do not tell it."""
    require_official(evaluation.plan.protocol)
    if evaluation.failures:
        raise TsbadError("a table with files missing is no leaderboard entry")
    return csv_text(
        [
            {"file": f"{name}.csv", "Time": file.seconds}
            | {str(METRICS[metric].official): file.metrics.get(metric) for metric in LEADERBOARD}
            for name, file in sorted(evaluation.files.items())
        ]
    )


def csv_text(rows: Sequence[Mapping[str, object]]) -> str:
    """A column for each key that any row has."""

    def cells(values: Iterable[object]) -> list[object]:
        return [f"'{v}" if isinstance(v, str) and _NO_TEXT.match(v) else v for v in values]

    header = list({key: None for row in rows for key in row})
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerows([cells(header), *(cells(map(row.get, header)) for row in rows)])
    return text.getvalue()
