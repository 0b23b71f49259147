"""Runners built against the user's own ExecuTorch, for its backends and kernels. These are not cached."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from device_agents.build import needs
from device_agents.build.cmake import compile_runner, compiler_options
from device_agents.build.install import Install
from device_agents.build.libraries import add_library, add_needed_libraries
from device_agents.build.manifest import write_manifest
from device_agents.build.portable import add_system_libraries
from device_agents.build.tools import find_compiler, host_system
from device_agents.bundle import RunnerBundle
from device_agents.contract import Monitor

REMEDY = "Check that ExecuTorch was built with this toolchain, and with the options in docs/runner.md."


def installed_runner(
    flavour: str, arch: str, install: Install, libraries: Sequence[Path], scratch: Path, monitor: Monitor
) -> RunnerBundle:
    """A "host" or "portable" bundle, inside `scratch`."""
    needs.require(list(needs.of_install(install, arch)))
    system = host_system() if flavour == "host" else "linux"
    compiler = find_compiler(system, arch)
    options = compiler_options(system, arch, compiler)
    folder, tracer = compile_against(install, arch, options, libraries, scratch, monitor, flavour == "host")
    loader = add_system_libraries(folder, arch, compiler) if flavour == "portable" else None
    write_manifest(
        folder,
        flavour=flavour,
        arch=arch,
        executorch=install.version,
        tracer=tracer,
        loader=loader,
        backends=install.backends,
    )
    return RunnerBundle.load(folder)


def compile_against(
    install: Install,
    arch: str,
    options: Mapping[str, str],
    libraries: Sequence[Path],
    scratch: Path,
    monitor: Monitor,
    for_host: bool = False,
) -> tuple[Path, bool]:
    """A folder with the programs and their shared libraries, and whether they can trace."""
    shared = {path.name: path for path in install.libraries("*.so*")}
    folder, headers = scratch / "bundle", scratch / "headers"
    install.copy_missing_headers(headers, monitor)
    monitor.phase(f"building the {arch} runner against {install.prefix}")
    where = {"PTEBENCH_EXECUTORCH_PREFIX": str(install.prefix), "PTEBENCH_EXTRA_HEADERS": str(headers)}
    tracer = compile_runner({**options, **where}, folder, scratch, REMEDY, monitor, for_host=for_host)
    for library in libraries:
        add_library(folder, library)
    add_needed_libraries(folder, arch, shared.get)
    return folder, tracer
