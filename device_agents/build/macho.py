"""The little that a bundle needs to know about a 64-bit Mach-O library."""

import struct
from collections.abc import Iterator
from pathlib import Path

LC_SYMTAB, LC_LOAD_DYLIB = 0x2, 0xC
UNDEFINED_EXTERNAL = 0x1
HEADER_SIZE, SYMBOL_SIZE = 32, 16


def needed_libraries(path: Path) -> list[str]:
    data = path.read_bytes()
    names = (at + struct.unpack_from("<8xI", data, at)[0] for at in _commands(data, LC_LOAD_DYLIB))
    return [_text_at(data, name).rpartition("/")[2] for name in names]


def imported_symbols(path: Path) -> list[str]:
    data = path.read_bytes()
    table, count, strings = struct.unpack_from("<8xIII", data, next(_commands(data, LC_SYMTAB)))
    symbols = struct.iter_unpack("<IB11x", data[table : table + count * SYMBOL_SIZE])
    return [_text_at(data, strings + name) for name, kind in symbols if kind == UNDEFINED_EXTERNAL]


def _commands(data: bytes, wanted: int) -> Iterator[int]:
    offset = HEADER_SIZE
    for _ in range(struct.unpack_from("<16xI", data)[0]):
        kind, size = struct.unpack_from("<II", data, offset)
        if kind == wanted:
            yield offset
        offset += size


def _text_at(data: bytes, offset: int) -> str:
    return data[offset : data.index(b"\0", offset)].decode()
