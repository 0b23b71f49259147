"""The samples that the stacks pass took."""

import re
from collections.abc import Iterator, Sequence

from device_agents.profilers.record import SAMPLES_FILE
from orchestrator.formats.stack_samples import Sample, read_samples
from orchestrator.runfolder import Launch

NOTE = "recorder"
LAYERS_NOTE = "sampled_layers"
_THREAD_START = re.compile(
    r"(_start|_start_main|__libc_start\w*|__libc_init|main|ptebench_run|"
    r"_*(GI_+)?clone3?|_*start_thread|thread_start|__pthread_start)\b"
)
_STRIPPED_LIBC = re.compile(r"\[(libc[.-]|ld-musl)")
_OUTERMOST = 3


def steady_samples(launch: Launch, tool: str) -> Iterator[Sample]:
    """Leaves out the samples of start-up, loading, the first inference and the warm-up."""
    steady, path = launch.result["steady"], launch.path / SAMPLES_FILE
    samples = read_samples(path, tool) if path.exists() else ()
    return (sample for sample in samples if steady["start_ns"] <= sample.time_ns <= steady["end_ns"])


def has_callers(names: Sequence[str]) -> bool:
    """Whether a stack, outermost frame first, reaches back to the start of its thread."""
    # A stripped C library has no name for a thread's start, but there it calls other code.
    callers = names[:-1][:2]
    return any(map(_THREAD_START.match, names[:_OUTERMOST])) or any(map(_STRIPPED_LIBC.match, callers))


def share_without_callers(launch: Launch, tool: str) -> float | None:
    """Of the steady samples. None if there are none."""
    whole = [
        has_callers([frame.symbol or frame.library for frame in sample.frames[: -_OUTERMOST - 1 : -1]])
        for sample in steady_samples(launch, tool)
    ]
    return whole.count(False) / len(whole) if whole else None
