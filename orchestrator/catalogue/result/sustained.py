"""What the sustained pass adds to a result."""

from typing import Annotated, Literal, TypedDict

Cause = Literal["heat", "clock_cap", "other_load", "unknown"]


class Window(TypedDict):
    """A reading that the device does not give is null."""

    start_s: float
    end_s: float
    throughput: Annotated[float, "Inferences or tokens a second."]
    latency_ms: Annotated[float, "The mean."]
    missed_share: Annotated[float | None, "Of its frames, with --rate."]
    temperature_c: Annotated[float | None, "The hottest sensor."]
    thermal_status: int | None
    clock_mhz: Annotated[float | None, "The fastest core's."]
    clock_limit_mhz: float | None
    other_load_cores: float | None


class Paced(TypedDict):
    """With --rate. A frame is missed if it is dropped, or finished after the next one is due."""

    frames_per_s: float
    frames: int
    missed_share: float
    latency_ms: Annotated[float, "The median, with the cores asleep between frames."]
    latency_p99_ms: float


class Sustained(TypedDict):
    per: Annotated[Literal["inference", "token"], "What the rates count."]
    duration_s: Annotated[float, "As far as it came."]
    complete: bool
    best_per_s: float
    settled_per_s: Annotated[float, "The last window's throughput."]
    stability: Annotated[float | None, "The last throughput over the best."]
    slowed_after_s: Annotated[float | None, "Null if it did not slow."]
    full_speed_s: Annotated[float | None, "The same, or the duration if it did not slow."]
    cause: Cause | None
    evidence: Annotated[str | None, "For the cause, in words."]
    paced: Paced | None
    sampler_cores: Annotated[float | None, "The share of a core that reading the sensors took."]
    windows: list[Window]
