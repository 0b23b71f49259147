"""The time to a first result on the lab's phone with the fetched toolchain, against Debian's cross compiler.

Each run starts with an empty cache, on the host and on the phone. Downloads come from a loopback mirror;
their time, and that of unpacking them, is counted.
"""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from common import ORCHESTRATE, median_ratio, report, timed

from tests.support.lab.shared import use_guest
from tests.support.mirror import filled_folder, serve

ROUNDS = 3
CROSS_COMPILER = "aarch64-linux-gnu-g++"
BRIEFEST = ("--passes=timing", "--launches=1", "--iterations=1", "--warmup=0")


def first_result(mirror, guest, programs):
    guest.phone.run("rm -rf /data/local/tmp/*/cache")
    with tempfile.TemporaryDirectory() as folder:
        env = {**os.environ, **mirror.environment(Path(folder, "cache"), programs), **guest.env}
        command = [*ORCHESTRATE, "--device=phone", *BRIEFEST]
        seconds, _ = timed(command, cwd=folder, env=env, stderr=subprocess.DEVNULL)
        is_fetched = Path(folder, "cache/ptebench-store/toolchain").exists()
    assert is_fetched != (CROSS_COMPILER in programs)
    print(f"{'fetched toolchain' if is_fetched else CROSS_COMPILER}: {seconds:.1f} s", flush=True)
    return seconds


def main():
    if not shutil.which(CROSS_COMPILER):
        sys.exit(f"{CROSS_COMPILER} is needed as the baseline: run `ci/setup lab`.")
    with (
        tempfile.TemporaryDirectory() as lab,
        use_guest(Path(lab)) as guest,
        serve(filled_folder()) as mirror,
    ):
        ratio = median_ratio(
            lambda: first_result(mirror, guest, []),
            lambda: first_result(mirror, guest, [CROSS_COMPILER]),
            ROUNDS,
        )
    return 0 if report("first result on the phone without a compiler", ratio, at_most=2) else 1


if __name__ == "__main__":
    sys.exit(main())
