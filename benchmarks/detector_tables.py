"""Choosing series and printing tables, for the benchmarks of the two detectors."""

from dataclasses import replace

from pytest_tsbad import corpus


def listed_series(path, split="all"):
    """Yields copies, so that one file is held at a time."""
    for series in corpus.open_corpus(corpus.guess_kind(path), path).series:
        if split in ("all", series.split):
            yield replace(series)


def by_dataset(files, datasets):
    """From files x methods, the means of each method over all files and over each dataset."""
    groups = files.groupby(datasets)
    table = groups.mean().rename(lambda name: f"{name} ({groups.size()[name]})").T
    table.insert(0, f"All ({len(files)})", files.mean())
    return table


def print_table(rows):
    print(f"| | {' | '.join(rows.columns)} |\n{'|---' * (len(rows.columns) + 1)}|")
    for name, row in rows.iterrows():
        print(f"| {name} | {' | '.join(f'{value:.3f}' for value in row)} |")
    print(flush=True)
