"""The spellings of a time. Series, incident logs and `train=` are all read here.

pandas parses every cell by a format, and never guesses one. It is ten times quicker on ISO 8601
than on any other, so the other spellings are first brought into that form.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from datetime import datetime
from typing import TYPE_CHECKING, Any, NamedTuple
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd

from pytest_tsbad._base.spelling import Spelling

if TYPE_CHECKING:
    from numpy.typing import NDArray

    Cells = pd.Series[Any]
    Ticks = NDArray[np.int64]

HOUR = 3600 * 10**9
DAY = 24 * HOUR
NO_TIME = np.iinfo(np.int64).min  # NaT
EPOCH_SECONDS = (6e8, 4e9)  # 1989 to 2096

# Applied in this order. None of them changes what a cell means.
REWRITES = (
    ("[\u00a0\u202f]", " "),
    (r"^ +| +$", ""),
    (r"^(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun)[a-z]*,? ", ""),
    (r"^([A-Za-z]+ +\d+) (\d+:.+) (\d{4})$", r"\1 \3 \2"),  # C's asctime puts the year last
    # JavaScript, Java and Go add the zone's name to the offset.
    (r"([+-]\d\d:?\d\d|\dZ)(?: \(.+\)|\[.+\])$", r"\1"),
    (r"( [+-]\d{4}) \S+(?: m=\S+)?$", r"\1"),
    (r"(\d)(?:st|nd|rd|th)\b", r"\1"),
    (r"(\d)(?:,? @ |,? at |[,. ] +)(\d\d?:)", r"\1 \2"),  # Kibana, and spreadsheets
    (r"(\d{4})[:T](\d\d?:)", r"\1 \2"),  # web servers' logs
    (r"^(\d{8})[_-](\d{6})", r"\1T\2"),
    (r"^([\d-]+)_(\d\d)\D(\d\d)\D", r"\1 \2:\3:"),  # 2026-03-01_14-30-00
    (r"(\d)t(\d)", r"\1T\2"),
    (r"(:\d\d),(\d)", r"\1.\2"),
    (r"(\d)([AaPp][Mm])", r"\1 \2"),
    (r"(?:GMT|UTC)([+-])(\d(?::\d\d)?)$", r"GMT\g<1>0\2"),
    (r"(?:GMT|UTC)([+-]\d\d)$", r"GMT\1:00"),
    (r" ?(?:GMT|UTC)([+-])", r" \1"),
    (r" ?(?:GMT|UTC|z)$", " Z"),
)
# The days that are not ISO 8601, with a space for any punctuation. No year has two digits.
DAY_FIRST, MONTH_FIRST = "%d %m %Y", "%m %d %Y"
NAMED_MONTHS = ("%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y", "%Y %b %d", "%Y %B %d")
HALF_DAYS = ("%I:%M:%S %p", "%I:%M %p", "%I:%M:%S.%f %p", "%I %p")

_ISO_DAY = re.compile(r"\d{4}(\W?\d|$)")
_DAY_AND_REST = r"^(\w+\W+\w+\W+\w+),?(.*)"
_HAS_ZONE = r"\d[ T]+\d.*[Z+-]"
_ABBREVIATION = re.compile(r"\d ?([AP]M )?(?![AP]M)[A-Z]{2,5}$")


class Moments(NamedTuple):
    ticks: Ticks  # nanoseconds since 1970, in UTC if they have a zone
    timezone: str | None


class BadTimeError(Exception):
    """The caller knows the place of the row, and names it."""

    def __init__(self, row: int | np.intp, cause: str) -> None:
        self.row, self.cause = int(row), cause


def is_typed(cells: Cells) -> bool:
    """Whether they have pandas' type for times. Arrow's days are read as the text they show."""
    return cells.dtype.kind == "M" and not str(cells.dtype).startswith(("date32", "date64"))


def read_moments(cells: Cells, spelling: Spelling) -> Moments:
    """The times as they are written: `in_zone` gives a zone to those that name none."""
    if is_typed(cells):
        dates = pd.DatetimeIndex(cells)
        # dateutil's and pytz's zones have no name that pandas takes back.
        name = str(dates.tz) if re.fullmatch(r"[\w/+:-]+", str(dates.tz)) else "UTC"
        moments = Moments(_ticks(dates), name if dates.tz else None)
    elif (form := _zoned(spelling.time_format)) and _parse(_text(cells[:1]), [form])[0] != NO_TIME:
        moments = Moments(_parse(_text(cells), [form]), "UTC" if "%z" in form.lower() else None)
    elif cells.dtype.kind in "fiu" or re.fullmatch(r"\d{8,}(\.\d+)?", str(cells.iloc[0])):
        moments = _read_numbers(pd.to_numeric(cells, errors="coerce"))
    else:
        moments = _read_text(cells.astype(str).fillna(""), spelling)
    if (bad := moments.ticks == NO_TIME).any():
        row = bad.argmax()
        raise BadTimeError(row, _why_not(str(cells.iloc[row]).strip(), bad.all(), spelling))
    return moments


def _zoned(form: str | None) -> str:
    """A zone that a format spells out, as in %H:%MZ, is read. pandas would pass over it."""
    form = re.sub(r"(?<![%A-Z])Z$|(?<=%[A-Z])Z$|[+-]\d\d:?\d\d$", "%z", form or "")
    return form if "%z" in form.lower() else re.sub("UTC|GMT", "%Z", form, count=1)


def _why_not(cell: str, is_like_the_others: np.bool_, spelling: Spelling) -> str:
    if _ABBREVIATION.search(cell) and not cell.endswith(("GMT", "UTC")):
        return (
            "whose zone may mean several; pass the one that goes by that name, as in "
            "timezone='America/Los_Angeles', or spell it out in time_format="
        )
    if re.search(r"^0001\D|(?<![\d.])9999\b", cell):
        return "which stands for no time; only an incident's end may be open, as an empty cell"
    if not is_like_the_others:
        return "which is not a time like the others"
    if spelling.time_format:
        return f"which is not a time of the form time_format={spelling.time_format!r}"
    return (
        "which is not a time in a known spelling with a year of four digits; "
        "pass its form, as in time_format='%d/%m/%y %H:%M'"
    )


def _text(cells: Cells) -> Cells:
    return cells.astype(str).fillna("").str.strip()


def _ticks(dates: pd.DatetimeIndex) -> Ticks:
    """A year that nanoseconds cannot reach, such as 9999, is no time."""
    times = (dates.tz_convert(None) if dates.tz else dates).to_numpy()
    reachable = (times >= np.datetime64("1678")) & (times < np.datetime64("2262"))
    return np.where(reachable, times.astype("datetime64[ns]").view(np.int64), NO_TIME)


def _parse(cells: Cells, formats: Sequence[str]) -> Ticks:
    """Each cell by the first of the formats that fits it."""
    ticks = np.full(len(cells), NO_TIME)
    left = ~cells.isin(["now", "today"]).to_numpy()  # which pandas would take under any format
    for form in formats:
        if left.any():
            rest = cells if left.all() else cells[left]
            dates = pd.to_datetime(rest, format=form, errors="coerce", utc=True, cache=False)
            ticks[left] = _ticks(pd.DatetimeIndex(dates))
            left &= ticks == NO_TIME
    return ticks


def epoch_unit(numbers: NDArray[Any]) -> int | None:
    """The nanoseconds in one unit, if these numbers are the size of Unix times."""
    low, high = numbers.min() / EPOCH_SECONDS[0], numbers.max() / EPOCH_SECONDS[1]
    return next((10**9 // n for n in (1, 10**3, 10**6, 10**9) if high < n < low), None)


def _read_numbers(cells: Cells) -> Moments:
    if cells.hasnans:
        raise BadTimeError(cells.isna().argmax(), "which is not a time")
    numbers = cells.to_numpy(np.float64 if cells.dtype.kind == "f" else np.int64)
    digits = len(first := f"{numbers[0]:.0f}")
    if digits in (8, 10, 12, 14) and first.startswith(("19", "20")):  # as in 2026030114
        form = "%Y%m%d%H%M%S"[: digits - 2]
        return Moments(_parse(cells.astype(str).str.removesuffix(".0"), [form]), None)
    if not (unit := epoch_unit(np.sort(numbers)[len(numbers) // 2 :][:1])):
        return Moments(np.full(len(numbers), NO_TIME), None)
    fits = (numbers > EPOCH_SECONDS[0] * 1e9 / unit) & (numbers < EPOCH_SECONDS[1] * 1e9 / unit)
    whole, fraction = np.divmod(np.where(fits, numbers, 0), 1)
    # A float of this size is exact to a microsecond at best.
    ticks = whole.astype(np.int64) * unit + np.round(fraction * unit, -3).astype(np.int64)
    return Moments(np.where(fits, ticks, NO_TIME), "UTC")


def _read_text(cells: Cells, spelling: Spelling) -> Moments:
    # A sample tells which rewrites are needed. A cell that needed another is then refused.
    sample = "\n".join([*cells.iloc[:: len(cells) // 50 + 1].tolist(), cells.iloc[-1]])
    for pattern, replacement in (*_abbreviations(spelling.timezone, sample), *REWRITES):
        sample, count = re.subn(pattern, replacement, sample, flags=re.MULTILINE)
        if count:
            cells = cells.str.replace(pattern, replacement, regex=True)
    if not _ISO_DAY.match(cells.iloc[0] or cells.iloc[-1]):
        cells = _with_iso_days(cells, spelling)
    zoned = np.array([bool(re.search(_HAS_ZONE, cell)) for cell in cells.iloc[[0, -1]]])
    if zoned[0] != zoned[1] or np.ptp(cells.str.len().to_numpy()):
        zoned = cells.str.contains(_HAS_ZONE).to_numpy(bool)
    formats = ["ISO8601"]
    if re.search(r"\d [AaPp][Mm]", sample):
        cells = cells.str.replace(r"^(\d{4})\W(\d+)\W", r"\1-\2-", regex=True)
        formats = [f"%Y-%m-%d {hour}{' %z' if zoned[0] else ''}" for hour in HALF_DAYS] + formats
    ticks = _parse(cells, formats)
    if (ticks == NO_TIME).any() or not zoned.any():
        return Moments(ticks, None)
    if not zoned.all():
        cause = "unlike the first row; either all times have a zone, or none"
        raise BadTimeError((zoned != zoned[0]).argmax(), cause)
    offsets = {re.sub(r".*(?=[Z+-])", "", cell, count=1) for cell in cells.iloc[[0, -1]]}
    offset = offsets.pop() if len(offsets) == 1 else "Z"  # for reports
    return Moments(ticks, str(pd.to_datetime(f"2000-01-01 00:00{offset}", format="ISO8601").tz))


def _abbreviations(zone: str | None, sample: str) -> list[tuple[str, str]]:
    """Rewrites for the zone's own names of winter and summer time, such as PST and PDT."""
    year = re.search(r"(19|20)\d\d", sample)
    if not zone or not year:
        return []
    seasons = [datetime(int(year[0]), month, 1, tzinfo=ZoneInfo(zone)) for month in (1, 7)]
    named = [season for season in seasons if f"{season:%Z}".isalpha()]
    return [(rf"(:[\d.]+(?: ?[AP]M)?) {one:%Z}( \d+)?$", rf"\1 {one:%z}\2") for one in named]


