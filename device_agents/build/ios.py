"""The iOS app, generated with XcodeGen and built with xcodebuild."""

import json
import os
import re
import shlex
import shutil
from dataclasses import dataclass
from pathlib import Path

from device_agents.build.cache import cached_folder
from device_agents.build.install import Install
from device_agents.build.manifest import write_manifest
from device_agents.build.release import SIGNING
from device_agents.build.sdk import fetch_sdk
from device_agents.build.sources import RUNNER_SOURCES, build_key, platform_shell
from device_agents.build.tools import WITHOUT_HOST_SETTINGS, run_tool
from device_agents.bundle import MANIFEST, RunnerBundle
from device_agents.contract import Monitor
from device_agents.errors import BuildError, UsageError
from device_agents.host.cache_use import mark_used
from device_agents.host.developer_tools import find_tool
from device_agents.ios.discovery import discover
from device_agents.ownership.cache import store

APP = "ptebench.app"
TEAM_VARIABLE = "ORCHESTRATE_TEAM_ID"
FRAMEWORKS = ("Accelerate", "CoreML", "Metal", "MetalPerformanceShaders", "MetalPerformanceShadersGraph")
# Nothing refers to these: they register themselves. Of two sets of CPU kernels only the first may.
CPU_KERNELS = ("optimized_native_cpu_ops_lib", "portable_ops_lib")
REGISTERING = (
    "executorch",
    "quantized_ops_lib",
    "custom_ops",
    "torchao_ops_executorch",
    "xnnpack_backend",
    "coremldelegate",
    "mpsdelegate",
)
BUILD_REMEDY = (
    "If it is about signing: sign in under Xcode > Settings > Accounts, connect and unlock the phone "
    "(with several, give --udid), and choose a --bundle-id that nobody else uses. docs/ios.md has the rest."
)


@dataclass(frozen=True)
class Signing:
    team_id: str
    bundle_id: str
    udid: str = ""  # a phone to register with the team. A team that has none gets no profile

    @classmethod
    def of(
        cls, team_id: str | None, bundle_id: str | None, simulator: bool, udid: str | None = None
    ) -> "Signing":
        team_id = "" if simulator else team_id or os.environ.get(TEAM_VARIABLE, "")
        if not simulator and not re.fullmatch(r"[A-Z0-9]{10}", team_id):
            raise UsageError(
                f"{team_id!r} is not an Apple team id" if team_id else "The iOS app needs a team to sign it",
                "Run `orchestrate runner build --target ios --team-id ID` on a Mac, with the ten characters "
                "from developer.apple.com/account. On another host, pass its bundle with --runner.",
            )
        # Apple gives each identifier to one team only.
        bundle_id = bundle_id or f"org.ptebench.runner.{team_id.lower() or 'simulator'}"
        if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9-]*(\.[A-Za-z0-9-]+)+", bundle_id):
            raise UsageError(
                f"{bundle_id!r} is not a bundle identifier", "Give one such as com.example.bench."
            )
        if udid and not re.fullmatch(r"[0-9A-Fa-f-]{24,40}", udid):
            raise UsageError(f"{udid!r} is not a UDID", "`orchestrate devices` shows it, after ios://.")
        return cls(team_id, bundle_id, "" if simulator else udid or _only_phone())


def default_app(
    executorch: str,
    simulator: bool,
    team_id: str | None,
    bundle_id: str | None,
    monitor: Monitor,
    udid: str | None = None,
) -> RunnerBundle:
    """The app that was built last, unless the inventory asks for another signature, or the phone is new."""
    folder = store() / "runners" / _name(executorch, simulator)
    if (folder / MANIFEST).exists():
        last = Signing(**json.loads((folder / SIGNING).read_bytes()))
        if (simulator or team_id in (None, last.team_id)) and bundle_id in (None, last.bundle_id):
            if _admits(folder / APP, udid):
                mark_used(folder)
                return RunnerBundle.load(folder)
            team_id, bundle_id = last.team_id, last.bundle_id
    with monitor.host_work():
        return prebuilt_app(executorch, simulator, Signing.of(team_id, bundle_id, simulator, udid), monitor)


def prebuilt_app(executorch: str, simulator: bool, signing: Signing, monitor: Monitor) -> RunnerBundle:
    """Built with ExecuTorch's published frameworks, and always afresh, since a signature expires."""
    _check_tools()

    def make(folder: Path, scratch: Path) -> None:
        # The frameworks export only the headers of the Module API.
        headers = fetch_sdk(executorch, "macos", "aarch64", monitor) / "include"
        settings = {"PTEBENCH_HEADERS": _header_paths(headers), "PTEBENCH_HAS_TRACER": "0"}
        _build("prebuilt.yml", executorch, simulator, signing, settings, folder, scratch, monitor)

    return RunnerBundle.load(
        cached_folder("runners", _name(executorch, simulator), MANIFEST, make, afresh=True)
    )


