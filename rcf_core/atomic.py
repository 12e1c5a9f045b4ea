"""Writing a file so that a reader sees the old one or the new one, never a part."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """Yield a new file that takes the place of `path` only if the block ends without an error."""
    target = Path(path).resolve()  # a symbolic link stays a link
    if target.exists() and not target.is_file():
        raise OSError(f"{path} is not a regular file")
    draft = target.with_name(f".{secrets.token_hex(8)}.tmp")
    try:
        with draft.open("xb") as file:
            if target.exists():
                draft.chmod(target.stat().st_mode)
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    except OSError as error:
        if error.filename in (None, str(draft)):
            error.filename = os.fspath(path)  # the draft's name means nothing to the caller
        raise
    finally:
        draft.unlink(missing_ok=True)
