"""The public corpora: what each is called, where it comes from, and its official files."""

from __future__ import annotations

import csv
import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import NamedTuple


@dataclass(frozen=True)
class Kind:
    """One public corpus. Its option, variable and ini key follow from its key."""

    key: str
    url: str
    sha256: str | None = None  # of the file at `url`, where one has been published
    lags: int = 1  # the lag embedding that its protocol applies

    @property
    def title(self) -> str:
        return self.key.upper()

    @property
    def option(self) -> str:
        return f"--{self.key}-path"

    @property
    def ini(self) -> str:
        return f"{self.key}_path".replace("-", "_")

    @property
    def variable(self) -> str:
        return f"RCF_{self.ini.upper()}"


TSB_AD_M = Kind(
    "tsb-ad-m",
    "https://www.thedatum.org/datasets/TSB-AD-M.zip",
    sha256="7de86ac27f30eeb48d833bb061055670e3f3de07defd995cf2bd5db10ccc9a0d",
)
TSB_AD_U = Kind(
    "tsb-ad-u",
    "https://www.thedatum.org/datasets/TSB-AD-U.zip",
    sha256="0c47020d3423723c70773736dbd800369f2b487328becbf339450d1ae5020961",
)
NAB = Kind("nab", "https://github.com/numenta/NAB/archive/refs/heads/master.zip", lags=32)
TSB_UAD = Kind(
    "tsb-uad",
    "https://www.thedatum.org/datasets/TSB-UAD-Public.zip",
    sha256="ff4aa83a5a111835d410d962152e8dbebcda1039b778bae45b6b9c3f46dd49a1",
)

KINDS = {kind.key: kind for kind in (TSB_AD_M, TSB_AD_U, NAB, TSB_UAD)}


def kind_named(name: str) -> Kind | None:
    """The corpus that a folder or zip is named after, as in `NAB-master` or `TSB-AD-M (1).zip`."""
    name = name.lower().replace("_", "-")
    for key, kind in KINDS.items():
        if name.startswith(key) and not name[len(key) : len(key) + 1].isalpha():
            return kind
    return None


class Official(NamedTuple):
    split: str | None  # "eval", "tuning", or None for a file on neither list
    rows: int | None  # None where the length has not been published
    dims: int


@cache
def official_files(kind: Kind) -> Mapping[str, Official]:
    """The official series of that `kind`, by name. Empty for TSB-UAD, which has no such list."""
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
