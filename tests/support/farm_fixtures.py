import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.support.farm.service import Farm, Refusal


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        from tests.support.farm.model_check import MODEL, violations

        farm = self.server.farm
        request = json.loads(self._body())
        name = self.headers["X-Amz-Target"].removeprefix(MODEL.metadata["targetPrefix"] + ".")
        operation = MODEL.operation_model(name)
        if farm.throttle:
            farm.throttle -= 1
            return self._json(400, {"__type": "ThrottlingException", "message": "Rate exceeded"})
        if name == farm.forbidden:
            return self._json(400, {"__type": "AccessDeniedException", "message": "Not authorized"})
        farm.calls.append((name, request))
        try:
            if "/us-west-2/devicefarm/" not in self.headers["Authorization"]:
                raise Refusal("InvalidSignatureException", "wrong region")
            if wrong := violations(request, operation.input_shape):
                raise Refusal("ArgumentException", "; ".join(wrong))
            answer = getattr(farm, name)(request)
        except Refusal as refusal:
            farm.faults.append(f"{name}: {refusal}")
            return self._json(400, {"__type": refusal.args[0], "message": refusal.args[1]})
        farm.faults += violations(answer, operation.output_shape)
        if name == farm.lose_answer_to:
            farm.lose_answer_to = None
            return self._json(503, {})
        return self._json(200, answer)

    def do_PUT(self):
        content = self._body()
        if self._breaks():
            return self._send(503, b"")
        self.server.farm.files[self.path].write_bytes(content)
        return self._send(200, b"")

    def do_GET(self):
        content = self.server.farm.files[self.path].read_bytes()
        self._send(200, content[: len(content) // 2] if self._breaks() else content, len(content))

    def _breaks(self):
        farm = self.server.farm
        farm.broken_transfers -= 1
        return farm.broken_transfers >= 0 and farm.broken_transfers % 2 == 1

    def _body(self):
        return self.rfile.read(int(self.headers["Content-Length"]))

    def _json(self, status, document):
        self._send(status, json.dumps(document).encode())

    def _send(self, status, content, length=None):
        self.send_response(status)
        self.send_header("Content-Length", str(len(content) if length is None else length))
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *_):
        pass


@pytest.fixture
def farm(tmp_path_factory, monkeypatch):
    """The Device Farm stand-in, which boto3 reaches in this process and its children."""
    farm = Farm(tmp_path_factory.mktemp("farm"))
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.farm = farm
        farm.url = f"http://127.0.0.1:{server.server_port}"
        monkeypatch.setenv("AWS_ENDPOINT_URL_DEVICE_FARM", farm.url)
        monkeypatch.setenv("AWS_ACCESS_KEY_ID", "dummy")
        monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "dummy-secret")
        monkeypatch.setenv("ORCHESTRATE_DEVICEFARM_PROJECT", "models")
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield farm
        for run in farm.runs.values():
            run["stop"] = True
        for thread in farm.threads:
            thread.join()
        server.shutdown()
    assert not farm.faults
