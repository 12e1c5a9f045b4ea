"""Finding and reading the files of the user's project."""

import os
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path

MOST_ENTRIES = 50_000  # a rootdir that holds more is no project, but perhaps a home folder
INSTALLED = frozenset({"site-packages", "dist-packages", "node_modules"})


def text_of(path: str | os.PathLike[str]) -> bytes:
    """Empty for what cannot be read, such as the broken link that an editor leaves as a lock."""
    try:
        return Path(path).read_bytes()
    except OSError:
        return b""


def entries_below(roots: Iterable[Path]) -> Iterator[os.DirEntry[str]]:
    """Every entry, through links too, but not in hidden folders, caches or environments."""
    seen: set[str] = set()

    def walk(folder: Path, is_root: bool) -> Iterator[os.DirEntry[str]]:
        if (real := os.path.realpath(folder)) in seen:
            return
        with suppress(OSError), os.scandir(folder) as scan:
            entries = sorted(scan, key=lambda entry: entry.name)
            if not is_root and any(e.name in ("pyvenv.cfg", "conda-meta") for e in entries):
                return
            seen.add(real)
            for entry in entries:
                yield entry
                hidden = entry.name.startswith((".", "__pycache__")) or entry.name in INSTALLED
                with suppress(OSError):  # a link that leads nowhere
                    if not hidden and entry.is_dir():
                        yield from walk(Path(entry), is_root=False)

    for root in sorted(roots):
        yield from walk(root, is_root=True)


def may_be_owned(baseline: Path, root: Path, imported: Collection[Path]) -> bool:
    """By a test in a module that this run has not imported: by its name, or through `path=`."""
    name = baseline.name.replace(".demo.json", ".json")
    entries = islice(entries_below([root]), MOST_ENTRIES)
    everywhere = (Path(entry) for entry in entries if entry.name.endswith(".py"))
    for module in chain(baseline.parent.glob("*.py"), everywhere):
        if module in imported:
            continue
        named_after = name.startswith(f"{module.stem}.")
        if named_after and module.parent == baseline.parent:
            return True
        text = text_of(module)
        if b"tsb_ad_baseline" in text and (named_after or os.fsencode(name) in text):
            return True
    return False
