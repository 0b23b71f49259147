"""Logs in with the user's keys: those in files, and those in the ssh agent."""

from contextlib import suppress
from pathlib import Path

import paramiko

from device_agents.errors import DeviceError, TransportError
from device_agents.transports.ssh.config import Hop


def log_in(session: paramiko.Transport, hop: Hop) -> None:
    files = {path: _private_key(path) for path in hop.identity_files if path.is_file()}
    if any(key and _accepts(session, hop.user, key) for key in files.values()):
        return
    with suppress(paramiko.SSHException):  # an agent that does not work is no agent
        agent = paramiko.Agent()
        try:
            if any(_accepts(session, hop.user, key) for key in _agent_keys(agent, hop, files)):
                return
        finally:
            agent.close()
    with suppress(paramiko.SSHException):
        session.auth_none(hop.user)  # how Tailscale and boards with an empty password let one in
    if session.is_authenticated():
        return
    tried = [str(path) if key else f"{path} (encrypted or unreadable)" for path, key in files.items()]
    raise DeviceError(
        f"{hop.user}@{hop.host} accepted none of the keys: {', '.join([*tried, 'those of the ssh agent'])}",
        "Set `identity_file` in the inventory, load the key with ssh-add, or install it with ssh-copy-id.",
    )


def _accepts(session: paramiko.Transport, user: str, key: paramiko.PKey) -> bool:
    with suppress(paramiko.SSHException):
        session.auth_publickey(user, key)
    if not session.is_active():
        raise TransportError("the connection was closed while logging in")
    return session.is_authenticated()


def _private_key(path: Path) -> paramiko.PKey | None:
    try:
        return paramiko.PKey.from_path(path)
    except Exception:  # what an encrypted or foreign file raises varies with the libraries' versions
        return None


def _agent_keys(
    agent: paramiko.Agent, hop: Hop, files: dict[Path, paramiko.PKey | None]
) -> list[paramiko.AgentKey]:
    """Servers hang up after a few wrong keys, so the agent's copies of the named files go first."""
    named = ""
    for path in files:
        with suppress(OSError):
            named += Path(f"{str(path).removesuffix('.pub')}.pub").read_text(errors="replace")
    keys = sorted(agent.get_keys(), key=lambda key: key.get_base64() not in named)
    return [key for key in keys if key.get_base64() in named or not hop.identities_only]
