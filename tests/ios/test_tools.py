"""Reading what the tools say: recorded output where it is at hand, and the stand-ins' otherwise."""

import json
import subprocess

import pytest

from device_agents.errors import TransportError
from device_agents.ios import devicectl, diagnose, discover, failures, simctl
from tests.support.apple.phone import PHONE_UDID


def recorded_error(samples, name):
    error = json.loads((samples / name).read_text())["error"]
    return failures.explain("iphone", "work", " ".join(devicectl.error_messages(error)))


def test_a_recorded_list_gives_the_phone_and_not_the_watch(samples):
    [phone] = devicectl.parse_devices(
        json.loads((samples / "devicectl-list-devices.json").read_text())["result"]
    )
    assert (phone.url, phone.model, phone.os) == (
        "ios://11111111-1111111111111111",
        "iPhone 13 Pro",
        "iOS 17.0.2",
    )
    assert phone.usable


def test_recorded_failures_are_recognised(samples):
    assert recorded_error(samples, "devicectl-launch-failure-locked.json").message == "iphone is locked"
    assert isinstance(recorded_error(samples, "devicectl-install-failure.json"), TransportError)


def test_recorded_simulators_are_those_of_ios_that_are_available(samples):
    simulators = simctl.parse_devices(json.loads((samples / "simctl-list.json").read_text()))
    assert ("iPhone 8 Simulator", "iOS 16.0") in {(found.model, found.os) for found in simulators}
    assert not any("Watch" in found.model or "TV" in found.model for found in simulators)


def test_an_unknown_complaint_is_quoted_as_plain_text():
    assert (
        failures.explain("iphone", "sing", "no\x1b[2J\n  voice").message
        == "Cannot sing on iphone: no[2J voice"
    )


@pytest.mark.parametrize("ios_tool", ["devicectl", "pymobiledevice3"])
def test_discovery_gives_each_phone_once_with_its_state(iphone):
    [phone] = discover()
    assert (phone.udid, phone.model, phone.name) == (PHONE_UDID, "iPhone 15", "Ann's phone")
    iphone.set("unpaired")
    _, (url, usable, detail) = diagnose()
    assert url == phone.url and not usable and "tap Trust" in detail


@pytest.mark.parametrize("ios_tool", ["devicectl"])
def test_xcode_27_gives_the_same_phone_in_every_state(iphone):
    states = []
    for condition in ("as-it-is", "without-developer-mode", "unplugged", "unpaired"):
        iphone.set(condition)
        [before] = discover()
        iphone.set("xcode-27")
        assert discover() == [before]
        iphone.unset("xcode-27")
        states.append(before.state)
    assert states == ["device", failures.DEVELOPER_MODE, failures.UNAVAILABLE, failures.UNPAIRED]


@pytest.mark.parametrize("ios_tool", ["simctl"])
def test_a_booted_simulator_never_passes_for_the_phone(iphone):
    iphone.set("booted")
    assert [device.model for device in discover()] == ["iPhone 15", "iPhone 15 Simulator"]


@pytest.mark.parametrize(
    ("ios_tool", "command"),
    [
        ("devicectl", "xcrun devicectl list devices --json"),
        ("devicectl", "xcrun devicectl device shell"),
        ("simctl", "xcrun simctl install one"),
        ("pymobiledevice3", "pymobiledevice3 apps query x --device y"),
    ],
)
def test_the_stand_ins_refuse_what_is_not_documented(iphone, command):
    done = subprocess.run(command.split(), capture_output=True, text=True)
    assert done.returncode == 1 and done.stderr.startswith("stand-in:")
