"""Stands in for `xcrun devicectl` and `xcrun simctl`."""

import json
import sys
from pathlib import Path

from phone import PHONE_UDID, SIMULATOR_UDID, Phone, parse

ON_DEVICE = "--json-output= --device="
IN_DOMAIN = f"{ON_DEVICE} --domain-type= --domain-identifier="
DEVICECTL = {
    "list devices": ("--json-output=", 0),
    "device info apps": (f"{ON_DEVICE} --bundle-id=", 0),
    "device info files": (IN_DOMAIN, 0),
    "device install app": (ON_DEVICE, 1),
    "device copy to": (f"{IN_DOMAIN} --source= --destination=", 0),
    "device copy from": (f"{IN_DOMAIN} --source= --destination=", 0),
    "device process launch": (f"{ON_DEVICE} --terminate-existing --console", None),
}
SIMCTL = {
    "list devices": ("-j", 0),
    "bootstatus": ("-b", 1),
    "shutdown": ("", 1),
    "install": ("", 2),
    "get_app_container": ("", 3),
    "launch": ("--terminate-running-process", None),
}


class Refusal(Exception):
    """Its arguments are the messages, from the outermost error inwards."""


def nested_error(message, *deeper):
    details = {"NSLocalizedDescription": {"string": message}}
    if deeper:
        details["NSUnderlyingError"] = {"error": nested_error(*deeper)}
    return {"code": 1, "domain": "com.apple.dt.CoreDeviceError", "userInfo": details}


def listed_devices(phone):
    iphone = {
        "identifier": "0B5E55ED-0000-4000-8000-000000000002",
        "connectionProperties": {
            "pairingState": "unpaired" if phone.has("unpaired") else "paired",
            "tunnelState": "unavailable" if phone.has("unplugged") else "disconnected",
        },
        "deviceProperties": {
            "name": "Ann's phone",
            "osVersionNumber": "18.1",
            "developerModeStatus": "disabled" if phone.has("without-developer-mode") else "enabled",
        },
        "hardwareProperties": {
            "udid": PHONE_UDID,
            "platform": "iOS",
            "productType": "iPhone15,4",
            "marketingName": "iPhone 15",
        },
    }
    watch = {
        "identifier": "0B5E55ED-0000-4000-8000-000000000003",
        "hardwareProperties": {"platform": "watchOS"},
    }
    if not phone.has("xcode-27"):
        return {"devices": [watch, iphone, {}]}
    simulator = {
        "properties": {"hardware": {"udid": SIMULATOR_UDID, "platform": "iOS", "reality": "simulated"}}
    }
    return {"devices": [simulator, under_properties(iphone), {}]}


def under_properties(device):
    """JSON version 5, once the deprecated fields have gone."""
    connection, software = device["connectionProperties"], device["deviceProperties"]
    properties = {
        "connection": {"pairingState": connection["pairingState"], "state": connection["tunnelState"]},
        "hardware": {**device["hardwareProperties"], "reality": "physical"},
        "software": {"osVersionNumber": {"stringValue": software["osVersionNumber"]}},
        "state": {"name": software["name"], "developerModeStatus": {software["developerModeStatus"]: {}}},
    }
    return {"identifier": device["identifier"], "properties": properties}


def copy(phone, command, options):
    root = phone.logs if options["--domain-type"] == "systemCrashLogs" else phone.container
    if root == phone.container and not phone.app(options["--domain-identifier"]):
        raise Refusal("The specified application could not be found.")
    if command == "device copy from":
        if not (root / options["--source"]).is_file():
            raise Refusal(f"Failed to retrieve the file node for {options['--source']}")
        return phone.send(root / options["--source"], options["--destination"])
    there = root / options["--destination"]
    if there.exists() and there.stat().st_size == Path(options["--source"]).stat().st_size:
        return None  # the real tool takes it for unmodified
    return phone.receive(options["--source"], options["--destination"])


def launch(phone, options, operands):
    if phone.has("locked"):
        raise Refusal("The application failed to launch.", "The device was not, or could not be, unlocked.")
    assert options.get("--terminate-existing") and options.get("--console")
    pid, news = phone.launch(operands[0], operands[1:])
    status = int(news.readline())
    print(
        f"App terminated due to signal {-status}."
        if status < 0
        else f"The app terminated with the exit code {status}."
    )
    if phone.has("failing-after-launches"):
        raise Refusal("The process ended.")
    return {"process": {"processIdentifier": pid}}


def answer(phone, command, options, operands):
    if command == "list devices":
        return listed_devices(phone)
    if options["--device"] != PHONE_UDID:
        raise Refusal("The specified device was not found.")
    if phone.has("dropping-calls"):
        raise Refusal("Internal logic error: Connection was invalidated", "Transport error")
    if command == "device info apps":
        app = phone.app(options["--bundle-id"])
        return {
            "apps": [{"bundleIdentifier": options["--bundle-id"], "url": f"{app.as_uri()}/"}] if app else []
        }
    if command == "device info files":
        return {"files": [{"name": path.name} for path in phone.logs.glob("*")]}
    if command == "device install app":
        if phone.has("refusing-signatures"):
            raise Refusal(
                "Failed to install the app on the device.", "Failed to verify code signature of ptebench.app"
            )
        return {"installedApplications": [{"bundleID": phone.install(operands[0])}]}
    if command == "device process launch":
        return launch(phone, options, operands)
    return copy(phone, command, options) or {}


def devicectl(phone, words):
    if phone.has("xcode-15") and "--console" in words:
        sys.exit("Error: Unknown option '--console'")
    command, options, operands = parse(words, DEVICECTL)
    try:
        document = {"info": {"outcome": "success"}, "result": answer(phone, command, options, operands)}
    except Refusal as refusal:
        document = {"info": {"outcome": "failed"}, "error": nested_error(*refusal.args)}
    Path(options["--json-output"]).write_text(json.dumps(document))
    sys.exit(1 if "error" in document else 0)


def simctl(phone, words):
    command, options, operands = parse(words, SIMCTL)
    if command == "list devices":
        simulator = {
            "udid": SIMULATOR_UDID,
            "name": "iPhone 15",
            "deviceTypeIdentifier": "com.apple.CoreSimulator.SimDeviceType.iPhone-15",
            "state": "Booted" if phone.has("booted") else "Shutdown",
            "isAvailable": True,
        }
        return print(json.dumps({"devices": {"com.apple.CoreSimulator.SimRuntime.iOS-18-1": [simulator]}}))
    if operands[0] != SIMULATOR_UDID:
        sys.exit(f"Invalid device: {operands[0]}")
    if command == "bootstatus" and options.get("-b"):
        return phone.set("booted")
    if not phone.has("booted"):
        sys.exit("Unable to lookup in current state: Shutdown")
    if command == "shutdown":
        return phone.unset("booted")
    if command == "install":
        return phone.install(operands[1])
    app = phone.app(operands[1]) or sys.exit("No such file or directory")
    if command == "get_app_container":
        return print({"app": app, "data": phone.container}[operands[2]])
    return print(f"{operands[1]}: {phone.launch(operands[1], operands[2:])[0]}")


if __name__ == "__main__":
    Phone().record(sys.argv[1:])
    {"devicectl": devicectl, "simctl": simctl}[sys.argv[1]](Phone(), sys.argv[2:])
