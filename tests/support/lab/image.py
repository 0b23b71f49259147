"""The guest's boot files, built once and cached: Debian's programs, and `overlay/` on top of them."""

import fcntl
import hashlib
import shutil
import sys
import tempfile
from pathlib import Path

from tests.support.lab import packages
from tests.support.lab.process import CACHE, Unavailable, output_of, program

OVERLAY = Path(__file__).with_name("overlay")


def boot_files():
    """Returns the kernel and the initramfs."""
    folder = CACHE / "guest"
    folder.mkdir(parents=True, exist_ok=True)
    recipe = Path(packages.__file__)
    base = folder / f"base-{_digest([recipe])}"
    initrd = folder / f"initrd-{_digest([recipe, *sorted(OVERLAY.rglob('*'))])}"
    with (folder / "lock").open("w") as lock, tempfile.TemporaryDirectory(dir=folder) as scratch:
        fcntl.flock(lock, fcntl.LOCK_EX)
        work = Path(scratch)
        if not base.exists():
            packages.gather(work / "apt", work / "base")
            (work / "base").rename(base)
        if not initrd.exists():
            shutil.copytree(base / "root", work / "root", symlinks=True)
            shutil.copytree(OVERLAY, work / "root", dirs_exist_ok=True)
            _link_android_tools(work / "root")
            # Left uncompressed: the emulated processor would take seconds to unpack it.
            script = 'chmod -R a+rX . && find . | "$1" --quiet -o -H newc -R 0:0 > ../initrd'
            output_of("sh", "-c", script, "sh", program("cpio"), cwd=work / "root")
            (work / "initrd").rename(initrd)
    return base / "vmlinuz", initrd


def _link_android_tools(root):
    """Done here because each `ln` would cost the emulated processor a twentieth of a second."""
    (root / "bin").mkdir()
    for shell in ("bin/sh", "opt/android/bin/sh"):
        (root / shell).symlink_to("/usr/bin/mksh")
    for applet in (root / "opt/android/applets").read_text().split():
        (root / "opt/android/bin" / applet).symlink_to("/usr/bin/toybox")


def _digest(paths):
    content = b"".join(path.name.encode() + path.read_bytes() for path in paths if path.is_file())
    return hashlib.sha256(content).hexdigest()[:12]


if __name__ == "__main__":
    try:
        boot_files()
    except Unavailable as reason:
        print(f"The lab's guest cannot be built: {reason}", file=sys.stderr)
