"""Versioned JSON files: what baselines and results have in common on disk."""

import json
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from pytest_tsbad._errors import TsbadError
from pytest_tsbad.metrics import METRICS

T = TypeVar("T")

FORMAT = 1
MAX_BYTES = 512 * 2**20  # 200 files of one test take about 1 MiB

# JSON escapes a line break in a string, so this can only match a real list of numbers.
_NUMBER_LIST = re.compile(r"\[\n\s*([-\d][-+\d.e,\s]*?)\n\s*\]")


def builtins(value: object) -> Any:
    """Dataclasses as dicts and lists. A setting may be one of NumPy's numbers."""
    return msgspec.to_builtins(value, enc_hook=lambda number: number.item())


def dump(document: dict[str, Any]) -> str:
    """Strict, sorted JSON with each list of numbers on one line, to be read in a diff."""
    text = json.dumps({"format": FORMAT, **document}, indent=1, sort_keys=True, allow_nan=False)
    return _NUMBER_LIST.sub(lambda match: f"[{' '.join(match[1].split())}]", text) + "\n"


def load(path: Path, what: str, build: Callable[[dict[str, Any]], T]) -> T:
    """Read a file that `dump` wrote. `build` may raise whatever a wrong shape makes it raise."""
    try:
        if path.stat().st_size > MAX_BYTES:
            raise TsbadError(f"it is larger than the limit of {MAX_BYTES >> 20} MiB")
        document = json.loads(path.read_bytes(), parse_constant=_refuse, parse_float=_finite)
        version = msgspec.convert(document["format"], int)
        if version == FORMAT:
            return build(document)
    except OSError as error:
        raise TsbadError(f"cannot read the {what} {path}: {error.strerror}") from None
    except KeyError as error:
        raise TsbadError(f"the {what} {path} is damaged: it lacks {error}") from None
    except (ValueError, TypeError, AttributeError, RecursionError, msgspec.MsgspecError) as error:
        raise TsbadError(f"the {what} {path} is damaged: {error}") from None
    raise TsbadError(
        f"the {what} {path} has format {version}, and this release reads format {FORMAT}: "
        "upgrade pytest-tsbad"
    )


def _refuse(word: str) -> float:
    raise ValueError(f"it holds {word}")


def _finite(text: str) -> float:
    number = float(text)
    return number if abs(number) < float("inf") else _refuse(text)


def flattened(file: dict[str, Any]) -> dict[str, Any]:
    """A file's entry as stored: its metrics stand beside its other facts."""
    return {key: value for key, value in file.items() if key != "metrics"} | dict(file["metrics"])


def nested(file: dict[str, Any]) -> dict[str, Any]:
    """The reverse of `flattened`."""
    return file | {"metrics": {name: file[name] for name in METRICS if name in file}}
