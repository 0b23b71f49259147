"""Resolves a device's URL and options against the user's ssh settings, into the hosts to connect through."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import paramiko

from device_agents.contract import DeviceSpec
from device_agents.errors import DeviceError
from device_agents.options import SshAddress, path_option
from device_agents.transports.processes import Processes
from device_agents.transports.ssh.settings import Settings

DEEPEST = 8  # of jumps to jump hosts


@dataclass(frozen=True)
class Hop:
    host: str
    port: int
    user: str
    key_name: str  # as known_hosts spells the host
    known_hosts: tuple[Path, ...]  # the user's, to which a key may be added
    global_known_hosts: tuple[Path, ...]
    identity_files: tuple[Path, ...]
    certificate_files: tuple[Path, ...]
    identities_only: bool
    agent_socket: str | None
    proxy_command: str | None


def route(spec: DeviceSpec, processes: Processes) -> list[Hop]:
    """The jump hosts, in order, and then the device."""
    file = path_option(spec, "ssh_config")
    try:
        *jumps, device = _hops(lambda host: Settings(host, file, processes), SshAddress.parse(spec.url), 0)
    except (OSError, ValueError, KeyError, paramiko.SSHException) as error:
        raise DeviceError(
            f"Cannot use {file or 'the ssh configuration'}: {error}", "Correct it, or set `ssh_config`."
        ) from error

    if key := path_option(spec, "identity_file"):
        if not key.is_file():
            raise DeviceError(f"The key {key} does not exist", f"Correct `identity_file` of {spec.name}.")
        device = replace(device, identity_files=(key,), identities_only=True)
        jumps = [replace(hop, identity_files=(*hop.identity_files, key)) for hop in jumps]
    if known_hosts := path_option(spec, "known_hosts"):
        device = replace(device, known_hosts=(known_hosts,), global_known_hosts=())
        jumps = [replace(hop, known_hosts=(*hop.known_hosts, known_hosts)) for hop in jumps]
    return [*jumps, device]


def _hops(look_up: Callable[[SshAddress], Settings], address: SshAddress, depth: int) -> list[Hop]:
    if depth > DEEPEST:
        raise ValueError(f"ProxyJump goes round in a loop at {address.host}")
    settings = look_up(address)
    jumps = settings.command("proxyjump")
    if jumps is None:
        return [_hop(settings)]
    # `ssh -G` puts brackets round an IPv4 address too, which a URL may not have.
    parts = re.sub(r"\[([\d.]+)\]", r"\1", jumps).split(",")
    first, *others = (SshAddress.parse(part.strip()) for part in parts)
    return [*_hops(look_up, first, depth + 1), *(_hop(look_up(other)) for other in others), _hop(settings)]


def _hop(settings: Settings) -> Hop:
    host, port = settings.text("hostname"), int(settings.text("port"))
    return Hop(
        host=host,
        port=port,
        user=settings.text("user"),
        key_name=settings.text("hostkeyalias") or (host if port == 22 else f"[{host}]:{port}"),
        known_hosts=settings.file_list("userknownhostsfile"),
        global_known_hosts=settings.file_list("globalknownhostsfile"),
        identity_files=settings.files("identityfile"),
        certificate_files=settings.files("certificatefile"),
        identities_only=settings.text("identitiesonly").lower() == "yes",
        agent_socket=settings.agent_socket(),
        proxy_command=settings.command("proxycommand"),
    )
