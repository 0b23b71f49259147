"""Stands in for `pymobiledevice3`, with the commands and messages of its version 11."""

import json
import sys
from pathlib import Path

from phone import PHONE_UDID, Phone, parse

OPERANDS = {
    "amfi developer-mode-status": 0,
    "mounter auto-mount": 0,
    "apps query": 1,
    "apps install": 1,
    "apps push": 3,
    "apps pull": 3,
    "developer dvt launch": 1,
    "developer dvt is-running-pid": 1,
    "crash flush": 0,
    "crash ls": 0,
    "crash pull": 2,
}
COMMANDS = {"usbmux list": ("", 0), **{name: ("--udid=", count) for name, count in OPERANDS.items()}}


def fail(message):
    sys.exit(f"2026-01-02 03:04:05 host pymobiledevice3.__main__[1] ERROR {message}")


def listed_devices(phone):
    entry = {
        "Identifier": PHONE_UDID,
        "UniqueDeviceID": None if phone.has("unpaired") else PHONE_UDID,
        "DeviceClass": "iPhone",
        "DeviceName": "Ann's phone",
        "ProductType": "iPhone15,4",
        "ProductVersion": "18.1",
    }
    return (
        [] if phone.has("unplugged") else [{**entry, "ConnectionType": kind} for kind in ("USB", "Network")]
    )


def apps(phone, command, operands):
    if command == "install":
        if phone.has("refusing-signatures"):
            fail("ApplicationVerificationFailed: Failed to verify code signature of ptebench.app")
        return phone.install(operands[0])
    app = phone.app(operands[0])
    if command == "query":
        return print(json.dumps({operands[0]: {"Path": str(app)}} if app else {}))
    if not app:
        fail("The app is not installed.")
    if command == "push":
        return phone.receive(*operands[1:])
    if not (phone.container / operands[1]).is_file():
        fail("The file does not exist on the device.")
    return phone.send(phone.container / operands[1], operands[2])


def developer(phone, command, operand):
    if not phone.has("mounted"):
        fail("Failed to start service.")
    if command == "dvt is-running-pid":
        return print(json.dumps(phone.pid == int(operand)))
    if phone.has("locked"):
        fail("Unable to launch the app because the device was not, or could not be, unlocked.")
    bundle_id, *arguments = operand.split()
    return print(f"Process launched with pid {phone.launch(bundle_id, arguments)[0]}")


def main(phone, words):
    phone.record(words)
    command, options, operands = parse(words, COMMANDS)
    group, _, action = command.partition(" ")
    if group == "usbmux":
        print(json.dumps(listed_devices(phone)))
    elif options.get("--udid") != PHONE_UDID:
        fail(f"Device not found: {options.get('--udid')}")
    elif phone.has("dropping-calls"):
        fail("Connection was terminated abruptly.")
    elif group == "amfi":
        print(json.dumps(not phone.has("without-developer-mode")))
    elif group == "mounter":
        phone.set("mounted")
    elif group == "apps":
        apps(phone, action, operands)
    elif group == "developer":
        developer(phone, action, operands[0])
    elif command == "crash ls":
        print(*(f"/{path.name}" for path in phone.logs.glob("*")), sep="\n")
    elif command == "crash pull":
        name = Path(operands[1]).name
        phone.send(phone.logs / name, Path(operands[0], name))


if __name__ == "__main__":
    main(Phone(), sys.argv[1:])
