"""Saving, loading and pickling, for the forest and the stream detector alike."""

from __future__ import annotations

import io
import os
from types import MemberDescriptorType
from typing import TYPE_CHECKING, Any, BinaryIO, ClassVar

from rcf_core.atomic import replacing

if TYPE_CHECKING:
    from typing_extensions import Self


class Savable:
    _ENCODED: ClassVar[tuple[str, ...]]  # the attributes that `_restore` sets

    def _encode(self) -> bytes:
        raise NotImplementedError

    def _restore(self, file: BinaryIO) -> None:
        """Set up a new object from what `_encode` gave. A bad file raises `ValueError`."""
        raise NotImplementedError

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model to `path`. If that fails, an earlier file stays as it was."""
        data = self._encode()
        with replacing(path) as file:
            file.write(data)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Read the model saved at `path`, which goes on exactly as the original would have."""
        model = cls.__new__(cls)
        with open(os.fspath(path), "rb") as file:  # noqa: PTH123
            try:
                model._restore(file)
            except ValueError as error:
                raise ValueError(f"cannot load {path}: {error}") from None
        return model

    def __getstate__(self) -> bytes | tuple[bytes, dict[str, Any]]:
        """The saved model and, if a subclass or a caller has added any, the other attributes."""
        added = {name: value for name, value in vars(self).items() if name not in self._ENCODED}
        for cls in type(self).__mro__:
            for name, slot in vars(cls).items():
                if isinstance(slot, MemberDescriptorType) and hasattr(self, name):
                    added[name] = getattr(self, name)
        return (self._encode(), added) if added else self._encode()

    def __setstate__(self, state: bytes | tuple[bytes, dict[str, Any]]) -> None:
        data, added = state if isinstance(state, tuple) else (state, {})
        self._restore(io.BytesIO(data))
        for name, value in added.items():
            object.__setattr__(self, name, value)
