"""Chromium, kept off the network, and a stand-in for Perfetto's side of the hand-over."""

import shutil
from contextlib import contextmanager
from urllib.parse import urlsplit

PERFETTO = "https://ui.perfetto.dev/"
# Like the real UI, it is deaf while it starts, listens only to its opener, and needs a buffer and a title.
PERFETTO_STAND_IN = """<!doctype html><title>Perfetto stand-in</title><script>
window.received = [];
setTimeout(() => addEventListener("message", (event) => {
  if (event.source !== window.opener) return;
  if (event.data === "PING") return event.source.postMessage("PONG", "*");
  const { buffer, title } = event.data.perfetto;
  if (!(buffer instanceof ArrayBuffer) || !title) return;
  received.push({ title, text: new TextDecoder().decode(buffer) });
}), 300);
</script>"""


def chromium_path():
    return shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")


@contextmanager
def start_chromium():
    from playwright.sync_api import sync_playwright

    flags = [
        "--disable-background-networking",
        "--no-proxy-server",
        "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    ]
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium_path(), args=flags)
        try:
            yield browser
        finally:
            browser.close()


@contextmanager
def open_page(browser, **options):
    """A page that fails on leaving if a script raised, or if it asked for anything beyond this machine."""
    complaints = []

    def answer(route):
        if route.request.url == PERFETTO:
            route.fulfill(content_type="text/html", body=PERFETTO_STAND_IN)
        else:
            complaints.append(f"asked for {route.request.url}")
            route.abort()

    def is_remote(url):
        return urlsplit(url).scheme != "file" and urlsplit(url).hostname != "127.0.0.1"

    with browser.new_context(**options) as context:
        context.route(is_remote, answer)
        page = context.new_page()
        page.on("pageerror", lambda error: complaints.append(error.stack or str(error)))
        page.on(
            "console", lambda said: "Content Security Policy" in said.text and complaints.append(said.text)
        )
        try:
            yield page
        finally:
            assert not complaints, complaints


def handed_to_perfetto(page, button):
    """Clicks, and returns what the stand-in received."""
    with page.expect_popup() as opened:
        button.click()
    opened.value.wait_for_function("window.received?.length > 0")
    return opened.value.evaluate("received")
