"""The arrays of a `.npz` or `.npy` file, a piece at a time, so that their size costs no memory."""

import math
import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, Self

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

    @property
    def name(self) -> str:
        return (self.member or "arr_0").removesuffix(".npy")

    def pieces(self, rows: int | None = None) -> Iterator[Array]:
        """Runs of whole rows along the first axis: that many each but for the last, or about a MiB."""
        with _opened(self.path, self.member) as stream:
            _, by_columns, _ = _header(stream)
            count, rest = (self.shape or (1,))[0], self.shape[1:]
            row_bytes = math.prod(rest) * self.dtype.itemsize
            step = rows or max(1, _PIECE_BYTES // max(1, row_bytes))
            if by_columns:  # no row lies in one place
                whole = np.frombuffer(stream.read(), self.dtype).reshape((count, *rest), order="F")
            for start in range(0, count, step):
                size = min(step, count - start)
                if by_columns:
                    piece = whole[start : start + size]
                else:
                    piece = np.frombuffer(stream.read(size * row_bytes), self.dtype).reshape((size, *rest))
                yield piece.astype(self.dtype.newbyteorder("="), order="C")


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
        array = StoredArray(path, member, shape, dtype)
        if dtype.hasobject:
            raise UsageError(f"`{array.name}` in {path} holds Python objects, not numbers", _SAVE_AGAIN)
        found[array.name] = array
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


class ArrayWriter:
    """Writes an uncompressed `.npz`. Each array waits in a file of its own until its length is known."""

    def __init__(self, path: Path) -> None:
        self.whole: dict[str, Array] = {}
        self._path = path
        self._files = ExitStack()
        self._spooled: dict[str, tuple[IO[bytes], dict[str, Any]]] = {}

    def add(self, rows: Mapping[str, Array]) -> None:
        for name, array in rows.items():
            if name not in self._spooled:
                spool = self._files.enter_context(tempfile.TemporaryFile(dir=self._path.parent))  # noqa: SIM115
                header = {"descr": array.dtype.str, "fortran_order": False, "shape": (0, *array.shape[1:])}
                self._spooled[name] = spool, header
            stream, header = self._spooled[name]
            if header["shape"][1:] != array.shape[1:]:
                raise UsageError(f"the shape of `{name}` depends on the sample", "Pad it to one shape.")
            header["shape"] = (header["shape"][0] + len(array), *array.shape[1:])
            stream.write(array.tobytes())

    def __enter__(self) -> Self:
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        with self._files, zipfile.ZipFile(self._path, "w") as archive:
            for name, (stream, header) in () if failure else self._spooled.items():
                with archive.open(f"{name}.npy", "w", force_zip64=True) as member, stream:
                    npy.write_array_header_1_0(member, header)
                    stream.seek(0)
                    shutil.copyfileobj(stream, member)
            for name, array in self.whole.items():
                with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                    npy.write_array(member, array, allow_pickle=False)
