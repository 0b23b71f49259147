"""Which runner a device gets, and whether it can run there."""

import re
from collections.abc import Callable
from pathlib import Path

from device_agents.build.tools import build_tool, find_compiler, host_arch, host_system, normal_arch
from device_agents.build.wheel_runner import host_runner, portable_runner
from device_agents.bundle import RunnerBundle
from device_agents.contract import DeviceInfo, Monitor
from device_agents.errors import BuildError, UsageError

OLDEST_EXECUTORCH = (1, 5)
PORTABLE_ARCHS = ("aarch64", "x86_64")
PLATFORMS_OF_FLAVOUR = {
    "host": ("linux", "macos"),
    "portable": ("linux", "android"),
    "android-ndk": ("android",),
    "ios": ("ios",),
}


def check_request(executorch: str, path: str | None) -> None:
    """Refuses a bad --executorch or --runner before any device is touched."""
    version = re.fullmatch(r"(\d+)\.(\d+)(\.\d+)?([a-z0-9.+]*)", executorch, re.ASCII)
    if version is None:
        raise UsageError(f"{executorch!r} is not an ExecuTorch version", "Give one such as 1.6.0.")
    if (int(version[1]), int(version[2])) < OLDEST_EXECUTORCH:
        raise UsageError(
            f"ExecuTorch {executorch} publishes no C++ SDK",
            "Choose 1.5 or later, which also runs older programs.",
        )
    if path is not None:
        RunnerBundle.load(Path(path).expanduser()).verify()


def resolve_runner(info: DeviceInfo, executorch: str, path: str | None, monitor: Monitor) -> RunnerBundle:
    """The bundle at `path`, else one from the cache, built first if need be."""
    bundle = (
        RunnerBundle.load(Path(path).expanduser()) if path else _default_runner(info, executorch, monitor)
    )
    check_fit(bundle, info)
    return bundle


def _default_runner(info: DeviceInfo, executorch: str, monitor: Monitor) -> RunnerBundle:
    arch = normal_arch(info.arch)
    if info.transport == "local" or (info.platform, arch) == ("macos", host_arch()) == (host_system(), arch):
        return host_runner(executorch, monitor)
    if info.platform in PLATFORMS_OF_FLAVOUR["portable"] and arch in PORTABLE_ARCHS:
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


def check_fit(bundle: RunnerBundle, info: DeviceInfo) -> None:
    """Raises `BuildError` for a bundle that the device could not start, so that it is never pushed."""
    arch = normal_arch(info.arch)
    is_mach_o = bundle.flavour == "host" and bundle.alignment is None
    platforms = (
        ("macos" if is_mach_o else "linux",)
        if bundle.flavour == "host"
        else PLATFORMS_OF_FLAVOUR.get(bundle.flavour, ())
    )
    if info.platform not in platforms:
        raise BuildError(
            f"The {bundle.flavour} runner {bundle.root} is for {' or '.join(platforms) or 'another system'}, "
            f"and the device runs {info.platform}",
            "Leave --runner out, or build one for the device with `orchestrate runner build --target`.",
        )
    if bundle.arch != arch:
        raise BuildError(
            f"The runner {bundle.root} is for {bundle.arch}, and the device is {info.arch}",
            f"Leave --runner out, or build one with `orchestrate runner build --arch {arch}`.",
        )
    if bundle.alignment and info.page_size and bundle.alignment < info.page_size:
        raise BuildError(
            f"The runner {bundle.root} is aligned to {bundle.alignment // 1024} KB, and cannot load on this "
            f"device's {info.page_size // 1024} KB pages",
            f"Link every library in it with -Wl,-z,max-page-size={info.page_size} (NDK r28 does by default), "
            "and build the runner again.",
        )


def diagnose() -> list[tuple[str, bool, str]]:
    """What a build needs: its name, whether it is there, and its path or how to get it."""
    from device_agents.build.sdk import pip_command

    needs: dict[str, Callable[[], list[str]]] = {
        "C++ compiler": lambda: find_compiler(host_system(), host_arch()),
        "C++ compiler for aarch64 devices": lambda: find_compiler("linux", "aarch64"),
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
