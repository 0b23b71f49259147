"""Makes a Linux bundle self-contained, by adding the toolchain's loader and libraries."""

from collections.abc import Sequence
from pathlib import Path, PurePosixPath

from device_agents.build.elf import read_elf
from device_agents.build.elf_sections import strip
from device_agents.build.libraries import add_library, add_needed_libraries
from device_agents.build.manifest import PROGRAM
from device_agents.build.tools import WITHOUT_HOST_SETTINGS, run_tool
from device_agents.build.wheel_parts import BACKENDS
from device_agents.errors import BuildError

REMEDY = "A portable bundle needs a GNU toolchain with shared glibc and libstdc++."
VENDORS = {part.vendor_library for part in BACKENDS}


def add_system_libraries(folder: Path, arch: str, compiler: Sequence[str]) -> str:
    """Returns the loader's path inside the bundle."""
    program = read_elf(folder / "bin" / PROGRAM)
    if program is None or program.interpreter is None or program.arch != arch:
        raise BuildError(f"The compiler did not make a dynamically linked {arch} program", REMEDY)
    loader = PurePosixPath(program.interpreter).name
    own = set(folder.glob("lib/*"))
    add_library(folder, system_library(compiler, loader), loader)
    add_needed_libraries(
        folder, arch, lambda name: None if name in VENDORS else system_library(compiler, name)
    )
    for library in set(folder.glob("lib/*")) - own:
        strip(library)
    return f"lib/{loader}"


def add_cxx_libraries(folder: Path, compiler: Sequence[str]) -> None:
    """For a host whose own are older than the compiler's, or missing."""
    for name in ("libstdc++.so.6", "libgcc_s.so.1"):
        strip(add_library(folder, system_library(compiler, name), name))


def system_library(compiler: Sequence[str], name: str) -> Path:
    command = [*compiler, f"-print-file-name={name}"]
    answer = run_tool(command, f"Cannot look for {name}", REMEDY, WITHOUT_HOST_SETTINGS)
    path = Path(answer.strip())
    if not path.is_absolute() or not path.exists():
        raise BuildError(f"The toolchain of {compiler[0]} has no {name}", REMEDY)
    return path.resolve()
