"""Ways in which real devices misbehave, as switches of the lab."""

import os
import tempfile
from contextlib import ExitStack, contextmanager
from pathlib import Path

from tests.support.lab.process import Unavailable, output_of, program

SHIMS = Path(__file__).with_name("shims")
_STRICT = ("-O1", "-Wall", "-Wextra", "-Werror")
# `overlay/opt/quirk` carries out those of `phone` and `board`.
QUIRKS = {
    "parked-cores": "local: the last core is hidden from sched_getaffinity, as Qualcomm hides idle big cores",
    "forking-setsid": "phone: setsid always forks, as on Android 11",
    "adbd-restart": "phone: adbd restarts in the first launch, and kills all that it started",
    "capped-clocks": "phone, board: the clock limit is two thirds of the highest clock",
    "battery-saver": "phone: battery saver is on",
    "unplugged": "phone: on its battery with the screen off, it sleeps in every launch",
    "unplugged-new": "phone: the same, on an Android that gives the shell a wake lock",
    "unplugged-locked": "phone: the same, behind a PIN, so that nothing keeps it awake",
    "usb-and-wifi": "phone: adb lists it twice",
    "samsung": "phone: its model is SM-S921U, and its settings call it Galaxy S24",
    "unnamed-branch-event": "phone, board: the core counts branches, but the kernel has no name for that",
    "jetson": "board: 82 °C, past a trip point that only warns, beside a sensor that always reads 100 °C",
    "power-rails": "phone: perfetto records three rails, whose power follows the runner's use of the core",
    "battery-gauge": "phone: unplugged, with an old perfetto, no rails, and a positive current in mA",
    "throttled-pi": "board: low voltage, and a firmware file that logs a kernel warning when it is read",
}
_NEEDING_PERFETTO = ("power-rails", "battery-gauge")
_NEEDING_THE_SHIM = ("unplugged", "unplugged-new", "unplugged-locked", "unnamed-branch-event")


@contextmanager
def switched_on(name, guest):
    """Yields the variables that a command needs to meet the quirk."""
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="ptebench-quirk-")))
        if name == "parked-cores":
            yield parked_cores(folder)
            return
        if name == "usb-and-wifi":
            stack.enter_context(_listed_twice(guest.phone))
        else:
            if name in _NEEDING_THE_SHIM:
                stack.enter_context(_preloaded(guest.board, folder))
            if name in _NEEDING_PERFETTO:
                _send(guest.board, build_perfetto("aarch64-linux-gnu-gcc", folder), "cat >/run/perfetto")
            _as_root(guest.board, f"/opt/quirk {name} on")
            stack.callback(_as_root, guest.board, f"/opt/quirk {name} off")
        yield {}


def parked_cores(folder):
    """The guest has one core, so this quirk is the host's. The shim's source lists its further switches."""
    cores = sorted(os.sched_getaffinity(0))
    if len(cores) < 2:
        raise Unavailable("Parking a core takes a machine with two or more.")
    return {"LD_PRELOAD": str(_build("gcc", "parked_cores", folder, f"-DPARKED_CORE={cores[-1]}"))}


def _build(compiler, name, folder, *flags):
    library = folder / f"{name}.so"
    options = ("-shared", "-fPIC", *_STRICT, *flags)
    output_of(program(compiler), *options, "-o", library, SHIMS / f"{name}.c")
    return library


def build_perfetto(compiler, folder):
    output_of(program(compiler), *_STRICT, "-o", folder / "perfetto", SHIMS / "perfetto.c")
    return folder / "perfetto"


def _send(board, path, script):
    with path.open("rb") as content:
        output_of(program("ssh"), *board.client_flags, "127.0.0.1", script, stdin=content)


@contextmanager
def _preloaded(board, folder):
    library = _build("aarch64-linux-gnu-gcc", "guest_kernel", folder)
    install = "cat >/run/shim.new && mv /run/shim.new /run/shim.so && echo /run/shim.so >/etc/ld.so.preload"
    _send(board, library, install)
    try:
        yield
    finally:
        _as_root(board, "rm -f /etc/ld.so.preload")


@contextmanager
def _listed_twice(phone):
    env, second = {**os.environ, **phone.env}, f"localhost:{phone.port}"
    output_of(program("adb"), "connect", second, env=env, timeout=120)
    try:
        yield
    finally:
        output_of(program("adb"), "disconnect", second, env=env, timeout=120)


def _as_root(board, script):
    done = board.run(script)
    if done.returncode:
        raise RuntimeError(f"`{script}` failed in the guest: {done.stderr.strip()}")
