"""The device inventory, `devices.yaml`."""

import os
from pathlib import Path

from device_agents.contract import DeviceSpec
from device_agents.errors import UsageError

VARIABLE = "ORCHESTRATE_DEVICES"
EVERY = "all:"  # before a tag: each device that carries it, instead of any one
_NAMES = ("devices.yaml", "devices.yml")


def load_inventory(path: Path | None) -> dict[str, DeviceSpec]:
    """The devices of `path`, or else of the first inventory in the usual places. There may be none."""
    found = find_inventory(path)
    if found is None:
        return {}
    from orchestrator.config.inventory_file import read_inventory

    return read_inventory(found)


def find_inventory(path: Path | None) -> Path | None:
    if path is not None:
        return Path(os.path.expanduser(path))
    if named := os.environ.get(VARIABLE):
        path = Path(os.path.expanduser(named))
        if not os.path.exists(path):
            raise UsageError(f"${VARIABLE} names {path}, which does not exist", "Correct it, or unset it.")
        return path
    candidates = (folder / name for folder in (Path(), config_folder()) for name in _NAMES)
    return next((candidate for candidate in candidates if os.path.isfile(candidate)), None)


def config_folder() -> Path:
    import platformdirs

    return platformdirs.user_config_path("ptebench")
