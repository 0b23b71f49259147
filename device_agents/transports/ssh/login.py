"""Logs in, and tells a server's refusal from a connection that broke or stalled meanwhile."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial

import paramiko

from device_agents.errors import DeviceError, TransportError
from device_agents.transports.ssh.config import Hop
from device_agents.transports.ssh.keys import KeyAgent, describe_keys, keys_to_offer


def log_in(session: paramiko.Transport, hop: Hop, agent: KeyAgent) -> None:
    refused = 0
    for key in keys_to_offer(hop, agent):
        if _accepts(session, partial(session.auth_publickey, hop.user, key), refused):
            return
        refused += 1
    # This is how Tailscale and boards with an empty password let one in.
    if not _accepts(session, partial(session.auth_none, hop.user), refused):
        raise DeviceError(
            f"{hop.user}@{hop.host} accepted none of the keys: {describe_keys(hop)}",
            "Set `identity_file` in the inventory, load the key with ssh-add, or send it with ssh-copy-id.",
        )


def _accepts(session: paramiko.Transport, ask: Callable[[], object], refused: int) -> bool:
    """paramiko raises the same exception for a refusal, a cut and a time-out, so its state decides."""
    with suppress(paramiko.SSHException, EOFError, OSError):
        ask()
    if session.is_authenticated():
        return True
    if not session.is_active():
        remedy = "A server hangs up after a few wrong keys, so name the right one with `identity_file`."
        raise TransportError("the connection was closed while logging in", remedy if refused else "")
    answered = session.auth_handler and session.auth_handler.auth_event
    if not (answered and answered.is_set()):
        raise TransportError("no answer while logging in")
    return False
