"""Stands in for `xcodebuild`. Its product is $STAND_IN_APP, and it leaves its settings in built.json."""

import json
import os
import plistlib
import re
import shutil
import sys
from pathlib import Path

from phone import PHONE_UDID, Phone, parse

OPTIONS = (
    "-project= -scheme= -configuration= -derivedDataPath= -destination= -quiet -allowProvisioningUpdates "
    "-allowProvisioningDeviceRegistration"
)
THE_PHONE = f"platform=iOS,id={PHONE_UDID}"
SDKS = {
    THE_PHONE: "iphoneos",
    "generic/platform=iOS": "iphoneos",
    "generic/platform=iOS Simulator": "iphonesimulator",
}


def main(phone, words):
    phone.record(["xcodebuild", *words])
    given = dict(word.split("=", 1) for word in words if re.match(r"[A-Z_]+=", word))
    _, options, actions = parse(
        [word for word in words if word.partition("=")[0] not in given], {"": (OPTIONS, 1)}
    )
    project = json.loads(Path(options["-project"]).read_text())
    target = project["targets"][options["-scheme"]]
    assert actions == ["build"] and "scheme" in target
    sdk = SDKS[options["-destination"]]
    if sdk == "iphoneos" and (phone.has("without-account") or "DEVELOPMENT_TEAM" not in given):
        sys.exit("error: No Account for Team. Add a new account in Accounts settings.")
    if options["-destination"] == THE_PHONE and options.get("-allowProvisioningDeviceRegistration"):
        phone.set("registered")
    registered = [PHONE_UDID] * phone.has("registered") + ["00008030-0000000000000000"] * phone.has(
        "old-team"
    )
    if sdk == "iphoneos" and not registered:
        sys.exit("error: Your team has no devices from which to generate a provisioning profile.")

    settings = {**target["settings"], **given}
    (phone.folder / "built.json").write_text(
        json.dumps({**project, "target": {**target, "settings": settings}})
    )
    bundle_id = re.sub(
        r"\$\((\w+)\)", lambda found: settings[found[1]], settings["PRODUCT_BUNDLE_IDENTIFIER"]
    )
    products = Path(options["-derivedDataPath"], f"Build/Products/{options['-configuration']}-{sdk}")
    app = products / f"{options['-scheme']}.app"
    app.mkdir(parents=True)
    shutil.copy(os.environ["STAND_IN_APP"], app / options["-scheme"])
    if sdk == "iphoneos":
        (app / "embedded.mobileprovision").write_bytes(plistlib.dumps({"ProvisionedDevices": registered}))
    (app / "Info.plist").write_bytes(
        plistlib.dumps({"CFBundleIdentifier": bundle_id}, fmt=plistlib.FMT_BINARY)
    )


if __name__ == "__main__":
    main(Phone(), sys.argv[1:])
