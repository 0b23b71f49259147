"""Starting a server, waiting for it, and making sure that it ends."""

import os
import shutil
import socket
import subprocess
import time
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[3]
CACHE = Path(os.environ.get("PTEBENCH_CI_CACHE") or ROOT / ".cache").absolute()


class Unavailable(Exception):
    """A part of the lab cannot be had on this machine."""


def find_program(name):
    folders = [os.environ.get("PATH", ""), CACHE / "tools/bin", ROOT / ".venv/bin", "/usr/sbin"]
    return shutil.which(name, path=os.pathsep.join(map(str, folders)))


def program(name):
    found = find_program(name)
    if found is None:
        raise Unavailable(f"{name} is not installed. Run ci/setup.")
    return found


def output_of(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    if done.returncode:
        raise Unavailable(f"{Path(command[0]).name} failed: {done.stderr.strip()}")
    return done.stdout


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def listening(port):
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", port)) == 0


def new_ssh_key(path):
    """Writes a private key to `path`, and returns the public one as `type base64`."""
    output_of(program("ssh-keygen"), "-q", "-t", "ed25519", "-N", "", "-C", "", "-f", path)
    return path.with_suffix(".pub").read_text().strip()


@dataclass
class Server:
    process: subprocess.Popen
    log: Path

    def output(self):
        return self.log.read_text(errors="replace")

    def wait_for(self, condition, timeout_s=180):
        """Returns the condition's first true value."""
        deadline = time.monotonic() + timeout_s
        while not (value := condition()):
            if self.process.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError(f"The lab's {self.log.stem} did not come up:\n{self.output()[-3000:]}")
            time.sleep(0.05)
        return value


@contextmanager
def serve(command, log, env=None):
    """The server has a session of its own, so it outlasts a Ctrl-C for as long as its user cleans up."""
    setpriv = find_program("setpriv")
    dies_with_us = [setpriv, "--pdeathsig", "KILL"] if setpriv else []
    with log.open("wb") as stream:
        process = subprocess.Popen(
            [*dies_with_us, *map(str, command)],
            stdin=subprocess.DEVNULL,
            stdout=stream,
            stderr=subprocess.STDOUT,
            env={**os.environ, **(env or {})},
            start_new_session=True,
        )
    try:
        yield Server(process, log)
    finally:
        process.kill()
        process.wait()
