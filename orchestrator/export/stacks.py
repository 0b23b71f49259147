"""Arrays of samples in NumPy's files, read and written piece by piece."""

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


@dataclass(frozen=True)
class Stack:
    path: Path
    member: str | None  # none in a `.npy`
    shape: tuple[int, ...]
    is_by_columns: bool
    dtype: np.dtype[Any]

    @property
    def name(self) -> str:
        return (self.member or "arr_0").removesuffix(".npy")

    def pieces(self, rows: int) -> Iterator[Array]:
        """Of that many rows each, but for the last."""
        with _opened(self.path, self.member) as stream:
            whole = npy.read_array(stream, allow_pickle=False) if self.is_by_columns else None
            if whole is None:
                _header(stream)
            for first in range(0, self.shape[0], rows):
                shape = (min(rows, self.shape[0] - first), *self.shape[1:])
                if whole is None:
                    data = stream.read(math.prod(shape) * self.dtype.itemsize)
                    piece = np.frombuffer(data, self.dtype).reshape(shape)
                else:
                    piece = whole[first : first + rows]
                yield piece.astype(self.dtype.newbyteorder("="), order="C")


def stacks_in(path: Path) -> dict[str, Stack]:
    members: list[str | None] = [None]
    if zipfile.is_zipfile(path):
        with _opened(path, None) as stream, zipfile.ZipFile(stream) as archive:
            members = list(archive.namelist())
    stacks = []
    for member in members:
        with _opened(path, member) as stream:
            stacks.append(Stack(path, member, *_header(stream)))
    return {stack.name: stack for stack in stacks}


def _header(stream: IO[bytes]) -> tuple[tuple[int, ...], bool, np.dtype[Any]]:
    read = npy.read_array_header_1_0 if npy.read_magic(stream) == (1, 0) else npy.read_array_header_2_0
    return read(stream)


@contextmanager
def _opened(path: Path, member: str | None) -> Iterator[IO[bytes]]:
    try:
        with ExitStack() as opened:
            stream: IO[bytes] = opened.enter_context(path.open("rb"))
            yield opened.enter_context(zipfile.ZipFile(stream).open(member)) if member else stream
    except (ValueError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        remedy = "Write it with numpy.savez."
        raise UsageError(f"{path} is damaged, or holds more than numbers ({error})", remedy) from error


class StackWriter:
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
