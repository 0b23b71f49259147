"""The NDK build, which can use the phone's GPU and NPU libraries as the portable bundle cannot."""

import os
from collections.abc import Sequence
from pathlib import Path

from device_agents.build import needs
from device_agents.build.elf import read_elf
from device_agents.build.install import Install
from device_agents.build.installed_runner import compile_against
from device_agents.build.libraries import add_library, add_needed_libraries
from device_agents.build.manifest import write_manifest
from device_agents.build.sources import platform_shell
from device_agents.bundle import RunnerBundle
from device_agents.contract import Monitor
from device_agents.errors import UsageError

ABIS = {"aarch64": "arm64-v8a", "x86_64": "x86_64"}
API_LEVEL = 28  # Android 9, the first with glob and aligned_alloc
NDK_VARIABLES = ("ANDROID_NDK_HOME", "ANDROID_NDK", "ANDROID_NDK_ROOT")
TOOLCHAIN = "build/cmake/android.toolchain.cmake"
LARGEST_PAGE = 16384


def find_ndk(chosen: Path | None) -> Path:
    named = chosen or next((Path(value) for name in NDK_VARIABLES if (value := os.environ.get(name))), None)
    remedy = "Install it with `sdkmanager`, and name its folder with --ndk or ANDROID_NDK_HOME."
    if named is None:
        raise UsageError("An Android build needs the NDK", remedy)
    ndk = named.expanduser().absolute()
    if not (ndk / TOOLCHAIN).is_file():
        raise UsageError(f"{ndk} is not an Android NDK: it has no {TOOLCHAIN}", remedy)
    return ndk


def findings(
    arch: str, install: Install, ndk: Path | None, libraries: Sequence[Path], soc: str | None
) -> list[needs.Finding]:
    try:
        of_ndk = "the NDK", True, str(find_ndk(ndk))
    except UsageError as missing:
        of_ndk = "the NDK", False, str(missing)
    return [of_ndk, *needs.of_install(install, arch), *needs.of_qnn(install, libraries, soc)]


def android_runner(
    arch: str,
    install: Install,
    chosen_ndk: Path | None,
    libraries: Sequence[Path],
    soc: str | None,
    scratch: Path,
    monitor: Monitor,
) -> RunnerBundle:
    """A bundle inside `scratch`. With `soc`, it carries only the vendor's libraries for that chip."""
    needs.require(findings(arch, install, chosen_ndk, libraries, soc))
    ndk = find_ndk(chosen_ndk)
    options = {
        "CMAKE_TOOLCHAIN_FILE": str(ndk / TOOLCHAIN),
        "CMAKE_PROJECT_INCLUDE": str(platform_shell("android") / "ndk.cmake"),
        "ANDROID_ABI": ABIS[arch],
        "ANDROID_PLATFORM": f"android-{API_LEVEL}",
    }
    vendor_libraries = needs.qnn_libraries(libraries, soc) if "QnnBackend" in install.backends else []
    folder, tracer = compile_against(install, arch, options, libraries, scratch, monitor)
    for library in vendor_libraries:
        add_library(folder, library)
    # The C++ library is the only one of the NDK's that a phone does not have.
    cxx = ndk.glob(f"toolchains/llvm/prebuilt/*/sysroot/usr/lib/{arch}-linux-android/libc++_shared.so")
    add_needed_libraries(folder, arch, {path.name: path for path in cxx}.get)
    write_manifest(
        folder,
        flavour="android-ndk",
        arch=arch,
        executorch=install.version,
        tracer=tracer,
        backends=install.backends,
    )
    return RunnerBundle.load(folder)


def underaligned_files(bundle: RunnerBundle) -> list[str]:
    """Those that a phone with 16 KB pages cannot load."""
    elves = {name: read_elf(file.path) for name, file in bundle.files.items()}
    return [
        name
        for name, elf in elves.items()
        if elf and elf.arch == bundle.arch and elf.alignment < LARGEST_PAGE
    ]
