"""The user's keys and certificates: those in files, and those in the ssh agent."""

import socket
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

import paramiko
from paramiko.agent import AgentSSH
from paramiko.pkey import PublicBlob

from device_agents.errors import TransportError
from device_agents.transports.ssh.config import Hop


class KeyAgent(AgentSSH):
    """paramiko's own client knows only the agent at $SSH_AUTH_SOCK, and no other thread can wake it."""

    def __init__(self, path: str | None) -> None:
        super().__init__()
        self._path = path
        self._socket = socket.socket(socket.AF_UNIX)

    def list_keys(self) -> Sequence[paramiko.AgentKey]:
        try:
            if self._path:
                self._socket.connect(self._path)
                self._connect(self._socket)  # type: ignore[attr-defined]
        except (OSError, paramiko.SSHException) as error:  # an agent that does not work is no agent
            if self._path is None:
                raise TransportError("the ssh agent did not answer") from error
        for key in self.get_keys():
            if "-cert-" in key.get_name():
                # Otherwise paramiko sends the bare key under the certificate's name.
                key.inner_key = None  # type: ignore[attr-defined]
        return self.get_keys()

    def close(self) -> None:
        self._path = None
        with suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)
        self._socket.close()


def keys_to_offer(hop: Hop, agent: KeyAgent) -> Iterator[paramiko.PKey]:
    """The agent is asked only once the files' keys are used up, since it may prompt the user."""
    beside_keys = [Path(f"{path}-cert.pub") for path in hop.identity_files]
    certificates = [found for path in hop.certificate_files or beside_keys if (found := _public_key(path))]
    yield from _certified_first(
        [key for path in hop.identity_files if (key := _private_key(path))], certificates
    )

    # Servers hang up after a few wrong keys, so the agent's copies of the named files go first.
    public_files = [Path(f"{str(path).removesuffix('.pub')}.pub") for path in hop.identity_files]
    named = [found for path in public_files if (found := _public_key(path))]

    def is_named(key: paramiko.PKey) -> bool:
        return any(key.asbytes() == each.key_blob or _certifies(each, key) for each in named + certificates)

    held = sorted(agent.list_keys(), key=is_named, reverse=True)
    yield from _certified_first(
        [key for key in held if is_named(key) or not hop.identities_only], certificates
    )


def describe_keys(hop: Hop) -> str:
    files = [path for path in hop.identity_files if path.is_file()]
    names = [str(path) if _private_key(path) else f"{path} (encrypted or unreadable)" for path in files]
    names += [str(path) for path in hop.certificate_files]
    agent = f"those of the ssh agent at {hop.agent_socket}" if hop.agent_socket else "there is no ssh agent"
    return ", ".join([*names, agent])


def _certified_first(
    keys: Sequence[paramiko.PKey], certificates: list[PublicBlob]
) -> Iterator[paramiko.PKey]:
    for certificate in certificates:
        for key in keys:
            if _certifies(certificate, key):
                certified = object.__new__(type(key))
                vars(certified).update(vars(key), public_blob=certificate)
                yield certified
    yield from keys


def _certifies(certificate: PublicBlob, key: paramiko.PKey) -> bool:
    """A certificate holds the fields of its key, after its own type and a nonce."""
    bare, signed = paramiko.Message(key.asbytes()), paramiko.Message(certificate.key_blob)
    if signed.get_string() != bare.get_string() + b"-cert-v01@openssh.com":
        return False
    signed.get_string()
    return signed.get_remainder().startswith(bare.get_remainder())


def _private_key(path: Path) -> paramiko.PKey | None:
    try:
        key = paramiko.PKey.from_path(path)
    except Exception:  # what an encrypted or foreign file raises varies with the libraries' versions
        return None
    key.public_blob = None  # a certificate beside it is offered separately
    return key


def _public_key(path: Path) -> PublicBlob | None:
    try:
        return PublicBlob.from_file(str(path))
    except (OSError, ValueError):
        return None
