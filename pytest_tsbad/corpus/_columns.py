"""From a table to a series' data: which columns are label, time and features, and their checks."""

from __future__ import annotations

import re
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from pytest_tsbad._base.errors import TsbadError
from pytest_tsbad._base.series import Data
from pytest_tsbad._base.spelling import Spelling
from pytest_tsbad._base.times import epoch_unit
from pytest_tsbad.corpus._clock import read_clock
from pytest_tsbad.corpus._log import Log, label_rows
from pytest_tsbad.corpus._table import MISSING, TRUTH, Header, Table, is_number

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from pytest_tsbad._base.series import Floats, Labels

MAX_POSITIVES_DROPPED = 0.1
MIN_COUNTER_ROWS = 20  # fewer may rise by chance
MIN_COUNTER_STEPS = 5  # fewer are a switch's
MIN_STEPS_PER_RESTART = 200  # for a total that rises unevenly; with fewer it is a sawtooth
MIN_LABEL_OVERLAP = 0.9  # of the rows that either marks, for a flag to be a second label

# pandas writes its index under no name, and reads that back as "Unnamed: 0".
_CLOCK_NAME = re.compile(
    r"|unnamed: [\d.]+|index|[@_]?(time|date|date[ _]?time|time[ _]?stamp|ts|epoch|unix[ _]?time)s?"
    r"([ _]\(?(s|ms|us|ns|utc)\)?)?",
    re.IGNORECASE,
)
_DATE = re.compile(r"(\w+[ ,./-]+){2,3}\w+[ T@,]+\d\d?:\d\d|\d{4}-\d\d-\d\d$")
_METRIC_NAME = re.compile(r"_*(metric([ _]?name)?|name|field|measurement|variable)_*", re.I)


@dataclass(frozen=True)
class Roles:
    """What is known of a table's columns before it is opened: see docs/own-data.md."""

    label: str | None = "Label"  # None where incidents give the labels
    anomalous: tuple[object, ...] = ()
    time: tuple[str, ...] | None = None  # None when nobody has said
    spelling: Spelling = field(default_factory=Spelling)
    by: tuple[str, ...] = ()
    columns: tuple[str, ...] = ()
    ignore: tuple[str, ...] = ()
    keep: tuple[str, ...] = ()
    has_options: bool = True  # False for a public corpus, whose messages cannot advise any

    def others(self, header: Header) -> list[int]:
        """The columns that no option takes out: features, and clocks that are yet to be found."""
        label = () if self.label is None else (self.label,)
        taken = {*map(header.only, (*label, *(self.time or ()), *self.by))}
        taken.update(header.matching(self.ignore))
        return [i for i in range(len(header.names)) if i not in taken]

    def wanted(self, header: Header) -> list[int]:
        """Those of the `others` that may be features, in the order of `columns`."""
        others = self.others(header)
        return [i for i in header.matching(self.columns) if i in others] if self.columns else others

    def advice(self, text: str) -> str:
        return text if self.has_options else "; remove it, or use csv_series"


def named_like_clock(name: str) -> bool:
    return bool(_CLOCK_NAME.fullmatch(name))


def read_data(table: Table, roles: Roles, log: Log | None = None) -> tuple[Table, Data]:
    """The table with its oldest row first, and its data, which has no split and may hold NaN."""
    header, wanted = table.header, roles.wanted(table.header)
    _refuse_long_table(table, roles)
    kept = header.matching(roles.keep)
    named = [i for name in (*roles.columns, *roles.keep) for i in header.find(name)]
    unsure = [i for i in roles.others(header) if i not in named]  # a pattern claims no clock
    found = [i for i in unsure if _is_clock(table, i, roles, i in wanted)]
    features = [i for i in wanted if i not in found]
    if not features:
        raise TsbadError(f"{header.source}: has no column of values, only {header.listed()}")
    told = [header.only(name) for name in roles.time or ()]
    advice = roles.advice(". To do without times, name the column in ignore= and not in time=")
    table, clock = read_clock(table, told, found, roles.spelling, advice)
    if not clock and roles.time is None and roles.has_options:
        _refuse_unnamed_clock(table, [i for i in unsure if i not in found], wanted)
    values = table.numbers(features, _text_advice(table, features) if roles.has_options else "")
    if roles.label is not None:
        labels = read_labels(table, header.only(roles.label), roles)
    elif clock and log:
        labels = label_rows(clock, log, header.source)
    else:
        raise TsbadError(
            f"{header.source}: events= needs each row's time, with its date; "
            "name that column in time="
        )
    names = tuple(header.names[i] for i in features)
    _refuse_giveaways(header, names, values, labels, [i in kept for i in features], roles)
    data = Data(names, values, labels, 0, spelling=roles.spelling)
    if clock:
        data = replace(data, times=clock.ticks.view("datetime64[ns]"), timezone=clock.timezone)
    return table, data


