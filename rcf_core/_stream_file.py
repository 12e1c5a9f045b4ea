"""A stream detector as a NumPy archive. docs/stream.md describes the format."""

import io
import json
import zipfile
import zlib
from typing import Any, BinaryIO, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rcf_core._forest import RandomCutForest

FORMAT = 1
HEADER = "stream_detector"  # the member that tells this archive from any other

Name = str | int
Names = tuple[Name, ...] | None


class Saved(NamedTuple):
    seed: int | None
    sensitivity: float
    names: Names
    state: dict[str, NDArray[Any]] | None  # the tracker's arrays, once there has been a row
    forest: RandomCutForest | None


def encode(saved: Saved) -> bytes:
    header = {"format": FORMAT, **saved._asdict()}
    members: dict[str, Any] = dict(header.pop("state") or {})
    if (forest := header.pop("forest")) is not None:
        members["forest"] = np.frombuffer(forest._encode(), np.uint8)
    header["members"] = sorted(members)  # no checksum covers an archive's own list
    members[HEADER] = np.frombuffer(json.dumps(header).encode(), np.uint8)
    data = io.BytesIO()
    np.savez(data, **members)
    return data.getvalue()


def read(file: BinaryIO) -> Saved:
    """No code in the file is run. The archive's checksums find damage."""
    if file.read(2) != b"PK":
        raise ValueError("it is not a saved stream detector")
    try:
        with zipfile.ZipFile(file) as archive:
            if f"{HEADER}.npy" not in archive.namelist():
                raise ValueError("it is not a saved stream detector")
            # Each member is read whole, and so checked, before NumPy believes its header.
            members = {
                name.removesuffix(".npy"): np.load(io.BytesIO(archive.read(name)))
                for name in archive.namelist()
            }
    except (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError) as error:
        raise ValueError(f"it is damaged or cut off: {error}") from None
    header = json.loads(members.pop(HEADER).tobytes())
    if (found := header.pop("format")) != FORMAT:
        raise ValueError(f"it has format {found}, and this release of rcf_core reads {FORMAT}")
    expected = header.pop("members")
    if sorted(members) != expected:
        raise ValueError(f"it is damaged: it holds {sorted(members)} in place of {expected}")
    forest = None
    if "forest" in members:
        forest = RandomCutForest.__new__(RandomCutForest)
        forest.__setstate__(members.pop("forest").tobytes())
    header["names"] = header["names"] and tuple(header["names"])
    return Saved(**header, state=members or None, forest=forest)
