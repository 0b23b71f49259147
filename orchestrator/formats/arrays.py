"""Tensors as the runner stores them (row-major, little-endian) and as NumPy's files do."""

import zipfile
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from device_agents.errors import UsageError

Array = np.ndarray[Any, Any]

_STORED_AS = {"bfloat16": "uint16", "qint8": "int8", "quint8": "uint8", "qint32": "int32"}
_SAVE_AGAIN = "Write it with numpy.save, or with numpy.savez for several tensors."


def numpy_dtype(dtype: str) -> np.dtype[Any]:
    """NumPy has no bfloat16, so that is held as float32."""
    return np.dtype("float32") if dtype == "bfloat16" else _stored_dtype(dtype)


def decode(data: bytes, dtype: str, shape: Sequence[int]) -> Array:
    array = np.frombuffer(data, _stored_dtype(dtype))
    if dtype == "bfloat16":
        array = (array.astype(np.uint32) << 16).view(np.float32)
    return array.reshape(shape)


def encode(array: Array, dtype: str) -> bytes:
    if dtype != "bfloat16":
        return array.astype(_stored_dtype(dtype)).tobytes()
    bits = array.astype(np.float32).ravel().view(np.uint32)
    rounded = (bits + 0x7FFF + ((bits >> 16) & 1)) >> 16  # to the nearest, ties to even
    return np.where(np.isnan(array.ravel()), 0x7FC0, rounded).astype("<u2").tobytes()


def read_arrays(path: Path) -> dict[str, Array]:
    """The arrays of a `.npy` or `.npz` file, in their stored order. Nothing is unpickled."""
    try:
        with path.open("rb") as stream:
            if not stream.read(6).startswith((b"\x93NUMPY", b"PK")):
                raise UsageError(f"{path} is not a .npy, .npz or .bpte file", _SAVE_AGAIN)
            stream.seek(0)
            loaded = np.load(stream, allow_pickle=False)
            arrays = {"arr_0": loaded} if isinstance(loaded, np.ndarray) else dict(loaded)
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror or error}", "Check the path.") from error
    except (ValueError, EOFError, MemoryError, RuntimeError, zipfile.BadZipFile, zlib.error) as error:
        raise UsageError(f"{path} is damaged, or holds more than numbers ({error})", _SAVE_AGAIN) from error
    for name, array in arrays.items():
        if not isinstance(array, np.ndarray) or array.dtype.kind not in "biufc":
            raise UsageError(f"{name} in {path} is not an array of numbers", _SAVE_AGAIN)
    return arrays


def _stored_dtype(dtype: str) -> np.dtype[Any]:
    try:
        return np.dtype(_STORED_AS.get(dtype, dtype)).newbyteorder("<")
    except TypeError:
        raise UsageError(
            f"{dtype} tensors cannot be read or supplied", "Use a dtype that NumPy has."
        ) from None
