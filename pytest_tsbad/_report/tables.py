"""The tables and captions that every kind of report shows, as plain text cells."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

from pytest_tsbad._results.average import averages
from pytest_tsbad._results.model import Evaluation
from pytest_tsbad.metrics import METRICS
from pytest_tsbad.protocol import Average, FileResult


@dataclass(frozen=True)
class Table:
    """The first column holds names, the others figures."""

    headings: Sequence[str]
    rows: Sequence[Sequence[str]]
    totals: Sequence[Sequence[str]] = field(default=())  # rows below a rule


def caption(evaluation: Evaluation) -> str:
    plan = evaluation.plan
    return f"{plan.setup.corpus}, {plan.coverage}; {plan.setup}"


def dataset_table(evaluation: Evaluation) -> Table:
    """Each dataset, both aggregates, and what random scores get."""
    protocol = evaluation.plan.protocol
    names = protocol.measured

    def row(
        title: str, files: Collection[FileResult], how: Average, chance: bool = False
    ) -> list[str]:
        counted = [file for file in files if not file.left_out]
        sizes = [f"{len(counted):,}", f"{sum(file.positives for file in counted):,}"]
        return [title, *sizes, *figures(averages(files, how, chance), names)]

    groups = evaluation.by_dataset
    everything = evaluation.files.values()
    return Table(
        ["dataset", "files", "positives", *(METRICS[name].title for name in names)],
        [row(name, files.values(), protocol.average) for name, files in groups.items()],
        [
            row("weighted", everything, "weighted"),
            row("mean", everything, "mean"),
            row(f"chance ({protocol.average})", everything, protocol.average, chance=True),
        ],
    )


def figures(values: Mapping[str, float], names: Sequence[str]) -> list[str]:
    return [f"{values[name]:.3f}" if name in values else "-" for name in names]


def left_out(evaluation: Evaluation) -> list[str]:
    """A line for each file that counts in no aggregate."""
    files = sorted(evaluation.files.items())
    return [f"left out: {name} ({file.left_out})" for name, file in files if file.left_out]
