"""What a comparison left out, and where its methods were measured in different ways."""

from collections.abc import Iterator

import pandas as pd

from pytest_tsbad._base.errors import some
from pytest_tsbad._compare.comparison import NOT_STATED, Comparison
from pytest_tsbad.metrics import METRICS


def left_out(comparison: Comparison, sizes: "pd.Series[int]") -> Iterator[str]:
    """`sizes` is each method's number of files, in common or not."""
    frame, shared = comparison.frame, comparison.frame["file"].nunique()
    published = comparison.methods["kind"] == "table"
    for name, size in sizes[sizes > shared].items():
        alike = list(sizes.index[published & (sizes == size)])  # these share one note
        if name not in alike:
            yield f"left out: {size - shared} of the {size} files of {name}, not in common"
        elif name == alike[0]:
            whose = f"published files of {some(alike, 3)}"
            yield f"left out: {size - shared} of the {size} {whose}, not in common"

    gaps = frame[frame["value"].isna() & (frame["kind"] == "table")]
    with_gap = gaps.loc[gaps["metric"] == comparison.metric, "file"].nunique()
    if uncounted := shared - with_gap - len(comparison.values):
        yield f"left out: {uncounted} file(s) with too few positives or no negatives"
    for metric in comparison.metrics:
        lacking, outcome = gaps[gaps["metric"] == metric], "they are left out for all"
        if metric != comparison.metric:
            lacking, outcome = lacking[lacking["counts"]], "it has no average there"
        for name, files in lacking.groupby("method", sort=False).size().items():
            yield f"{name} has no {metric} for {files} file(s), so {outcome}"


def remarks(comparison: Comparison) -> Iterator[str]:
    methods, rows = comparison.methods, comparison.compared
    if baselines := list(methods.index[methods["kind"] == "baseline"]):
        but = ", except where a run has the same scores" if len(baselines) < len(methods) else ""
        yield f"a baseline's figures are means over its seeds{but}: {some(baselines)}"

    cut_short = (rows["rows_used"] > 0) & (rows["rows_used"] < rows["rows"])
    partial = cut_short.groupby(rows["method"]).sum()
    windowless = (rows["window"] == 0).groupby(rows["method"]).sum()
    for name, method in zip(comparison.names, methods.to_dict("records"), strict=True):
        if method["failures"] > 0:
            yield (
                f"{name} failed to score {method['failures']:.0f} file(s), which may flatter it: "
                f"{method['failed_files']}"
            )
        if partial[name]:
            yield (
                f"{name} was measured on only some of the rows of {partial[name]} file(s), by its "
                "table's aligned_length, and the others on all rows"
            )
        if windowless[name]:
            yield (
                f"{name} has a sliding_window of 0 for {windowless[name]} file(s) in its table. No "
                "window rule gives that, so its VUS may not be comparable"
            )

    setups = methods.loc[methods["kind"] != "table", "setup"]
    fits = {name: setup.protocol.fit_on for name, setup in setups.items()}
    if len(set(fits.values())) > 1:
        yield f"the runs differ in fit_on ({', '.join(f'{n}: {on}' for n, on in fits.items())})"

    for old in dict.fromkeys(old for setup in setups for old in setup.outdated):
        names = [str(name) for name, setup in setups.items() if old in setup.outdated]
        held = [metric for metric in comparison.metrics if metric in old.metrics]
        if held and len(names) < len(methods):
            yield f"{some(names)}, unlike the others, holds {', '.join(held)} {old.how}"

    rules = methods.reset_index().groupby("window_rule", sort=False)["method"].agg(list).to_dict()
    if len(rules) > 1 and any(METRICS[metric].needs_window for metric in comparison.metrics):
        said = "; ".join(f"{rule}: {some(names, 3)}" for rule, names in rules.items())
        differ = "differ" if len(rules.keys() - {NOT_STATED}) > 1 else "may differ"
        yield (
            f"the window rules {differ} ({said}). That moves VUS on a few files; "
            "the paper's tables need window_rule 1.5"
        )
