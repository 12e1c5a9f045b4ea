"""The options on times, apart from their reader, which needs pandas."""

from typing import NamedTuple


class Spelling(NamedTuple):
    """What the user has said about how times are written: see `csv_series`."""

    time_format: str | None = None
    dayfirst: bool | None = None
    timezone: str | None = None
