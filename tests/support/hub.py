"""A stand-in for the Hugging Face Hub on loopback, which answers as huggingface_hub's source expects.

Every repository holds the files of `folder`, except those with `gated` or `absent` in their names.
"""

import hashlib
import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit

FIRST, SECOND = "a" * 40, "b" * 40


class Hub(BaseHTTPRequestHandler):
    def do_HEAD(self):
        status, content, error = self._answer(unquote(urlsplit(self.path).path))
        headers = {"X-Repo-Commit": self.server.commit, "ETag": hashlib.sha256(content).hexdigest()}
        self.send_response(status)
        for key, value in {**headers, "Content-Length": len(content), "X-Error-Code": error}.items():
            self.send_header(key, str(value))
        self.end_headers()
        return content

    def _answer(self, address):
        name, _, rest = address.partition("/resolve/")
        folder = self.server.folder
        if "gated" in name:
            return int(name.partition("gated-")[2][:3]), b"", "GatedRepo"
        if "absent" in name:
            return 404, b"", "RepoNotFound"
        if name.startswith("/api/models/") and "/tree/" not in name:
            files = [
                {"rfilename": str(one.relative_to(folder))} for one in folder.rglob("*") if one.is_file()
            ]
            return 200, json.dumps({"id": name, "sha": self.server.commit, "siblings": files}).encode(), ""
        path = folder / rest.partition("/")[2]
        return (200, path.read_bytes(), "") if path.is_file() else (404, b"", "EntryNotFound")

    def do_GET(self):
        if "/resolve/" in self.path:
            self.server.downloads.append(self.path.partition("/resolve/")[2].partition("/")[2])
        self.wfile.write(self.do_HEAD())

    def log_message(self, *_):
        pass


@contextmanager
def stand_in_hub(folder, home):
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.folder, server.commit, server.downloads = folder, FIRST, []
        server.env = {
            "HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}",
            "HF_HOME": str(home),
            "HF_HUB_CACHE": str(home / "models"),
            "HF_TOKEN": "",
            "HF_HUB_OFFLINE": "0",
            "NO_PROXY": "127.0.0.1",
        }
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()
