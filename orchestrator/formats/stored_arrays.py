"""The arrays of a `.npz` or `.npy` file, read a piece at a time, so that their size costs no memory."""

import math
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy

from device_agents.errors import UsageError
from orchestrator.formats.arrays import Array

_PIECE_BYTES = 1 << 20
_SAVE_AGAIN = "Write it with numpy.savez, with an array of samples for each input."


@dataclass(frozen=True)
class StoredArray:
    path: Path
    member: str | None  # None in a .npy
    shape: tuple[int, ...]
    dtype: np.dtype[Any]

    def pieces(self) -> Iterator[Array]:
        """Runs of whole rows along the first axis."""
        with _opened(self.path, self.member) as stream:
            _, by_columns, _ = _header(stream)
            count, rest = (self.shape or (1,))[0], self.shape[1:]
            row_bytes = math.prod(rest) * self.dtype.itemsize
            step = max(1, count if by_columns else _PIECE_BYTES // max(1, row_bytes))
            for start in range(0, count, step):
                rows = min(step, count - start)
                piece = np.frombuffer(stream.read(rows * row_bytes), self.dtype)
                yield piece.reshape((rows, *rest), order="F" if by_columns else "C")


def stored_arrays(path: Path) -> dict[str, StoredArray]:
    """In their stored order. Nothing is unpickled."""
    members: list[str | None] = [None]
    with _opened(path, None) as stream:
        if stream.read(2) == b"PK":
            members = list(zipfile.ZipFile(stream).namelist())
    found = {}
    for member in members:
        with _opened(path, member) as stream:
            shape, _, dtype = _header(stream)
        name = member.removesuffix(".npy") if member else "arr_0"
        if dtype.hasobject:
            raise UsageError(f"`{name}` in {path} holds Python objects, not numbers", _SAVE_AGAIN)
        found[name] = StoredArray(path, member, shape, dtype)
    return found


def _header(stream: IO[bytes]) -> tuple[tuple[int, ...], bool, np.dtype[Any]]:
    read = npy.read_array_header_1_0 if npy.read_magic(stream) == (1, 0) else npy.read_array_header_2_0
    return read(stream)


@contextmanager
def _opened(path: Path, member: str | None) -> Iterator[IO[bytes]]:
    try:
        with ExitStack() as stack:
            stream: IO[bytes] = stack.enter_context(path.open("rb"))
            yield stack.enter_context(zipfile.ZipFile(stream).open(member)) if member else stream
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror or error}", "Check the path.") from error
    except (ValueError, EOFError, RuntimeError, zipfile.BadZipFile, zlib.error) as error:
        raise UsageError(f"{path} is damaged, or is no .npz file ({error})", _SAVE_AGAIN) from error
