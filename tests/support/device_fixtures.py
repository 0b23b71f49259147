"""Every route to a device with a shell, as fixtures."""

import os
import platform
from contextlib import closing

import pytest

from device_agents.contract import DeviceSpec
from tests.support.device_rig import Rig
from tests.support.fault_proxy import through_proxy

HOSTILE = "-a b 'c' \"d\" $(touch pwned) `e` é*;\\n"
GUEST_ROUTES = ("dropbear", "adb-program", "adb-shell", "adb-server")


def routes(*names):
    """Runs a test once for each named route, which the `rig` fixture then leads to."""
    on_guest = [pytest.mark.xdist_group("guest")]
    cases = [pytest.param(name, marks=on_guest if name in GUEST_ROUTES else []) for name in names]
    return pytest.mark.parametrize("route", cases)


def spec_of(route, request, monkeypatch, folder):
    """Every workdir has a hostile name. An identity of its own keeps each test's lease from the others'."""
    own = {"identity": os.urandom(8).hex()}
    if route == "local":
        return DeviceSpec(route, "local", options={"workdir": str(folder / HOSTILE), **own})
    if route == "openssh":
        sshd = request.getfixturevalue("sshd")
        return DeviceSpec(route, sshd.url, options={**sshd.options, "workdir": f"{folder}/{HOSTILE}", **own})
    guest = request.getfixturevalue("guest")
    own["link_timeout"] = 120  # an emulator on a busy host is slow, and no test waits for this to pass
    if route == "dropbear":
        return DeviceSpec(route, guest.board.url, options={**guest.board.options, "workdir": HOSTILE, **own})
    monkeypatch.setenv("ANDROID_ADB_SERVER_PORT", str(guest.phone.server_port))
    monkeypatch.setenv("HOME", str(folder))
    if route == "adb-server":  # the program is gone, but a server runs
        for name in ("PATH", "ANDROID_HOME", "ANDROID_SDK_ROOT"):
            monkeypatch.setenv(name, str(folder))
    client = {"adb-program": "program", "adb-shell": "adb-shell", "adb-server": "auto"}[route]
    return DeviceSpec(route, guest.phone.url, options={"adb": client, "workdir": HOSTILE, **own})


@pytest.fixture
def rig(route, request, monkeypatch, tmp_path):
    arch = "aarch64" if route in GUEST_ROUTES else platform.machine().replace("arm64", "aarch64")
    with closing(Rig(spec_of(route, request, monkeypatch, tmp_path), tmp_path, arch)) as opened:
        yield opened


@pytest.fixture
def proxy(rig, tmp_path):
    """Puts a fault proxy between the rig and its device."""
    with through_proxy(rig.spec, tmp_path) as (rig.spec, between):
        yield between
        between.refusing = False
        rig.close()
