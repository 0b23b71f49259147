"""Finds the stacks that the profiler could not follow back to the start of their thread."""

import re
from collections import Counter

from orchestrator.analysis.stacks.folding import Stack

LOST = "[callers lost]"
_THREAD_START = re.compile(
    r"(_start|_start_main|__libc_start\w*|__libc_init|main|ptebench_run|"
    r"_*(GI_+)?clone3?|_*start_thread|thread_start|__pthread_start)\b"
)
_STRIPPED_LIBC = re.compile(r"\[(libc[.-]|ld-musl)")
_OUTERMOST = 3


def mark_lost(stacks: Counter[Stack]) -> Counter[Stack]:
    """Puts them under one frame of their thread, so that they do not pass for callers of their own."""
    return Counter(
        {
            (stack if _is_whole(stack[1:]) else (stack[0], LOST, *stack[1:])): samples
            for stack, samples in stacks.items()
        }
    )


def lost_share(marked: Counter[Stack]) -> float:
    return sum(samples for stack, samples in marked.items() if stack[1:2] == (LOST,)) / marked.total()


def _is_whole(frames: Stack) -> bool:
    # A stripped C library has no name for a thread's start, but there it calls other code.
    callers = frames[:-1][:2]
    return any(map(_THREAD_START.match, frames[:_OUTERMOST])) or any(map(_STRIPPED_LIBC.match, callers))
