"""Ways to reach a device's shell. They hold no deadlines or retries: `shell.link` adds those to all."""

from device_agents.contract import DeviceSpec
from device_agents.transports.base import Transport


def open_transport(spec: DeviceSpec) -> Transport:
    """Connects on first use. Each import is here so that no device pays for another's libraries."""
    if spec.scheme == "ssh":
        from device_agents.transports.ssh.transport import SshTransport

        return SshTransport(spec)
    if spec.scheme == "adb":
        from device_agents.transports.adb.route import open_adb

        return open_adb(spec)
    from device_agents.transports.local import LocalTransport

    return LocalTransport()
