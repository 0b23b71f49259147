"""Finds the phones that are connected, and the one that a name such as `pixel8` means."""

import difflib
import re
import subprocess
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from dataclasses import dataclass, replace

from device_agents import ios
from device_agents.contract import DeviceSpec
from device_agents.errors import DeviceError, Problem, UsageError
from device_agents.options import URL_FORMS, adb_endpoint
from device_agents.transports.adb.program import STATE_REMEDIES, find_adb
from device_agents.transports.adb.server import server_listing

LISTING_S = 20.0
ASKING_S = 10
MOST_AT_ONCE = 32
# Where makers keep the name that a phone is sold under, and last the one that its owner gave it.
_PRODUCT_NAMES = (
    "settings get global default_device_name",  # Samsung
    "getprop ro.product.marketname",  # Xiaomi
    "getprop ro.vendor.oplus.market.name",  # OnePlus and Oppo
)
_NAMES_SCRIPT = "".join(
    f'echo "$({command} 2>/dev/null)"\n' for command in (*_PRODUCT_NAMES, "settings get global device_name")
)


@dataclass(frozen=True)
class Connected:
    url: str
    model: str | None
    state: str
    usable: bool
    remedy: str = ""
    name: str | None = None  # what its owner calls it
    product: str | None = None  # what it is sold as, where `model` is a code
    identity: str | None = None  # known once the phone has been asked
    other_urls: tuple[str, ...] = ()  # the same phone, over Wi-Fi

    @property
    def names(self) -> list[str]:
        return list(dict.fromkeys(text for text in (self.product, self.model, self.name) if text))

    @property
    def urls(self) -> tuple[str, ...]:
        return (self.url, *self.other_urls)


def connected() -> list[Connected]:
    """Each phone once, with all its names."""
    return _acquainted(_listed())


def find(name: str) -> Connected:
    """The one connected device with this model, name or serial."""
    devices = _listed()
    # Other runs may be measuring on the other phones, so they are asked only if the list leaves a doubt.
    if sum(device.usable and _is_called(device, name) for device in devices) != 1:
        devices = _acquainted(devices)
    matches = [device for device in devices if _is_called(device, name)]
    usable = [device for device in matches if device.usable]
    if len(usable) == 1:
        return usable[0]
    if usable:
        choices = ", ".join(name_to_type(device, devices) for device in usable)
        raise UsageError(f"{name!r} matches {len(usable)} devices: {choices}", "Give one of these.")
    if matches:
        raise UsageError(f"{name!r} ({matches[0].url}) is {matches[0].state}", matches[0].remedy)

    typed = [name_to_type(device, devices) for device in devices]
    close = difflib.get_close_matches(short_name(name), typed, n=1)
    listed = ", ".join(
        f"{word} ({', '.join(device.names if device.usable else [*device.names, device.state])})"
        for word, device in zip(typed, devices, strict=True)
    )
    raise UsageError(
        f"No device is called {name!r}, in the inventory or among those connected: {listed or 'none'}",
        (f"Did you mean {close[0]}? " if close else "") + f"See `orchestrate devices`, or give {URL_FORMS}.",
    )


def name_to_type(device: Connected, devices: Sequence[Connected]) -> str:
    """What to give as --device: the first of its names that no other phone answers to, else its URL."""
    others = [other for other in devices if other.usable and other != device]
    words = filter(None, map(short_name, device.names if device.usable else ()))
    return next((word for word in words if not any(_is_called(other, word) for other in others)), device.url)


def _listed() -> list[Connected]:
    """A tool that fails hides only its own devices; `diagnose` says what is wrong with it."""
    devices: list[Connected] = []
    with suppress(Problem):
        devices += android_devices()
    return devices + [
        Connected(phone.url, phone.model, phone.state, phone.usable, phone.remedy, phone.name)
        for phone in ios.discover()
    ]


def _acquainted(devices: Sequence[Connected]) -> list[Connected]:
    """A phone that is paired for wireless debugging is listed twice while on USB. The cable is preferred."""
    with ThreadPoolExecutor(MOST_AT_ONCE) as pool:
        asked = list(pool.map(_asked, devices))
    routes: dict[str, list[Connected]] = {}
    for device in asked:
        routes.setdefault(device.identity or device.url, []).append(device)
    ranked = (sorted(same, key=_is_wireless) for same in routes.values())
    return [replace(best, other_urls=tuple(other.url for other in rest)) for best, *rest in ranked]


