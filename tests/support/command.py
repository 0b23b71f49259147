"""The real command as a background process, for tests that signal it."""

import os
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

ROOT = Path(__file__).parents[2]
QUICK = ("--passes", "timing", "--launches", "2", "--iterations", "5", "--warmup", "1", "--threads", "1")
ANY_VERDICT = (0, 3)  # exit statuses: two pairs of launches can already show `slower`, at times by chance


@contextmanager
def started(*args, cwd, env=None, prefix=(), **options):
    command = [*prefix, sys.executable, "-m", "orchestrator", *map(str, args)]
    mark = os.urandom(8).hex()
    marks = {"PTEBENCH_TEST_MARK": mark, "ORCHESTRATE_RUNNER_ENV": "PTEBENCH_TEST_MARK,TEST_MARKER"}
    env = {**os.environ, "PYTHONPATH": str(ROOT), **marks, **(env or {})}
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **options}
    with subprocess.Popen(command, cwd=cwd, env=env, text=True, **streams) as process:
        process.mark = mark
        try:
            yield process
        finally:
            process.kill()


def wait_until(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "the awaited state never came"
        time.sleep(0.05)
    return value
