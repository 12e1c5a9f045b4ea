"""The two tables of a paper, methods by datasets and by metrics, for every format to lay out.

Each has the rows of `Comparison.by_metric`. A column's label is its metric and its heading.
"""

import math
from collections.abc import Iterator, Mapping
from dataclasses import replace

import pandas as pd

from pytest_tsbad._compare.comparison import CHANCE, Comparison
from pytest_tsbad._report.blocks import Table
from pytest_tsbad.metrics import METRICS


def dataset_table(comparison: Comparison) -> tuple[str, pd.DataFrame]:
    """Its title, and the comparison's metric over all files and then in each dataset."""
    metric = comparison.metric
    table = pd.concat([comparison.by_metric[metric], comparison.by_dataset], axis="columns")
    table.columns = pd.MultiIndex.from_product([[metric], ["all", *comparison.by_dataset]])
    return f"{METRICS[metric].title} by dataset ({_average(comparison)})", table


def metric_table(comparison: Comparison) -> tuple[str, pd.DataFrame]:
    title = f"Each metric ({_average(comparison)}), sorted by {METRICS[comparison.metric].title}"
    labels = [(metric, METRICS[metric].title) for metric in comparison.metrics]
    table = comparison.by_metric.set_axis(pd.MultiIndex.from_tuples(labels), axis="columns")
    # The paper's methods have one metric only, and would fill the table with dashes.
    several = table.drop(index=CHANCE).count(axis="columns") > 1
    if several.any() and not several.all():
        title += ", for the methods that have several"
        table = table.drop(index=several.index[~several])
    return title, table


def _average(comparison: Comparison) -> str:
    return "weighted mean" if comparison.setup.protocol.average == "weighted" else "mean"


def as_text(table: pd.DataFrame) -> Table:
    metrics, headings = zip(*table.columns, strict=True)
    *rows, chance = [[name, *map(cell, metrics, values)] for name, *values in table.itertuples()]
    totals = [] if math.isnan(table.iloc[:, 0][CHANCE]) else [["chance", *chance[1:]]]
    return Table(["method", *headings], rows, totals)


def cell(metric: str, value: float) -> str:
    return "-" if math.isnan(value) else METRICS[metric].show(value)


def scope(comparison: Comparison) -> str:
    """What was compared, for a heading or a caption."""
    setup, title = comparison.setup, METRICS[comparison.metric].title
    if METRICS[comparison.metric].lower_is_better:
        title += " (lower is better)"
    # Without VUS a protocol names no window rule. That leaves room for those of all the methods.
    parts = [setup.corpus, f"protocol {replace(setup.protocol, metrics=('auc_roc',))}"]
    if setup.protocol.needs_window:
        parts.append(f"window rule {' / '.join(sorted(set(comparison.methods['window_rule'])))}")
    conditions = ", ".join(filter(None, [*parts, setup.transform]))
    return (
        f"{title} on {len(comparison.values):,} file(s) in common; {conditions}. "
        f"That covers {comparison.coverage}."
    )


def csv_rows(comparisons: Mapping[str, Comparison]) -> Iterator[dict[str, object]]:
    """Both tables side by side, unrounded, with a row for each method."""
    for title, comparison in comparisons.items():
        datasets = comparison.by_dataset.add_prefix(f"{comparison.metric} on ")
        table = comparison.by_metric.join(datasets)
        figures = table.astype(object).where(table.notna(), None)  # None is an empty cell
        for name in comparison.best_first:
            yield {
                "method": name,
                **{heading: figures[heading][name] for heading in figures.columns},
                "files": len(comparison.values),
                "covers": comparison.coverage,
                "window": f"rule {comparison.methods['window_rule'][name]}",
                "comparison": title,
            }
