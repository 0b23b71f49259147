"""Runners built against the published wheel's SDK, and kept in the cache."""

import os
from pathlib import Path

from device_agents.build.cache import cached_folder
from device_agents.build.sources import build_key
from device_agents.build.tools import (
    HOST_FLAGS,
    compiler_variable,
    host_arch,
    host_system,
    installed_compiler,
)
from device_agents.bundle import MANIFEST, RunnerBundle
from device_agents.contract import Monitor
from device_agents.host.cache_use import mark_used
from device_agents.ownership.cache import store

KIND = "runners"
FETCHED = "-fetched"  # ends the name of what the fetched toolchain built
REMEDY = "The runner needs a C++17 compiler. Choose another with {}, or pass a ready bundle with --runner."


def host_runner(executorch: str, monitor: Monitor) -> RunnerBundle:
    # A cached runner stays usable, whichever compiler the host has gained or lost since.
    name = _name(host_system(), host_arch(), executorch, for_host=True)
    for folder in (store() / KIND / name, store() / KIND / (name + FETCHED)):
        if (folder / MANIFEST).exists():
            mark_used(folder)
            return RunnerBundle.load(folder)
    return RunnerBundle.load(_compiled(host_system(), host_arch(), executorch, monitor, for_host=True)[0])


def portable_runner(arch: str, executorch: str, monitor: Monitor) -> RunnerBundle:
    def make(folder: Path, _scratch: Path) -> None:
        import shutil

        from device_agents.build.manifest import write_manifest
        from device_agents.build.portable import add_system_libraries

        compiled, compiler = _compiled("linux", arch, executorch, monitor, for_host=False)
        shutil.copytree(compiled, folder, dirs_exist_ok=True)
        loader = add_system_libraries(folder, arch, compiler)
        write_manifest(folder, flavour="portable", arch=arch, executorch=executorch, loader=loader)

    return RunnerBundle.load(
        cached_folder(KIND, f"portable-{_name('linux', arch, executorch, for_host=False)}", MANIFEST, make)
    )


def _name(system: str, arch: str, executorch: str, for_host: bool) -> str:
    variables = (compiler_variable(system, arch), *(HOST_FLAGS if for_host else ()))
    choices = [f"{name}={value}" for name in variables if (value := os.environ.get(name))]
    return f"{system}-{arch}-{executorch}-{build_key(*choices)}"


def _compiled(
    system: str, arch: str, executorch: str, monitor: Monitor, for_host: bool
) -> tuple[Path, list[str]]:
    """A bundle that relies on its system's own C library, and the compiler that built it."""
    from device_agents.build.cmake import compile_runner, compiler_options
    from device_agents.build.manifest import write_manifest
    from device_agents.build.portable import add_cxx_libraries
    from device_agents.build.sdk import fetch_sdk, sdk_to_bring
    from device_agents.build.toolchain.fetch import can_fetch, fetch_toolchain
    from device_agents.build.tools import find_compiler
    from device_agents.build.wheel_parts import add_parts, plan_parts

    def make(folder: Path, scratch: Path) -> None:
        sdk = fetch_sdk(executorch, system, arch, monitor)
        monitor.phase(f"building the {arch} runner for ExecuTorch {executorch} (first use only)")
        parts, options = plan_parts(sdk, scratch)
        options |= {**compiler_options(system, arch, compiler), "PTEBENCH_WHEEL_SDK": str(sdk)}
        remedy = REMEDY.format(compiler_variable(system, arch))
        compile_runner(options, folder, scratch, remedy, monitor, for_host=for_host)
        add_parts(parts, sdk, folder)
        if is_fetched:
            add_cxx_libraries(folder, compiler)
        write_manifest(folder, flavour="host", arch=arch, executorch=executorch)

    is_fetched = not installed_compiler(system, arch) and can_fetch(system, arch)
    with monitor.host_work():
        if is_fetched:
            compiler = [str(fetch_toolchain(arch, monitor, [sdk_to_bring(executorch, system, arch)]))]
        else:
            compiler = find_compiler(system, arch)
        name = _name(system, arch, executorch, for_host) + FETCHED * is_fetched
        return cached_folder(KIND, name, MANIFEST, make), compiler
