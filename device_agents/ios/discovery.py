"""Finds iOS devices with whichever tools this host has."""

import shutil
from contextlib import suppress

from device_agents.contract import DeviceSpec
from device_agents.errors import DeviceError, UsageError
from device_agents.host.developer_tools import find_tool
from device_agents.ios import failures
from device_agents.ios.commands import INSTALL_REMEDY, Commands
from device_agents.ios.devicectl import Devicectl
from device_agents.ios.pymobiledevice import PROGRAM, Pymobiledevice
from device_agents.ios.simctl import SHUT_DOWN, Simctl
from device_agents.ios.tool import IosDevice, Tool

TOOLS: dict[str, type[Tool]] = {"devicectl": Devicectl, "simctl": Simctl, PROGRAM: Pymobiledevice}

LISTING_S = 20.0


def discover() -> list[IosDevice]:
    """Phones and booted simulators. A tool that fails hides only its own devices."""
    found: dict[str, IosDevice] = {}
    for name in _installed_tools():
        with suppress(DeviceError):
            for device in TOOLS[name].list_devices(Commands("iOS devices", LISTING_S)):
                found.setdefault(_plain(device.udid), device)
    return [device for device in found.values() if device.state != SHUT_DOWN]


def find_device(spec: DeviceSpec, commands: Commands) -> IosDevice:
    chosen = spec.options.get("tool")
    if chosen is not None and chosen not in TOOLS:
        raise UsageError(f"Device {spec.name!r}: `tool` is {chosen!r}", f"Give one of {', '.join(TOOLS)}.")
    names = [chosen] if chosen else _installed_tools()
    if not names:
        raise DeviceError(f"This host has no tool that can reach {spec.name}", INSTALL_REMEDY)

    complaints = []
    for name in names:
        try:
            for device in TOOLS[name].list_devices(commands):
                if _plain(device.udid) == _plain(spec.url.partition("://")[2]):
                    return device
        except DeviceError as error:
            complaints.append(error)
    raise complaints[0] if complaints else failures.in_state(spec.name, failures.UNAVAILABLE)


def diagnose() -> list[tuple[str, bool, str]]:
    """For `doctor`: what, whether it is there, and a detail or the remedy."""
    tools = _installed_tools()
    findings = [("iOS tools", bool(tools), ", ".join(tools) or INSTALL_REMEDY)]
    for device in discover():
        detail = device.model or "" if device.usable else f"{device.state}. {device.remedy}"
        findings.append((device.url, device.usable, detail))
    return findings


def _installed_tools() -> list[str]:
    return [
        name
        for name in TOOLS
        if (shutil.which(name) if name == PROGRAM else find_tool("xcrun", "--find", name))
    ]


def _plain(udid: str) -> str:
    """Tools differ in whether a UDID has its dash."""
    return udid.replace("-", "").upper()
