import datetime
import hashlib
import ipaddress
import json
import ssl
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from device_agents.errors import UsageError
from orchestrator.demo import DEMO_MODEL
from orchestrator.storage.downloads import Download

MODEL = DEMO_MODEL.read_bytes()
SHA256 = hashlib.sha256(MODEL).hexdigest()
SECRET = "s3cr3t-signature"


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        content = self.server.content
        etag = f'"{hashlib.sha256(content).hexdigest()}"'
        status = {"/gone.pte": 403, "/moved.pte": 302}.get(self.path.partition("?")[0], 200)
        status = 304 if self.headers["If-None-Match"] == etag else status
        self.server.statuses.append(status)
        self.send_response(status)
        self.send_header("ETag", etag)
        self.send_header("Location", f"http://127.0.0.1:{self.server.server_port}/model.pte")
        self.send_header("Content-Length", str(len(content) if status == 200 else 0))
        self.end_headers()
        if status == 200:
            self.wfile.write(content[:100] if self.path.startswith("/cut") else content)

    def log_message(self, *_):
        pass


def write_certificate(path):
    key, name = ec.generate_private_key(ec.SECP256R1()), x509.Name.from_rfc4514_string("CN=test")
    now, day = datetime.datetime.now(datetime.UTC), datetime.timedelta(days=1)
    address = x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))])
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
    certificate = builder.add_extension(address, critical=False).sign(key, hashes.SHA256())
    pem = serialization.Encoding.PEM
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    path.write_bytes(private + certificate.public_bytes(pem))


@pytest.fixture
def server(tmp_path, monkeypatch):
    write_certificate(tmp_path / "server.pem")
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(tmp_path / "server.pem")
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "server.pem"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as https:
        https.socket = context.wrap_socket(https.socket, server_side=True)
        https.content, https.statuses, https.url = MODEL, [], f"https://127.0.0.1:{https.server_port}"
        threading.Thread(target=https.serve_forever, args=(0.01,), daemon=True).start()
        yield https
        https.shutdown()


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("ORCHESTRATE_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


def fetch(url, sha256=None):
    return Download.parse(url, "the model", sha256).fetch(lambda _: None).read_bytes()


def test_a_pinned_file_is_fetched_once_and_a_damaged_copy_again(server, cache):
    assert fetch(f"{server.url}/my model.pte", SHA256) == fetch(f"{server.url}/my model.pte", SHA256) == MODEL
    assert server.statuses == [200]
    next(cache.rglob("*.pte")).write_bytes(b"damaged")
    assert fetch(f"{server.url}/my model.pte", SHA256) == MODEL


def test_an_unpinned_file_follows_its_server(server, cache):
    assert fetch(f"{server.url}/model.pte") == fetch(f"{server.url}/model.pte") == MODEL
    server.content = b"newer"
    assert fetch(f"{server.url}/model.pte") == b"newer"
    assert server.statuses == [200, 304, 200]


def test_runs_can_share_a_cache(server, cache):
    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(fetch, [f"{server.url}/model.pte"] * 8)) == {MODEL}


@pytest.mark.parametrize(
    ("name", "sha256", "message"),
    [
        ("model.pte", "0" * 64, f"has the SHA-256 {SHA256}"),
        ("cut.pte", None, "ended before the file did"),
        ("gone.pte", None, "403 Forbidden"),
        ("moved.pte", None, "redirects to an unencrypted address"),
    ],
)
def test_a_bad_download_leaves_nothing(server, cache, name, sha256, message):
    with pytest.raises(UsageError, match=message):
        fetch(f"{server.url}/{name}", sha256)
    assert not list((cache / "ptebench-store/downloads").iterdir())


def test_an_untrusted_server_and_plain_http_are_refused(server, cache, monkeypatch):
    monkeypatch.delenv("SSL_CERT_FILE")
    with pytest.raises(UsageError, match="CERTIFICATE_VERIFY_FAILED"):
        fetch(f"{server.url}/model.pte")
    with pytest.raises(UsageError, match="not encrypted"):
        fetch(f"http://127.0.0.1:{server.server_port}/model.pte")


def test_a_signed_address_reaches_no_file_and_no_message(server, orchestrate, suite_file, tmp_path):
    suite_file(f"models: ['{server.url}/a/model.pte?sig={SECRET}', '{server.url}/${{TOKEN}}/model.pte']")
    flags = ("--passes", "timing", "--launches", 1, "--iterations", 3, "--json")
    runs = [orchestrate(*flags, "--out", "run", env={"TOKEN": SECRET})]
    assert len({result["id"] for result in json.loads(runs[0].stdout)["results"]}) == 2
    runs.append(orchestrate("--dry-run", "--json", env={"TOKEN": SECRET}))
    for mistake in ("{}/gone.pte?sig={}", "[{}/model.pte?sig={}", "{}:port/model.pte?sig={}"):
        runs.append(orchestrate(suite_file(f"models: {mistake.format(server.url, SECRET)}"), status=2))
    assert not any(SECRET in done.stdout + done.stderr for done in runs)
    files = [path for path in (tmp_path / "run").rglob("*") if path.is_file()]
    assert files and not any(SECRET.encode() in path.read_bytes() for path in files)


def test_a_model_in_s3(s3, orchestrate, suite_file):
    s3.client().put_object(Bucket=s3.bucket, Key="suite models/net.pte", Body=MODEL)
    flags = ("--passes", "timing", "--launches", 1, "--iterations", 3, "--json")
    suite = suite_file(f"models: s3://{s3.bucket}/suite models/net.pte")
    [result] = json.loads(orchestrate(suite, *flags, env=s3.env).stdout)["results"]
    assert (result["model"], result["hashes"]["model"]) == ("net", SHA256)
    assert "Downloading" not in orchestrate(suite, *flags, env=s3.env).stderr
