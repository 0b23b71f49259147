"""The keys of a device's inventory entry, and the checks that need no device."""

import math
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

from device_agents.contract import DeviceSpec, Json
from device_agents.errors import UsageError

URL_FORMS = "local, adb://SERIAL, adb://HOST:PORT, ssh://USER@HOST:PORT, ios://UDID or devicefarm://POOL"
SIZE = r"^\s*(\d+(?:\.\d+)?)\s*([KkMmGgTt][Ii]?)?[Bb]?\s*$"


def _text(description: str) -> Json:
    return {"type": "string", "minLength": 1, "description": description}


def _choice(description: str, *choices: str) -> Json:
    return {"type": "string", "enum": list(choices), "description": description}


def _seconds(description: str, default: float, minimum: float) -> Json:
    return {"type": "number", "minimum": minimum, "default": default, "description": description}


def _size(description: str, default: str) -> Json:
    kind = {"type": ["string", "integer"], "pattern": SIZE, "minimum": 0}
    return {**kind, "default": default, "description": description}


_FARM_ATTRIBUTES = (
    "ARN PLATFORM OS_VERSION MODEL AVAILABILITY FORM_FACTOR MANUFACTURER "
    "INSTANCE_ARN INSTANCE_LABELS FLEET_TYPE"
)
_FARM_OPERATORS = (
    "EQUALS LESS_THAN LESS_THAN_OR_EQUALS GREATER_THAN GREATER_THAN_OR_EQUALS IN NOT_IN CONTAINS"
)
_FARM_FILTER = {
    "type": "object",
    "required": ["attribute", "operator", "values"],
    "additionalProperties": False,
    "properties": {
        "attribute": _choice("What is compared.", *_FARM_ATTRIBUTES.split()),
        "operator": _choice("How it is compared.", *_FARM_OPERATORS.split()),
        "values": {"type": "array", "minItems": 1, "items": {"type": "string"}},
    },
}

DEVICE_OPTIONS: dict[str, Json] = {
    "identity": _text("Replaces the probed identity. Entries that share one never run at the same time."),
    "host": _text("The lab host that the device is attached to: the label of its GitHub Actions runner."),
    "workdir": _text("The folder on the device in which `ptebench-device` is kept."),
    "cache_limit": _size("The most that cached models and runners take on the device.", "8GiB"),
    "pull_limit": _size("The most that one launch may bring back.", "2GiB"),
    "link_timeout": _seconds("Seconds of silence after which a connection counts as broken.", 20, 0.5),
    "retry_for": _seconds("Seconds for which a broken connection is tried again.", 30, 0),
    "lease": _seconds("Seconds after which a silent holder loses the device.", 30, 2),
    "identity_file": _text("ssh: the private key."),
    "known_hosts": _text("ssh: the file of trusted host keys."),
    "ssh_config": _text("ssh: the file to read in place of ~/.ssh/config."),
    "adb": _choice("adb: the client. `auto` prefers the program.", "auto", "program", "adb-shell"),
    "adb_key": _text("adb-shell: the private key, in place of ~/.android/adbkey."),
    "app": _text("ios: a runner bundle for this device, in place of --runner."),
    "preinstalled": {"type": "boolean", "description": "ios: the app is on the device already."},
    "team_id": _text("ios: the Apple team that signs the app."),
    "bundle_id": _text("ios: the app's bundle identifier."),
    "tool": _choice("ios: the program that talks to the device.", "devicectl", "simctl", "pymobiledevice3"),
    "project": _text("devicefarm: the project's name or ARN."),
    "pool": _text("devicefarm: the device pool's name or ARN."),
    "filters": {
        "type": "array",
        "items": _FARM_FILTER,
        "description": "devicefarm: device filters, in place of a pool.",
    },
    "max_devices": {"type": "integer", "minimum": 1, "description": "devicefarm: how many devices to use."},
    "platform": _choice("devicefarm: the devices' platform.", "android", "ios"),
    "execution_role": _text("devicefarm: the ARN of the test host's IAM role."),
}
HOST_PATH_OPTIONS = ("identity_file", "known_hosts", "ssh_config", "adb_key", "app")

_LINK_OPTIONS = ("identity", "cache_limit", "pull_limit", "link_timeout", "retry_for")
_SHELL_OPTIONS = (*_LINK_OPTIONS, "workdir", "lease")
_OPTIONS_OF_SCHEME = {
    "local": _SHELL_OPTIONS,
    "ssh": (*_SHELL_OPTIONS, "identity_file", "known_hosts", "ssh_config"),
    "adb": (*_SHELL_OPTIONS, "adb", "adb_key"),
    "ios": (*_LINK_OPTIONS, "app", "preinstalled", "team_id", "bundle_id", "tool"),
    "devicefarm": ("project", "pool", "filters", "max_devices", "platform", "execution_role"),
}
_PYTHON_TYPES = {
    "string": (str,),
    "integer": (int,),
    "number": (int, float),
    "array": (list, tuple),
    "boolean": (bool,),
}


