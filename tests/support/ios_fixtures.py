"""An iPhone made of stand-in tools, which run the app's real sources on this host."""

import os
import plistlib
import shutil
import sys
from contextlib import closing
from pathlib import Path
from shlex import join

import pytest

from device_agents.build.cache import cached_folder
from device_agents.build.manifest import write_manifest
from device_agents.build.sdk import fetch_sdk
from device_agents.build.sources import build_key, platform_shell
from device_agents.build.tools import build_tool, host_arch, run_tool
from device_agents.bundle import RunnerBundle
from device_agents.contract import DeviceSpec, Monitor
from orchestrator.catalogue.settings import DEFAULT_EXECUTORCH
from tests.support.apple.phone import PHONE_UDID, SIMULATOR_UDID, Phone
from tests.support.device_rig import Rig

STAND_INS = Path(__file__).with_name("apple")
PROGRAMS_OF_TOOL = {
    "devicectl": ("xcrun", "xcodegen", "xcodebuild"),
    "simctl": ("xcrun", "xcodegen", "xcodebuild"),
    "pymobiledevice3": ("pymobiledevice3",),
}


@pytest.fixture(scope="session")
def stand_in_app():
    def make(folder, scratch):
        sdk = fetch_sdk(DEFAULT_EXECUTORCH, "linux", host_arch(), Monitor())
        cmake = build_tool("cmake")
        options = [f"-DCMAKE_MAKE_PROGRAM={build_tool('ninja')}", f"-DPTEBENCH_WHEEL_SDK={sdk}"]
        run_tool(
            [cmake, "-S", STAND_INS / "app", "-B", scratch / "build", "-G", "Ninja", *options], "cmake", ""
        )
        run_tool([cmake, "--build", scratch / "build"], "The stand-in app did not build", "")
        shutil.copy(scratch / "build/ptebench", folder)

    key = build_key(
        DEFAULT_EXECUTORCH, also=[platform_shell("ios"), STAND_INS / "app", STAND_INS / "include"]
    )
    return cached_folder("stand-ins", f"ios-{key}", "ptebench", make) / "ptebench"


@pytest.fixture
def iphone(ios_tool, stand_in_app, tmp_path, monkeypatch):
    """The device, with the programs of `ios_tool` on PATH. Parametrize `ios_tool`."""
    folder = tmp_path / "iphone"
    (folder / "bin").mkdir(parents=True)
    for name in PROGRAMS_OF_TOOL[ios_tool]:
        without_site = [] if name == "xcodegen" else ["-S"]  # for a quicker start
        command = join([sys.executable, *without_site, str(STAND_INS / f"{name}.py")])
        (folder / "bin" / name).write_text(f'#!/bin/sh\nexec {command} "$@"\n')
        (folder / "bin" / name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{folder / 'bin'}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("STAND_IN_PHONE", str(folder))
    monkeypatch.setenv("STAND_IN_APP", str(stand_in_app))
    monkeypatch.setenv("ORCHESTRATE_LEASES", str(folder))
    phone = Phone(folder)
    yield phone
    phone.kill()


@pytest.fixture
def ios_rig(iphone, ios_tool, tmp_path):
    spec = DeviceSpec("iphone", f"ios://{SIMULATOR_UDID if ios_tool == 'simctl' else PHONE_UDID}")
    with closing(Rig(spec, tmp_path, "aarch64")) as rig:
        yield rig


@pytest.fixture
def ios_bundle(stand_in_app, ios_tool, tmp_path):
    """Returns a function that makes a bundle; another `build` is another app."""

    def make(build=1):
        root = tmp_path / f"it's bundle {build}"
        (root / "ptebench.app").mkdir(parents=True)
        shutil.copy(stand_in_app, root / "ptebench.app")
        info = {"CFBundleIdentifier": "org.example.bench", "CFBundleVersion": str(build)}
        (root / "ptebench.app/Info.plist").write_bytes(plistlib.dumps(info))
        flavour = "ios-simulator" if ios_tool == "simctl" else "ios"
        programs = {"default": "ptebench.app/ptebench"}
        write_manifest(
            root, flavour=flavour, arch="aarch64", executorch="1.6.0", tracer=False, programs=programs
        )
        return RunnerBundle.load(root)

    return make
