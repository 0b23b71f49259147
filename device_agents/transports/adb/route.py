"""Chooses how to reach an Android device."""

from device_agents.contract import DeviceSpec
from device_agents.errors import DeviceError
from device_agents.options import adb_endpoint, option, path_option
from device_agents.transports.adb.program import AdbProgramTransport, find_adb
from device_agents.transports.adb.server import AdbServerTransport, server_listing
from device_agents.transports.base import Transport


def open_adb(spec: DeviceSpec) -> Transport:
    serial = spec.url.removeprefix("adb://")
    choice, timeout_s = option(spec, "adb") or "auto", float(option(spec, "link_timeout"))
    if choice != "adb-shell" and (program := find_adb()):
        return AdbProgramTransport(program, serial, timeout_s)
    if choice == "program":
        raise DeviceError(
            f"{spec.name} is set to use the adb program, which is not installed",
            "Install Android's platform-tools, or remove `adb: program` from the inventory.",
        )
    must_be_direct = choice == "adb-shell" and adb_endpoint(serial) is not None
    if not must_be_direct and serial in (server_listing() or "").split():
        return AdbServerTransport(serial)
    from device_agents.transports.adb.direct import AdbShellTransport

    return AdbShellTransport(serial, path_option(spec, "adb_key"), timeout_s)
