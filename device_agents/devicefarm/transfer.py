"""Files to and from Device Farm's presigned URLs. A URL is a secret, so no message shows one."""

import http.client
import urllib.error
import urllib.request
from collections.abc import Callable, Iterator
from pathlib import Path

from device_agents.errors import DeviceError, TransportError
from device_agents.host import https

CONTENT_TYPE = "application/octet-stream"
ATTEMPTS = 5
STALL_SECONDS = 120.0
CHUNK_BYTES = 1 << 20
MAX_DOWNLOAD_BYTES = 2 << 30  # twice what the service keeps


def put(url: str, path: Path, progress: Callable[[int, int], None], sleep: Callable[[float], None]) -> None:
    size = path.stat().st_size

    def chunks() -> Iterator[bytes]:
        with path.open("rb") as stream:
            while chunk := stream.read(CHUNK_BYTES):
                yield chunk
                progress(stream.tell(), size)

    def attempt() -> None:
        headers = {"Content-Type": CONTENT_TYPE, "Content-Length": str(size)}
        request = urllib.request.Request(url, chunks(), headers, method="PUT")
        https.opener().open(request, timeout=STALL_SECONDS).close()

    _retry(attempt, f"upload {path.name} to", sleep)


def get(url: str, path: Path, sleep: Callable[[float], None]) -> None:
    def attempt() -> None:
        with https.opener().open(url, timeout=STALL_SECONDS) as response, path.open("wb") as stream:
            while chunk := response.read(CHUNK_BYTES):
                stream.write(chunk)
                if stream.tell() > MAX_DOWNLOAD_BYTES:
                    raise DeviceError(f"{path.name} from Device Farm is larger than any artifact can be")
            if response.length:
                raise http.client.IncompleteRead(b"", response.length)

    _retry(attempt, f"download {path.name} from", sleep)


def _retry(attempt: Callable[[], None], action: str, sleep: Callable[[float], None]) -> None:
    for number in range(1, ATTEMPTS + 1):
        try:
            return attempt()
        except (urllib.error.URLError, http.client.HTTPException, ConnectionError, TimeoutError) as error:
            refused = isinstance(error, urllib.error.HTTPError) and error.code < 500 and error.code != 429
            if refused or number == ATTEMPTS:
                cause = getattr(error, "reason", type(error).__name__)
                raise TransportError(
                    f"Could not {action} Device Farm: {cause}", "Check the network, then use --resume."
                ) from None
            sleep(0.25 * 2**number)
    return None
