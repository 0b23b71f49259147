"""Phones through Xcode's `devicectl`."""

import json
import re
import tempfile
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path

from device_agents.contract import Completed, Json
from device_agents.ios import failures
from device_agents.ios.commands import SLOW_STEP_S, Commands
from device_agents.ios.tool import IosDevice

APP_ENDED = re.compile(r"app terminated (with the exit code|due to signal)", re.IGNORECASE)
MESSAGE_KEYS = (
    "NSLocalizedDescription",
    "NSDescription",
    "NSLocalizedFailureReason",
    "NSLocalizedRecoverySuggestion",
)


class Devicectl:
    def __init__(self, device: IosDevice, commands: Commands) -> None:
        self._udid = device.udid
        self._commands = commands

    @staticmethod
    def list_devices(commands: Commands) -> list[IosDevice]:
        result, complaint = _call(commands.run, ["list", "devices"])
        if result is None:
            raise failures.explain("this Mac", "list iOS devices", complaint)
        return parse_devices(result)

    def prepare(self) -> None:
        pass  # devicectl mounts the developer disk image by itself

    def release(self) -> None:
        pass

    def installed_at(self, app: str) -> str | None:
        apps = self._expect("list apps", ["info", "apps"], ["--bundle-id", app]).get("apps", [])
        return next((str(entry.get("url")) for entry in apps if entry.get("bundleIdentifier") == app), None)

    def install(self, folder: Path) -> None:
        self._expect("install the app", ["install", "app"], [], [str(folder)], extra_s=SLOW_STEP_S)

    def push(self, app: str, local: Path, remote: str) -> None:
        options = [*_container(app), "--source", str(local), "--destination", remote]
        self._expect(f"copy {local.name}", ["copy", "to"], options, size=local.stat().st_size)

    def pull(self, app: str, remote: str, local: Path, size: int = 0) -> bool:
        return self._copy_from(_container(app), remote, local, size)

    def run(self, app: str, argument: str, timeout_s: float) -> None:
        words = self._words(["process", "launch"], ["--terminate-existing", "--console"])
        result, said = _call(partial(self._commands.run_for, timeout_s=timeout_s), words, [app, argument])
        # Whether devicectl's own status follows the app's is not documented.
        if result is None and not APP_ENDED.search(said):
            raise failures.explain(self._commands.device, "launch the app", said)

    def last_memory_report(self, folder: Path) -> Path | None:
        logs = ["--domain-type", "systemCrashLogs"]
        names = [
            entry.get("name", "")
            for entry in self._expect("list logs", ["info", "files"], logs).get("files", [])
        ]
        newest = max((name for name in names if name.startswith("JetsamEvent")), default=None)
        local = folder / "JetsamEvent.ips"
        return local if newest and self._copy_from(logs, newest, local, 0) else None

    def _copy_from(self, domain: Sequence[str], remote: str, local: Path, size: int) -> bool:
        words = self._words(["copy", "from"], [*domain, "--source", remote, "--destination", str(local)])
        result, complaint = _call(partial(self._commands.run, size=size), words)
        if result is None and (error := failures.recognise(self._commands.device, complaint)):
            raise error
        return result is not None and local.is_file()

    def _words(self, command: Sequence[str], options: Sequence[str]) -> list[str]:
        return ["device", *command, "--device", self._udid, *options]

    def _expect(
        self,
        action: str,
        command: Sequence[str],
        options: Sequence[str],
        operands: Sequence[str] = (),
        size: int = 0,
        extra_s: float = 0.0,
    ) -> Json:
        run = partial(self._commands.run, size=size, extra_s=extra_s)
        result, complaint = _call(run, self._words(command, options), operands)
        if result is None:
            raise failures.explain(self._commands.device, action, complaint)
        return result


def parse_devices(result: Json) -> list[IosDevice]:
    devices = []
    for entry in result.get("devices", []):
        hardware, software, connection = _properties(entry)
        udid = hardware.get("udid") or entry.get("identifier")
        if udid and hardware.get("platform") == "iOS" and hardware.get("reality", "physical") == "physical":
            version = software.get("osVersionNumber")
            version = version.get("stringValue") if isinstance(version, dict) else version
            devices.append(
                IosDevice(
                    udid=udid,
                    tool="devicectl",
                    state=_state(connection, software),
                    name=software.get("name"),
                    model=hardware.get("marketingName"),
                    product_type=hardware.get("productType"),
                    os=f"iOS {version}" if version else None,
                )
            )
    return devices


def _properties(entry: Json) -> tuple[Json, Json, Json]:
    """Xcode 27 has them under `properties`, and keeps the older fields only for a while."""
    new = entry.get("properties", {})
    return (
        entry.get("hardwareProperties", {}) | new.get("hardware", {}),
        entry.get("deviceProperties", {}) | new.get("software", {}) | new.get("state", {}),
        entry.get("connectionProperties", {}) | new.get("connection", {}),
    )


def error_messages(error: Json) -> Iterator[str]:
    """From the outermost error, which says little, to the innermost, which holds the cause."""
    while error:
        details = error.get("userInfo", {})
        yield from (details[key].get("string", "") for key in MESSAGE_KEYS if key in details)
        error = details.get("NSUnderlyingError", {}).get("error")


def _state(connection: Json, software: Json) -> str:
    if connection.get("pairingState", "paired") != "paired":
        return failures.UNPAIRED
    if (
        connection.get("state", connection.get("tunnelState")) == "unavailable"
    ):  # "disconnected" connects on demand
        return failures.UNAVAILABLE
    # A word, or in Xcode 27 an object with that word as its key.
    return failures.DEVELOPER_MODE if "disabled" in (software.get("developerModeStatus") or "") else "device"


def _container(app: str) -> list[str]:
    return ["--domain-type", "appDataContainer", "--domain-identifier", app]


def _call(
    run: Callable[[list[str]], Completed], words: Sequence[str], operands: Sequence[str] = ()
) -> tuple[Json | None, str]:
    """The call's result, or None and what the tool said."""
    with tempfile.TemporaryDirectory(prefix="ptebench-") as folder:
        output = Path(folder, "output.json")
        # Whatever follows the bundle identifier goes to the app.
        done = run(["xcrun", "devicectl", *words, "--json-output", str(output), *operands])
        try:
            answer = json.loads(output.read_bytes())
        except (OSError, ValueError):
            answer = {}
    if answer.get("info", {}).get("outcome") == "success":
        return answer.get("result", {}), ""
    cause = " ".join(error_messages(answer.get("error", {}))) or done.stderr
    ending = APP_ENDED.search(done.stdout + done.stderr)
    return None, f"{cause} {ending[0] if ending else ''}"
