"""What a result says of its device and its runner."""

from typing import Annotated, Any, Literal, NotRequired, TypedDict


class Runner(TypedDict):
    sha256: str
    flavour: str
    arch: str
    executorch: str
    tracer: bool


class Core(TypedDict):
    index: int
    core: NotRequired[str | None]
    max_khz: NotRequired[int | None]
    capacity: NotRequired[int | None]


class _Reached(TypedDict):
    platform: Literal["linux", "android", "macos", "ios"]
    arch: str


class Device(_Reached, total=False):
    name: str
    url: str
    identity: Annotated[str, "The same for one physical device under any name or transport."]
    transport: str
    model: str | None
    soc: str | None
    os: str | None
    cpus: list[Core]
    memory_bytes: int | None
    available_memory_bytes: int | None
    page_size: int | None
    is_host: bool
    simulated: bool
    runs_together: Annotated[bool, "It can hold two runner processes at once."]
    extra: Annotated[dict[str, Any], "Whatever else the platform tells."]


Reading = Annotated[dict[str, Any], "What the device told, by the keys that docs/method.md lists."]

LaunchState = TypedDict(
    "LaunchState",
    {
        "pass": str,
        "index": int,
        "started": Annotated[float, "Unix time."],
        "seconds": float,
        "before": Reading,
        "after": Reading,
        "other_cpu_s": Annotated[float | None, "Processor time that was not the runner's, at least."],
        "threads": NotRequired[int | None],
        "cpus": NotRequired[Annotated[list[int] | None, "The cores that the system granted."]],
        "parked_cpus": NotRequired[
            Annotated[list[int] | None, "Those parked at both its start and its end."]
        ],
        "slept_s": NotRequired[Annotated[float | None, "For how long the device was suspended during it."]],
    },
)


class StateSummary(TypedDict):
    max_temperature_c: float | None
    max_thermal_status: float | None
    min_battery_percent: float | None
    other_load_cores: float | None
    cooldown_s: float


class DeviceState(StateSummary):
    """The device around each launch."""

    launches: list[LaunchState]
