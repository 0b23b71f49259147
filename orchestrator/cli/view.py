"""Serve a run's report on this machine, with one click from each trace to Perfetto."""

import argparse
import contextlib
import os
import sys
from urllib.parse import quote

from device_agents.errors import UsageError
from orchestrator.catalogue.text import printable
from orchestrator.pipeline.documents import current_document
from orchestrator.publish.fetch import RUN_HELP, open_run
from orchestrator.report.html import render
from orchestrator.report.traces import OPENER, opener_link, traces_of


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("run", metavar="RUN", help=RUN_HELP)
    parser.add_argument("--port", type=int, default=0, help="the port on 127.0.0.1 (default: a free one)")
    parser.add_argument("--no-browser", action="store_true", help="only print the address")


def run(args: argparse.Namespace) -> int:
    import webbrowser

    from orchestrator.report.server import RunServer

    folder = open_run(args.run)
    document = current_document(folder)
    report = render(folder, document)
    try:
        server = RunServer(folder, args.port, report)
    except (OSError, OverflowError) as error:
        raise UsageError(f"Cannot listen on port {args.port}: {error}", "Choose another --port.") from error
    with server, contextlib.suppress(KeyboardInterrupt):
        print(f"Report: {server.url}/")
        for trace in traces_of(document):
            link = opener_link(f"{server.url}/{OPENER}", quote(trace.name), trace.title)
            print(f"{printable(trace.title)}\n  {link}")
        print("Press Ctrl-C to stop.", flush=True)
        if not args.no_browser and _has_desktop():
            webbrowser.open(server.url)
        server.serve_forever()
    return 0


def _has_desktop() -> bool:
    """Without one, `webbrowser` would start a text browser and wait for it."""
    return sys.platform != "linux" or any(map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY", "BROWSER")))
