"""Sets apart the stacks that the profiler could not follow back to the start of their thread."""

from collections import Counter

from orchestrator.analysis.stacks.folding import Stack
from orchestrator.readings.stacks import has_callers

LOST = "[callers lost]"


def mark_lost(stacks: Counter[Stack]) -> Counter[Stack]:
    """Puts them under one frame of their thread, so that they do not pass for callers of their own."""
    return Counter(
        {
            (stack if has_callers(stack[1:]) else (stack[0], LOST, *stack[1:])): samples
            for stack, samples in stacks.items()
        }
    )


def lost_share(marked: Counter[Stack]) -> float:
    return sum(samples for stack, samples in marked.items() if stack[1:2] == (LOST,)) / marked.total()
