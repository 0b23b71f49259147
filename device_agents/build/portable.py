"""Makes a Linux bundle self-contained, by adding the toolchain's loader and libraries."""

import shutil
from pathlib import Path, PurePosixPath

from device_agents.build.elf import read_elf
from device_agents.build.manifest import PROGRAM
from device_agents.build.tools import find_compiler, run_tool
from device_agents.errors import BuildError

REMEDY = "A portable bundle needs a GNU toolchain with shared glibc and libstdc++."


def add_system_libraries(folder: Path, arch: str) -> str:
    """Copies in whatever the bundle's files need, and returns the loader's path inside the bundle."""
    compiler = find_compiler("linux", arch)
    program = read_elf(folder / "bin" / PROGRAM)
    if program is None or program.interpreter is None or program.arch != arch:
        raise BuildError(f"{compiler[0]} did not make a dynamically linked {arch} program", REMEDY)
    loader = PurePosixPath(program.interpreter).name

    (folder / "lib").mkdir(exist_ok=True)
    pending = [*folder.glob("bin/*"), *folder.glob("lib/*")]
    while pending:
        elf = read_elf(pending.pop())
        for name in (loader, *(elf.needed if elf else ())):
            library = folder / "lib" / name
            if not library.exists():
                shutil.copyfile(_locate(compiler, name), library)
                library.chmod(0o755)
                pending.append(library)
    return f"lib/{loader}"


def _locate(compiler: list[str], name: str) -> Path:
    answer = run_tool([*compiler, f"-print-file-name={name}"], f"Cannot look for {name}", REMEDY)
    path = Path(answer.strip())
    if not path.is_absolute() or not path.exists():
        raise BuildError(f"The toolchain of {compiler[0]} has no {name}", REMEDY)
    return path