def _refuse_unnamed_clock(table: Table, columns: list[int], wanted: list[int]) -> None:
    """Without its times, nothing would show that a table runs backwards."""
    for column in columns:
        name, cells = table.header.names[column], table.frame[column]
        is_time = bool(_DATE.match(str(cells.iloc[0])))
        if cells.dtype.kind in "fiu" and column not in wanted:  # a feature is checked later
            numbers = cells.to_numpy(np.float64, na_value=np.nan)
            is_time = bool(epoch_unit(numbers) and _is_steady(np.diff(numbers)))
        if is_time:
            cause = f"which looks like a time; pass time={name!r}, or ignore= if it is none"
            raise table.bad_cell(0, column, cause)


def _refuse_long_table(table: Table, roles: Roles) -> None:
    header = table.header
    for value in header.find("value") + header.find("_value"):
        for column in roles.others(header):
            name, cells = header.names[column], table.frame[column]
            if _METRIC_NAME.fullmatch(name) and cells.dtype.kind == "O" and cells.nunique() > 1:
                raise TsbadError(
                    f"{header.source}: is a long table, with a row for each metric in {name!r}. "
                    "Give frame_series a function that returns a column for each metric, by "
                    f"pandas' pivot(index=..., columns={name!r}, values={header.names[value]!r}). "
                    f"To judge each metric alone, add {name!r} to by="
                )


def _text_advice(table: Table, features: list[int]) -> str:
    """Names every column of text at once, so that they are not found one run at a time."""
    kinds = [dtype.kind for dtype in table.frame.dtypes]
    firsts = {i: str(table.frame[i].iloc[0]).strip() for i in features if kinds[i] not in "fiub"}
    text = [
        table.header.names[i]
        for i, cell in firsts.items()
        if not is_number(cell) and cell.lower() not in MISSING
    ]
    how = "time= or ignore= leaves a column out"
    if text:
        how += f", as in ignore={text}"
    return f" ({how}; by= makes a series of each of its values)"


# Labels


def read_labels(table: Table, column: int, roles: Roles) -> Labels:
    name, hint = table.header.names[column], "; a label is 0 (normal) or 1 (anomalous)"
    if roles.has_options:
        hint += ", unless anomalous= lists the values that mean anomalous"
    if not roles.anomalous:
        cells = table.numbers([column], hint)[:, 0]
        if (bad := (cells != 0) & (cells != 1)).any():
            cell = cells[bad.argmax()]
            found = "is empty or NaN" if np.isnan(cell) else f"holds {cell:g}"
            raise table.fault(int(bad.argmax()), f"column {name!r} {found}{hint}")
        return cells.astype(np.int8)
    which, distinct = pd.factorize(table.frame[column], use_na_sentinel=False)
    words, wanted = [*map(_word, distinct)], [*map(_word, roles.anomalous)]
    if (empty := np.isin(words, ["", "nan"]) | pd.isna(distinct)).any():
        raise table.fault(int(empty[which].argmax()), f"column {name!r} is empty or NaN")
    # The most frequent other word means normal, even if it is as near as "normal" to "abnormal".
    usual = words[(np.bincount(which) * ~np.isin(words, wanted)).argmax()]
    unlisted = [word for word in words if word not in (*wanted, usual)]
    for word in wanted:
        for near in get_close_matches(word, unlisted, cutoff=0.8):
            # fault2 is no slip for fault1, nor is normal for abnormal.
            if len({re.sub(r"\d|^(ab|un|no[nt]?(?!rm))[\W_]?", "", w) for w in (near, word)}) > 1:
                cause = f"but anomalous= has {roles.anomalous}; if one is misspelt, list both"
                raise table.bad_cell(int((which == words.index(near)).argmax()), column, cause)
    return np.isin(words, wanted)[which].astype(np.int8)


def _word(value: object) -> str:
    """One spelling for 1, 1.0 and True; and for `Attack` and `A ttack`, which SWaT both has."""
    word = "".join(str(value).split()).casefold()
    return {"true": "1", "false": "0"}.get(word, re.sub(r"(?<=\d)[.,]0+$", "", word))


