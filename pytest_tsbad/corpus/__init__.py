"""Finding, reading and writing corpora of labelled series.

Every pytest run imports this package, so NumPy and pandas wait until a series is loaded.
"""

from pytest_tsbad.corpus._kinds import KINDS, Kind
from pytest_tsbad.corpus._listing import (
    Corpus,
    any_corpus,
    csv_corpus,
    demo_corpus,
    guess_kind,
    open_corpus,
)
from pytest_tsbad.corpus._official import official_files
from pytest_tsbad.corpus._write import write_corpus

__all__ = [
    "KINDS",
    "Corpus",
    "Kind",
    "any_corpus",
    "csv_corpus",
    "demo_corpus",
    "guess_kind",
    "official_files",
    "open_corpus",
    "write_corpus",
]
