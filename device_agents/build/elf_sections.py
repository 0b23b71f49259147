"""What an ELF library keeps in its sections: the symbols that it imports, and what stripping removes."""

import struct
from pathlib import Path
from typing import NamedTuple

SHT_SYMTAB, SHT_NOBITS, SHT_DYNSYM = 2, 8, 11
SHF_ALLOC = 0x2
STT_OBJECT, STT_TLS = 1, 6
SECTION = struct.Struct("<IIQQQQIIQQ")
TABLE_OFFSET_AT, SECTION_COUNT_AT = 0x28, 0x3C


class _Section(NamedTuple):
    name: int
    kind: int
    flags: int
    address: int
    offset: int
    size: int
    link: int
    info: int
    alignment: int
    entry_size: int

    def content(self, data: bytes) -> bytes:
        return data[self.offset : self.offset + self.size]


def imported_symbols(path: Path) -> dict[str, bool]:
    """Each name, and whether it is a variable."""
    data = path.read_bytes()
    sections, _ = _sections(data)
    table = next(section for section in sections if section.kind == SHT_DYNSYM)
    strings = sections[table.link].content(data)
    return {
        strings[name : strings.index(b"\0", name)].decode(): info & 0xF in (STT_OBJECT, STT_TLS)
        for name, info, defined_in in struct.iter_unpack("<IBxH16x", table.content(data))
        if name and not defined_in
    }


def strip(path: Path) -> None:
    """Cuts off the sections that are never loaded. Profilers still find the exported symbols."""
    data = path.read_bytes()
    sections, names_index = _sections(data)
    if all(section.kind != SHT_SYMTAB for section in sections):
        return
    last_loaded = max(index for index, section in enumerate(sections) if section.flags & SHF_ALLOC)
    kept, names = sections[: last_loaded + 1], sections[names_index]
    end = max(section.offset + section.size for section in kept if section.kind != SHT_NOBITS)
    stripped = bytearray(data[:end] + names.content(data))
    stripped += bytes(-len(stripped) % 8)
    struct.pack_into("<Q", stripped, TABLE_OFFSET_AT, len(stripped))
    struct.pack_into("<HH", stripped, SECTION_COUNT_AT, len(kept) + 1, len(kept))
    path.write_bytes(stripped + b"".join(SECTION.pack(*each) for each in (*kept, names._replace(offset=end))))


def _sections(data: bytes) -> tuple[list[_Section], int]:
    """All of them, and the index of the one that holds their names."""
    [table] = struct.unpack_from("<Q", data, TABLE_OFFSET_AT)
    count, names_index = struct.unpack_from("<HH", data, SECTION_COUNT_AT)
    entries = SECTION.iter_unpack(data[table : table + count * SECTION.size])
    return [_Section(*entry) for entry in entries], names_index
