"""Runners built against the published wheel's SDK, and kept in the cache."""

import os
from pathlib import Path

from device_agents.build.cache import cached_folder
from device_agents.build.sources import build_key
from device_agents.build.tools import compiler_variable, host_arch, host_system
from device_agents.bundle import MANIFEST, RunnerBundle
from device_agents.contract import Monitor

REMEDY = "The runner needs a C++17 compiler. Choose another with CXX, or pass a ready bundle with --runner."


def host_runner(executorch: str, monitor: Monitor) -> RunnerBundle:
    return RunnerBundle.load(_compiled(host_system(), host_arch(), executorch, monitor))


def portable_runner(arch: str, executorch: str, monitor: Monitor) -> RunnerBundle:
    def make(folder: Path, _scratch: Path) -> None:
        import shutil

        from device_agents.build.manifest import write_manifest
        from device_agents.build.portable import add_system_libraries

        shutil.copytree(_compiled("linux", arch, executorch, monitor), folder, dirs_exist_ok=True)
        loader = add_system_libraries(folder, arch)
        write_manifest(folder, flavour="portable", arch=arch, executorch=executorch, loader=loader)

    name = f"portable-{_name('linux', arch, executorch)}"
    return RunnerBundle.load(cached_folder("runners", name, MANIFEST, make))


def _name(system: str, arch: str, executorch: str) -> str:
    # The compiler itself is left out: a cached runner stays usable on a host that has none.
    choices = [os.environ.get(name, "") for name in (compiler_variable(system, arch), "CXXFLAGS", "LDFLAGS")]
    return f"{system}-{arch}-{executorch}-{build_key(*choices)}"


def _compiled(system: str, arch: str, executorch: str, monitor: Monitor) -> Path:
    """A bundle that relies on its system's own C and C++ libraries."""

    def make(folder: Path, scratch: Path) -> None:
        from device_agents.build.cmake import compile_runner, compiler_options
        from device_agents.build.manifest import write_manifest
        from device_agents.build.sdk import fetch_sdk
        from device_agents.build.wheel_parts import add_parts, plan_parts

        options = compiler_options(system, arch)
        with monitor.host_work():
            sdk = fetch_sdk(executorch, system, arch, monitor)
            monitor.phase(f"building the {arch} runner for ExecuTorch {executorch} (first use only)")
            parts, part_options = plan_parts(sdk, scratch)
            compile_runner(
                {**options, **part_options, "PTEBENCH_WHEEL_SDK": str(sdk)}, folder, scratch, REMEDY
            )
            add_parts(parts, sdk, folder)
            write_manifest(folder, flavour="host", arch=arch, executorch=executorch)

    return cached_folder("runners", _name(system, arch, executorch), MANIFEST, make)
