"""ExecuTorch's C++ SDK, taken from its published wheel."""

import shutil
import sys
import zipfile
from importlib.util import find_spec
from pathlib import Path

from device_agents.build.cache import cached_folder
from device_agents.build.tools import run_tool
from device_agents.contract import Monitor
from device_agents.errors import BuildError

# pip widens a macOS tag to all older versions.
WHEEL_PLATFORMS = {
    ("linux", "x86_64"): "manylinux_2_28_x86_64",
    ("linux", "aarch64"): "manylinux_2_28_aarch64",
    ("macos", "aarch64"): "macosx_15_0_arm64",
}
# The SDK is the same in the wheel for every Python, and not every Python has a wheel.
WELL_SERVED_PYTHON = "3.12"
HEADER = "include/executorch/runtime/executor/program.h"
# Libraries that the wheel keeps outside `lib`.
STRAY_LIBRARIES = ("extension/llm/custom_ops/libcustom_ops_aot_lib.", "backends/cuda/libaoti_cuda_shims.")
MARKER = ".with-stray-libraries"  # an SDK that was cached without them is fetched again


def pip_command() -> list[str]:
    if find_spec("pip"):
        return [sys.executable, "-m", "pip"]
    if program := shutil.which("pip3") or shutil.which("pip"):
        return [program]
    raise BuildError("pip is needed to fetch ExecuTorch's SDK", "Install it with `python -m ensurepip`.")


def fetch_sdk(version: str, system: str, arch: str, monitor: Monitor) -> Path:
    """A folder with `include`, `lib` and `licenses`."""
    if (system, arch) not in WHEEL_PLATFORMS:
        raise BuildError(
            f"ExecuTorch publishes no SDK for {arch} {system}",
            "Build ExecuTorch from source, then run `orchestrate runner build --executorch-prefix DIR`.",
        )

    def make(folder: Path, scratch: Path) -> None:
        monitor.phase(f"fetching the ExecuTorch {version} SDK for {arch}")
        _unpack(_download(version, WHEEL_PLATFORMS[system, arch], scratch), folder)
        if not (folder / HEADER).exists() or not any(folder.glob("lib/libexecutorch.*")):
            raise BuildError(
                f"The executorch {version} wheel holds no C++ SDK", "Choose another --executorch."
            )
        (folder / MARKER).touch()

    return cached_folder("sdk", f"{version}-{system}-{arch}", MARKER, make)


def _download(version: str, platform_tag: str, folder: Path) -> Path:
    command = [*pip_command(), "download", f"executorch=={version}", "--dest", str(folder), "--quiet"]
    command += ["--no-deps", "--only-binary=:all:", "--platform", platform_tag]
    command += ["--no-input", "--disable-pip-version-check"]
    failure = f"pip could not fetch executorch {version} for {platform_tag}"
    remedy = "Check the version, the network and `pip config list`; or pass a ready bundle with --runner."
    try:
        run_tool(command, failure, remedy)
    except BuildError:
        run_tool([*command, "--python-version", WELL_SERVED_PYTHON, "--retries", "0"], failure, remedy)
    return next(folder.glob("*.whl"))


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
            f"{wheel.name} is damaged ({error})", "Run `pip cache purge` and try again."
        ) from error
