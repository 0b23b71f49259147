"""Commands over one ssh connection. Files travel through `cat`, which beats SFTP and is always there."""

import logging
import os
import selectors
import signal
import socket
import subprocess
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from typing import Any

import paramiko

from device_agents.contract import DeviceSpec
from device_agents.errors import TransportError
from device_agents.options import option
from device_agents.transports.base import CHUNK, Capture, Sink, Transport
from device_agents.transports.processes import Processes
from device_agents.transports.ssh import config, host_keys
from device_agents.transports.ssh.keys import KeyAgent
from device_agents.transports.ssh.login import log_in
from device_agents.transports.wire import Wire

START = "ptebench-output-starts"
REKEY_BYTES = 1 << 36  # OpenSSH's own bound for AES; a channel that closes during paramiko's rekeying hangs

# Without a handler, Python prints paramiko's tracebacks for faults that are reported anyway.
logging.getLogger("paramiko").addHandler(logging.NullHandler())


class SshTransport(Transport):
    name = "ssh"

    def __init__(self, spec: DeviceSpec) -> None:
        self._spec = spec
        self._timeout_s = float(option(spec, "link_timeout"))
        self._session: paramiko.Transport | None = None
        self._processes = Processes()
        self._closers: list[Callable[[], object]] = []

    def stream(self, command: str, stdout: Sink, stderr: Sink, stdin: Iterable[bytes] = ()) -> int:
        with _link_faults():
            channel = self._connected().open_session(timeout=self._timeout_s)
        try:
            with _link_faults():
                channel.exec_command(f"echo {START}; exec {command}")
            output = _after_greeting(stdout)
            with _link_faults():
                _send(channel, stdin)
            _receive(channel, output, stderr)
            status = channel.recv_exit_status()
            if status < 0 or not channel.eof_received:
                raise TransportError("the connection was closed")
            return status
        finally:
            with suppress(OSError, EOFError, paramiko.SSHException):
                channel.close()

    def disconnect(self) -> None:
        self._session = None
        self._processes.kill_all()
        closers, self._closers = self._closers, []
        for close in closers:
            with suppress(OSError, EOFError, paramiko.SSHException):
                close()

    def _connected(self) -> paramiko.Transport:
        session = self._session
        if session is None or not session.is_active():
            self.disconnect()
            session = None
            for hop in config.route(self._spec, self._processes):
                session = self._start(self._reach(hop, session), hop)
            assert session is not None
            self._session = session
        return session

    def _reach(self, hop: config.Hop, jump: paramiko.Transport | None) -> Any:
        if jump is not None:
            return jump.open_channel("direct-tcpip", (hop.host, hop.port), ("", 0), timeout=self._timeout_s)
        if hop.proxy_command is None:
            wire = Wire(hop.host, hop.port, self._timeout_s)
            self._closers.append(wire.close)
            return wire.socket
        ours, theirs = socket.socketpair()
        with theirs:
            proxy = subprocess.Popen(
                hop.proxy_command,
                shell=True,
                stdin=theirs.fileno(),
                stdout=theirs.fileno(),
                start_new_session=True,
            )
        self._closers += [lambda: os.killpg(proxy.pid, signal.SIGKILL), proxy.wait, ours.close]
        return ours

    def _start(self, connection: Any, hop: config.Hop) -> paramiko.Transport:
        session = paramiko.Transport(connection)
        self._closers.append(session.close)
        session.banner_timeout = session.handshake_timeout = session.auth_timeout = self._timeout_s
        session.packetizer.REKEY_BYTES = REKEY_BYTES
        known = host_keys.known_keys(hop)
        kinds = {key.kind for key in known if not key.revoked}
        offers = session.get_security_options()
        offers.ciphers = sorted(offers.ciphers, key=lambda name: "gcm" not in name)
        offers.key_types = sorted(
            offers.key_types, key=lambda name: ("ssh-rsa" if "rsa" in name else name) not in kinds
        )
        # Once the timeout passes, start_client returns as if all were well; asking for the key then fails.
        session.start_client(timeout=self._timeout_s)
        host_keys.verify(hop, known, session.get_remote_server_key())
        with closing(KeyAgent(hop.agent_socket)) as agent:
            self._closers.append(agent.close)
            log_in(session, hop, agent)
        return session


@contextmanager
def _link_faults() -> Iterator[None]:
    try:
        yield
    except (OSError, EOFError, paramiko.SSHException) as error:
        raise TransportError(str(error) or "the connection was closed") from error


def _send(channel: paramiko.Channel, stdin: Iterable[bytes]) -> None:
    try:
        for chunk in stdin:
            channel.sendall(chunk)
        channel.shutdown_write()
    except OSError:
        if not channel.closed:  # if it is, the command ended early, and its status says why
            raise


def _receive(channel: paramiko.Channel, stdout: Sink, stderr: Sink) -> None:
    """Drains both streams at once: they share one window, so a full one would block the other."""
    with selectors.PollSelector() as selector:
        selector.register(channel, selectors.EVENT_READ)
        while True:
            ended = channel.eof_received or channel.closed
            if not channel.recv_ready() and not channel.recv_stderr_ready():
                if ended:
                    return
                selector.select(timeout=0.5)
            for ready, read, sink in (
                (channel.recv_ready, channel.recv, stdout),
                (channel.recv_stderr_ready, channel.recv_stderr, stderr),
            ):
                with _link_faults():
                    data = read(CHUNK) if ready() else b""
                if data:
                    sink(data)


def _after_greeting(sink: Sink) -> Sink:
    """Drops what the login shell's start-up files print before the command runs."""
    greeting: Capture | None = Capture()

    def forward(chunk: bytes) -> None:
        nonlocal greeting
        if greeting is not None:
            greeting(chunk)
            _, found, chunk = bytes(greeting.data).partition(f"{START}\n".encode())
            greeting = None if found else greeting
        if chunk:
            sink(chunk)

    return forward
