"""Measures of anomaly detection, the TSB-AD leaderboard's nine among them. Needs no pytest run.

Each takes `(labels, scores)`: labels are 0 or 1, and a higher score means more anomalous.
A threshold flags the rows that score above it. Bad input raises `TsbadError`.
"""

from pytest_tsbad.metrics._catalog import LEADERBOARD, METRICS, Metric, compute, evaluate
from pytest_tsbad.metrics._functions import (
    affiliation_f1,
    affiliation_precision,
    affiliation_recall,
    auc_pr,
    auc_roc,
    detection_delay,
    event_f1,
    event_recall,
    f1,
    false_alarm_rate,
    false_alarms_per_day,
    false_alerts_per_day,
    pa_f1,
    pa_k_auc,
    pa_k_f1,
    point_f1,
    precision,
    precision_at_k,
    range_f1,
    range_precision,
    range_recall,
    recall,
    time_to_alert,
    vus_pr,
    vus_roc,
)
from pytest_tsbad.metrics._own import register
from pytest_tsbad.metrics._settings import find_window, threshold_for

__all__ = [
    "LEADERBOARD",
    "METRICS",
    "Metric",
    "affiliation_f1",
    "affiliation_precision",
    "affiliation_recall",
    "auc_pr",
    "auc_roc",
    "compute",
    "detection_delay",
    "evaluate",
    "event_f1",
    "event_recall",
    "f1",
    "false_alarm_rate",
    "false_alarms_per_day",
    "false_alerts_per_day",
    "find_window",
    "pa_f1",
    "pa_k_auc",
    "pa_k_f1",
    "point_f1",
    "precision",
    "precision_at_k",
    "range_f1",
    "range_precision",
    "range_recall",
    "recall",
    "register",
    "threshold_for",
    "time_to_alert",
    "vus_pr",
    "vus_roc",
]
