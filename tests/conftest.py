import os
import shutil
import signal
import socket
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
pytest_plugins = [
    f"tests.support.{path.stem}" for path in sorted((ROOT / "tests/support").glob("*_fixtures.py"))
]

# A background job starts with SIGINT ignored, which the commands that tests interrupt would inherit.
signal.signal(signal.SIGINT, signal.default_int_handler)
# So does SIGHUP under nohup. A handler is not inherited, and still lets the tests outlive their terminal.
if signal.getsignal(signal.SIGHUP) == signal.SIG_IGN:
    signal.signal(signal.SIGHUP, lambda *_: None)
os.environ.setdefault("ORCHESTRATE_CACHE", str(ROOT / ".cache/ptebench"))
os.environ.update(AWS_EC2_METADATA_DISABLED="true", ADB_MDNS="0", ADB_EMU="0", ADB_USB="0")


@pytest.fixture(scope="session", autouse=True)
def own_surroundings(tmp_path_factory):
    """Keeps the tests away from the user's adb server, ssh agent, inventory and device leases."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("ORCHESTRATE_LEASES", str(tmp_path_factory.mktemp("leases")))
        patch.setenv("XDG_CONFIG_HOME", str(tmp_path_factory.mktemp("config")))
        patch.setenv("XDG_STATE_HOME", str(tmp_path_factory.mktemp("state")))
        patch.setenv("ANDROID_ADB_SERVER_PORT", str(port))
        for name in (
            "ADB_SERVER_SOCKET",
            "ANDROID_ADB_SERVER_ADDRESS",
            "SSH_AUTH_SOCK",
            "ORCHESTRATE_DEVICES",
        ):
            patch.delenv(name, raising=False)
        yield
        if shutil.which("adb"):
            subprocess.run(["adb", "-P", str(port), "kill-server"], capture_output=True, timeout=30)


@pytest.fixture
def orchestrate(tmp_path):
    """Runs the real command in the test's own folder, and checks its exit status."""

    def run(*args, status=0, env=None, cwd=tmp_path):
        done = subprocess.run(
            [sys.executable, "-m", "orchestrator", *map(str, args)],
            cwd=cwd,
            env={**os.environ, "PYTHONPATH": str(ROOT), **(env or {})},
            capture_output=True,
            text=True,
        )
        assert "Traceback" not in done.stderr, done.stderr
        allowed = status if isinstance(status, tuple) else (status,)
        assert done.returncode in allowed, f"{done.stdout}\n{done.stderr}"
        return done

    return run


@pytest.fixture
def samples():
    """Recorded output of real tools, kept beside the checkout."""
    folder = ROOT.parent / "shared/samples"
    if not folder.is_dir():
        pytest.skip("the recorded samples are not beside this checkout")
    return folder
