"""A loopback mirror of PyPI and conda-forge, with what a host that has no compiler fetches.

`python -m tests.support.mirror` fills its folder.
"""

import os
import re
import shutil
import tempfile
import threading
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import urlsplit

from filelock import FileLock

from device_agents.build import wheels
from device_agents.build.sdk import WHEEL_PLATFORMS
from device_agents.build.toolchain import channel
from device_agents.build.toolchain.pins import COMPILERS, SYSROOTS, ZIG
from device_agents.build.tools import host_arch, host_system
from device_agents.contract import Monitor
from orchestrator.catalogue.settings import DEFAULT_EXECUTORCH

ROOT = Path(__file__).parents[2]
COMPILER = COMPILERS[host_system(), host_arch()]
COMPILER_VARIABLES = ("CXX", "ORCHESTRATE_CXX_", "CMAKE_CXX_COMPILER_LAUNCHER")
BUILD_TOOL = re.compile(
    r"\+\+|gcc|clang|llvm|-linux-gnu-|^(cc|cpp|ld|lld|as|ar|nm|ranlib|strip|objcopy|objdump|readelf|make)\b"
)


def filled_folder():
    folder = Path(os.environ.get("PTEBENCH_CI_CACHE") or ROOT / ".cache").absolute() / "mirror"
    folder.mkdir(parents=True, exist_ok=True)

    def keep(place, pattern, download, *what):
        (folder / place).mkdir(parents=True, exist_ok=True)
        if not any((folder / place).glob(pattern)):
            with tempfile.TemporaryDirectory(dir=folder) as scratch:
                shutil.move(download(*what, Path(scratch), Monitor()), folder / place)

    with FileLock(folder / "lock"):
        keep("simple/ziglang", COMPILER.name, wheels.download, f"ziglang=={ZIG}", COMPILER.platform)
        for arch in {"aarch64", host_arch()}:
            sdk, platform = f"executorch=={DEFAULT_EXECUTORCH}", WHEEL_PLATFORMS["linux", arch]
            keep(
                "simple/executorch", f"*-{DEFAULT_EXECUTORCH}-*{platform}.whl", wheels.download, sdk, platform
            )
            for pin in SYSROOTS[arch]:
                keep("conda-forge/noarch", pin.name, channel.download, pin)
    return folder


@dataclass
class Mirror:
    folder: Path
    url: str = ""
    requests: list = field(default_factory=list)  # each one's address and its Authorization header

    def environment(self, cache, programs=()):
        """That of a host with no build tool on its PATH but `programs`, and no other source of packages."""
        path = cache.with_name(f"{cache.name}-path")
        path.mkdir()
        for program in Path("/usr/bin").iterdir():
            if program.name in programs or not BUILD_TOOL.search(program.name):
                (path / program.name).symlink_to(program)
        return {
            **{name: "" for name in os.environ if name.startswith(("PIP_", *COMPILER_VARIABLES))},
            "PATH": str(path),
            "ORCHESTRATE_CACHE": str(cache),
            "ORCHESTRATE_CONDA_FORGE": f"{self.url}/conda-forge",
            "PIP_INDEX_URL": f"{self.url}/simple",
            "PIP_CONFIG_FILE": os.devnull,
            "PIP_NO_CACHE_DIR": "1",
            "no_proxy": "127.0.0.1",
        }


@contextmanager
def serve(folder, tls=None):
    """It also answers as a proxy, for any server."""
    mirror = Mirror(folder)

    class Handler(SimpleHTTPRequestHandler):
        def do_GET(self):
            mirror.requests.append((self.path, self.headers["Authorization"]))
            self.path = urlsplit(self.path).path
            super().do_GET()

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=folder)) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        mirror.url = f"{'https' if tls else 'http'}://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield mirror
        finally:
            server.shutdown()


if __name__ == "__main__":
    filled_folder()
