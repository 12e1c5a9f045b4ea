"""A forest as bytes. docs/forest.md describes the format."""

import json
import math
import struct
import zlib
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rcf_core._arrays import Names
from rcf_core._engine import CUT
from rcf_core._frame import Frame
from rcf_core._state import Settings, State

MAGIC = b"\x89RCF\r\n\x1a\n"
# Format 2 adds the columns' names. A forest without them is saved as format 1, which more can read.
UNNAMED, NAMED = 1, 2
START = struct.Struct("<8sI")  # the magic and the format, in every format
# n_trees, sample_size, n_jobs, has a decay, has a seed, decay, seed, time, dims, rows, exponent
HEADER = struct.Struct("<IIi??2xdQQIIi")
CHECKSUM = struct.Struct("<I")
# The origin, the rows, the keys, the members and the cuts.
DTYPES: list[np.dtype[Any]] = [*map(np.dtype, ["<f8", "<f8", "<f8", "<i4"]), CUT.newbyteorder("<")]


def encode(settings: Settings, state: State | None) -> bytes:
    seed, time, dims, rows, exponent = settings.seed or 0, 0, 0, 0, 0
    arrays: list[NDArray[Any] | None] = []
    if state is not None:
        seed, time, exponent = state.seed, state.time, state.frame.exponent
        rows, dims = state.values.shape
        arrays = [state.frame.origin, state.values, state.keys, state.members, state.cuts]
    header = HEADER.pack(
        *(settings.n_trees, settings.sample_size, settings.n_jobs),
        *(settings.time_decay is not None, settings.seed is not None, settings.decay),
        *(seed, time, dims, rows, exponent),
    )
    parts = (np.asarray(a, dtype).tobytes() for a, dtype in zip(arrays, DTYPES, strict=False))
    names = json.dumps(state.names).encode() if state and state.names else b""
    data = b"".join([START.pack(MAGIC, NAMED if names else UNNAMED), header, *parts, names])
    return data + CHECKSUM.pack(zlib.crc32(data))


def decode(data: bytes) -> tuple[Settings, State | None]:
    """Checks the layout. The engine checks the numbers, since a checksum can be right by chance."""
    if not data.startswith(MAGIC):
        raise ValueError("it is not a saved forest")
    offset = START.size + HEADER.size
    if len(data) < offset + CHECKSUM.size:
        raise ValueError("it is cut off")
    if (found := START.unpack_from(data)[1]) not in (UNNAMED, NAMED):
        raise ValueError(f"it has format {found}, and this release of rcf_core reads 1 and 2")
    body = memoryview(data)[: -CHECKSUM.size]
    if CHECKSUM.pack(zlib.crc32(body)) != data[-CHECKSUM.size :]:
        raise ValueError("it is damaged or cut off: the checksum does not match")

    fields = HEADER.unpack_from(body, START.size)
    n_trees, sample_size, n_jobs, has_decay, has_seed, decay = fields[:6]
    seed, time, dims, rows, exponent = fields[6:]
    settings = Settings(
        n_trees, sample_size, decay if has_decay else None, seed if has_seed else None, n_jobs
    ).checked()
    if time == 0 and len(body) == offset:
        return settings, None
    settings.check_dims(dims)
    samples = (n_trees, min(time, sample_size))
    shapes = [(dims,), (rows, dims), samples, samples, samples]
    sizes = [math.prod(shape) * dtype.itemsize for shape, dtype in zip(shapes, DTYPES, strict=True)]
    left_over = len(body) - offset - sum(sizes)
    if time == 0 or left_over < 0 or (left_over > 0) != (found == NAMED):
        raise ValueError("its length does not match its header")
    arrays = []
    for shape, dtype, size in zip(shapes, DTYPES, sizes, strict=True):
        arrays.append(np.frombuffer(body[offset : offset + size], dtype).reshape(shape))
        offset += size
    origin, values, keys, members, cuts = arrays
    names = _decode_names(bytes(body[offset:]), dims) if found == NAMED else None
    return settings, State(seed, time, Frame(origin, exponent), values, keys, members, cuts, names)


def _decode_names(text: bytes, dims: int) -> Names:
    try:
        names = json.loads(text)
    except (ValueError, RecursionError):
        names = None
    if not isinstance(names, list) or [*map(type, names)] != [str] * dims:
        raise ValueError("it does not hold one name for each column")
    return tuple(names)
