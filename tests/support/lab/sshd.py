"""OpenSSH's server on loopback, with keys and a configuration of its own."""

import getpass
import os
import subprocess
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from tests.support.lab.process import free_port, listening, new_ssh_key, program, serve


@dataclass(frozen=True)
class SshServer:
    port: int
    user: str
    identity_file: str
    known_hosts: str
    workdir: str | None = None

    @property
    def url(self):
        return f"ssh://{self.user}@127.0.0.1:{self.port}"

    @property
    def options(self):
        """The keys of its inventory entry, other than `url`."""
        keys = {"identity_file": self.identity_file, "known_hosts": self.known_hosts}
        return keys | ({"workdir": self.workdir} if self.workdir else {})

    @property
    def client_flags(self):
        """What `ssh` and `scp` need to reach it."""
        settings = {
            "Port": self.port,
            "User": self.user,
            "IdentityFile": self.identity_file,
            "UserKnownHostsFile": self.known_hosts,
            "IdentitiesOnly": "yes",
            "BatchMode": "yes",
        }
        return ["-F", os.devnull, *(f"-o{name}={value}" for name, value in settings.items())]

    def run(self, script, timeout_s=120):
        command = [program("ssh"), *self.client_flags, "127.0.0.1", script]
        return subprocess.run(
            command, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=timeout_s
        )


def write_known_hosts(path, port, public_key):
    path.write_text(f"[127.0.0.1]:{port} {public_key}\n")
    return str(path)


@contextmanager
def start_sshd(folder):
    folder.mkdir(parents=True, exist_ok=True)
    sshd, port = program("sshd"), free_port()
    host_key = new_ssh_key(folder / "host_key")
    new_ssh_key(folder / "client_key")
    (folder / "home").mkdir()
    (folder / "sshd_config").write_text(f"""\
ListenAddress 127.0.0.1:{port}
HostKey "{folder}/host_key"
AuthorizedKeysFile "{folder}/client_key.pub"
SetEnv "HOME={folder}/home"
PidFile none
StrictModes no
UsePAM no
PasswordAuthentication no
KbdInteractiveAuthentication no
PermitOpen 127.0.0.1:* localhost:*
MaxStartups 100
Subsystem sftp internal-sftp
""")
    if os.geteuid() == 0:
        Path("/run/sshd").mkdir(mode=0o755, exist_ok=True)  # root's sshd confines its children there
    with serve([sshd, "-D", "-e", "-f", folder / "sshd_config"], folder / "sshd.log") as server:
        server.wait_for(lambda: listening(port))
        known_hosts = write_known_hosts(folder / "known_hosts", port, host_key)
        yield SshServer(
            port, getpass.getuser(), str(folder / "client_key"), known_hosts, str(folder / "workdir")
        )
