"""The little that a bundle needs to know about an ELF file."""

import mmap
import struct
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

MACHINES = {3: "x86", 40: "arm", 62: "x86_64", 183: "aarch64", 243: "riscv64"}
PT_LOAD, PT_DYNAMIC, PT_INTERP = 1, 2, 3
DT_NEEDED, DT_STRTAB = 1, 5
LITTLE_ENDIAN_64_BIT = b"\x7fELF\x02\x01"


class _Segment(NamedTuple):
    kind: int
    flags: int
    offset: int
    address: int
    physical_address: int
    file_size: int
    memory_size: int
    alignment: int


@dataclass(frozen=True)
class Elf:
    arch: str
    alignment: int  # of its least aligned loaded segment: the largest page size that it runs on
    needed: tuple[str, ...]
    interpreter: str | None


def read_elf(path: Path) -> Elf | None:
    """None for anything but a loadable, little-endian, 64-bit ELF file."""
    with path.open("rb") as stream:
        if stream.read(len(LITTLE_ENDIAN_64_BIT)) != LITTLE_ENDIAN_64_BIT:
            return None
        with mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ) as data:
            try:
                return _parse(data)
            except (struct.error, ValueError, KeyError, StopIteration):
                return None


def _parse(data: mmap.mmap) -> Elf:
    machine, table, entry_size, count = struct.unpack_from("<18xH12xQ14xHH", data)
    segments = [
        _Segment(*struct.unpack_from("<IIQQQQQQ", data, table + i * entry_size)) for i in range(count)
    ]
    loads = [segment for segment in segments if segment.kind == PT_LOAD]

    def text_at(offset: int) -> str:
        return data[offset : data.find(b"\0", offset)].decode()

    needed: list[str] = []
    for dynamic in (segment for segment in segments if segment.kind == PT_DYNAMIC):
        entries = list(struct.iter_unpack("<qQ", data[dynamic.offset : dynamic.offset + dynamic.file_size]))
        address = dict(entries)[DT_STRTAB]
        home = next(load for load in loads if 0 <= address - load.address < load.file_size)
        strings = address - home.address + home.offset
        needed += [text_at(strings + value) for tag, value in entries if tag == DT_NEEDED]

    return Elf(
        arch=MACHINES.get(machine, f"machine {machine}"),
        alignment=min(load.alignment for load in loads),
        needed=tuple(needed),
        interpreter=next(
            (text_at(segment.offset) for segment in segments if segment.kind == PT_INTERP), None
        ),
    )
