"""The public corpora: what each is called, and where it comes from."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class Kind:
    """One public corpus. Its option, variable, ini key and fixture follow from its key."""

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

    @property
    def fixture(self) -> str:
        return f"{self.key}_series".replace("-", "_")


TSB_AD_M = Kind(
    "tsb-ad-m",
    "https://www.thedatum.org/datasets/TSB-AD-M.zip",
    sha256="7de86ac27f30eeb48d833bb061055670e3f3de07defd995cf2bd5db10ccc9a0d",
)
TSB_AD_U = Kind("tsb-ad-u", "https://www.thedatum.org/datasets/TSB-AD-U.zip")
NAB = Kind("nab", "https://github.com/numenta/NAB/archive/refs/heads/master.zip", lags=32)
TSB_UAD = Kind("tsb-uad", "https://www.thedatum.org/datasets/TSB-UAD-Public.zip")

KINDS = {kind.key: kind for kind in (TSB_AD_M, TSB_AD_U, NAB, TSB_UAD)}


def kind_named(name: str) -> Kind | None:
    """The corpus that a folder or zip is named after, as in `NAB-master` or `TSB-AD-M (1).zip`."""
    name = name.lower().replace("_", "-")
    for key, kind in KINDS.items():
        if name.startswith(key) and not name[len(key) : len(key) + 1].isalpha():
            return kind
    return None