# Columns that would give the answer away


def _is_clock(table: Table, column: int, roles: Roles, is_wanted: bool) -> bool:
    """Whether it holds dates, or is named like a clock and holds text or runs like one."""
    name, cells = table.header.names[column], table.frame[column]
    if cells.dtype.kind == "M":
        return True
    if not named_like_clock(name):
        return False
    if cells.dtype.kind not in "fiub":
        top = {str(cell).strip().lower() for cell in cells.iloc[:20]} - {*MISSING, *TRUTH}
        if sum(not re.fullmatch(r"[-+]?[\d,]*\.?\d+", cell) for cell in top) > len(top) / 2:
            return True
    if not name and cells.isna().all():
        return True
    if roles.time == ():
        return False
    if _is_steady(np.diff(table.numbers([column])[:, 0])):
        return True
    if roles.time is None and is_wanted:
        raise TsbadError(
            f"{table.header.source}: column {name!r} is named like a time or an index, but does "
            "not run in order" + roles.advice("; name it in time=, ignore= or keep=")
        )
    return False


def _is_steady(steps: Floats) -> np.bool_:
    """For each column, whether nearly all of its moves go one way."""
    rises, falls = (steps > 0).sum(axis=0), (steps < 0).sum(axis=0)
    steady: np.bool_ = np.minimum(rises, falls) * 10 < np.maximum(rises, falls)
    return steady


