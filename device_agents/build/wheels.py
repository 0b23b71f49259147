"""Downloads a wheel through pip, so that its index, proxy and certificate settings apply."""

import shutil
import sys
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path

from device_agents.build.tools import run_tool
from device_agents.contract import Monitor
from device_agents.errors import BuildError

# What ptebench takes from a wheel is the same for every Python, and not every Python has a wheel.
WELL_SERVED_PYTHON = "3.12"


def pip_command() -> list[str]:
    if find_spec("pip"):
        return [sys.executable, "-m", "pip"]
    if program := shutil.which("pip3") or shutil.which("pip"):
        return [program]
    raise BuildError("pip is needed to fetch ExecuTorch's SDK", "Install it with `python -m ensurepip`.")


def command_to_bring(requirement: str, platform: str) -> str:
    return f"pip download {requirement} --no-deps --platform {platform} --python-version {WELL_SERVED_PYTHON}"


def download(
    requirement: str, platform: str, folder: Path, monitor: Monitor, size: int | None = None
) -> Path:
    """Raises a `BuildError` that has no remedy: the caller knows what else would serve."""
    command = [*pip_command(), "download", requirement, "--dest", str(folder), "--quiet"]
    command += ["--no-deps", "--only-binary=:all:", "--platform", platform]
    command += ["--no-input", "--disable-pip-version-check"]
    failure = f"pip could not fetch {requirement.replace('==', ' ')} for {platform}"
    arriving = folder / "arriving"
    arriving.mkdir()

    def show_progress() -> None:
        monitor.check_cancelled()
        # pip before 24.1 reports progress only to a terminal, so watch its file grow.
        with suppress(OSError):
            if size and (done := sum(path.stat().st_size for path in arriving.glob("*/*.whl"))):
                monitor.transfer(min(done, size), size)

    def run(*more: str) -> None:
        run_tool([*command, *more], failure, "", {"TMPDIR": str(arriving)}, show_progress)

    try:
        run()
    except BuildError:
        run("--python-version", WELL_SERVED_PYTHON, "--retries", "0")
    if size:
        monitor.transfer(size, size)
    return next(folder.glob("*.whl"))
