"""Turns a folder of built files into a bundle."""

import json
from pathlib import Path

from device_agents.build.elf import read_elf
from device_agents.build.release import stamp
from device_agents.bundle import MANIFEST
from device_agents.host.files import HostFile, write_atomically

PROGRAM = "ptebench-runner"


def write_manifest(
    folder: Path,
    *,
    flavour: str,
    arch: str,
    executorch: str,
    tracer: bool = True,
    loader: str | None = None,
    programs: dict[str, str] | None = None,
    backends: list[str] | None = None,
) -> None:
    paths = sorted(path for path in folder.rglob("*") if path.is_file() and path != folder / MANIFEST)
    files = {path.relative_to(folder).as_posix(): HostFile.of(path) for path in paths}
    # Files for a co-processor, such as QNN's for the DSP, are not mapped by this kernel.
    elves = [elf for path in paths if (elf := read_elf(path)) and elf.arch == arch]
    manifest = {
        **stamp(),
        "flavour": flavour,
        "arch": arch,
        "executorch": executorch,
        "tracer": tracer,
        "backends": backends,
        "programs": programs or _programs(folder),
        "loader": loader,
        "alignment": min((elf.alignment for elf in elves), default=None),
        "files": {name: {"sha256": file.sha256, "size": file.size} for name, file in files.items()},
    }
    write_atomically(folder / MANIFEST, json.dumps(manifest, indent=1) + "\n")


def _programs(folder: Path) -> dict[str, str]:
    names = sorted(path.name for path in (folder / "bin").glob(f"{PROGRAM}*"))
    return {name.removeprefix(PROGRAM).removeprefix("-") or "default": f"bin/{name}" for name in names}