def _maybe_counters(values: Floats) -> list[int]:
    """From a sample of the rows, so that ordinary columns cost nothing."""
    if len(values) < MIN_COUNTER_ROWS:
        return []
    spread, first = np.diff(values[:: len(values) // 200 + 1], axis=0), np.diff(values[:5], axis=0)
    even = (first[0] != 0) & (np.abs(first - first[0]) <= np.abs(first[0]) / 100).all(axis=0)
    sparse = np.isnan(spread).mean(axis=0) > 0.5
    return np.flatnonzero(_is_steady(spread) | even | sparse).tolist()


def _maybe_labels(values: Floats, labels: Labels) -> list[int]:
    """The columns that have one value in nearly all of a sample of the normal rows."""
    if values.shape[1] == 1 or not labels.any() or labels.all():
        return []
    normal = np.flatnonzero(labels == 0)
    sample = values[normal[:: len(normal) // 200 + 1]]
    changes = (sample[1:] != sample[:-1]) & ~np.isnan(sample[1:])
    return np.flatnonzero(changes.sum(axis=0) <= len(sample) / 5).tolist()


def _refuse_giveaways(
    header: Header,
    names: tuple[str, ...],
    values: Floats,
    labels: Labels,
    kept: list[bool],
    roles: Roles,
) -> None:
    suspects = {*_maybe_counters(values), *_maybe_labels(values, labels)}
    refused, usual = {}, [roles.label] if roles.label else ["label", "anomaly", "is_anomaly"]
    for index, name in enumerate(names):
        if kept[index]:
            continue
        if roles.has_options and (like := [one for one in usual if _named_like_label(name, one)]):
            refused[name] = f"is named like the label {like[0]!r}, and may give it away"
        elif index in suspects and (fault := _giveaway(values, index, labels, roles)):
            refused[name] = fault
    if refused:
        name, fault = next(iter(refused.items()))
        advice = f". Leave out all such columns with ignore={list(refused)}"
        advice += ", or name a real measurement in keep="
        raise TsbadError(f"{header.source}: column {name!r} {fault}{roles.advice(advice)}")


def _named_like_label(name: str, label: str) -> bool:
    """As `label_old` is like `label`, and `is_anomaly_2` like `is_anomaly_1`."""
    name, label = (re.sub(r"(?<=[a-z])(?=[A-Z])", "_", one).lower() for one in (name, label))
    suffix = r"(label|anomal[a-z]+|fault|attack)[\W_].*|[\W_]+[a-z]?\d*$|\d+$"
    stem = re.escape(re.sub(suffix, r"\1", label.strip())).replace("_", "_?")
    return bool(stem and re.fullmatch(rf"{stem}s?([\W\d_].*)?", name))


def _giveaway(values: Floats, index: int, labels: Labels, roles: Roles) -> str | None:
    """Why a detector could score well on this column without finding anything, if it could."""
    known = ~np.isnan(values[:, index])
    column = values[known, index]
    if len(column) >= MIN_COUNTER_ROWS and _is_counter(column, roles):
        if epoch_unit(column):
            return "looks like epoch timestamps; name it in time= if it gives the rows' times"
        how = "only ever rises" if np.sign(np.diff(column)).sum() > 0 else "only ever falls"
        return f"{how}, as a counter does, so a detector would score how late a row is"
    only_in_anomalies = known.any() and labels[known].all() and not labels.all()
    if values.shape[1] > 1 and (only_in_anomalies or _is_label(column, labels[known] == 1, roles)):
        return "gives the label away"
    return None


def _is_counter(column: Floats, roles: Roles) -> bool:
    steps = np.diff(column)
    if not _is_steady(steps):
        return False
    if np.count_nonzero(steps < 0) > np.count_nonzero(steps > 0):
        column, steps = -column, -steps
    if np.count_nonzero(steps > 0) < MIN_COUNTER_STEPS:
        return False
    never_back = np.mean(column == np.maximum.accumulate(column)) >= 0.99
    usual = np.median(steps)
    restarts = usual > 0 and np.mean(np.abs(steps - usual) <= usual / 100) >= 0.99
    # As a total does at a deploy. A public corpus has no keep= to plead for a slow ramp.
    rarely_back = np.sum(steps > 0) >= MIN_STEPS_PER_RESTART * np.sum(steps < 0)
    is_time = roles.time is None and epoch_unit(np.abs(column))
    return bool(never_back or restarts or (rarely_back and roles.has_options) or is_time)


def _is_label(column: Floats, anomalous: NDArray[np.bool_], roles: Roles) -> bool:
    """A real switch also moves in normal rows, or moves within an event and not at its ends."""
    if anomalous.all() or not anomalous.any():
        return False
    on = column != np.median(column[~anomalous])
    moves, edges = column[1:] != column[:-1], anomalous[1:] != anomalous[:-1]
    overlap = np.count_nonzero(on & anomalous) / np.count_nonzero(on | anomalous)
    is_flag = on.any() and np.ptp(column[on]) == 0
    # A public corpus has no keep= to plead for a count of errors.
    marks_most = roles.has_options and overlap > 0.5
    marks_events = on.any() and not on[~anomalous].any()
    marks_events = marks_events and (marks_most or not (moves & ~edges).any())
    starts = np.flatnonzero(edges & anomalous[1:]) + 1
    marks_starts = (
        len(starts) and on[starts].all() and on.mean() < 0.02 and not on[1:][~moves].any()
    )
    return bool(marks_events or (is_flag and (overlap >= MIN_LABEL_OVERLAP or marks_starts)))


# Empty cells


def without_gaps(table: Table, data: Data, missing: str | None = None, advice: str = "") -> Data:
    """Do what `missing=` says. The train split stays at the same place in the table."""
    gaps = np.isnan(data.values)
    if not gaps.any():
        return data
    source, train = table.header.source, slice(data.train_end)
    if missing is None:
        row, column = divmod(int(gaps.argmax()), gaps.shape[1])
        raise table.fault(row, f"column {data.columns[column]!r} is empty or NaN{advice}")
    if missing == "fill":
        if (empty := gaps[train].all(axis=0)).any():
            names = [data.columns[i] for i in np.flatnonzero(empty)]
            raise TsbadError(
                f"{source}: column {names[0]!r} is empty throughout the train split; "
                f"leave out all such columns with ignore={names}"
            )
        return replace(data, values=pd.DataFrame(data.values).ffill().bfill().to_numpy())
    keep = np.asarray(~gaps.any(axis=1))
    for side, rows in ("train", keep[train]), ("test", keep[data.train_end :]):
        if not rows.any():
            raise TsbadError(f"{source}: missing='drop' would leave no {side} rows")
    positive = data.labels == 1
    positive[train] = False  # only the test rows are scored
    if (lost := positive & ~keep).sum() > MAX_POSITIVES_DROPPED * positive.sum():
        raise table.fault(
            int(lost.argmax()),
            f"missing='drop' would remove this and in all {lost.sum()} of the {positive.sum()} "
            f"anomalous test rows, over the limit of {MAX_POSITIVES_DROPPED:.0%}; "
            "use missing='fill'",
        )
    times = None if data.times is None else data.times[keep]
    values, labels, train_end = data.values[keep], data.labels[keep], int(keep[train].sum())
    return replace(data, values=values, labels=labels, train_end=train_end, times=times)
