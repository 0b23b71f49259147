"""Qualcomm's chips and libraries. ptebench finds the libraries, and never downloads them."""

import os
import re
from collections.abc import Iterable
from functools import cache
from importlib.util import find_spec
from mmap import ACCESS_READ, mmap
from pathlib import Path

SDK_VARIABLE = "QNN_SDK_ROOT"
HOST_FOLDER = "lib/x86_64-linux-clang"
HTP, SYSTEM = "libQnnHtp.so", "libQnnSystem.so"
HTP_VARIABLE = "ORCHESTRATE_QNN_HTP"
# Each chip that ExecuTorch compiles for: its number in a program, and the generation of its DSP.
CHIPS = {
    "SM8350": (30, 68),
    "SM8450": (36, 69),
    "SM8475": (42, 69),
    "SM8550": (43, 73),
    "SM8635": (68, 73),
    "SM8650": (57, 75),
    "SM8750": (69, 79),
    "SM8845": (97, 81),
    "SM8850": (87, 81),
    "SM7675": (70, 73),
    "SA8255": (52, 73),
    "SA8295": (39, 68),
    "SA8540": (62, 68),
    "SA8797": (72, 81),
    "SAR2230P": (95, 81),
    "SC8380XP": (60, 73),
    "SC8480XP": (88, 81),
    "SSG2115P": (46, 73),
    "SSG2125P": (58, 73),
    "SW6100": (96, 81),
    "SXR1230P": (45, 73),
    "SXR2230P": (53, 69),
    "SXR2330P": (75, 79),
    "QCM6490": (93, 68),
    "QCS9100": (77, 73),
}
BUILD_ID = re.compile(rb"v(\d\.\d{1,3}\.\d{1,2})\.\d{12}")  # in the libraries, and in what they compile
_CHIP = re.compile(r"\b(?:S[A-Z]{1,2}|QC[MS])\d{4}[A-Z]*")
_OF_ONE_GENERATION = re.compile(r"libQnnHtpV(\d+)")


def chip_in(soc: str | None) -> str | None:
    """`SM8650` for a device's `QTI SM8650P`. It may be one that ExecuTorch does not know."""
    found = _CHIP.search((soc or "").upper())
    return next((chip for chip in CHIPS if found[0].startswith(chip)), found[0]) if found else None


def generation_of(soc: str | None) -> int | None:
    return CHIPS[chip][1] if (chip := chip_in(soc)) in CHIPS and chip else None


def dsp_libraries(generation: int) -> dict[str, str]:
    """By name, each one's place in the SDK."""
    stub, skeleton = f"libQnnHtpV{generation}Stub.so", f"libQnnHtpV{generation}Skel.so"
    return {stub: f"lib/aarch64-android/{stub}", skeleton: f"lib/hexagon-v{generation}/unsigned/{skeleton}"}


def for_other_chips(names: Iterable[str], soc: str | None) -> set[str]:
    """Those of a bundle's files that this chip never loads. None, if its generation is not known."""
    generation = generation_of(soc)
    found = ((name, _OF_ONE_GENERATION.search(name)) for name in names)
    return {name for name, match in found if generation and match and int(match[1]) != generation}


def own_sdk() -> Path | None:
    return Path(root).expanduser().absolute() if (root := os.environ.get(SDK_VARIABLE)) else None


def host_library() -> Path | None:
    """The compiler and simulator: the user's own SDK's, else those of the `qnn` extra."""
    if sdk := own_sdk():
        folders = [sdk / HOST_FOLDER]
    else:
        spec = find_spec("onnxruntime_qnn")
        folders = [Path(place) for place in (spec and spec.submodule_search_locations) or ()]
    return next((folder / HTP for folder in folders if (folder / HTP).is_file()), None)


def how_to_get_host_library() -> str:
    from device_agents.host.installation import install_command

    if sdk := own_sdk():
        return f"{SDK_VARIABLE} is set, but {sdk / HOST_FOLDER} has no {HTP}. Correct it, or unset it."
    return f"On x86-64 Linux, set {SDK_VARIABLE} or install the qnn extra:\n{install_command('qnn')}"


@cache
def version_of(library: Path) -> str | None:
    """Of QAIRT, such as 2.51.0."""
    if not library.stat().st_size:
        return None
    with library.open("rb") as stream, mmap(stream.fileno(), 0, access=ACCESS_READ) as data:
        return found[1].decode() if (found := BUILD_ID.search(data)) else None
