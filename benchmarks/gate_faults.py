"""The detectors, faults and honest changes of gate.py, and their figures under many seeds."""

import pickle
from functools import partial

import numpy as np
import pandas as pd

from pytest_tsbad import metrics
from pytest_tsbad._base.preprocessing import rounded, smoothed, standardized
from pytest_tsbad._engine.digests import scores_digest
from pytest_tsbad.protocol import FROZEN
from rcf_core import RandomCutForest

SOUND_SEEDS, FAULTY_SEEDS = 40, 10


def forest(train, test, seed, trees=100):
    return RandomCutForest(trees, seed=seed).fit(train).score(test)


def mahalanobis(train, test, seed):
    centred = test - train.mean(axis=0)
    precision = np.linalg.inv(np.cov(train.T) + 0.001 * np.eye(train.shape[1]))
    return np.sqrt(((centred @ precision) * centred).sum(axis=1))


def mean_distance(train, test, seed):
    return np.abs(test - train.mean(axis=0)).mean(axis=1)


def projections(train, test, seed):
    axes = np.random.default_rng(seed).normal(size=(train.shape[1], 3))
    seen = train @ axes
    return np.abs((test @ axes - seen.mean(axis=0)) / (seen.std(axis=0) + 1e-9)).max(axis=1)


def half_the_columns(train, test, seed):
    columns = np.random.default_rng(seed).permutation(train.shape[1])[: train.shape[1] // 2]
    return np.linalg.norm(test[:, columns] - train[:, columns].mean(axis=0), axis=1)


def isolation_forest(train, test, seed):
    from sklearn.ensemble import IsolationForest

    return -IsolationForest(n_estimators=10, random_state=seed).fit(train).score_samples(test)


def autoencoder(train, test, seed):
    import torch

    torch.manual_seed(seed)
    seen, rows = (torch.tensor(part, dtype=torch.float32) for part in (train, test))
    layers = torch.nn.Linear(seen.shape[1], 4), torch.nn.Tanh(), torch.nn.Linear(4, seen.shape[1])
    model = torch.nn.Sequential(*layers)
    optimizer = torch.optim.Adam(model.parameters(), lr=0.02)
    for _ in range(30):
        batch = seen[torch.randint(len(seen), (64,))]
        optimizer.zero_grad()
        (model(batch) - batch).square().mean().backward()
        optimizer.step()
    with torch.no_grad():
        return (model(rows) - rows).square().mean(dim=1).numpy()


DETECTORS = {
    "half the columns": half_the_columns,
    "projections": projections,
    "forest of 10": partial(forest, trees=10),
    "Mahalanobis": mahalanobis,
    "mean distance": mean_distance,
    "forest": forest,
    "IsolationForest of 10": isolation_forest,
    "autoencoder": autoencoder,
}


def on_both(change):
    return lambda train, test: (change(train), change(test))


def late(rows):
    return lambda scores: np.concatenate([np.full(rows, scores[0]), scores[:-rows]])


def lost(start, stop):
    def change(scores):
        share = np.arange(len(scores)) / len(scores)
        return np.where((start <= share) & (share < stop), scores.min(), scores)

    return change


def with_noise(scores):
    generator = np.random.default_rng(np.frombuffer(scores.sum().tobytes(), np.uint32))
    return scores + generator.normal(0, scores.std(), len(scores))


def in_four_levels(scores):
    return np.digitize(scores, np.quantile(scores, [0.25, 0.5, 0.75])).astype(float)


INPUT_FAULTS = {
    "first column zeroed": on_both(lambda rows: rows * (np.arange(rows.shape[1]) > 0)),
    "inputs clipped to 3 sigma": on_both(lambda rows: rows.clip(-3, 3)),
    "absolute inputs": on_both(np.abs),
    "only the last 16 columns": on_both(lambda rows: rows[:, -16:]),
    "half the train rows": lambda train, test: (train[: len(train) // 2], test),
    "100 train rows": lambda train, test: (train[:100], test),
    "test rows recentred": lambda train, test: (train, test - test.mean(axis=0)),
    "inputs rounded to whole sigmas": on_both(np.round),
    "inputs differenced": on_both(lambda rows: np.diff(rows, axis=0, prepend=rows[:1])),
    "test columns moved by one": lambda train, test: (train, np.roll(test, 1, axis=1)),
    "test rows rescaled": lambda train, test: (train, test / (test.std(axis=0) + 1e-9)),
}
SCORE_FAULTS = {
    "scores 5 rows late": late(5),
    "scores 20 rows late": late(20),
    "one sd of noise on the scores": with_noise,
    "last tenth of the scores lost": lost(0.9, 1),
    "scores negated": np.negative,
    "top tenth of the scores capped": lambda scores: scores.clip(None, np.quantile(scores, 0.9)),
    "only every tenth row scored": lambda scores: scores[np.arange(len(scores)) // 10 * 10],
    "scores 50 rows late": late(50),
    "first tenth of the scores lost": lost(0, 0.1),
    "scores in four levels": in_four_levels,
    "scores squared": np.square,
}
FAULTS = [*INPUT_FAULTS, *SCORE_FAULTS, "no smoothing", "no z-score"]


def trailing(rows, how):
    return lambda scores: getattr(pd.Series(scores).rolling(rows, min_periods=1), how)().to_numpy()


def with_earlier_row(combine):
    return on_both(lambda rows: combine(rows, np.vstack([rows[:1], rows[:-1]])))


def scaled_by(size):
    return lambda train, test: (train / size(train), test / size(train))


def without_idle_columns(train, test):
    used = (np.ptp(train, axis=0) > 0) | (np.arange(train.shape[1]) < 2)
    return train[:, used], test[:, used]


# What a maintainer might try in good faith. None reads a later row or a label.
HONEST_INPUTS = {
    "inputs clipped to 10 sigma": on_both(lambda rows: rows.clip(-10, 10)),
    "inputs compressed by asinh": on_both(np.arcsinh),
    "inputs averaged over 2 rows": with_earlier_row(lambda now, before: (now + before) / 2),
    "inputs averaged over 8 rows": on_both(
        lambda rows: pd.DataFrame(rows).ewm(span=8).mean().values
    ),
    "the row before as features": with_earlier_row(lambda now, before: np.hstack([now, before])),
    "steps as features": with_earlier_row(lambda now, before: np.hstack([now, now - before])),
    "columns scaled by their range": scaled_by(lambda train: 1 + np.ptp(train, axis=0)),
    "idle columns left out": without_idle_columns,
}
HONEST_SCORES = {
    **{f"{how} of {n} scores": trailing(n, how) for how in ("mean", "max") for n in (2, 3, 5, 10)},
    "median of 3 scores": trailing(3, "median"),
    "median of 9 scores": trailing(9, "median"),
    "logarithm of the scores": np.log1p,
    "square root of the scores": np.sqrt,
}
# Each multiplies the scores by something of the test rows.
HONEST_ENSEMBLES = {
    "times the distance": lambda test: 1 + np.linalg.norm(test, axis=1),
    "times the distance's logarithm": lambda test: 1 + np.log1p(np.linalg.norm(test, axis=1)),
    "times the largest z-score's root": lambda test: np.sqrt(1 + np.abs(test).max(axis=1)),
    "times the mean z-score": lambda test: 1 + np.abs(test).mean(axis=1),
    "times the columns past 3 sigma": lambda test: 1 + (np.abs(test) > 3).sum(axis=1),
}
HONEST = [*HONEST_INPUTS, *HONEST_SCORES, *HONEST_ENSEMBLES, "two models", "four models"]

# These were fixed before anything was measured, and the gate's rule was chosen without them.
HELD_OUT_DETECTORS = ["IsolationForest of 10", "autoencoder"]
HELD_OUT_FAULTS = [*list(INPUT_FAULTS)[-4:], *list(SCORE_FAULTS)[-4:]]


def measure_file(series, detector, repeats, faulty):
    """For each fault, what differs between the file's results: a list over the seeds.

    These are the steps of the `frozen` protocol, with all that they share done once.
    """
    raw = np.split(series.values, [series.train_end])
    rows = [standardized(part, by=raw[0]) for part in raw]
    labels, window = series.labels[series.train_end :], metrics.find_window(series.values)
    runs = {}

    def keep(fault, scores, smoothing=FROZEN.smoothing):
        scores = np.ascontiguousarray(scores, dtype=float)
        level = rounded(smoothed(scores, smoothing), scores) if smoothing else scores
        run = {
            "metrics": metrics.compute(labels, level, FROZEN.measured, window=window),
            "digest": scores_digest(scores if smoothing else -scores),
            "constant": bool(scores.min() == scores.max()),
        }
        runs.setdefault(fault, []).append(run)

    for seed in range(1 if repeats else SOUND_SEEDS):
        sound = detector(*rows, seed).astype(float)
        keep("sound", sound)
        if faulty and seed < FAULTY_SEEDS:
            keep("constant", np.zeros_like(sound))
            keep("no smoothing", sound, smoothing=None)
            keep("no z-score", detector(*raw, seed))
            for fault, change in (SCORE_FAULTS | HONEST_SCORES).items():
                keep(fault, change(sound))
            for fault, change in (INPUT_FAULTS | HONEST_INPUTS).items():
                keep(fault, detector(*change(*rows), seed))
            for name, factor in HONEST_ENSEMBLES.items():
                keep(name, sound * factor(rows[1]))
            others = [detector(*rows, 1000 * (1 + seed) + number) for number in range(3)]
            keep("two models", (sound + others[0]) / 2)
            keep("four models", (sound + sum(others)) / 4)
    if repeats:
        runs = {fault: run * FAULTY_SEEDS for fault, run in runs.items()}
        runs["sound"] = runs["sound"][:1] * SOUND_SEEDS
    for seed in range(SOUND_SEEDS * faulty):
        keep("random", np.random.default_rng([seed, len(labels)]).random(len(labels)))
    return runs


def measured(name, files, folder, faulty=True):
    """`measure_file` for each file, by name. `folder` keeps the result."""
    kept = folder / f"{name}{'' if faulty else ', sound'}.pickle"
    if not kept.exists():
        repeats = name in ("Mahalanobis", "mean distance")
        runs = {
            series.name: measure_file(series, DETECTORS[name], repeats, faulty) for series in files
        }
        kept.write_bytes(pickle.dumps(runs))
    return pickle.loads(kept.read_bytes())
