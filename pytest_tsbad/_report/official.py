"""The table that TSB-AD's runner writes, for a leaderboard entry."""

import csv
import io

from pytest_tsbad._errors import TsbadError
from pytest_tsbad._results.model import Evaluation
from pytest_tsbad.metrics import LEADERBOARD, METRICS
from pytest_tsbad.protocol import Protocol


def require_official(protocol: Protocol) -> None:
    if protocol.name != "leaderboard" or not set(LEADERBOARD) <= set(protocol.measured):
        raise TsbadError(
            "--csv is the leaderboard's table: it needs that protocol and all nine metrics"
        )


def official_csv(evaluation: Evaluation) -> str:
    """`Time` is the detector's, which a score file does not tell, so it stays empty."""
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(["file", "Time", *(METRICS[name].official for name in LEADERBOARD)])
    for name, file in sorted(evaluation.files.items()):
        figures = [file.metrics.get(metric) for metric in LEADERBOARD]
        writer.writerow([_as_text(f"{name}.csv"), file.seconds, *figures])
    return text.getvalue()


def _as_text(cell: str) -> str:
    """A spreadsheet would run a cell that starts like a formula."""
    return f"'{cell}" if cell.lstrip().startswith(("=", "+", "-", "@")) else cell
