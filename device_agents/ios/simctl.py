"""Simulators through Xcode's `simctl`. A simulator's apps and files are the host's own."""

import json
import os
import re
import shutil
import time
from pathlib import Path

from device_agents.contract import Json
from device_agents.errors import DeviceError
from device_agents.ios import failures
from device_agents.ios.commands import SLOW_STEP_S, Commands
from device_agents.ios.tool import IosDevice

SHUT_DOWN = "shut down"
POLL_S = 0.05


class Simctl:
    def __init__(self, device: IosDevice, commands: Commands) -> None:
        self._udid = device.udid
        self._commands = commands
        self._was_shut_down = device.state == SHUT_DOWN
        self._containers: dict[str, Path] = {}

    @staticmethod
    def list_devices(commands: Commands) -> list[IosDevice]:
        done = commands.run(["xcrun", "simctl", "list", "devices", "-j"])
        try:
            return parse_devices(json.loads(done.stdout))
        except ValueError:
            raise failures.explain("this Mac", "list simulators", done.stderr) from None

    def prepare(self) -> None:
        if self._was_shut_down:
            self._expect("boot", "bootstatus", self._udid, "-b")

    def release(self) -> None:
        if self._was_shut_down:
            self._expect("shut down", "shutdown", self._udid)

    def installed_at(self, app: str) -> str | None:
        done = self._commands.run(["xcrun", "simctl", "get_app_container", self._udid, app, "app"])
        return done.stdout.strip() if done.status == 0 else None

    def install(self, folder: Path) -> None:
        self._containers.clear()
        self._expect("install the app", "install", self._udid, str(folder))

    def push(self, app: str, local: Path, remote: str) -> None:
        try:
            shutil.copyfile(local, self._container(app) / remote)
        except OSError as error:
            raise failures.explain(self._commands.device, f"copy {local.name}", str(error)) from error

    def pull(self, app: str, remote: str, local: Path, size: int = 0) -> bool:
        source = self._container(app) / remote
        if source.is_file():
            shutil.copyfile(source, local)
        return source.is_file()

    def run(self, app: str, argument: str, timeout_s: float) -> None:
        deadline = time.monotonic() + timeout_s
        said = self._expect(
            "launch the app", "launch", "--terminate-running-process", self._udid, app, argument
        )
        started = re.search(r": (\d+)\s*$", said)
        if started is None:
            raise DeviceError(f"simctl named no process after a launch: {said!r}", "Update Xcode.")
        while _is_running(int(started[1])):
            if time.monotonic() > deadline:
                raise TimeoutError
            self._commands.sleep(POLL_S)

    def last_memory_report(self, folder: Path) -> Path | None:
        return None  # a simulator has no memory limit

    def _container(self, app: str) -> Path:
        if app not in self._containers:
            found = self._expect("find the app", "get_app_container", self._udid, app, "data")
            self._containers[app] = Path(found.strip())
        return self._containers[app]

    def _expect(self, action: str, *words: str) -> str:
        done = self._commands.run(["xcrun", "simctl", *words], extra_s=SLOW_STEP_S)
        if done.status != 0:
            raise failures.explain(self._commands.device, action, done.stderr)
        return done.stdout


def parse_devices(listing: Json) -> list[IosDevice]:
    return [
        IosDevice(
            udid=entry["udid"],
            tool="simctl",
            state="device" if entry.get("state") == "Booted" else SHUT_DOWN,
            # The suffix keeps `--device iphone15` from ever meaning a simulator.
            name=f"{entry.get('name')} Simulator",
            model=f"{_model(entry)} Simulator",
            os=f"iOS {version[1].replace('-', '.')}",
            simulated=True,
        )
        for runtime, entries in listing.get("devices", {}).items()
        if (version := re.search(r"\.iOS-([\d-]+)$", runtime))
        for entry in entries
        if entry.get("isAvailable")
    ]


def _model(entry: Json) -> str:
    return str(entry.get("deviceTypeIdentifier", "iOS")).rpartition(".")[2].replace("-", " ")


def _is_running(pid: int) -> bool:
    try:
        os.kill(pid, 0)
    except OSError:
        return False
    return True
