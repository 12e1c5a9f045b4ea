"""What is known of each official file without opening it."""

from __future__ import annotations

import csv
import re
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import NamedTuple

from pytest_tsbad.corpus._kinds import Kind


class Official(NamedTuple):
    split: str | None  # "eval", "tuning", or None for a file on neither list
    rows: int | None  # None where the length has not been published
    dims: int


@cache
def official_files(kind: Kind) -> Mapping[str, Official]:
    """The official series of a corpus, by name. Empty for TSB-UAD, which has no such list."""
    with Path(__file__).with_name("official.csv").open(encoding="utf-8", newline="") as table:
        return {
            name: Official(split or None, int(rows) if rows else None, int(dims))
            for key, name, split, rows, dims in csv.reader(table)
            if key == kind.key
        }


def number_in(name: str, tag: str) -> int | None:
    """The N of `tr_<N>` or `1st_<N>` in a TSB-AD file name."""
    found = re.findall(rf"(?:^|_){tag}_([0-9]+)(?![^_ .-])", name, re.IGNORECASE)
    return int(found[-1]) if found else None


def dataset_in(name: str) -> str:
    """The `SMAP` of `144_SMAP_id_1_Sensor_tr_2052_1st_5300`, or else the name's first word."""
    found = re.match(r"[0-9]+_(.+?)_id_", name) or re.match(r"(?:[0-9]+_)?([^_]+)", name)
    return found[1] if found else name
