"""The stream detector's own alarms, beside those of AWS's ThresholdedRandomCutForest.

python benchmarks/stream_alarms.py data/NAB --split all --shingle 8
python benchmarks/stream_alarms.py data/TSB-AD-M --rows 20000
"""

import argparse
from collections import defaultdict
from datetime import timedelta

import numpy as np
import pandas as pd
from detector_tables import listed_series, print_table
from stream_peer import thresholded_forest

from pytest_tsbad import metrics
from pytest_tsbad._base.seeds import DEFAULT_SEED
from rcf_core import StreamDetector

SENSITIVITIES = (1, 0.5, 0.25)
THOUSAND_ROWS_A_DAY = timedelta(days=1) / 1000  # stands in for a clock


def excerpt(series, most):
    """The rows to stream, around the first test anomaly, and the first row that is judged."""
    rows = len(series.labels)
    if not most or rows <= most:
        return slice(0, rows), series.train_end
    anomaly = series.train_end + series.test_labels.argmax()
    start = int(np.clip(anomaly - most // 2, 0, rows - most))
    first = max(series.train_end, start + most // 4) if start else series.train_end
    return slice(start, start + most), first


def judge(labels, alarms, times):
    events = np.count_nonzero(np.diff(labels, prepend=0) == 1)
    recall = metrics.event_recall(labels, alarms, threshold=0.5) if events else np.nan
    moved = [np.roll(alarms, len(alarms) * k // 8) for k in range(1, 8)]
    by_luck = [metrics.event_recall(labels, one, threshold=0.5) for one in moved if events]
    # The metric refuses a series without events, and there every alert is false.
    padded = np.append(labels, [0, 1]), np.append(alarms, [0, 0])
    if not isinstance(times, timedelta):
        times = np.append(times, times[-1] + np.median(np.diff(times)) * np.arange(1, 3))
    return {
        "Events": events,
        "Caught": recall * events,
        "Event recall": recall,
        "Recall, alarms moved": np.mean(by_luck) if events else np.nan,
        "False alerts": metrics.false_alerts_per_day(*padded, threshold=0.5, times=times),
        "Normal rows flagged": alarms[labels == 0].mean(),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("path", help="NAB, TSB-AD-M, or files in its format")
    parser.add_argument("--split", choices=["eval", "tuning", "all"], default="eval")
    parser.add_argument("--rows", type=int, help="stream at most so many rows of a file")
    parser.add_argument("--shingle", type=int, help="also run AWS's with shingles, normalized")
    options = parser.parse_args()

    figures = defaultdict(list)
    with thresholded_forest() as aws:
        for series in listed_series(options.path, options.split):
            rows, first = excerpt(series, options.rows)
            values, judged, alarms = series.values[rows], slice(first, rows.stop), {}
            for sensitivity in SENSITIVITIES:
                detector = StreamDetector(DEFAULT_SEED, sensitivity=sensitivity)
                alarms[f"`StreamDetector({sensitivity=})`"] = detector.process(values).alarm
            alarms["AWS, its defaults"] = aws(values)[1]
            if options.shingle:
                name = f"AWS, shingles of {options.shingle}, normalized"
                alarms[name] = aws(values, options.shingle)[1]
            times = THOUSAND_ROWS_A_DAY if series.times is None else series.times[judged]
            for name, flags in alarms.items():
                flags = flags[first - rows.start :].astype(float)
                figures[name].append(judge(series.labels[judged], flags, times))

    table = {}
    for name, files in figures.items():
        frame = pd.DataFrame(files)
        table[name] = frame.mean()
        table[name][["Events", "Caught"]] = frame[["Events", "Caught"]].sum()
    print("False alerts are per day or, without a clock, per 1,000 normal rows.\n")
    print_table(pd.DataFrame(table).T)


if __name__ == "__main__":
    main()
