"""Names the samples inside XNNPACK by the operator and layer that was running at their time."""

from array import array
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

from device_agents.contract import Json
from orchestrator.analysis.trace.tally import type_of
from orchestrator.formats.stack_samples import Frame, Sample
from orchestrator.readings.stacks import steady_samples
from orchestrator.runfolder import Launch

_PREFIX = "XNNPACK: "
_MARKS_FILE = "operator_marks.bin"
_NUMBER_BITS = 20
_NUMBERS = (1 << _NUMBER_BITS) - 1
_ENTRY = "xnn_invoke_runtime"
_SAMPLES_SEARCHED = 2000


def named_samples(launch: Launch, tool: str, layers: Json) -> Iterator[Sample]:
    """`layers` has each operator's origin, by instruction and name."""
    samples, told = steady_samples(launch, tool), launch.result["steady"].get("marks")
    if not told or not (library := _library(launch, tool)):
        return samples
    marks = array("Q", (launch.path / _MARKS_FILE).read_bytes())
    names = [None, *(_name(call, name, layers) for call in told["calls"] for name in call["names"])]

    def named(sample: Sample) -> Sample:
        place = bisect_right(marks, (sample.time_ns - told["origin_ns"]) << _NUMBER_BITS | _NUMBERS)
        name = names[marks[place - 1] & _NUMBERS] if 0 < place < len(marks) else None
        return _under(Frame(name, library), sample) if name else sample

    return map(named, samples)


def _library(launch: Launch, tool: str) -> str | None:
    """XNNPACK's file. The runner has an entry of the same name, which calls that one."""
    entries = (
        next((frame.file for frame in sample.frames if frame.symbol == _ENTRY), None)
        for sample in islice(steady_samples(launch, tool), _SAMPLES_SEARCHED)
    )
    return next((file for file, _ in Counter(filter(None, entries)).most_common(1)), None)


def _name(call: Json, operator: str, layers: Json) -> str:
    module = layers.get(str(call["instruction"]), {}).get(operator, {}).get("module")
    return _PREFIX + (f"{type_of(operator)} in {module}" if module else operator)


def _under(operator: Frame, sample: Sample) -> Sample:
    """XNNPACK's code without a symbol is the operator's own. A thread that only waits stays as it is."""
    frames = sample.frames
    inside = [index for index, frame in enumerate(frames) if frame.file == operator.file]
    if not inside:
        return sample
    callers = next((index for index in inside if frames[index].symbol == _ENTRY), inside[-1] + 1)
    callees = [] if frames[0] == Frame(None, operator.file) else frames[:callers]
    return replace(sample, frames=[*callees, operator, *frames[callers:]])
