"""What the memory pass adds to a result."""

from typing import Annotated, Literal, NotRequired, TypedDict


class Peaks(TypedDict):
    peak_heap_bytes: int | None
    peak_rss_bytes: int | None
    peak_anonymous_bytes: int | None
    peak_mapped_bytes: int | None


class Arena(TypedDict):
    memory_id: int
    bytes: int
    lower_bound_bytes: Annotated[int, "The most bytes that are live at one step."]
    waste_bytes: int
    tensors: int


class Block(TypedDict):
    name: str
    bytes: int
    category: str
    phase: str | None
    owner: str | None


class Breakdown(TypedDict):
    time_ms: NotRequired[Annotated[float, "When it was reached, since loading began."]]
    phase: str | None
    owner: str | None
    categories: Annotated[dict[str, int], "Bytes by category."]
    blocks: Annotated[list[Block], "The largest live blocks."]


class ExplainedPeak(Breakdown):
    bytes: int


class ResidentPeak(ExplainedPeak):
    baseline_bytes: int
    growth_bytes: int
    unexplained_bytes: int
    explained_fraction: float


class _Always(TypedDict):
    planned_bytes: Annotated[int | None, "The arenas of the program's memory plan."]
    peak_heap_bytes: int | None
    peak_rss_bytes: Annotated[int | None, "Without the memory pass, see timing_peak_rss_bytes."]


class Memory(_Always, total=False):
    load_mode: str
    arenas: list[Arena]
    peak_anonymous_bytes: int | None
    peak_mapped_bytes: int | None
    baseline_rss_bytes: Annotated[int | None, "The process before it loads the model."]
    load: Peaks
    inference: Peaks
    steady: Annotated[Peaks, "After the first inference."]
    heap_exact: Annotated[bool, "Allocations were watched, not sampled."]
    events: int
    dropped_events: int
    heap_growth_per_inference_bytes: int | None
    heap_peak: ExplainedPeak | None
    rss_peak: ResidentPeak | None


PeakName = Literal["peak_heap_bytes", "peak_rss_bytes", "peak_anonymous_bytes", "peak_mapped_bytes"]
