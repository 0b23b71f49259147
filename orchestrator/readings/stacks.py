"""The samples that the stacks pass took."""

from collections.abc import Iterator

from device_agents.profilers.record import SAMPLES_FILE
from orchestrator.formats.stack_samples import Sample, read_samples
from orchestrator.runfolder import Launch

NOTE = "recorder"


def steady_samples(launch: Launch, tool: str) -> Iterator[Sample]:
    """Leaves out the samples of start-up, loading, the first inference and the warm-up."""
    steady, path = launch.result["steady"], launch.path / SAMPLES_FILE
    samples = read_samples(path, tool) if path.exists() else ()
    return (sample for sample in samples if steady["start_ns"] <= sample.time_ns <= steady["end_ns"])
