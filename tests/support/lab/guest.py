"""One emulated arm64 machine, which is `phone` through adbd and `board` through dropbear."""

import json
import os
import re
import subprocess
from contextlib import contextmanager
from dataclasses import dataclass

from tests.support.lab.image import boot_files
from tests.support.lab.process import free_port, listening, new_ssh_key, output_of, program, serve
from tests.support.lab.sshd import SshServer, write_known_hosts


@dataclass(frozen=True)
class Phone:
    port: int  # adbd's
    server_port: int  # the host's adb server, which is connected to it

    @property
    def serial(self):
        return f"127.0.0.1:{self.port}"

    @property
    def url(self):
        return f"adb://{self.serial}"

    @property
    def env(self):
        no_scans = {"ADB_MDNS": "0", "ADB_EMU": "0", "ADB_USB": "0"}
        return {"ANDROID_ADB_SERVER_PORT": str(self.server_port), **no_scans}

    def run(self, script, timeout_s=120):
        return subprocess.run(
            [program("adb"), "-s", self.serial, "shell", script],
            env={**os.environ, **self.env},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=timeout_s,
        )

    def reconnect(self):
        """After a restart of adbd, the server would wait for some seconds before it tried."""
        for verb in ("disconnect", "connect"):
            command = [program("adb"), verb, self.serial]
            subprocess.run(command, env={**os.environ, **self.env}, capture_output=True, timeout=120)


@dataclass(frozen=True)
class Guest:
    phone: Phone
    board: SshServer
    inventory: str

    @property
    def env(self):
        return {"ORCHESTRATE_DEVICES": self.inventory, **self.phone.env}


@contextmanager
def start_guest(folder):
    folder.mkdir(parents=True, exist_ok=True)
    phone, ssh_port = Phone(free_port(), free_port()), free_port()
    client_key = new_ssh_key(folder / "client_key")
    adb = [program("adb"), "-P", phone.server_port]
    with (
        serve(_qemu(ssh_port, phone.port, client_key), folder / "guest.log") as machine,
        serve([*adb, "nodaemon", "server"], folder / "adb.log", {**phone.env, "HOME": str(folder)}) as server,
    ):
        host_key = machine.wait_for(lambda: re.search(r"lab ready (\S+ \S+)\s", machine.output()))[1]
        server.wait_for(lambda: listening(phone.server_port))
        output_of(*adb, "connect", phone.serial, env={**os.environ, **phone.env}, timeout=120)
        machine.wait_for(lambda: phone.run("true").returncode == 0)
        known_hosts = write_known_hosts(folder / "known_hosts", ssh_port, host_key)
        board = SshServer(ssh_port, "root", str(folder / "client_key"), known_hosts)
        patience = {"link_timeout": 60}  # on a busy host, the emulated processor is slow to answer
        devices = {
            "phone": {"url": phone.url, "tags": ["lab", "android"], **patience},
            "board": {"url": board.url, "tags": ["lab", "linux"], **patience, **board.options},
        }
        inventory = folder / "devices.yaml"
        inventory.write_text(json.dumps({"devices": devices}, indent=2) + "\n")
        yield Guest(phone, board, str(inventory))


def _qemu(ssh_port, adb_port, client_key):
    qemu = program("qemu-system-aarch64")
    kernel, initrd = boot_files()
    # adbd asks for no authentication, so the guest's only link is these two loopback ports.
    forwards = f"hostfwd=tcp:127.0.0.1:{ssh_port}-:22,hostfwd=tcp:127.0.0.1:{adb_port}-:5555"
    slow_and_unused = "jent_mod_init,init_kprobe_trace,bpf_tcp_ca_kfunc_init,load_system_certificate_list"
    boot_options = f"console=ttyAMA0 quiet panic=-1 cryptomgr.notests initcall_blacklist={slow_and_unused}"
    return [
        *(qemu, "-M", "virt", "-cpu", "cortex-a76", "-m", "2048", "-nographic", "-no-reboot"),
        # Counting instructions gives the PMU its events, and repeatable counts. At 8 ns each, the guest's
        # clock runs about as fast as the host's; at 1 ns, a time budget of seconds would take minutes.
        *("-icount", "shift=3"),
        *("-kernel", kernel, "-initrd", initrd),
        *("-append", f"{boot_options} client_key={client_key.split()[1]}"),
        *("-device", "virtio-net-pci,netdev=n,romfile=", "-netdev", f"user,id=n,restrict=on,{forwards}"),
    ]
