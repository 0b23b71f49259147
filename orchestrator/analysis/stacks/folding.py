"""Counts equal call stacks."""

from collections import Counter
from collections.abc import Iterable
from functools import lru_cache

from orchestrator.analysis.stacks.demangle import demangle
from orchestrator.catalogue.text import printable
from orchestrator.formats.stack_samples import Frame, Sample

Stack = tuple[str, ...]  # the outermost frame first
MAIN_THREAD, OTHER_THREADS = "calling thread", "pool threads"


def fold(samples: Iterable[Sample], main_thread: int) -> Counter[Stack]:
    stacks: Counter[Stack] = Counter()
    alike = Counter((sample.thread == main_thread, tuple(sample.frames)) for sample in samples)
    for (on_main_thread, frames), count in alike.items():
        stack = [MAIN_THREAD if on_main_thread else OTHER_THREADS]
        for frame in reversed(frames):
            name = _name(frame)
            # A run of nameless frames in one library says no more than one of them.
            if frame.symbol or name != stack[-1]:
                stack.append(name)
        stacks[tuple(stack)] += count
    return stacks


def folded_text(stacks: Counter[Stack]) -> str:
    """The format of FlameGraph, speedscope and inferno."""
    return "".join(f"{';'.join(stack)} {count}\n" for stack, count in sorted(stacks.items()))


@lru_cache(maxsize=65536)
def _name(frame: Frame) -> str:
    return printable(demangle(frame.symbol) if frame.symbol else frame.library).replace(";", ":")
