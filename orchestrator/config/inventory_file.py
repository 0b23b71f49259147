"""Reads an inventory, and checks every entry before any device is touched."""

from pathlib import Path

from device_agents.contract import DeviceSpec
from device_agents.options import DEVICE_OPTIONS, HOST_PATH_OPTIONS, check_spec
from orchestrator.catalogue.settings import Schema
from orchestrator.config.node import Node, composed, lower_scheme
from orchestrator.config.values import read_fields
from orchestrator.config.yaml_file import read_yaml

_FILTER_KEYS: dict[str, Schema] = {
    "attribute": {"type": "string"},
    "operator": {"type": "string"},
    "values": {"type": "array", "items": {"type": "string"}},
}
DEVICE_KEYS: dict[str, Schema] = {
    "url": {"type": "string", "description": "How to reach it, such as ssh://bench@pi5.lab or adb://SERIAL."},
    "tags": {"type": "array", "items": {"type": "string"}, "description": "The pools that it belongs to."},
    **DEVICE_OPTIONS,
    **{key: {**DEVICE_OPTIONS[key], "format": "path"} for key in HOST_PATH_OPTIONS},
    **{key: {**DEVICE_OPTIONS[key], "format": "seconds"} for key in ("link_timeout", "retry_for", "lease")},
    "filters": {
        **DEVICE_OPTIONS["filters"],
        "items": {"type": "object", "properties": _FILTER_KEYS, "required": list(_FILTER_KEYS)},
    },
}


def read_inventory(path: Path) -> dict[str, DeviceSpec]:
    listed = read_yaml(path).fields(["devices"]).get("devices")
    devices: dict[str, DeviceSpec] = {}
    lines: dict[str, int | None] = {}
    for written, entry in listed.entries().items() if listed else ():
        name = composed(written)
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
    url, tags = lower_scheme(options.pop("url")), tuple(options.pop("tags", ()))
    spec = DeviceSpec(name, url, tags, options)
    with entry.blamed():
        check_spec(spec)
    return spec
