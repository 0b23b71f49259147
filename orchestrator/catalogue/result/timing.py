"""What the timing pass adds to a result."""

from typing import Annotated, NotRequired, TypedDict

from orchestrator.catalogue.result.common import Interval, OverLaunches


class Load(OverLaunches):
    program: NotRequired[Annotated[float, "Reading or mapping the files."]]
    method: NotRequired[Annotated[float, "Initialising the method and its delegates."]]


class Latency(TypedDict):
    """Steady-state latency, from the timing pass alone."""

    median: Annotated[float | None, "The median of the launches' medians."]
    ci95: Interval | None
    p90: float | None
    p99: float | None
    min: float | None
    mean: float | None
    max: NotRequired[float]
    per_launch: NotRequired[list[float]]
    launches: NotRequired[int]
    samples: NotRequired[int]


class TimingPeak(TypedDict):
    """Peak RSS of the timing launches."""

    median: int
    per_launch: list[int]


class Speech(TypedDict):
    audio_seconds: float
    real_time_factor: Annotated[OverLaunches, "Time over audio_seconds. A decoder's is for all its tokens."]


class ColdStart(OverLaunches):
    """From starting the process, with none of its files in the page cache, to the first output or token.

    The four parts are those of the middle launch, and add up to the median.
    """

    starting: NotRequired[Annotated[float, "The process, its libraries and its threads."]]
    reading: NotRequired[Annotated[float, "A mapped model is read in the next two parts instead."]]
    preparing: NotRequired[Annotated[float, "Planned memory, the methods and their delegates."]]
    first_inference: NotRequired[Annotated[float, "For a language model, the whole prompt."]]
    bytes_read: NotRequired[Annotated[int | None, "From storage: the model and the runner."]]
