"""Turns the tools' complaints into causes that a user can act on."""

import re

from device_agents.errors import DeviceError, TransportError

LOCKED, UNPAIRED, DEVELOPER_MODE = "locked", "not paired", "not in Developer Mode"
UNAVAILABLE, NO_TUNNEL = "not connected", "without a tunnel"
REMEDIES = {
    LOCKED: "Unlock it, and set Settings > Display & Brightness > Auto-Lock to Never.",
    UNPAIRED: "Connect it by cable, unlock it and tap Trust; then run "
    "`xcrun devicectl manage pair --device UDID` or `pymobiledevice3 lockdown pair`.",
    DEVELOPER_MODE: "Turn on Settings > Privacy & Security > Developer Mode, and restart it.",
    UNAVAILABLE: "Connect it by cable and unlock it. `orchestrate devices` lists what is connected.",
    NO_TUNNEL: "iOS 17.0 to 17.3 need `sudo pymobiledevice3 remote tunneld` running; or update iOS.",
}
SIGNING_REMEDY = (
    "Run `orchestrate runner build --target ios --team-id ID --udid UDID` again, which registers the phone "
    "(a free team's signature lasts a week). Trust the developer under Settings > General > VPN & Device "
    "Management."
)
_STATES = {
    LOCKED: r"reason: Locked|could not be, unlocked|is locked|password protected|with its passcode",
    DEVELOPER_MODE: r"Developer Mode is (disabled|not enabled)",
    UNPAIRED: r"not paired|must be paired|not trust this|Trust dialog|refused to trust|pairing record",
    NO_TUNNEL: r"connect to tunneld",
}
_SIGNING = (
    r"code ?signature|provisioning profile|explicitly trusted|ApplicationVerificationFailed|entitlement"
)
_FULL = r"no space left|not enough (storage|space)|insufficient storage"
_BROKEN_LINK = (
    r"connection (was )?(invalidated|terminated|reset|interrupted)|transport error|timed out|"
    r"device (is )?not (connected|found)|unable to locate a device|disconnected"
)


def in_state(device: str, state: str) -> DeviceError:
    return DeviceError(f"{device} is {state}", REMEDIES[state])


def recognise(device: str, complaint: str) -> DeviceError | None:
    def says(pattern: str) -> bool:
        return re.search(pattern, complaint, re.IGNORECASE) is not None

    for state, pattern in _STATES.items():
        if says(pattern):
            return in_state(device, state)
    if says(r"unknown option\W+--console"):
        return DeviceError(
            f"This Xcode cannot wait for an app on {device}: its devicectl has no --console",
            "Install Xcode 16 or later, and choose it with `sudo xcode-select --switch`.",
        )
    if says(_SIGNING):
        return DeviceError(f"{device} refused the app's signature: {_brief(complaint)}", SIGNING_REMEDY)
    if says(_FULL):
        return DeviceError(f"{device} is out of storage", "Free some, or delete the ptebench app.")
    if says(_BROKEN_LINK):
        return TransportError(f"The link to {device} broke: {_brief(complaint)}", REMEDIES[UNAVAILABLE])
    return None


def explain(device: str, action: str, complaint: str) -> DeviceError:
    unknown = f"Cannot {action} on {device}: {_brief(complaint)}"
    return recognise(device, complaint) or DeviceError(unknown, "docs/ios.md lists what the device needs.")


def _brief(complaint: str) -> str:
    return "".join(filter(str.isprintable, " ".join(complaint.split())))[-500:] or "the tool gave no reason"
