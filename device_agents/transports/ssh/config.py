"""Resolves a device's URL and options against ~/.ssh/config, into the hosts to connect through."""

import getpass
import glob
import re
import shlex
from dataclasses import dataclass, replace
from pathlib import Path

import paramiko

from device_agents.contract import DeviceSpec
from device_agents.errors import DeviceError
from device_agents.options import SshAddress, path_option

DEEPEST = 8  # of includes within includes, and of jumps to jump hosts
DEFAULT_KEYS = ("~/.ssh/id_ed25519", "~/.ssh/id_ecdsa", "~/.ssh/id_rsa")


@dataclass(frozen=True)
class Hop:
    host: str
    port: int
    user: str
    key_name: str  # as known_hosts spells the host
    known_hosts: tuple[Path, ...]
    identity_files: tuple[Path, ...]
    identities_only: bool
    proxy_command: str | None


def route(spec: DeviceSpec) -> list[Hop]:
    """The jump hosts, in order, and then the device."""
    chosen = path_option(spec, "ssh_config")
    path = chosen or Path("~/.ssh/config").expanduser()
    try:
        config = paramiko.SSHConfig.from_text(_with_includes(path, 0) if chosen or path.exists() else "")
        *jumps, device = _hops(config, SshAddress.parse(spec.url), 0)
    except (OSError, ValueError, KeyError, paramiko.SSHException) as error:
        raise DeviceError(f"Cannot use {path}: {error}", "Correct it, or set `ssh_config`.") from error

    if key := path_option(spec, "identity_file"):
        if not key.is_file():
            raise DeviceError(f"The key {key} does not exist", f"Correct `identity_file` of {spec.name}.")
        device = replace(device, identity_files=(key,), identities_only=True)
        jumps = [replace(hop, identity_files=(*hop.identity_files, key)) for hop in jumps]
    if known_hosts := path_option(spec, "known_hosts"):
        device = replace(device, known_hosts=(known_hosts,))
        jumps = [replace(hop, known_hosts=(*hop.known_hosts, known_hosts)) for hop in jumps]
    return [*jumps, device]


def _hops(config: paramiko.SSHConfig, address: SshAddress, depth: int) -> list[Hop]:
    if depth > DEEPEST:
        raise ValueError(f"ProxyJump goes round in a circle at {address.host}")
    entry = _lookup(config, address)
    hop = _hop(entry)
    if entry.get("proxyjump", "none").lower() == "none":
        return [hop]
    first, *others = (SshAddress.parse(part.strip()) for part in entry["proxyjump"].split(","))
    return [*_hops(config, first, depth + 1), *(_hop(_lookup(config, other)) for other in others), hop]


def _lookup(config: paramiko.SSHConfig, address: SshAddress) -> dict[str, str]:
    entry = dict(config.lookup(address.host))
    given = {"user": address.user, "port": address.port}
    return entry | {key: str(value) for key, value in given.items() if value}


def _hop(entry: dict[str, str]) -> Hop:
    host, port = entry["hostname"], int(entry.get("port", 22))
    known_hosts = _paths(entry.get("userknownhostsfile", "~/.ssh/known_hosts ~/.ssh/known_hosts2"))
    known_hosts += _paths(entry.get("globalknownhostsfile", "/etc/ssh/ssh_known_hosts"))
    return Hop(
        host=host,
        port=port,
        user=entry.get("user") or getpass.getuser(),
        key_name=entry.get("hostkeyalias") or (host if port == 22 else f"[{host}]:{port}"),
        known_hosts=known_hosts,
        identity_files=tuple(Path(name).expanduser() for name in entry.get("identityfile", DEFAULT_KEYS)),
        identities_only=entry.get("identitiesonly", "no").lower() == "yes",
        proxy_command=entry.get("proxycommand"),
    )


def _paths(value: str) -> tuple[Path, ...]:
    """paramiko has dropped the outer quotes, so one name with a space looks like two names."""
    whole = Path(value).expanduser()
    return (whole,) if whole.exists() else tuple(Path(name.strip('"')).expanduser() for name in value.split())


def _with_includes(path: Path, depth: int) -> str:
    """paramiko knows no `Include`. After one, the block in which it stood goes on."""
    if depth > DEEPEST:
        raise ValueError("its includes go round in a circle")
    lines, block = [], "Host *"
    for line in path.read_text(errors="replace").splitlines():
        if re.match(r"\s*(host|match)[\s=]", line, re.IGNORECASE):
            block = line
        if include := re.match(r"\s*include[\s=]+(.*)", line, re.IGNORECASE):
            for pattern in shlex.split(include[1]):
                for name in sorted(glob.glob(str(Path("~/.ssh").expanduser() / Path(pattern).expanduser()))):
                    lines += [_with_includes(Path(name), depth + 1), block]
        else:
            lines.append(line)
    return "\n".join(lines)
