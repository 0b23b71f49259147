"""Ways to reach a device's shell. They hold no deadlines or retries: `shell.link` adds those to all."""

from device_agents.contract import DeviceSpec
from device_agents.transports.base import Transport


def open_transport(spec: DeviceSpec) -> Transport:
    """Connects on first use. Each import is here so that `local` pays for no other's libraries."""
    from device_agents.transports.local import LocalTransport

    return LocalTransport()
