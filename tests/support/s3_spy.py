"""A loopback proxy in front of the test's S3 server, which records requests and can spoil them."""

import http.client
import threading
from contextlib import closing, contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def relay(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if self.command == "PUT":
            self.server.puts.append(self.path)
            body = self.server.spoil(self.path, body)
        headers = {name: value for name, value in self.headers.items() if name != "Expect"}
        with closing(http.client.HTTPConnection(self.server.target)) as upstream:
            upstream.request(self.command, self.path, body, headers)
            response = upstream.getresponse()
            content = response.read()
        self.send_response_only(response.status)
        for name, value in response.getheaders():
            if name.lower() not in ("content-length", "transfer-encoding"):
                self.send_header(name, value)
        self.send_header("Content-Length", len(content))
        self.end_headers()
        self.wfile.write(content)

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = relay


@contextmanager
def spy_on(endpoint):
    """The proxy has `url`, the list `puts`, and `spoil(path, body) -> body`, which a test may replace."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as proxy:
        proxy.url = f"http://127.0.0.1:{proxy.server_port}"
        proxy.target, proxy.puts = urlsplit(endpoint).netloc, []
        proxy.spoil = lambda _path, body: body
        threading.Thread(target=proxy.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield proxy
        finally:
            proxy.shutdown()