def installed_app(
    install: Install, simulator: bool, signing: Signing, scratch: Path, monitor: Monitor
) -> RunnerBundle:
    """Built with the user's own ExecuTorch, inside `scratch`."""
    _check_tools()
    install.copy_missing_headers(scratch / "headers", monitor)
    settings = {
        "PTEBENCH_HEADERS": _header_paths(install.prefix / "include", scratch / "headers"),
        "PTEBENCH_HAS_TRACER": str(int(install.has_tracer)),
        "PTEBENCH_DEFINITIONS": "ET_EVENT_TRACER_ENABLED" if install.has_tracer else "",
        "PTEBENCH_LIBRARIES": shlex.join(_link_flags(install)),
    }
    _build("project.yml", install.version, simulator, signing, settings, scratch / "bundle", scratch, monitor)
    return RunnerBundle.load(scratch / "bundle")


def _only_phone() -> str:
    """Registering uses up one of the team's places, so no guess is made among several phones."""
    phones = [device.udid for device in discover() if device.tool == "devicectl" and device.usable]
    return phones[0] if len(phones) == 1 else ""


def _admits(app: Path, udid: str | None) -> bool:
    """A profile is signed but not encrypted, so its list of phones is plain text."""
    profile = app / "embedded.mobileprovision"
    return not (udid and profile.exists()) or udid.upper().encode() in profile.read_bytes().upper()


def _name(executorch: str, simulator: bool) -> str:
    return f"{_flavour(simulator)}-{executorch}-{build_key(also=[platform_shell('ios')])}"


def _flavour(simulator: bool) -> str:
    return "ios-simulator" if simulator else "ios"


def _check_tools() -> None:
    if not find_tool("xcodebuild", "-version"):
        raise BuildError(
            "The iOS app can only be built on a Mac with Xcode",
            "Run `orchestrate runner build --target ios --team-id ID` there, and "
            "pass its bundle with --runner.",
        )
    if not shutil.which("xcodegen"):
        raise BuildError("XcodeGen is needed to generate the app's project", "Run `brew install xcodegen`.")


def _header_paths(headers: Path, *more: Path) -> str:
    return shlex.join(map(str, [headers, headers / "executorch/runtime/core/portable_type/c10", *more]))


def _link_flags(install: Install) -> list[str]:
    archives = {path.stem.removeprefix("lib"): path for path in install.libraries("lib*.a")}
    kernels = [name for name in CPU_KERNELS if name in archives]
    flags = ["-lsqlite3", *(word for name in FRAMEWORKS for word in ("-framework", name))]
    for name, path in archives.items():
        if name in (*REGISTERING, *kernels[:1]):
            flags += ["-force_load", str(path)]
        elif name not in kernels:
            flags.append(str(path))
    return flags


def _build(
    spec: str,
    executorch: str,
    simulator: bool,
    signing: Signing,
    settings: dict[str, str],
    folder: Path,
    scratch: Path,
    monitor: Monitor,
) -> None:
    monitor.phase(f"building the iOS app for ExecuTorch {executorch}")
    project = scratch / "ios"
    shutil.copytree(platform_shell("ios"), project)
    shutil.copytree(RUNNER_SOURCES, scratch / "device_agents/runner")
    generate: list[str | Path] = ["xcodegen", "generate", "--spec", project / spec]
    run_tool(generate, "XcodeGen failed", "Run `brew upgrade xcodegen`.", {"EXECUTORCH_VERSION": executorch})

    command: list[str | Path] = [
        "xcodebuild",
        "-project",
        project / "ptebench.xcodeproj",
        "-scheme",
        "ptebench",
    ]
    command += ["-configuration", "Release", "-derivedDataPath", scratch / "derived", "-quiet"]
    if simulator:
        command += ["-destination", "generic/platform=iOS Simulator", "CODE_SIGNING_ALLOWED=NO"]
    else:
        if signing.udid:
            command += ["-destination", f"platform=iOS,id={signing.udid}"]
            command += ["-allowProvisioningDeviceRegistration"]
        else:
            command += ["-destination", "generic/platform=iOS"]
        command += ["-allowProvisioningUpdates", f"DEVELOPMENT_TEAM={signing.team_id}"]
    settings = {**settings, "PTEBENCH_BUNDLE_ID": signing.bundle_id}
    command += [*(f"{name}={value}" for name, value in settings.items()), "build"]
    run_tool(command, "xcodebuild could not build the app", BUILD_REMEDY, WITHOUT_HOST_SETTINGS)

    products = (
        scratch / "derived/Build/Products" / ("Release-iphonesimulator" if simulator else "Release-iphoneos")
    )
    shutil.copytree(products / APP, folder / APP)
    (folder / SIGNING).write_text(json.dumps({"team_id": signing.team_id, "bundle_id": signing.bundle_id}))
    write_manifest(
        folder,
        flavour=_flavour(simulator),
        arch="aarch64",
        executorch=executorch,
        tracer=settings["PTEBENCH_HAS_TRACER"] == "1",
        programs={"default": f"{APP}/ptebench"},
    )
