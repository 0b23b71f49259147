"""Every HTTPS client trusts what the system trusts, also in a Python that has no roots of its own."""

import ssl
import subprocess

import pytest
import truststore

from device_agents.build.toolchain import channel
from device_agents.build.toolchain.pins import Pin
from device_agents.contract import Monitor
from device_agents.devicefarm import transfer
from device_agents.errors import Problem
from orchestrator.storage import web
from tests.support.mirror import serve

CLIENTS = {
    "model": lambda url, out: web.download(f"{url}/noarch/file", "it", out, None, lambda: None, False),
    "Device Farm": lambda url, out: transfer.get(f"{url}/noarch/file", out, lambda _: None),
    "toolchain": lambda _, out: channel.download(Pin("file", 5, ""), out.parent, Monitor()),
}


@pytest.mark.parametrize("client", CLIENTS)
def test_the_systems_roots_decide(client, tmp_path, monkeypatch):
    pem = tmp_path / "server.pem"
    command = ["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes"]
    command += ["-subj", "/CN=test", "-addext", "subjectAltName=IP:127.0.0.1", "-keyout", pem, "-out", pem]
    subprocess.run(command, check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(pem)
    (tmp_path / "noarch").mkdir()
    (tmp_path / "noarch/file").write_text("whole")

    with serve(tmp_path, tls) as server:
        monkeypatch.setenv(channel.MIRROR_VARIABLE, server.url)
        with pytest.raises(Problem, match="certificate verify failed"):
            CLIENTS[client](server.url, tmp_path / "file")
        # Stands for a keychain, which Python's own context never reads.
        monkeypatch.setattr(truststore, "SSLContext", lambda _: ssl.create_default_context(cafile=pem))
        CLIENTS[client](server.url, tmp_path / "file")
    assert (tmp_path / "file").read_text() == "whole"
