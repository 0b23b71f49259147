"""Reads an inventory, and checks every entry before any device is touched."""

from pathlib import Path

from device_agents.options import DEVICE_OPTIONS, check_spec

from device_agents.contract import DeviceSpec
from orchestrator.config.node import Node
from orchestrator.config.values import Schema, read_fields
from orchestrator.config.yaml_file import read_yaml

DEVICE_KEYS: dict[str, Schema] = {
    "url": {"type": "string", "description": "How to reach it, such as ssh://bench@pi5.lab or adb://SERIAL."},
    "tags": {"type": "array", "items": {"type": "string"}, "description": "The pools that it belongs to."},
    **DEVICE_OPTIONS,
}


def read_inventory(path: Path) -> dict[str, DeviceSpec]:
    listed = read_yaml(path).fields(["devices"]).get("devices")
    devices: dict[str, DeviceSpec] = {}
    lines: dict[str, int] = {}
    for name, entry in listed.entries().items() if listed else ():
        if name.casefold() in lines:
            raise entry.error(f"repeats the name on line {lines[name.casefold()]}", "Rename one of the two.")
        lines[name.casefold()] = entry.line
        devices[name] = _device(name, entry)
    return devices


def _device(name: str, entry: Node) -> DeviceSpec:
    if not name.strip() or not name.isprintable() or "://" in name or name.casefold().startswith("all:"):
        raise entry.error(
            "cannot be a device's name", "Choose a name like pi5, and put the address under `url`."
        )
    options = {"url": entry.text()} if isinstance(entry.value, str) else read_fields(entry, DEVICE_KEYS)
    if "url" not in options:
        raise entry.error(
            "has no `url`", "Add one, such as `url: ssh://bench@pi5.lab` or `url: adb://SERIAL`."
        )
    scheme, separator, address = options.pop("url").partition("://")
    tags = tuple(options.pop("tags", ()))
    spec = DeviceSpec(name, scheme.lower() + separator + address, tags, options)
    with entry.blamed():
        check_spec(spec)
    return spec
