"""Which runner a device gets."""

import re
from collections.abc import Callable
from dataclasses import replace

from device_agents import qnn
from device_agents.build.fit import check_fit
from device_agents.build.release import load_given
from device_agents.build.tools import (
    build_tool,
    find_compiler,
    host_arch,
    host_system,
    installed_compiler,
    normal_arch,
)
from device_agents.build.wheel_parts import pip_installed_vendor_libraries
from device_agents.build.wheel_runner import host_runner, portable_runner
from device_agents.bundle import RunnerBundle
from device_agents.contract import DeviceInfo, Monitor
from device_agents.errors import BuildError, UsageError

OLDEST_EXECUTORCH = (1, 5)
PORTABLE_ARCHS = ("aarch64", "x86_64")


def check_request(executorch: str, path: str | None) -> None:
    """Refuses a bad --executorch or --runner before any device is touched."""
    version = re.fullmatch(r"(\d{1,3})\.(\d{1,3})\.\d+[a-z0-9.+]{0,40}", executorch, re.ASCII)
    if version is None:
        raise UsageError(f"{executorch!r} is not an ExecuTorch version", "Give one such as 1.6.0.")
    if (int(version[1]), int(version[2])) < OLDEST_EXECUTORCH:
        raise UsageError(
            f"ExecuTorch {executorch} publishes no C++ SDK",
            "Choose 1.5 or later, which also runs older programs.",
        )
    if path is not None:
        load_given(path).verify()


def resolve_runner(info: DeviceInfo, executorch: str, path: str | None, monitor: Monitor) -> RunnerBundle:
    """The bundle at `path`, else one from the cache, built first if need be."""
    bundle = load_given(path) if path else _default_runner(info, executorch, monitor)
    check_fit(bundle, info)
    bundle.make_executable()
    if unused := qnn.for_other_chips(bundle.files, info.soc):
        bundle = replace(
            bundle, files={name: one for name, one in bundle.files.items() if name not in unused}
        )
    if info.transport == "local":
        return replace(bundle, vendor_paths=pip_installed_vendor_libraries())
    return bundle


def _default_runner(info: DeviceInfo, executorch: str, monitor: Monitor) -> RunnerBundle:
    arch = normal_arch(info.arch)
    if info.platform == "ios":
        from device_agents.build.ios import default_app

        if app := info.extra.get("app"):
            check_request(executorch, app)
            return load_given(app)
        team_id, bundle_id = info.extra.get("team_id"), info.extra.get("bundle_id")
        return default_app(executorch, info.simulated, team_id, bundle_id, monitor, info.extra.get("udid"))
    is_like_this_mac = info.platform == host_system() == "macos" and arch == host_arch()
    if info.transport == "local" or is_like_this_mac:
        return host_runner(executorch, monitor)
    if info.platform in ("linux", "android") and arch in PORTABLE_ARCHS:
        return portable_runner(arch, executorch, monitor)
    if info.platform == "macos":
        raise BuildError(
            "A runner for a Mac cannot be built on this host",
            "Run `orchestrate runner build --target host` on a Mac, and pass its bundle with --runner.",
        )
    raise BuildError(
        f"There is no runner for {info.arch} {info.platform}",
        "Use a device with a 64-bit system: aarch64 or x86_64.",
    )


def diagnose() -> list[tuple[str, bool, str]]:
    """What a build needs: its name, whether it is there, and its path or how to get it."""
    from device_agents.build.toolchain.fetch import can_fetch
    from device_agents.build.wheels import pip_command

    def compiler(system: str, arch: str) -> list[str]:
        if can_fetch(system, arch):
            return installed_compiler(system, arch) or ["ptebench fetches its own when it needs one"]
        return find_compiler(system, arch)

    needs: dict[str, Callable[[], list[str]]] = {
        "C++ compiler": lambda: compiler(host_system(), host_arch()),
        "C++ compiler for aarch64 devices": lambda: compiler("linux", "aarch64"),
        "cmake": lambda: [build_tool("cmake")],
        "ninja": lambda: [build_tool("ninja")],
        "pip": pip_command,
    }
    findings = []
    for name, find in needs.items():
        try:
            findings.append((name, True, " ".join(find())))
        except BuildError as missing:
            findings.append((name, False, missing.remedy))
    return findings
