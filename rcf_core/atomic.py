"""Writing a file so that a reader sees the old one or the new one, never a part."""

import os
import secrets
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

WINDOWS = os.name == "nt"
# Windows does not replace a file that a reader or a virus scanner has open, so it gets 2.5 s.
PAUSES = [0.01 * 2**attempt for attempt in range(8)]


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """Yield a new file that takes the place of `path` only if the block ends without an error."""
    target = Path(path).resolve()  # a symbolic link stays a link
    if target.exists() and not target.is_file():
        raise OSError(f"{path} is not a regular file")
    draft = target.with_name(f".{secrets.token_hex(8)}.tmp")
    try:
        with draft.open("xb") as file:
            # On Windows the mode is only "read-only", and such a draft could not be removed.
            if target.exists() and not WINDOWS:
                draft.chmod(target.stat().st_mode)
            yield file
            file.flush()
            os.fsync(file.fileno())
        _move(draft, target)
    except OSError as error:
        if error.filename in (None, str(draft)):
            error.filename = os.fspath(path)  # the draft's name means nothing to the caller
        raise
    finally:
        draft.unlink(missing_ok=True)


def _move(draft: Path, target: Path) -> None:
    for pause in PAUSES if WINDOWS else []:
        try:
            draft.replace(target)
            return
        except PermissionError:
            time.sleep(pause)
    draft.replace(target)
