"""Which code made a result, so that results of different code are never mixed."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from pytest_tsbad._base.errors import some

# Which of these a run imports depends on its options, and none of them makes a score.
PYTESTS_OWN = frozenset(
    {"coverage", "execnet", "filelock", "iniconfig", "platformdirs", "pluggy", "pygments", "xdist"}
)


@dataclass
class Stamp:
    """Processes import different things, so two stamps are compared by what both hold."""

    checkout: str | None = None  # a digest of the files that git tracks
    edited: tuple[str, ...] = ()  # some of those that differ from git's index, for a message
    modules: dict[str, str] = field(default_factory=dict)  # a digest of each of the project's
    # Of Python, installed packages and compiled modules. They may differ between machines.
    versions: dict[str, str] = field(default_factory=dict)

    @property
    def packages(self) -> dict[str, str]:
        """The versions that a baseline records."""
        return {
            name: version
            for name, version in self.versions.items()
            if version and name.isidentifier() and name not in PYTESTS_OWN
            if not name.startswith(("_", "pytest", "allure"))
        }

    def other_code(self, other: "Stamp") -> str | None:
        """What differs in the project itself."""
        if names := _differing(self.modules, other.modules):
            return some(names)
        if self.checkout and other.checkout and self.checkout != other.checkout:
            edited = sorted({*self.edited, *other.edited})
            return "the files that git tracks" + (f" (edited: {some(edited)})" if edited else "")
        return None

    def other_versions(self, other: "Stamp") -> str | None:
        names = _differing(self.versions, other.versions)
        return some([f"{n} ({self.versions[n]}, {other.versions[n]})" for n in names]) or None

    def add(self, other: "Stamp") -> None:
        """Take in what another process of the run knows."""
        if self.checkout is None:
            self.checkout, self.edited = other.checkout, other.edited
        self.modules = other.modules | self.modules
        self.versions = other.versions | self.versions


def _differing(one: Mapping[str, str], other: Mapping[str, str]) -> list[str]:
    return sorted(name for name in one.keys() & other.keys() if one[name] != other[name])
