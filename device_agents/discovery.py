"""Finds the phones that are connected, and the one that a name such as `pixel8` means."""

import difflib
import re
import subprocess
from contextlib import suppress
from dataclasses import dataclass

from device_agents import ios
from device_agents.contract import DeviceSpec
from device_agents.errors import DeviceError, Problem, UsageError
from device_agents.options import URL_FORMS
from device_agents.transports.adb.program import STATE_REMEDIES, find_adb
from device_agents.transports.adb.server import server_listing

LISTING_S = 20.0


@dataclass(frozen=True)
class Connected:
    url: str
    model: str | None
    state: str
    usable: bool
    remedy: str = ""
    name: str | None = None  # what its owner calls it


def connected() -> list[Connected]:
    """A tool that fails hides only its own devices; `diagnose` says what is wrong with it."""
    devices: list[Connected] = []
    with suppress(Problem):
        devices += android_devices()
    return devices + [
        Connected(phone.url, phone.model, phone.state, phone.usable, phone.remedy, phone.name)
        for phone in ios.discover()
    ]


def match(name: str) -> DeviceSpec:
    """The one connected device with this model, name or serial."""
    devices = connected()
    wanted = short_name(name)
    matches = [device for device in devices if _is_called(device, name)]
    usable = [device for device in matches if device.usable]
    if len(usable) == 1:
        return DeviceSpec(name, usable[0].url)
    if usable:
        urls = ", ".join(device.url for device in usable)
        raise UsageError(f"{name!r} matches {len(usable)} devices: {urls}", "Give one of these URLs.")
    if matches:
        raise UsageError(f"{name!r} ({matches[0].url}) is {matches[0].state}", matches[0].remedy)

    close = difflib.get_close_matches(wanted, [short_name(device.model or "") for device in devices], n=1)
    listed = ", ".join(f"{device.model or device.url} ({device.state})" for device in devices)
    raise UsageError(
        f"No device is called {name!r}, in the inventory or among those connected: {listed or 'none'}",
        (f"Did you mean {close[0]}? " if close else "") + f"See `orchestrate devices`, or give {URL_FORMS}.",
    )


def diagnose() -> list[tuple[str, bool, str]]:
    """For `doctor`: what, whether it is there, and a detail or the remedy."""
    program = find_adb()
    remedy = "Install Android's platform-tools. Without adb, adb://HOST:PORT still works."
    findings = [("adb", program is not None, program or remedy)]
    if program is None:
        from device_agents.transports.adb.cables import USB_REMEDY, has_usb

        findings.append(("Android over USB", has_usb(), "through adb-shell" if has_usb() else USB_REMEDY))
    try:
        findings += [
            (
                device.url,
                device.usable,
                device.model or "" if device.usable else f"{device.state}. {device.remedy}",
            )
            for device in android_devices()
        ]
    except Problem as problem:
        findings.append(("adb server", False, str(problem)))
    return [*findings, *ios.diagnose()]


def android_devices() -> list[Connected]:
    program = find_adb()
    listing = _program_listing(program) if program else server_listing()
    return _usb_devices() if listing is None else parse_adb_devices(listing)


def parse_adb_devices(listing: str) -> list[Connected]:
    devices = []
    for line in listing.splitlines():
        row = re.match(r"(?!List of devices|\* |adb )(\S.*?)\s+(no permissions|[a-z]+)(?:\s|$)", line)
        if row:
            model = re.search(r" model:(\S+)", line)
            name = model[1].replace("_", " ") if model else None
            devices.append(_android(f"adb://{row[1]}", name, row[2]))
    return [_with_model(device) if device.usable and not device.model else device for device in devices]


def _program_listing(program: str) -> str:
    remedy = "Restart it with `adb kill-server`."
    try:
        done = subprocess.run(
            [program, "devices", "-l"],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            timeout=LISTING_S,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise DeviceError(f"adb does not answer: {error}", remedy) from error
    if done.returncode != 0:
        raise DeviceError(f"`adb devices` failed: {done.stderr.strip()[-300:]}", remedy)
    return done.stdout


def _usb_devices() -> list[Connected]:
    from device_agents.transports.adb.cables import usb_devices

    return [_with_model(_android(f"adb://{serial}", None, "device")) for serial in usb_devices()]


def _with_model(device: Connected) -> Connected:
    """Asks a device whose model adb does not know."""
    from device_agents.shell import open_shell_agent

    agent = open_shell_agent(DeviceSpec(device.url, device.url, options={"link_timeout": 10}))
    try:
        return _android(device.url, agent.probe().model, device.state)
    except DeviceError as error:
        state = next((state for state in STATE_REMEDIES if state in error.message), "offline")
        return _android(device.url, None, state)
    finally:
        agent.close()


def _android(url: str, model: str | None, state: str) -> Connected:
    usable = state == "device"
    return Connected(url, model, state, usable, "" if usable else STATE_REMEDIES.get(state, "Reconnect it."))


def _is_called(device: Connected, name: str) -> bool:
    known_as = {short_name(text) for text in (device.model, device.name) if text} - {""}
    return name == device.url.partition("://")[2] or short_name(name) in known_as


def short_name(name: str) -> str:
    """`Pixel 8`, `pixel_8` and `pixel8` are one name, and `Galaxy S24+` is not `Galaxy S24`."""
    return re.sub(r"[\W_]", "", name.replace("+", "plus")).casefold()
