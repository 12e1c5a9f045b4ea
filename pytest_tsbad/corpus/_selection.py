"""Which of a corpus's files a test runs on."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from weakref import WeakKeyDictionary

from pytest_tsbad._base.errors import OneSidedError, TsbadError, listed, require_count
from pytest_tsbad._base.series import Series, Train
from pytest_tsbad.corpus import Corpus


def dataset_names(value: object) -> tuple[str, ...]:
    """`dataset=` as a tuple, empty for None."""
    names = [value] if isinstance(value, str) else value
    if names is None:
        return ()
    if not isinstance(names, list | tuple) or {type(name) for name in names} != {str}:
        raise TsbadError(f"dataset={value!r} must be a name or a list of names")
    return tuple(names)


def require_datasets(wanted: Iterable[str], series: Sequence[Series]) -> None:
    """A misspelt name would leave files untested without a word."""
    present = sorted({one.dataset for one in series})
    for name in wanted:
        if name not in present:
            raise TsbadError(f"no file matches dataset={name!r}; there are: {', '.join(present)}")


def coverage(corpus: Corpus, picked: Sequence[Series]) -> str:
    if len(picked) < len(corpus.series):
        return f"{corpus.coverage} ({len(picked)} of them here)"
    return corpus.coverage


def judgeable(
    series: Sequence[Series], train: Train | None = None
) -> tuple[list[Series], dict[str, str]]:
    """Those with rows on both sides of their train split, and why each other one is not judged.

    Hosts join and leave a fleet. `train` is the marker's, which replaces the series' own.
    """
    for one in series:
        if train not in _known.setdefault(one, {}):
            _known[one][train] = _one_sided(one, train)
    causes = {one.name: cause for one in series if (cause := _known[one][train])}
    if len(causes) == len(series):
        lines = [f"{name}: {cause}" for name, cause in causes.items()]
        raise TsbadError(listed("no series can be judged", lines))
    return [one for one in series if one.name not in causes], causes


# Telling takes a load, and many tests may share a corpus.
_known: WeakKeyDictionary[Series, dict[object, str | None]] = WeakKeyDictionary()


def _one_sided(series: Series, train: Train | None) -> str | None:
    series = replace(series)  # so that the corpus does not keep the data
    if train is not None:
        series = series.with_train(train)
    try:
        if series.split_by_time:
            series.load()
    except OneSidedError as error:
        return str(error)
    except Exception:  # its own item will fail with it
        return None
    return None


@dataclass(frozen=True)
class Selection:
    datasets: tuple[str, ...] = ()  # none: all
    max_dim: int | None = None
    split_was_asked_for: bool = False

    def __post_init__(self) -> None:
        if self.max_dim is not None:
            require_count("max_dim", self.max_dim)

    def pick(self, series: Sequence[Series], split: str) -> list[Series]:
        picked = list(series)
        # A protocol's own split means nothing to a corpus that has no official lists.
        if split != "all" and (self.split_was_asked_for or any(one.split for one in series)):
            picked = [one for one in picked if one.split == split]
            if not picked:
                raise TsbadError(f"no file matches split={split!r}; split='all' takes every file")
        if self.max_dim is not None:
            picked = [one for one in picked if one.dims <= self.max_dim]
            if not picked:
                raise TsbadError(f"no file matches max_dim={self.max_dim}")
        require_datasets(self.datasets, picked)
        return [one for one in picked if not self.datasets or one.dataset in self.datasets]
