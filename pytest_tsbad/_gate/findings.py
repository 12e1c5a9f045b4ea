"""What a run has to say. Programs and tests go by a finding's code, and people by its text."""

from dataclasses import dataclass, field
from typing import Literal

Code = Literal[
    # The run
    "nothing-judged",
    "other-test-failed",
    "stopped",
    "orphan-baseline",
    "cannot-write",
    "resumed",
    "not-resumed",
    "versions-differ",
    "uncoded",  # from a results file that has only the text
    # Which files a test covered
    "files-failed",
    "files-deselected",
    "series-not-judged",
    "not-judged",
    "quick",
    "replay",
    # Floors and alerts
    "floor-held",
    "floor-missed",
    "too-few-files",
    "chance-passes",
    "chance-may-pass",
    "alerts-meaningless",
    "few-train-rows",
    "scores-are-alarms",
    # Look-ahead
    "no-look-ahead",
    "look-ahead",
    "forbidden-look-ahead",
    # A baseline that cannot judge
    "no-baseline",
    "damaged-baseline",
    "other-protocol",
    "other-metrics",
    "other-seeds",
    "other-data",
    "outdated",
    "new-file",
    "files-gone",
    "no-cost",
    "blind",
    # What a baseline found
    "trade-off",
    "regression",
    "collapse",
    "leak",
    "improved",
    "over-budget",
    "cost",
    "time-not-judged",
    # What else has changed
    "worst-seed",
    "other-detector",
    "other-packages",
    "other-settings",
    "reason",
    "renamed",
    # Saving
    "does-not-repeat",
    "saved",
    "not-saved",
    "all-constant",
    "sensitivity",
    "blind-files",
]


@dataclass(frozen=True)
class Finding:
    code: Code
    text: str  # it may span lines
    fails: bool = True

    def advising(self, advice: str) -> "Finding":
        return Finding(self.code, f"{self.text}\n{advice}", self.fails)


def note(code: Code, text: str) -> Finding:
    """A finding that fails nothing: what held, or what was not judged."""
    return Finding(code, text, fails=False)


@dataclass(kw_only=True)
class HasFindings:
    findings: list[Finding] = field(default_factory=list)

    @property
    def problems(self) -> list[str]:
        return [finding.text for finding in self.findings if finding.fails]

    @property
    def notes(self) -> list[str]:
        return [finding.text for finding in self.findings if not finding.fails]

    @property
    def codes(self) -> list[Code]:
        return [finding.code for finding in self.findings]
