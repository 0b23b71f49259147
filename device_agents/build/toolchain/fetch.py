"""Brings the toolchain into the cache, by the same route on Linux and macOS."""

import hashlib
from collections.abc import Callable, Sequence
from pathlib import Path

from device_agents.build import wheels
from device_agents.build.cache import cached_folder
from device_agents.build.offline import brought_folder, how_to_bring
from device_agents.build.toolchain import channel, unpack
from device_agents.build.toolchain.channel import MIRROR_VARIABLE
from device_agents.build.toolchain.pins import COMPILERS, GCC, SYSROOTS, ZIG, Pin
from device_agents.build.tools import host_arch, host_system
from device_agents.contract import Monitor
from device_agents.errors import BuildError
from device_agents.host.files import HostFile
from device_agents.ownership.cache import store

KIND = "toolchain"
DRIVER = "c++"
# Plain `zig c++` would use its own libc++, which the wheel's libraries cannot share.
DRIVER_SCRIPT = """\
#!/bin/sh
here=${{0%/*}}
zig=$here/../{compiler}
gcc=$here/lib/gcc/{triple}/{gcc}
exec "$zig/zig" clang --driver-mode=g++ --start-no-unused-arguments --target={triple} \\
    --sysroot="$here/{triple}/sysroot" --gcc-install-dir="$gcc" -stdlib=libstdc++ --rtlib=libgcc \\
    -stdlib++-isystem "$gcc/include/c++" -stdlib++-isystem "$gcc/include/c++/{triple}" \\
    -resource-dir "$zig/lib" -fuse-ld=lld --ld-path="$here/ld.lld" --end-no-unused-arguments "$@"
"""
LINKER_SCRIPT = """\
#!/bin/sh
exec "${{0%/*}}/../{compiler}/zig" ld.lld "$@"
"""


def can_fetch(system: str, arch: str) -> bool:
    return system == "linux" and arch in SYSROOTS and (host_system(), host_arch()) in COMPILERS


def sysroot_folder(arch: str) -> Path:
    recipe = repr((SYSROOTS[arch], _compiler_name(), DRIVER_SCRIPT, LINKER_SCRIPT))
    return store() / KIND / f"linux-{arch}-{hashlib.sha256(recipe.encode()).hexdigest()[:12]}"


def fetch_toolchain(arch: str, monitor: Monitor, also_to_bring: Sequence[str] = ()) -> Path:
    """A C++ compiler for `arch` Linux. `also_to_bring` is what else an offline host would go on to lack."""
    compiler = COMPILERS[host_system(), host_arch()]

    def download_compiler(pin: Pin, folder: Path, monitor: Monitor) -> Path:
        return wheels.download(f"ziglang=={ZIG}", pin.platform, folder, monitor, size=pin.size)

    def make_compiler(folder: Path, scratch: Path) -> None:
        unpack.unpack_compiler(_obtain(compiler, "Clang", download_compiler, scratch, monitor), folder)

    def make_sysroot(folder: Path, scratch: Path) -> None:
        for pin in SYSROOTS[arch]:
            title = f"{pin.name.partition('_')[0]} for {arch}"
            unpack.unpack_conda_package(_obtain(pin, title, channel.download, scratch, monitor), folder)
        for name, script in ((DRIVER, DRIVER_SCRIPT), ("ld.lld", LINKER_SCRIPT)):
            text = script.format(compiler=_compiler_name(), triple=f"{arch}-conda-linux-gnu", gcc=GCC)
            (folder / name).write_text(text)
            (folder / name).chmod(0o755)

    try:
        cached_folder(KIND, _compiler_name(), "zig", make_compiler)
        return cached_folder(KIND, sysroot_folder(arch).name, DRIVER, make_sysroot) / DRIVER
    except BuildError as error:
        if error.remedy:
            raise
        commands = [wheels.command_to_bring(f"ziglang=={ZIG}", compiler.platform), *also_to_bring]
        commands += [f"curl -fLO {channel.public_address(pin)}" for pin in SYSROOTS[arch]]
        raise BuildError(
            f"This host has no C++ compiler for {arch} Linux, and fetching one failed. {error.message}",
            f"Check the network and the proxy, or name mirrors in `pip config` and {MIRROR_VARIABLE}. "
            + how_to_bring("Zig's and ExecuTorch's wheels and four conda-forge packages", commands),
        ) from error


def _compiler_name() -> str:
    return f"zig-{ZIG}-{host_system()}-{host_arch()}"


def _obtain(
    pin: Pin, title: str, download: Callable[[Pin, Path, Monitor], Path], scratch: Path, monitor: Monitor
) -> Path:
    path = brought_folder() / pin.name
    if path.is_file():
        monitor.phase(f"unpacking {title}")
        remedy = f"Replace or delete the copy in {path.parent}."
    else:
        monitor.phase(f"fetching {title} ({pin.size / 1e6:.0f} MB, first use only)")
        path = download(pin, scratch, monitor)
        remedy = "The download was altered on its way, so it was not used. Check the mirror and the proxy."
    if (found := HostFile.of(path).sha256) != pin.sha256:
        raise BuildError(f"{pin.name} has the SHA-256 {found}, not {pin.sha256}", remedy)
    return path
