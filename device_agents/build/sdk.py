"""ExecuTorch's C++ SDK, taken from its published wheel."""

import re
import zipfile
from pathlib import Path

from device_agents.build import wheels
from device_agents.build.cache import cached_folder
from device_agents.build.offline import brought_folder, how_to_bring
from device_agents.contract import Monitor
from device_agents.errors import BuildError

# pip widens a macOS tag to all older versions.
WHEEL_PLATFORMS = {
    ("linux", "x86_64"): "manylinux_2_28_x86_64",
    ("linux", "aarch64"): "manylinux_2_28_aarch64",
    ("macos", "aarch64"): "macosx_15_0_arm64",
}
HEADER = "include/executorch/runtime/executor/program.h"
# Libraries that the wheel keeps outside `lib`.
STRAY_LIBRARIES = ("extension/llm/custom_ops/libcustom_ops_aot_lib.", "backends/cuda/libaoti_cuda_shims.")
MARKER = ".with-stray-libraries"  # an SDK that was cached without them is fetched again


def sdk_to_bring(version: str, system: str, arch: str) -> str:
    return wheels.command_to_bring(f"executorch=={version}", WHEEL_PLATFORMS[system, arch])


def fetch_sdk(version: str, system: str, arch: str, monitor: Monitor) -> Path:
    """A folder with `include`, `lib` and `licenses`."""
    if (system, arch) not in WHEEL_PLATFORMS:
        raise BuildError(
            f"ExecuTorch publishes no SDK for {arch} {system}",
            "Build ExecuTorch from source, then run `orchestrate runner build --executorch-prefix DIR`.",
        )

    def make(folder: Path, scratch: Path) -> None:
        monitor.phase(f"fetching the ExecuTorch {version} SDK for {arch}")
        _unpack(_obtain(version, system, arch, scratch, monitor), folder)
        if not (folder / HEADER).exists() or not any(folder.glob("lib/libexecutorch.*")):
            raise BuildError(
                f"The executorch {version} wheel holds no C++ SDK", "Choose another --executorch."
            )
        (folder / MARKER).touch()

    return cached_folder("sdk", f"{version}-{system}-{arch}", MARKER, make)


def _obtain(version: str, system: str, arch: str, folder: Path, monitor: Monitor) -> Path:
    platform = WHEEL_PLATFORMS[system, arch]
    any_release = re.sub(r"_\d+_\d+_", "_*_", platform)
    if brought := next(brought_folder().glob(f"executorch-{version}-*{any_release}.whl"), None):
        return brought
    try:
        return wheels.download(f"executorch=={version}", platform, folder, monitor)
    except BuildError as error:
        if error.remedy:
            raise
        offline = how_to_bring("the wheel", [sdk_to_bring(version, system, arch)])
        raise BuildError(
            error.message, f"Check the version, the network and `pip config list`. {offline}"
        ) from error


def _unpack(wheel: Path, folder: Path) -> None:
    try:
        with zipfile.ZipFile(wheel) as archive:
            for member in archive.infolist():
                top, _, inner = member.filename.partition("/")
                if inner.startswith(STRAY_LIBRARIES):
                    inner = f"lib/{inner.rpartition('/')[2]}"
                in_sdk = top == "executorch" and inner.startswith(("include/", "lib/"))
                if inner and (in_sdk or (top.endswith(".dist-info") and inner.startswith("licenses/"))):
                    member.filename = inner
                    archive.extract(member, folder)
    except zipfile.BadZipFile as error:
        raise BuildError(
            f"{wheel.name} is damaged ({error})",
            f"Run `pip cache purge`, delete any copy in {brought_folder()}, and try again.",
        ) from error
