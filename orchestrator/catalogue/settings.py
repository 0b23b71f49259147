"""How one model is measured. Flags and suites both end up here."""

from dataclasses import dataclass

PASSES = ("timing", "trace", "counters", "memory", "stacks")
DEFAULT_EXECUTORCH = "1.6.0"


@dataclass(frozen=True)
class Settings:
    """`None` leaves the choice to the time budget, the device or the pass."""

    passes: tuple[str, ...] = ("timing", "trace", "counters", "memory")
    threads: int | None = None
    cpus: str | None = None  # "big", "little" or a list such as "0,4-7"
    launches: int | None = None
    iterations: int | None = None
    warmup: int | None = None
    time_budget: float | None = None  # seconds for the timing pass, or for an A/B verdict
    timeout: float = 600.0  # seconds for one launch
    seed: int = 0
    load_mode: str = "read"  # or "mmap"
    executorch: str = DEFAULT_EXECUTORCH
    runner: str | None = None
    counters: tuple[str, ...] | None = None
    counter_source: str = "auto"  # or "perf_event", "simpleperf"
    profile_details: bool = False
    memory_events: int = 2_000_000  # the most events that the memory pass logs
    cooldown: float = 120.0  # longest wait for a hot device, in seconds
    stable_clocks: bool = False
    threshold: float = 0.02  # the smallest change that matters, as a fraction
    inputs: str | None = None
    atol: float | None = None
    rtol: float | None = None
    min_sqnr: float | None = None
