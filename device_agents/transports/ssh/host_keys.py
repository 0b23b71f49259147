"""Checks a server against known_hosts. paramiko's own reader fails on markers and ignores patterns."""

import base64
import hmac
import re
from contextlib import suppress
from dataclasses import dataclass
from shlex import quote

import paramiko

from device_agents.errors import DeviceError
from device_agents.transports.ssh.config import Hop


@dataclass(frozen=True)
class KnownKey:
    kind: str
    base64: str
    revoked: bool
    source: str


def known_keys(hop: Hop) -> list[KnownKey]:
    keys = []
    for path in (*hop.known_hosts, *hop.global_known_hosts):
        with suppress(OSError):
            for line in path.read_text(errors="replace").splitlines():
                entry = re.match(r"\s*(@revoked\s+)?([^#@\s]\S*)\s+(\S+)\s+(\S+)", line)
                if entry and _names(entry[2], hop.key_name.lower()):
                    keys.append(KnownKey(entry[3], entry[4], bool(entry[1]), str(path)))
    return keys


def verify(hop: Hop, known: list[KnownKey], offered: paramiko.PKey) -> None:
    same = [key for key in known if key.base64 == offered.get_base64()]
    trusted = [key for key in known if not key.revoked]
    described = f"{hop.key_name} ({offered.get_name()} {offered.fingerprint})"
    if any(key.revoked for key in same):
        raise DeviceError(f"The host key of {described} is revoked", "Give the device a new host key.")
    if same:
        return
    scan = f"ssh-keyscan -p {hop.port} {quote(hop.host)}"
    if not hop.known_hosts:
        raise DeviceError(
            f"The host key of {described} is unknown, and the ssh configuration keeps none",
            f"If that is the device's fingerprint, save what `{scan}` prints, and set `known_hosts` to it.",
        )
    scan += f" >> {quote(str(hop.known_hosts[0]))}"
    if trusted:
        forget = f"ssh-keygen -R {quote(hop.key_name)} -f {quote(trusted[0].source)}"
        raise DeviceError(
            f"The host key of {described} has changed: it is not the one in {trusted[0].source}",
            f"If the device was reinstalled, run `{forget}` and then `{scan}`.",
        )
    raise DeviceError(
        f"The host key of {described} is unknown",
        f"If that is the device's fingerprint, add it to known_hosts: connect once with ssh or run `{scan}`.",
    )


def _names(patterns: str, name: str) -> bool:
    if hashed := re.fullmatch(r"\|1\|([\w+/]{27}=)\|([\w+/]{27}=)", patterns, re.ASCII):
        digest = hmac.digest(base64.urlsafe_b64decode(hashed[1]), name.encode(), "sha1")
        return base64.b64encode(digest).decode() == hashed[2]
    matching = [pattern for pattern in patterns.lower().split(",") if _matches(pattern.lstrip("!"), name)]
    return bool(matching) and not any(pattern.startswith("!") for pattern in matching)


def _matches(pattern: str, name: str) -> bool:
    return bool(re.fullmatch(re.escape(pattern).replace(r"\*", ".*").replace(r"\?", "."), name))
