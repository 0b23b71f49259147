import json
import os
from contextlib import closing
from dataclasses import replace

import pytest

from device_agents.contract import DeviceSpec
from device_agents.discovery import connected, diagnose, find
from device_agents.errors import UsageError
from device_agents.options import check_spec, size_option
from device_agents.shell import open_shell_agent
from orchestrator.plan.devices import resolve
from tests.support.lab.process import free_port

SYNTHETIC_LISTING = """\
* daemon started successfully
List of devices attached
A1   device usb:1-1 product:shiba model:Pixel_8 device:shiba transport_id:1
A2   device usb:1-2 product:husky model:Pixel_8_Pro device:husky transport_id:2
B1   device model:SM_S921B transport_id:3
B2   device model:SM_S921B transport_id:4
C1   unauthorized usb:1-3 transport_id:5
D1   no permissions (user in plugdev group; are your udev rules wrong?); see [x] usb:1-4 transport_id:6
"""


@pytest.fixture
def adb(tmp_path, monkeypatch):
    program = tmp_path / "adb"
    program.write_text(f"#!/bin/sh\necho '{SYNTHETIC_LISTING}'\n")
    program.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    return program


@pytest.mark.parametrize(("name", "serial"), [("pixel8", "A1"), ("Pixel 8 Pro", "A2"), ("B2", "B2")])
def test_a_model_or_serial_names_one_phone(adb, name, serial):
    assert find(name).url == f"adb://{serial}"


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("pixel9", "Did you mean pixel8"),
        ("sm-s921b", "adb://B1, adb://B2"),
        ("C1", "unauthorized.*accept"),
        ("D1", "no permissions.*udev"),
        ("-", "No device is called"),
    ],
)
def test_any_other_name_is_refused_with_the_reason(adb, name, words):
    with pytest.raises(UsageError, match=words):
        find(name)


def test_a_phone_on_usb_and_wifi_is_one_device_under_the_name_in_its_settings(guest, quirk, monkeypatch):
    quirk("usb-and-wifi")
    quirk("samsung")
    monkeypatch.setenv("ANDROID_ADB_SERVER_PORT", str(guest.phone.server_port))
    monkeypatch.setattr("device_agents.discovery.ASKING_S", 120)
    [phone] = connected()
    assert (len(phone.urls), phone.names) == (2, ["Galaxy S24", "SM-S921U", "Ada's S24"])

    entry = DeviceSpec("bench", phone.other_urls[0], options={"lease": 60})
    assert resolve("Galaxy S24", {"bench": entry}) == (entry,)
    with pytest.raises(UsageError, match=r"connected: galaxys24 \(Galaxy S24, SM-S921U, Ada's S24\)\."):
        find("galaxy")


def test_the_cable_is_preferred_and_twins_get_names_that_tell_them_apart(adb, monkeypatch):
    wireless = "adb-B1-x._adb-tls-connect._tcp"
    adb.write_text(f"#!/bin/sh\necho '{wireless} device model:SM_S921B\n{SYNTHETIC_LISTING}'\n")
    owners = {"B1": "Ada", wireless: "Ada", "B2": "Bo"}

    def asked(phone):
        owner = owners.get(phone.url.removeprefix("adb://"))
        return replace(phone, product="Galaxy S24", name=owner, identity=owner) if owner else phone

    monkeypatch.setattr("device_agents.discovery._asked", asked)
    assert find("ada").urls == ("adb://B1", f"adb://{wireless}")
    with pytest.raises(UsageError, match="matches 2 devices: ada, bo"):
        find("galaxys24")


def test_doctor_hears_of_unusable_phones_and_a_broken_adb(adb):
    assert [what for what, present, _ in diagnose() if not present] == ["adb://C1", "adb://D1", "iOS tools"]
    adb.write_text("#!/bin/sh\necho cannot bind >&2; exit 1\n")
    assert any("cannot bind" in detail for _, present, detail in diagnose() if not present)


def test_devices_lists_what_is_configured_and_connected(orchestrate, adb, sshd, tmp_path):
    entry = {"url": sshd.url, **sshd.options, "identity": os.urandom(8).hex()}
    devices = {"board": {**entry, "tags": ["rack"]}, "gone": {"url": f"ssh://127.0.0.1:{free_port()}"}}
    (tmp_path / "devices.yaml").write_text(json.dumps({"devices": devices}))
    adb.write_text("#!/bin/sh\necho 'C1  unauthorized usb:1-3'\n")
    with closing(open_shell_agent(DeviceSpec("board", entry.pop("url"), options=entry))) as holder:
        holder.acquire("the nightly run")
        printed = orchestrate("devices", env={"PATH": f"{tmp_path}:{os.defpath}"}).stdout
    states = [line.split()[:2] for line in printed.splitlines()[1:5]]
    assert states == [
        ["local", "ready"],
        ["board", "busy"],
        ["gone", "unreachable"],
        ["adb://C1", "unauthorized"],
    ]
    for words in ("rack", "Held by the nightly run", "refused", "accept its USB debugging prompt"):
        assert words in printed


@pytest.mark.parametrize(
    ("url", "options", "words"),
    [
        ("ftp://pi", {}, "kind is unknown"),
        ("adb://", {}, "names no device"),
        ("adb://phone:99999", {}, "out of range"),
        ("ssh://pi:port", {}, "not a device URL"),
        ("ssh://-oProxyCommand=x", {}, "no host name"),
        ("ssh://me:hunter2@pi", {}, "ssh://me@pi.*password"),
        ("ssh://pi", {"identity_fil": "k"}, "Did you mean `identity_file`"),
        ("adb://A1", {"adb": "usb"}, "one of auto, program, adb-shell"),
        ("local", {"cache_limit": "lots"}, "a size such as"),
        ("local", {"lease": float("nan")}, "at least 2"),
        ("local", {"workdir": "a\nb"}, "one line"),
    ],
)
def test_a_bad_entry_is_refused_before_any_device_is_touched(url, options, words):
    with pytest.raises(UsageError, match=words):
        check_spec(DeviceSpec("x", url, options=options))


@pytest.mark.parametrize(("text", "size"), [(12, 12), ("1.5 GB", 1_500_000_000), ("2KiB", 2048)])
def test_sizes(text, size):
    assert size_option(DeviceSpec("x", "local", options={"cache_limit": text}), "cache_limit") == size
