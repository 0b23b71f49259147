"""The installed app, and the files by which the host talks to `ios/Sources/request.cpp`.

The host copies single files to and from the container, and launches the app with a random token.

    Documents/installed-HASH     host: stands for the app and its place, so it is installed only when changed
    Documents/incoming-SHA256    host: a model or input, until an empty launch has checked and stored it
    Library/Caches/store/SHA256  app: so that an unchanged file is never sent twice
    Documents/request-TOKEN      host: a job, or the files to keep
    Documents/jobs/TOKEN/        runner: the job's folder
    Documents/report.json        app: the token, its pid, the runner's status, the job's files and the store

A launch succeeds when its `result.json` holds the job's id. The launcher's status is not the app's.
"""

import hashlib
import json
import os
import plistlib
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from xml.parsers.expat import ExpatError

from device_agents.bundle import RunnerBundle
from device_agents.contract import Json, Monitor
from device_agents.errors import DeviceError, TransportError
from device_agents.host.files import HostFile
from device_agents.ios.tool import Tool
from device_agents.ownership import move, remove

REPORT = "Documents/report.json"
PUSH_ATTEMPTS = 3
CHECKED_BYTES_PER_S = 20e6


@dataclass(frozen=True)
class Served:
    folder: str  # the job's, in the container
    report: Json  # empty if the app never got as far as writing one
    timed_out: bool


class App:
    def __init__(
        self, tool: Tool, bundle: RunnerBundle, device: str, scratch: Path, grace_s: float, monitor: Monitor
    ) -> None:
        self.bundle = bundle
        self._tool = tool
        self._device = device
        self._scratch = scratch
        self._grace_s = grace_s
        self._monitor = monitor
        self._folder = bundle.root / bundle.programs["default"].partition("/")[0]
        self._id = _bundle_identifier(self._folder)
        self._stored: set[str] = set()

    def install_if_changed(self) -> None:
        place = self._tool.installed_at(self._id)
        if place is not None and self.read(self._stamp(place)) is not None:
            return
        self._monitor.phase("installing the app")
        self._tool.install(self._folder)
        self._write(self._stamp(self._tool.installed_at(self._id)), self.bundle.sha256)

    def has(self, files: Iterable[HostFile]) -> bool:
        return all(file.sha256 in self._stored for file in files)

    def store(self, files: Iterable[HostFile], limit: int) -> None:
        """Sends the files that the app lacks. It checks them in a launch that measures nothing."""
        wanted = {file.sha256: file for file in files}
        total = sum(file.size for file in wanted.values())
        for attempt in range(PUSH_ATTEMPTS + 1):
            served = self.serve({"keep": list(wanted), "limit": limit}, total / CHECKED_BYTES_PER_S)
            if "stored" not in served.report:
                raise DeviceError(
                    f"The app on {self._device} {'hung' if served.timed_out else 'ended'} before it answered",
                    "Keep the device unlocked with the app in front; or build the app again.",
                )
            missing = [file for file in wanted.values() if not self.has([file])]
            if not missing:
                return
            if attempt < PUSH_ATTEMPTS:
                self._push(missing)
        raise DeviceError(
            f"{missing[0].path.name} reached {self._device} damaged {PUSH_ATTEMPTS} times",
            "Check the cable, the device's free storage, and that nothing is changing the file.",
        )

    def serve(self, request: Json, timeout_s: float) -> Served:
        token = os.urandom(8).hex()
        self._write(f"Documents/request-{token}", json.dumps(request))
        timed_out = False
        try:
            self._tool.run(self._id, token, timeout_s + self._grace_s)
        except TimeoutError:
            timed_out = True
            self.stop()
        report = self._report(token)
        if "error" in report:
            raise DeviceError(
                f"The app failed on {self._device}: {report['error']}", "Check its free storage."
            )
        self._stored = set(report.get("stored", self._stored))
        return Served(f"Documents/jobs/{token}", report, timed_out)

    def stop(self) -> None:
        """A launch ends the running instance, and one whose token matches no request exits at once."""
        try:
            self._tool.run(self._id, "stop", self._grace_s)
        except TimeoutError:
            raise DeviceError(f"The app on {self._device} does not stop", "Restart the device.") from None

    def pull(self, remote: str, local: Path, size: int | None = None) -> bool:
        """With `size`, the file must come whole. No part of a file is ever left."""
        partial = self._scratch / "pulled"
        remove(partial, inside=self._scratch)
        found = self._tool.pull(self._id, remote, partial, size or 0)
        if size is not None and (not found or partial.stat().st_size != size):
            raise TransportError(f"{local.name} came from {self._device} incomplete", "Check the cable.")
        if found:
            local.parent.mkdir(parents=True, exist_ok=True)
            move(partial, local, inside=local.parent)
        return found

    def read(self, remote: str) -> bytes | None:
        local = self._scratch / "read"
        return local.read_bytes() if self.pull(remote, local) else None

    def _report(self, token: str) -> Json:
        try:
            report = json.loads(self.read(REPORT) or b"{}")
        except ValueError:
            raise TransportError(
                f"A report came from {self._device} incomplete", "Check the cable."
            ) from None
        return report if isinstance(report, dict) and report.get("token") == token else {}

    def _push(self, files: list[HostFile]) -> None:
        done, total = 0, sum(file.size for file in files)
        for file in files:
            self._monitor.phase(f"pushing {file.path.name}")
            self._monitor.transfer(done, total)
            self._tool.push(self._id, file.path.resolve(), f"Documents/incoming-{file.sha256}")
            done += file.size
        self._monitor.transfer(total, total)

    def _write(self, remote: str, content: str) -> None:
        """Always to a new name: devicectl silently skips a file that looks like the one already there."""
        local = self._scratch / "written"
        local.write_text(content)
        self._tool.push(self._id, local, remote)

    def _stamp(self, place: str | None) -> str:
        """Depends on the place too, which changes when anything else installs over the app."""
        return f"Documents/installed-{hashlib.sha256(f'{self.bundle.sha256} {place}'.encode()).hexdigest()}"


def _bundle_identifier(folder: Path) -> str:
    try:
        return str(plistlib.loads((folder / "Info.plist").read_bytes())["CFBundleIdentifier"])
    except (OSError, ValueError, KeyError, ExpatError) as error:
        remedy = "Build one with `orchestrate runner build --target ios`."
        raise DeviceError(f"{folder} is not an iOS app ({error!r})", remedy) from error