def _is_wireless(device: Connected) -> bool:
    serial = device.url.removeprefix("adb://")
    return "._tcp" in serial or adb_endpoint(serial) is not None


def diagnose() -> list[tuple[str, bool, str]]:
    """For `doctor`: what, whether it is there, and a detail or the remedy."""
    program = find_adb()
    remedy = "Install Android's platform-tools. Without adb, adb://HOST:PORT still works."
    findings = [("adb", program is not None, program or remedy)]
    if program is None:
        from device_agents.transports.adb.cables import has_usb, usb_remedy

        findings.append(("Android over USB", has_usb(), "through adb-shell" if has_usb() else usb_remedy()))
    try:
        findings += [
            (
                device.url,
                device.usable,
                device.model or "" if device.usable else f"{device.state}. {device.remedy}",
            )
            for device in android_devices()
        ]
    except Problem as problem:
        findings.append(("adb server", False, str(problem)))
    return [*findings, *ios.diagnose()]


def android_devices() -> list[Connected]:
    program = find_adb()
    listing = _program_listing(program) if program else server_listing()
    return _usb_devices() if listing is None else parse_adb_devices(listing)


def parse_adb_devices(listing: str) -> list[Connected]:
    devices = []
    for line in listing.splitlines():
        row = re.match(r"(?!List of devices|\* |adb )(\S.*?)\s+(no permissions|[a-z]+)(?:\s|$)", line)
        if row:
            model = re.search(r" model:(\S+)", line)
            name = model[1].replace("_", " ") if model else None
            devices.append(_android(f"adb://{row[1]}", name, row[2]))
    return [_asked(device) if device.usable and not device.model else device for device in devices]


def _program_listing(program: str) -> str:
    remedy = "Restart it with `adb kill-server`."
    try:
        done = subprocess.run(
            [program, "devices", "-l"],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            timeout=LISTING_S,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise DeviceError(f"adb does not answer: {error}", remedy) from error
    if done.returncode != 0:
        raise DeviceError(f"`adb devices` failed: {done.stderr.strip()[-300:]}", remedy)
    return done.stdout


def _usb_devices() -> list[Connected]:
    from device_agents.transports.adb.cables import usb_devices

    return [_asked(_android(f"adb://{serial}", None, "device")) for serial in usb_devices()]


def _asked(device: Connected) -> Connected:
    """Adds what only an Android phone itself can tell. A silent one stays usable if adb named it."""
    if device.identity or not device.usable or not device.url.startswith("adb://"):
        return device
    from device_agents.shell import open_shell_agent

    spec = DeviceSpec(device.url, device.url, options={"link_timeout": ASKING_S, "retry_for": 0})
    try:
        with closing(open_shell_agent(spec)) as agent:
            info, said = agent.probe(), agent.run(_NAMES_SCRIPT, ASKING_S).stdout
    except Problem as error:
        state = next((state for state in STATE_REMEDIES if state in error.message), "offline")
        return device if device.model else _android(device.url, None, state)
    names = [None if line.strip() in ("", "null") else line.strip() for line in said.splitlines()]
    return replace(
        device,
        model=info.model or device.model,
        product=next(filter(None, names[: len(_PRODUCT_NAMES)]), None),
        name=next(filter(None, names[len(_PRODUCT_NAMES) :]), None),
        identity=info.identity,
    )


def _android(url: str, model: str | None, state: str) -> Connected:
    usable = state == "device"
    return Connected(url, model, state, usable, "" if usable else STATE_REMEDIES.get(state, "Reconnect it."))


def _is_called(device: Connected, name: str) -> bool:
    serials = [url.partition("://")[2] for url in device.urls]
    return name in serials or short_name(name) in set(map(short_name, device.names)) - {""}


def short_name(name: str) -> str:
    """`Pixel 8`, `pixel_8` and `pixel8` are one name, and `Galaxy S24+` is not `Galaxy S24`."""
    return re.sub(r"[\W_]", "", name.replace("+", "plus")).casefold()
