"""Drives the runner's CMake project."""

import json
import os
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path

from device_agents.build.sources import RUNNER_SOURCES
from device_agents.build.tools import WITHOUT_HOST_SETTINGS, build_tool, host_arch, host_system, run_tool
from device_agents.contract import Monitor


def compiler_options(system: str, arch: str, compiler: Sequence[str]) -> dict[str, str]:
    options = {"CMAKE_CXX_COMPILER": ";".join(compiler)}
    if (system, arch) != (host_system(), host_arch()):
        options |= {"CMAKE_SYSTEM_NAME": "Linux", "CMAKE_SYSTEM_PROCESSOR": arch}
    return options


def compile_runner(
    options: Mapping[str, str], folder: Path, scratch: Path, remedy: str, monitor: Monitor, *, for_host: bool
) -> bool:
    """Installs `bin` and `lib` into `folder`, and returns whether the runner can trace."""
    # From a copy, so that a compiler cache sees the same paths wherever the package is installed.
    source, build = scratch / "source", scratch / "build"
    shutil.copytree(RUNNER_SOURCES, source, copy_function=shutil.copyfile)
    cmake = build_tool("cmake")
    settings = {"CMAKE_MAKE_PROGRAM": build_tool("ninja"), "CMAKE_BUILD_TYPE": "Release", **options}
    configure: list[str | Path] = [cmake, "-S", source, "-B", build, "-G", "Ninja"]
    configure += [f"-D{name}={value}" for name, value in settings.items()]
    if not os.environ.get("PTEBENCH_WARNINGS_AS_ERRORS"):
        # A newer compiler's new warning should fail the project's tests, and not stop a user.
        configure.append("--compile-no-warning-as-error")

    steps: dict[str, list[str | Path]] = {
        "CMake could not configure the runner": configure,
        "The runner did not compile": [cmake, "--build", build],
        "The runner could not be installed": [cmake, "--install", build, "--prefix", folder],
    }
    for failure, command in steps.items():
        run_tool(
            command, failure, remedy, None if for_host else WITHOUT_HOST_SETTINGS, monitor.check_cancelled
        )
    return bool(json.loads((build / "features.json").read_bytes())["tracer"])
