"""Downloads from conda-forge, or from the mirror of it that the user has set."""

import http.client
import os
from pathlib import Path
from urllib.error import HTTPError
from urllib.parse import urlsplit

from device_agents.build.toolchain.pins import Pin
from device_agents.contract import Monitor
from device_agents.errors import BuildError
from device_agents.host import https

MIRROR_VARIABLE = "ORCHESTRATE_CONDA_FORGE"
PUBLIC_SERVER = "https://conda.anaconda.org"
SILENCE_SECONDS = 60
ATTEMPTS = 3
CHUNK_BYTES = 1 << 18


def public_address(pin: Pin) -> str:
    return f"{PUBLIC_SERVER}/conda-forge/noarch/{pin.name}"


def channel() -> str:
    if mirror := os.environ.get(MIRROR_VARIABLE):
        return mirror.rstrip("/")
    server = os.environ.get("CONDA_CHANNEL_ALIAS") or _server_in_condarc() or PUBLIC_SERVER
    return f"{server.rstrip('/')}/conda-forge"


def download(pin: Pin, folder: Path, monitor: Monitor) -> Path:
    """A failure names the server alone, since the rest of a mirror's address may hold a token."""
    address, server = f"{channel()}/noarch/{pin.name}", "the mirror"
    for attempts_left in reversed(range(ATTEMPTS)):
        try:
            server = urlsplit(address).hostname or server
            _save(address, folder / pin.name, pin.size, monitor)
            break
        except (OSError, ValueError, http.client.HTTPException) as error:
            may_pass = isinstance(error, ConnectionError | http.client.IncompleteRead) or (
                isinstance(error, HTTPError) and error.code >= 500
            )
            if not (may_pass and attempts_left):
                raise BuildError(f"Cannot download {pin.name} from {server}: {_cause(error)}") from None
    return folder / pin.name


def _save(address: str, target: Path, size: int, monitor: Monitor) -> None:
    request = https.request(address, "ptebench")
    with https.opener().open(request, timeout=SILENCE_SECONDS) as response, target.open("wb") as stream:
        while stream.tell() <= size and (chunk := response.read(CHUNK_BYTES)):
            stream.write(chunk)
            monitor.check_cancelled()
            monitor.transfer(stream.tell(), size)
        if stream.tell() < size and getattr(response, "length", None):
            raise http.client.IncompleteRead(b"", response.length)


def _cause(error: Exception) -> str:
    if isinstance(error, HTTPError):
        return f"it answered {error.code} {error.reason}"
    if isinstance(error, http.client.IncompleteRead):
        return "the connection ended before the file did"
    if isinstance(error, OSError):
        return str(getattr(error, "reason", error))
    return f"its address or its answer is not valid ({type(error).__name__})"


def _server_in_condarc() -> str | None:
    import yaml

    path = Path(os.environ.get("CONDARC") or "~/.condarc").expanduser()
    if not path.is_file():
        return None
    try:
        settings = yaml.safe_load(path.read_bytes()) or {}
        server = (settings.get("custom_channels") or {}).get("conda-forge") or settings.get("channel_alias")
        return os.path.expandvars(server) if server else None
    except (OSError, yaml.YAMLError, AttributeError, TypeError):
        raise BuildError(f"Cannot read conda's settings in {path}") from None
