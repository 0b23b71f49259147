import http.client
import shutil
import signal
import socket
from contextlib import closing
from urllib.parse import urlsplit

import pytest

from tests.support.browser import handed_to_perfetto
from tests.support.command import started


@pytest.fixture(scope="module")
def served(measured_run, tmp_path_factory):
    """The lines that `view` prints for a run whose folder also holds the user's own files."""
    home = tmp_path_factory.mktemp("view")
    run = shutil.copytree(measured_run[0].path, home / "run")
    for private in (home / "private.txt", run / "private.txt"):
        private.write_text("private")
    (run / "cases/link.txt").symlink_to(home / "private.txt")
    with started("view", run, "--no-browser", cwd=home) as process:
        lines = []
        for line in process.stdout:
            lines.append(line.strip().removeprefix("Report: "))
            if "Ctrl-C" in line:
                break
        assert lines, process.stderr.read()
        yield lines
        process.send_signal(signal.SIGTERM)
        assert process.wait(30) == 0


def status(url, path, **headers):
    with closing(http.client.HTTPConnection(urlsplit(url).netloc)) as connection:
        connection.request("GET", path, headers=headers)
        return connection.getresponse().status


@pytest.mark.parametrize(("artifact", "kind"), [("trace", "trace"), ("memory_plan", "memory plan")])
def test_one_click_hands_a_trace_to_perfetto(page, served, measured_run, artifact, kind):
    run, document = measured_run
    page.goto(served[0])
    received = handed_to_perfetto(page, page.get_by_role("button", name=f"Open {kind} in Perfetto"))
    content = (run.path / document["results"][0]["artifacts"][artifact]).read_text()
    assert received == [{"title": f"demo on local: {kind}", "text": content}]


def test_a_printed_link_opens_its_trace(page, served):
    page.goto(served[2])
    [received] = handed_to_perfetto(page, page.get_by_role("button", name="Open in Perfetto"))
    assert received["title"] == served[1]
    assert "traceEvents" in received["text"]


def test_only_the_runs_own_files_are_served(served):
    assert urlsplit(served[0]).hostname == "127.0.0.1"
    assert status(served[0], "/result.json") == 200
    for path in (
        "/private.txt",
        "/../private.txt",
        "/cases/%2e%2e/private.txt",
        "/cases/link.txt",
        "/cases/",
    ):
        assert status(served[0], path) == 404
    assert status(served[0], "/result.json", Host="site.example") == 403


def test_a_port_in_use_is_bad_usage(orchestrate, measured_run):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        done = orchestrate("view", measured_run[0].path, "--port", taken.getsockname()[1], status=2)
    assert "Choose another --port" in done.stderr