@dataclass(frozen=True)
class SshAddress:
    host: str
    user: str | None
    port: int | None

    @classmethod
    def parse(cls, text: str) -> "SshAddress":
        """Reads `[ssh://][USER@]HOST[:PORT]`, or raises ValueError."""
        address = text.removeprefix("ssh://").removesuffix("/")
        parts = urlsplit(f"//{address}")
        if parts.password is not None:
            raise ValueError("it holds a password; use a key")
        if not parts.hostname or parts.netloc != address or parts.port == 0:
            raise ValueError("expected ssh://USER@HOST:PORT")
        # urlsplit lowers the host's case, which an alias in ~/.ssh/config must keep.
        host = parts.netloc.rpartition("@")[2].removeprefix("[")[: len(parts.hostname)]
        if not re.fullmatch(r"\w[\w.:%-]*|:[\w.:%]+", host):
            raise ValueError(f"{host!r} is no host name")
        user = unquote(parts.username or "")
        if not user.isprintable():
            raise ValueError(f"{user!r} is no user name")
        return cls(host, user or None, parts.port)


def adb_endpoint(serial: str) -> tuple[str, int] | None:
    """The host and port that a serial names, if it names any."""
    found = re.fullmatch(r"\[?(.+?)\]?:(\d+)", serial)
    return (found[1], int(found[2])) if found else None


def option(spec: DeviceSpec, key: str) -> Any:
    return spec.options.get(key, DEVICE_OPTIONS[key].get("default"))


def size_option(spec: DeviceSpec, key: str) -> int:
    found = re.match(SIZE, str(option(spec, key)))
    assert found, "check_spec refuses other sizes"
    unit = (found[2] or "").lower()
    base = 1024 if unit.endswith("i") else 1000
    return int(float(found[1]) * base ** " kmgt".index(unit[:1] or " "))


def path_option(spec: DeviceSpec, key: str) -> Path | None:
    return Path(spec.options[key]).expanduser() if key in spec.options else None


def check_spec(spec: DeviceSpec) -> None:
    _check_url(spec)
    allowed = (*_OPTIONS_OF_SCHEME[spec.scheme], "host")
    for key, value in spec.options.items():
        if key not in allowed:
            import difflib

            close = difflib.get_close_matches(str(key), allowed, n=1)
            remedy = f"Did you mean `{close[0]}`?" if close else f"Its options are {', '.join(allowed)}."
            raise UsageError(f"Device {spec.name!r} ({spec.scheme}) has no option {key!r}", remedy)
        if expected := _unmet(DEVICE_OPTIONS[key], value):
            raise UsageError(f"Device {spec.name!r}: `{key}` is {value!r}", f"Give {expected}.")


def _check_url(spec: DeviceSpec) -> None:
    address = spec.url.partition("://")[2]
    try:
        if spec.scheme not in _OPTIONS_OF_SCHEME or (spec.scheme == "local") != (spec.url == "local"):
            raise ValueError("its kind is unknown")
        if spec.scheme in ("ssh", "adb", "ios") and not (address and address.isprintable()):
            raise ValueError("it names no device")
        if spec.scheme == "ssh":
            SshAddress.parse(address)
        if spec.scheme == "adb" and (endpoint := adb_endpoint(address)) and not 0 < endpoint[1] < 65536:
            raise ValueError("the port is out of range")
    except ValueError as error:
        shown = re.sub(r"(://[^:@]*):.*@", r"\1:***@", spec.url)
        raise UsageError(f"{shown!r} is not a device URL: {error}", f"Use {URL_FORMS}.") from None


def _unmet(schema: Json, value: object) -> str | None:
    """What the schema asks for, if the value is something else."""
    if "enum" in schema:
        return None if value in schema["enum"] else f"one of {', '.join(schema['enum'])}"
    if "pattern" in schema:
        return None if re.match(schema["pattern"], str(value)) else "a size such as 500MB or 4GiB"
    if type(value) not in _PYTHON_TYPES[schema["type"]]:
        return f"a value of type {schema['type']}"
    if isinstance(value, str) and (not value or re.search(r"[\x00-\x1f]", value)):
        return "one line of text"
    if isinstance(value, int | float) and not schema.get("minimum", 0) <= value < math.inf:
        return f"at least {schema['minimum']}"
    return None
