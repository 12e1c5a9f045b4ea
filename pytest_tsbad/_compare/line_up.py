"""Lining methods up on the files that they share, and refusing those that cannot be compared."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from pytest_tsbad._base.errors import TsbadError, some
from pytest_tsbad._compare.comparison import COLUMNS, TIE_DIGITS, Comparison
from pytest_tsbad._compare.notes import left_out, remarks
from pytest_tsbad._compare.runs import Runs
from pytest_tsbad._gate.baseline import DIGITS, Setup
from pytest_tsbad.protocol import LEADERBOARD

NO_FILES = "there is no file in common with enough positives and negatives"


def line_up(
    runs: Runs, metric: str | None = None, published: Sequence[pd.DataFrame] = ()
) -> Comparison:
    """Raises TsbadError for runs that cannot be compared."""
    if len(runs) + len(published) < 2:
        raise TsbadError("one run is nothing to compare: give another results file, or --published")
    if any(run.empty for run in runs.values()):
        raise TsbadError(NO_FILES)
    metric = metric or str([*published, *runs.values()][0]["main_metric"].iloc[0])
    methods, notes = _with_published(runs, published, metric)
    _require_same_setup(methods)
    for name, run in runs.items():
        if metric not in (measured := run["metric"].unique()):
            raise TsbadError(f"{name} did not measure {metric}, only {', '.join(measured)}")
    if len(methods) < 2:
        raise TsbadError(f"there is nothing to compare: {'; '.join(notes)}")

    named = [rows.assign(method=name) for name, rows in methods.items()]
    frame = pd.concat(named, ignore_index=True).reindex(columns=COLUMNS)
    sizes = frame.groupby("method", sort=False)["file"].nunique()
    frame = frame[frame.groupby("file")["method"].transform("nunique") == len(methods)]
    frame = _with_agreed_facts(frame)
    if (frame["kind"] == "baseline").any():
        frame = _with_ties_restored(frame)
    comparison = Comparison(metric, _with_counts(frame, metric), notes)
    if comparison.compared.empty:
        raise TsbadError(NO_FILES)
    notes += [*left_out(comparison, sizes), *remarks(comparison)]
    return comparison


def _with_published(
    runs: Runs, published: Sequence[pd.DataFrame], metric: str
) -> tuple[Runs, list[str]]:
    """The runs and the published methods that can join them, and notes on those that cannot."""
    methods, first = dict(runs), [*runs.values(), *published][0]
    files = set(first["file"].to_numpy())
    unfit: dict[str, dict[str, None]] = {}
    for rows in published:
        name, table = rows["method"].iloc[0], rows["table"].iloc[0]
        if files.isdisjoint(rows["file"].to_numpy()):
            unfit.setdefault("with none of these files", {})[table] = None
        elif metric not in (held := rows["metric"].unique()):
            unfit.setdefault(f"without {metric} (each holds {', '.join(held)})", {})[table] = None
        elif name not in methods:
            methods[name] = rows
        elif name in runs or not _repeats(rows, methods[name], metric):
            name = f"{name} ({'published' if name in runs else table})"
            while name in methods:
                name += "'"
            methods[name] = rows
    notes = [f"left out: {len(t)} table(s) {why}: {some(list(t))}" for why, t in unfit.items()]
    return methods, notes


def _repeats(method: pd.DataFrame, earlier: pd.DataFrame, metric: str) -> bool:
    """The leaderboard has tables that repeat the paper's methods."""
    new, old = (rows[rows["metric"] == metric].sort_values("file") for rows in (method, earlier))
    if list(new["file"]) != list(old["file"]):
        return False
    return np.allclose(new["value"], old["value"], rtol=0, atol=10**-TIE_DIGITS, equal_nan=True)


def _source(name: str, rows: pd.DataFrame) -> str:
    row = rows.iloc[0]
    return f"the published table {row['table']}" if row["kind"] == "table" else name


def _require_same_setup(methods: Runs) -> None:
    def essence(setup: Setup) -> Setup:
        # Which files ran, and on what data, is checked file by file, and window rules get a remark.
        # The leaderboard itself fits some methods on the train rows and others on all.
        protocol = replace(setup.protocol, split="all", window_rule="current", round_scores=False)
        if protocol.name == LEADERBOARD.name:
            protocol = replace(protocol, fit_on="train")
        return replace(setup, corpus="", protocol=protocol)

    setups = [(_source(name, rows), rows["setup"].iloc[0]) for name, rows in methods.items()]
    for name, setup in setups[1:]:
        first, expected = setups[0]
        if mismatch := essence(expected).mismatch(essence(setup)):
            raise TsbadError(
                f"{first} ({expected}) and {name} ({setup}) cannot be compared: {mismatch}"
            )


def _with_agreed_facts(frame: pd.DataFrame) -> pd.DataFrame:
    """Takes each fact of a file from the first method that tells it. None may tell otherwise."""
    facts = ["rows", "positives", "fingerprint"]
    agreed = frame.groupby("file")[[*facts, "dataset"]].transform("first")
    differing = frame[(frame[facts].notna() & (frame[facts] != agreed[facts])).any(axis="columns")]
    for name, rows in differing.groupby("method", sort=False):
        what = "values, labels or train split"
        if (rows["kind"] == "table").all():
            what = "rows or labelled rows"
        raise TsbadError(
            f"{_source(str(name), rows)} and the runs before it were made on different data: "
            f"the {what} differ in {some(sorted(set(rows['file'])))}"
        )
    told = frame.groupby(["file", "metric"])[["weight", "chance"]].transform("first")
    return frame.assign(
        rows=agreed["rows"],
        dataset=agreed["dataset"],
        chance=told["chance"],
        weight=frame["weight"].fillna(told["weight"]),
    )


def _with_ties_restored(frame: pd.DataFrame) -> pd.DataFrame:
    """A baseline takes a run's figures for a file that has not changed, so that the two tie.

    Its own would differ by their rounding, and by the noise of its other seeds.
    """
    baselines = frame[frame["kind"] == "baseline"].reset_index(names="row")
    runs = frame[frame["kind"] == "run"]
    pairs = baselines.merge(runs, on=["file", "metric"], suffixes=("", "_run"))
    both_digests = (pairs["digest"] != "") & (pairs["digest_run"] != "")
    pairs["rescored"] = both_digests & (pairs["digest"] != pairs["digest_run"])
    pairs["rescored"] |= (pairs["first_seed"] - pairs["first_seed_run"]).abs() > 0
    pairs["moved"] = (pairs["value"] - pairs["value_run"]).abs() >= 10**-DIGITS
    by_file = pairs.groupby(["method", "method_run", "file"])
    changed = by_file["rescored"].transform("any") & by_file["moved"].transform("any")
    restored = pairs[~changed & pairs["value"].notna()].groupby("row")["value_run"].first()
    return frame.assign(value=restored.reindex(frame.index).fillna(frame["value"]))


def _with_counts(frame: pd.DataFrame, metric: str) -> pd.DataFrame:
    """A file counts for a metric if it does in every run, and no table lacks it in `metric`."""
    lacking, published = frame["value"].isna(), frame["kind"] == "table"
    gap = lacking & published & (frame["metric"] == metric)
    out_of_all = gap.groupby(frame["file"]).transform("any")
    out_of_one = (lacking & ~published).groupby([frame["file"], frame["metric"]]).transform("any")
    return frame.assign(counts=~out_of_all & ~out_of_one)
