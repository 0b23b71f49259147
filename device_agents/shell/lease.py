"""The lease on a device, and the calls made under it. `device.sh` is the device's half."""

import hashlib
import math
import os
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from shlex import join, quote

from device_agents.contract import Completed, DeviceSpec
from device_agents.errors import Cancelled, DeviceBusy, DeviceError
from device_agents.options import option
from device_agents.shell.link import TICK, Link
from device_agents.shell.probe import Layout, host_boot_id

LOST = "ptebench: the lease is lost"
CONTENDED_ATTEMPTS = 8
SLOW_WORK_S = 300
SLOWEST_STORAGE = 1 << 20  # bytes a second


class LeaseLost(DeviceError):
    """The lease ran out while the link was down, or the device or its adbd restarted."""


class Lease:
    def __init__(self, link: Link, spec: DeviceSpec, layout: Layout) -> None:
        token = os.urandom(8).hex()
        given = option(spec, "identity")
        device = hashlib.sha256(given.encode()).hexdigest()[:16] if given else "device"
        self.folder = f"{layout.leases}/ptebench-lease.{device}.{token}"
        self.jobs = f"{layout.root}/jobs/{token}"
        self.cache = f"{layout.root}/cache"
        self.term_s = math.ceil(option(spec, "lease"))
        self.link = link
        self._name = spec.name
        self._is_local = spec.scheme == "local"
        self._renewed = 0.0
        self._released = threading.Event()

    def take(self, owner: str, lost: "Lease | None" = None) -> None:
        """`lost` is this holder's earlier lease, which may have no keeper left to end it."""
        dead = lost.folder if lost else ""
        for _ in range(CONTENDED_ATTEMPTS):
            reply = self.link.run(self._take_script(owner, dead), self.link.timeout_s)
            if reply.stdout.endswith("taken\n") and reply.stdout.count("\n") == 1:
                self._renewed = time.monotonic()
                threading.Thread(target=self._beat, name=f"lease of {self._name}", daemon=True).start()
                return
            if reply.status != 0:
                raise DeviceError(
                    f"Cannot write on {self._name}: {reply.stderr.strip()}",
                    "Free some space there, or set `workdir` in the inventory to a writable folder.",
                )
            state, folder, holder, address, *_ = [*reply.stdout.split("\n"), "", "", ""]
            if folder != dead and _has_died(address):
                dead = folder
            elif state == "held":
                break
            else:
                time.sleep(os.urandom(1)[0] / 1000)  # both contenders backed off: come back apart
        raise DeviceBusy(f"{self._name} is held by {_one_line(holder) or 'another run'}")

    def holder(self) -> str | None:
        reply = self.link.run(f"{self._library()}\nprint_holder", self.link.timeout_s)
        return _one_line(reply.stdout) or None

    def release(self) -> None:
        self._released.set()
        self.link.run(f'{self._library()}\n[ -O "$LEASE" ] && release', self.link.timeout_s)

    def abandon(self) -> None:
        """Stop renewing: the keeper on the device ends the lease."""
        self._released.set()

    def run(self, script: str, timeout_s: float | None = None) -> Completed:
        """Run a script that may use the functions of `device.sh`. It may be run again after a fault."""
        return self.link.retry(lambda: self._run_once(script, timeout_s or self.link.timeout_s))

    def output(self, script: str, timeout_s: float | None = None) -> str:
        reply = self.run(script, timeout_s)
        if reply.status != 0:
            cause = reply.stderr.strip()[-500:] or f"status {reply.status}"
            raise DeviceError(
                f"A command failed on {self._name}: {cause}", "Check its storage and `workdir`."
            )
        return reply.stdout

    def patiently(self, script: str, size: int) -> str:
        """Wraps work on `size` bytes of storage, whose speed is unknown, so that it shows signs of life."""
        quarter_s = min(self.link.timeout_s, self.term_s) / 4
        interval_s = int(quarter_s) or quarter_s  # not every `sleep` takes fractions
        ticks = math.ceil((SLOW_WORK_S + size / SLOWEST_STORAGE) / interval_s)
        return join(["ticking", TICK, f"{interval_s:g}", str(ticks), script])

    @contextmanager
    def transferring(self) -> Iterator[Callable[[], None]]:
        """A transfer calls the value as bytes move, which puts off its deadline and renews the lease."""
        try:
            with self.link.deadline(self.link.timeout_s) as restart:

                def moved() -> None:
                    restart()
                    self._renew_if_due()

                yield moved
        except DeviceError:
            self.run(":")  # raises LeaseLost if that is why the files are gone
            raise

    def _run_once(self, script: str, timeout_s: float) -> Completed:
        """The lease is stretched to cover the call, and checked on both sides of it."""
        folder = quote(self.folder)
        guarded = (
            f"lost() {{ echo {quote(LOST)} >&2; exit 1; }}\n"
            f"[ -O {folder} ] && [ -r {folder}/library ] && . {folder}/library || lost\n"
            f"renew {math.ceil(timeout_s) + self.term_s} || lost\n"
            f"(eval {quote(script)}); status=$?\n"
            f"renew {self.term_s} || lost; exit $status"
        )
        reply = self.link.run_once(guarded, timeout_s)
        if reply.stderr.endswith(f"{LOST}\n"):
            raise LeaseLost(
                f"The lease on {self._name} was lost: it ran out, or the device or its adbd restarted",
                "Check its cable or network, or raise `lease`. Then finish the run with --resume.",
            )
        self._renewed = time.monotonic()
        return reply

    def _renew_if_due(self) -> None:
        if time.monotonic() - self._renewed > self.term_s / 4:
            self._run_once(":", self.link.timeout_s)

    def _beat(self) -> None:
        """Covers the time between calls. The next call meets and handles whatever fails here."""
        while not self._released.wait(self.term_s / 4):
            with self.link.in_use, suppress(DeviceError, Cancelled):
                if not self._released.is_set():
                    self._renew_if_due()

    def _library(self) -> str:
        values = {"LEASE": self.folder, "JOBS": self.jobs, "CACHE": self.cache, "TERM_S": str(self.term_s)}
        library = "".join(f"{name}={quote(value)}\n" for name, value in values.items())
        return library + Path(__file__).with_name("device.sh").read_text()

    def _take_script(self, owner: str, dead: str) -> str:
        watched = str(os.getpid()) if self._is_local else ""
        address = f"{_process_space()} {os.getpid()}"
        arguments = join([_one_line(owner), address, dead, watched])
        return f'library={quote(self._library())}\neval "$library"\ntake_lease "$library" {arguments}'


def _one_line(text: str) -> str:
    return "".join(filter(str.isprintable, text))[:200]


def _process_space() -> str:
    """Names the set of processes that this one can see: containers on one kernel each have their own."""
    namespace = Path("/proc/self/ns/pid")
    place = f"{os.uname().nodename} {host_boot_id()} {namespace.exists() and namespace.stat().st_ino}"
    return hashlib.sha256(place.encode()).hexdigest()[:16]


def _has_died(address: str) -> bool:
    """Whether a holder is known to be dead, which only its own host can tell before the lease expires."""
    space, _, pid = address.partition(" ")
    if space != _process_space() or not pid.isdecimal():
        return False
    try:
        os.kill(int(pid), 0)
    except (PermissionError, OverflowError):
        return False
    except ProcessLookupError:
        return True
    return False
