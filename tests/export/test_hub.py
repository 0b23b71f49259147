"""Exports of a name on the Hub, against a stand-in that answers as huggingface_hub's source expects."""

import hashlib
import json
import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

FIRST, SECOND = "a" * 40, "b" * 40
GATED = """
import json, pathlib
from transformers.utils import cached_file
from orchestrator.export.worker.causes import describe_failure, step
for name in ("lab/gated-401", "lab/gated-403"):
    try:
        with step(pathlib.Path(), "loading the model"):
            cached_file(name, "config.json")
    except Exception as error:
        print(json.dumps(describe_failure(error)))
"""


class Hub(BaseHTTPRequestHandler):
    def do_HEAD(self):
        name, _, file = self.path.partition("/resolve/")
        path = self.server.folder / file.rpartition("/")[2]
        content = path.read_bytes() if file and path.is_file() else b""
        headers = {"X-Repo-Commit": self.server.commit, "ETag": hashlib.sha256(content).hexdigest()}
        if "gated" in name:
            status, content, headers = int(name[-3:]), b"", {"X-Error-Code": "GatedRepo"}
        elif not (status := 200 * bool(content)):
            status, headers["X-Error-Code"] = 404, "EntryNotFound"
        self.send_response(status)
        for key, value in {**headers, "Content-Length": len(content)}.items():
            self.send_header(key, str(value))
        self.end_headers()
        return content

    def do_GET(self):
        self.wfile.write(self.do_HEAD())

    def log_message(self, *_):
        pass


@pytest.fixture
def hub(tmp_path):
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.folder, server.commit = tmp_path, FIRST
        server.env = {
            "HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}",
            "HF_HOME": str(tmp_path / "hub"),
            "HF_HUB_CACHE": str(tmp_path / "hub/models"),
            "HF_TOKEN": "",
            "HF_HUB_OFFLINE": "0",
            "NO_PROXY": "127.0.0.1",
            "ORCHESTRATE_CACHE": str(tmp_path / "cache"),
        }
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


def test_an_export_follows_the_hub_while_it_answers(hub, zoo, orchestrate):
    hub.folder = zoo("hub_folders").with_name("image")
    words = ("export", "hf:lab/image", "--backend=portable", "-o", "image.pte", "--json")
    assert json.loads(orchestrate(*words, "--no-etrecord", env=hub.env).stdout)["revision"] == FIRST

    def look(**more):
        return orchestrate("hf:lab/image", "--backend=portable", "--dry-run", env=hub.env | more).stderr

    assert look().endswith("from the cache (--force exports it again)\n")
    hub.commit = SECOND
    assert f"needs a new export: the model is now at revision {SECOND[:12]}" in look()
    assert "from the cache" in look(HF_HUB_OFFLINE="1")
    hub.shutdown()
    hub.server_close()
    assert "from the cache (--force exports it again); the Hub did not say" in look()


def test_a_gated_model_gets_a_word_on_its_licence(hub, tmp_path, pytestconfig):
    env = {**os.environ, **hub.env, "PYTHONPATH": str(pytestconfig.rootpath)}
    printed = subprocess.check_output([sys.executable, "-c", GATED], cwd=tmp_path, env=env, text=True)
    anonymous, refused = (json.loads(line) for line in printed.splitlines() if line.startswith("{"))
    assert "not logged in" in anonymous["error"] and "has no access" in refused["error"]
    for failure, name in ((anonymous, "gated-401"), (refused, "gated-403")):
        assert f"Accept its licence at {hub.env['HF_ENDPOINT']}/lab/{name}" in failure["remedy"]
        assert "hf auth login" in failure["remedy"]
