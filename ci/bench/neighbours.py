"""Other work for a benchmark to run beside."""

import os
import subprocess
import sys
from contextlib import ExitStack, contextmanager

LOADS = ("idle", "bursty", "busy")
BUSY_ON_EACH_CORE = 3
# Each ends when its parent does.
BURSTY = """
import random, select, sys, time
random.seed(sys.argv[1])
source, target = bytearray(b"x" * (16 << 20)), bytearray(16 << 20)
while not select.select([sys.stdin], [], [], random.uniform(0.02, 0.4))[0]:
    end = time.monotonic() + random.uniform(0.02, 0.4)
    while time.monotonic() < end:
        target[:] = source
"""
BUSY = """
import os, select, sys
os.sched_setaffinity(0, [int(sys.argv[1])])
while not select.select([sys.stdin], [], [], 0)[0]:
    sum(range(100_000))
"""


@contextmanager
def neighbours(load, seed):
    """`bursty` is two processes that copy memory for half of the time, and `busy` three on each core."""
    programs = {
        "idle": [],
        "bursty": [(BURSTY, f"{seed}.{index}") for index in range(2)],
        "busy": [(BUSY, str(core)) for core in os.sched_getaffinity(0)] * BUSY_ON_EACH_CORE,
    }
    with ExitStack() as stack:
        for program in programs[load]:
            # The scheduler may share a core among sessions first, which would count all these as one.
            options = {"stdin": subprocess.PIPE, "start_new_session": load == "busy"}
            stack.enter_context(subprocess.Popen([sys.executable, "-c", *program], **options))
        yield
