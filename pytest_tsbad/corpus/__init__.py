"""Finding, reading and writing corpora of labelled series.

Every pytest run imports this package, so the names that need NumPy or pandas load on first use.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from pytest_tsbad.corpus._kinds import KINDS, Kind, official_files

if TYPE_CHECKING:
    from pytest_tsbad.corpus._demo import demo_corpus
    from pytest_tsbad.corpus._listing import Corpus, guess_kind, open_corpus
    from pytest_tsbad.corpus._own import any_corpus, csv_corpus, frame_corpus
    from pytest_tsbad.corpus._write import write_corpus

__all__ = [
    "KINDS",
    "Corpus",
    "Kind",
    "any_corpus",
    "csv_corpus",
    "demo_corpus",
    "frame_corpus",
    "guess_kind",
    "official_files",
    "open_corpus",
    "write_corpus",
]

_MODULES = {
    **dict.fromkeys(("Corpus", "guess_kind", "open_corpus"), "_listing"),
    **dict.fromkeys(("any_corpus", "csv_corpus", "frame_corpus"), "_own"),
    "demo_corpus": "_demo",
    "write_corpus": "_write",
}


def __getattr__(name: str) -> object:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
