"""One download over HTTP, whose errors never repeat the address."""

import http.client
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any
from urllib.error import HTTPError, URLError
from urllib.request import HTTPRedirectHandler, Request

from device_agents.errors import UsageError
from device_agents.host import https
from device_agents.ownership import remove
from orchestrator.version import VERSION

SILENCE_SECONDS = 60
ATTEMPTS = 3
_NOT_MODIFIED = 304


def download(
    url: str, shown: str, target: Path, known: str | None, announce: Callable[[], None], pinned: bool
) -> str | None:
    """Writes `target`, unless the server's ETag is `known`. Returns the ETag."""
    opener = https.opener(_Redirects(("https://", "http://") if pinned else ("https://",), shown))
    attempts_left = ATTEMPTS
    while True:
        attempts_left -= 1
        try:
            with opener.open(_request(url, known), timeout=SILENCE_SECONDS) as response:
                announce()
                return _save(response, target)
        except (OSError, ValueError, http.client.HTTPException) as error:
            remove(target, inside=target.parent)
            if isinstance(error, HTTPError) and error.code == _NOT_MODIFIED and known:
                return known
            if not (attempts_left and _may_pass(error)):
                remedy = "Check the address and the network; a signed address may have expired."
                raise UsageError(f"Cannot download {shown}: {_cause(error)}", remedy) from None


class _Redirects(HTTPRedirectHandler):
    def __init__(self, schemes: tuple[str, ...], shown: str) -> None:
        self._schemes = schemes
        self._shown = shown

    def redirect_request(self, *arguments: Any) -> Request | None:
        if not arguments[-1].lower().startswith(self._schemes):
            raise UsageError(
                f"{self._shown} redirects to an unencrypted address", "Pin the file with `sha256`."
            )
        return super().redirect_request(*arguments)


def _request(url: str, known: str | None) -> Request:
    request = https.request(url, f"ptebench/{VERSION}")
    if known:
        request.add_header("If-None-Match", known)
    return request


def _save(response: http.client.HTTPResponse, target: Path) -> str | None:
    with target.open("wb") as stream:
        shutil.copyfileobj(response, stream, 1 << 20)
    if response.length:
        raise http.client.IncompleteRead(b"", response.length)
    return response.headers.get("ETag")


def _may_pass(error: Exception) -> bool:
    if isinstance(error, HTTPError):
        return error.code >= 500
    return isinstance(error, ConnectionError | http.client.IncompleteRead)


def _cause(error: Exception) -> str:
    if isinstance(error, HTTPError):
        return f"the server answered {error.code} {http.client.responses.get(error.code, '')}".strip()
    if isinstance(error, http.client.IncompleteRead):
        return "the connection ended before the file did"
    if isinstance(error, URLError):
        return str(error.reason)
    return str(error) if isinstance(error, OSError) else f"the exchange failed ({type(error).__name__})"