def _with_iso_days(cells: Cells, spelling: Spelling) -> Cells:
    """A day ends before the first colon. So few cells differ up to there, and each is read once."""
    colons = cells.str.find(":").to_numpy()
    cut = int(np.where(colons < 0, cells.str.len(), colons).max())
    which, heads = pd.factorize(cells.str[:cut])
    parts = pd.Series(heads).str.extract(_DAY_AND_REST).fillna("")
    formats: Sequence[str] = [DAY_FIRST, MONTH_FIRST]
    if parts[0].str.contains("[A-Za-z]").any():
        formats = NAMED_MONTHS
    elif spelling.dayfirst is not None:
        formats = [DAY_FIRST if spelling.dayfirst else MONTH_FIRST]
    elif "." in parts[0].iloc[0] and not spelling.time_format:
        formats = [DAY_FIRST]  # by custom, which a format may have been meant to overrule
    days = parts[0].str.replace(r"\W+", " ", regex=True)
    if formats == NAMED_MONTHS:
        ticks = _parse(days.str.replace("Sept ", "Sep "), formats)
    else:
        readings = [_parse(days, [form]) for form in formats]
        ticks = min(readings, key=lambda reading: np.count_nonzero(reading == NO_TIME))
        if (np.array(readings) != NO_TIME).all() and (readings[0] != readings[-1]).any():
            cause = "which may have the day or the month first; pass dayfirst= or time_format="
            raise BadTimeError((readings[0] != readings[-1])[which].argmax(), cause)
    iso = pd.Series(np.datetime_as_string(ticks.view("datetime64[ns]"), "D")) + parts[1]
    return iso.take(which).set_axis(cells.index) + cells.str[cut:]


def in_zone(moments: Moments, zone: str | None, *, in_order: bool) -> Moments:
    """Take times that have no zone for local times in `zone`.

    Only rows that are `in_order` tell which pass of the hour that repeats in autumn is meant.
    """
    ticks = moments.ticks
    if not zone or moments.timezone:
        return Moments(ticks, zone or moments.timezone)
    set_back = np.where(np.diff(ticks, prepend=ticks[0]) < 0, ticks, NO_TIME)
    first_pass = ticks - HOUR >= np.maximum.accumulate(set_back)
    dates = pd.DatetimeIndex(ticks.view("datetime64[ns]")).tz_localize(
        zone, ambiguous=first_pass if in_order else "NaT", nonexistent="NaT"
    )
    if dates.hasnans:
        cause = f"which the clocks of {zone} skip or show twice; correct timezone=, or add offsets"
        raise BadTimeError(dates.isna().argmax(), cause)
    return Moments(_ticks(dates), zone)
