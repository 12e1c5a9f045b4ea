"""What a test's alerts say as a whole: whether they mean anything, and what they missed.

A threshold's metrics are one-sided. Flagging nothing gives no false alarm, and flagging everything
catches each incident at once, in one long alert. So no gate on them holds for such a detector.
"""

import math
from collections.abc import Collection, Iterator, Mapping

from pytest_tsbad._base.errors import counted, some
from pytest_tsbad._engine.alerts import Alerts, rows_for_threshold
from pytest_tsbad._gate.baseline import File
from pytest_tsbad._gate.findings import Finding, note
from pytest_tsbad.protocol import Protocol

Files = Mapping[str, File]

MOST_FLAGGED = 0.5  # of all normal rows
STUCK = 0.25  # of one series' normal rows
SIGMAS = 3


def with_alerts(files: Files) -> dict[str, Alerts]:
    return {name: file.alerts for name, file in sorted(files.items()) if file.alerts}


def meaningless(files: Files, gated: Collection[str]) -> str | None:
    """Why the gated metrics flatter these files' alerts, if they do."""
    alerts = with_alerts(files)
    if not alerts:
        return None
    normal = {name: files[name].data.rows - files[name].data.positives for name in alerts}
    hits = sum(one.hits for one in alerts.values())
    false_alarms = sum(one.false_alarms for one in alerts.values())
    positives = sum(files[name].data.positives for name in alerts)
    if not hits and not false_alarms:
        advice = ". Add a series with an incident, to show that it can" if not positives else ""
        return f"the detector flags nothing{advice}"
    shares = {name: alerts[name].false_alarms / (normal[name] or 1) for name in alerts}
    if "false_alarm_rate" not in gated:  # by which the user says how many are too many
        advice = "If that is acceptable, gate false_alarm_rate as well"
        if (share := false_alarms / (sum(normal.values()) or 1)) > MOST_FLAGGED:
            return f"the detector flags {share:.0%} of the normal rows. {advice}"
        stuck = [f"{name} ({share:.0%})" for name, share in shares.items() if share > STUCK]
        if stuck and "false_alerts_per_day" in gated:
            return (
                "an alert that stays on counts only once, and the detector flags many of the "
                f"normal rows of {some(stuck)}. {advice}"
            )
    if positives and not hits:
        return "the detector catches no incident"
    # What it would hit if it flagged each file's anomalous rows just as often as its normal ones.
    luck = math.fsum(files[name].data.positives * share for name, share in shares.items())
    variance = math.fsum(files[name].data.positives * p * (1 - p) for name, p in shares.items())
    if positives and hits <= luck + SIGMAS * math.sqrt(variance):
        return (
            f"the detector's alerts are no better than chance: it flags {hits:,} of {positives:,} "
            f"anomalous rows, and as many false alarms put at random would hit {luck:,.1f}"
        )
    return None


def threshold_notes(files: Files, protocol: Protocol) -> Iterator[Finding]:
    """What the reader has to know about how the rows came to be flagged."""
    needed = rows_for_threshold(protocol.false_alarm_rate, protocol.smoothing)
    rows = {name: one.threshold_rows for name, one in with_alerts(files).items()}
    if few := [f"{name} ({n:,})" for name, n in rows.items() if n is not None and n < needed]:
        yield note(
            "few-train-rows",
            f"too few train rows for false_alarm_rate={protocol.false_alarm_rate:g}, so expect "
            f"more false alarms: the threshold takes {needed:,} normal rows that the detector was "
            f"not fitted on, and there are fewer in {counted(len(few), 'file')}: {some(few, 3)}",
        )
    given = sum(file.scores.alarms and not file.scores.constant for file in files.values())
    if given and protocol.smoothing:
        text = (
            f"only scores of 0 and 1 in {counted(given, 'file')}: judged as alarms and not smoothed"
        )
        yield note("scores-are-alarms", text)
