"""Phones through `pymobiledevice3`, for hosts without Xcode. It is GPL, so it is run, never imported."""

import json
import re
import time
from pathlib import Path, PurePosixPath
from typing import Any

from device_agents.ios import failures
from device_agents.ios.commands import SLOW_STEP_S, Commands
from device_agents.ios.models import marketing_name
from device_agents.ios.tool import IosDevice

PROGRAM = "pymobiledevice3"
# Each question opens a tunnel, which is work for the phone: ask less often as a launch goes on.
SHORTEST_PAUSE_S, LONGEST_PAUSE_S = 0.1, 10.0


class Pymobiledevice:
    def __init__(self, device: IosDevice, commands: Commands) -> None:
        self._udid = device.udid
        self._commands = commands

    @staticmethod
    def list_devices(commands: Commands) -> list[IosDevice]:
        done = commands.run([PROGRAM, "usbmux", "list"])
        try:
            entries = json.loads(done.stdout)
        except ValueError:
            raise failures.explain("this host", "list iOS devices", done.stderr) from None
        # A phone is listed once for the cable and once for Wi-Fi.
        return [
            IosDevice(
                udid=udid,
                tool=PROGRAM,
                # A phone tells its UDID only to a host that it trusts.
                state="device" if entry.get("UniqueDeviceID") else failures.UNPAIRED,
                name=entry.get("DeviceName"),
                model=marketing_name(entry.get("ProductType")),
                product_type=entry.get("ProductType"),
                os=f"iOS {entry['ProductVersion']}" if entry.get("ProductVersion") else None,
            )
            for udid, entry in {entry["Identifier"]: entry for entry in entries}.items()
            if entry.get("DeviceClass") in ("iPhone", "iPad", None)
        ]

    def prepare(self) -> None:
        if self._ask("read the Developer Mode setting", "amfi", "developer-mode-status") is False:
            raise failures.in_state(self._commands.device, failures.DEVELOPER_MODE)
        self._expect("mount the developer disk image", "mounter", "auto-mount", extra_s=SLOW_STEP_S)

    def release(self) -> None:
        pass

    def installed_at(self, app: str) -> str | None:
        entry = self._ask("list apps", "apps", "query", app).get(app)
        return None if entry is None else str(entry.get("Path"))

    def install(self, folder: Path) -> None:
        self._expect("install the app", "apps", "install", str(folder), extra_s=SLOW_STEP_S)

    def push(self, app: str, local: Path, remote: str) -> None:
        self._expect(f"copy {local.name}", "apps", "push", app, str(local), remote, size=local.stat().st_size)

    def pull(self, app: str, remote: str, local: Path, size: int = 0) -> bool:
        done = self._commands.run([PROGRAM, "apps", "pull", app, remote, local, "--udid", self._udid], size)
        if done.status != 0 and (error := failures.recognise(self._commands.device, done.stderr)):
            raise error
        return done.status == 0 and local.is_file()

    def run(self, app: str, argument: str, timeout_s: float) -> None:
        # Not with --stream, which goes on waiting after the app has ended.
        said = self._expect("launch the app", "developer", "dvt", "launch", f"{app} {argument}")
        started = re.search(r"launched with pid (\d+)", said)
        if started is None:
            raise failures.explain(self._commands.device, "launch the app", said)
        start = time.monotonic()
        while self._ask("watch the app", "developer", "dvt", "is-running-pid", started[1]):
            elapsed = time.monotonic() - start
            if elapsed > timeout_s:
                raise TimeoutError
            self._commands.sleep(min(max(elapsed, SHORTEST_PAUSE_S), LONGEST_PAUSE_S))

    def last_memory_report(self, folder: Path) -> Path | None:
        self._expect("gather logs", "crash", "flush")
        paths = [PurePosixPath(line) for line in self._expect("list logs", "crash", "ls").splitlines()]
        newest = max((path for path in paths if path.name.startswith("JetsamEvent")), default=None)
        if newest is None:
            return None
        self._expect("copy a log", "crash", "pull", str(folder), str(newest))
        return next(folder.rglob("JetsamEvent*"), None)

    def _expect(self, action: str, *words: str, size: int = 0, extra_s: float = 0.0) -> str:
        done = self._commands.run([PROGRAM, *words, "--udid", self._udid], size, extra_s)
        if done.status != 0:
            raise failures.explain(self._commands.device, action, done.stderr)
        return done.stdout

    def _ask(self, action: str, *words: str) -> Any:
        answer = self._expect(action, *words)
        try:
            return json.loads(answer)
        except ValueError:
            raise failures.explain(self._commands.device, action, answer) from None
