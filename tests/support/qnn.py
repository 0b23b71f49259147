"""ExecuTorch 1.6 and Qualcomm's libraries, unpacked where a command finds them ahead of the installed ones.

That ExecuTorch asks for a torch which comes with several GB of CUDA, and works with the tests' own.
`python -m tests.support.qnn` fills the folder.
"""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from filelock import FileLock

from device_agents.build.tools import host_arch, host_system

ROOT = Path(__file__).parents[2]
WHEELS = ("executorch==1.6.0", "onnxruntime-qnn==2.7.0")
HAS_SIMULATOR = (host_system(), host_arch()) == ("linux", "x86_64")


def filled_folder():
    folder = Path(os.environ.get("PTEBENCH_CI_CACHE") or ROOT / ".cache").absolute() / "qnn"
    unpacked = folder / "+".join(WHEELS).replace("==", "-")
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / "lock"), tempfile.TemporaryDirectory(dir=folder) as scratch:
        if not unpacked.exists():
            options = ("-qq", "--disable-pip-version-check", "--no-deps", "--no-compile")
            target = Path(scratch, "packages")
            subprocess.run(
                [sys.executable, "-m", "pip", "install", *options, "--target", target, *WHEELS], check=True
            )
            shutil.move(target, unpacked)
    return unpacked


def environment():
    """That of a user who has installed the `qnn` extra."""
    return {"PYTHONPATH": os.pathsep.join([str(ROOT), str(filled_folder())]), "QNN_SDK_ROOT": ""}


if __name__ == "__main__" and HAS_SIMULATOR:
    filled_folder()
