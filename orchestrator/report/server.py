"""Serves one run's files to a browser on this machine, and to nobody else."""

import contextlib
import io
import shutil
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import BinaryIO
from urllib.parse import unquote

from orchestrator.report.traces import OPENER, opener_page
from orchestrator.runfolder import REPORT, RunFolder
from orchestrator.runfolder.files import content_type, run_files

LOOPBACK = "127.0.0.1"


class RunServer(ThreadingHTTPServer):
    def __init__(self, run: RunFolder, port: int, report: str) -> None:
        self.files = run_files(run)
        self.pages = {REPORT: report, OPENER: opener_page()}
        super().__init__((LOOPBACK, port), _Handler)

    @property
    def url(self) -> str:
        return f"http://{LOOPBACK}:{self.server_port}"


class _Handler(BaseHTTPRequestHandler):
    server: RunServer

    def do_GET(self) -> None:
        name = unquote(self.path.partition("?")[0]).removeprefix("/") or REPORT
        # A web site whose name was pointed at 127.0.0.1 still sends its own name as the host.
        if self.headers.get("Host", "").partition(":")[0] not in (LOOPBACK, "localhost"):
            self.send_error(HTTPStatus.FORBIDDEN)
        elif name in self.server.pages:
            self._send(name, io.BytesIO(self.server.pages[name].encode()))
        elif name in self.server.files and self.server.files[name].is_file():
            with self.server.files[name].open("rb") as stream:
                self._send(name, stream)
        else:
            self.send_error(HTTPStatus.NOT_FOUND)

    def _send(self, name: str, stream: BinaryIO) -> None:
        self.send_response(HTTPStatus.OK)
        self.send_header("Content-Type", content_type(name))
        self.send_header("Content-Length", str(stream.seek(0, io.SEEK_END)))
        self.send_header("X-Content-Type-Options", "nosniff")
        self.send_header("Cache-Control", "no-store")
        stream.seek(0)
        with contextlib.suppress(ConnectionError):
            self.end_headers()
            shutil.copyfileobj(stream, self.wfile)

    def log_message(self, format: str, *args: object) -> None:
        pass
