"""What the orchestrator and a device agent say to each other."""

from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, Protocol

from device_agents.bundle import RunnerBundle
from device_agents.host.files import HostFile

Json = dict[str, Any]
Platform = Literal["linux", "android", "macos", "ios"]


@dataclass(frozen=True)
class DeviceSpec:
    """How to reach one device. `options` holds the other keys of its inventory entry."""

    name: str
    url: str
    tags: tuple[str, ...] = ()
    options: Mapping[str, Any] = field(default_factory=dict)

    @property
    def scheme(self) -> str:
        return self.url.partition("://")[0]


@dataclass(frozen=True)
class Cpu:
    index: int
    core: str | None = None  # such as "Cortex-A715"
    max_khz: int | None = None
    capacity: int | None = None


@dataclass(frozen=True)
class DeviceInfo:
    platform: Platform
    arch: str  # "aarch64", "x86_64", or what the device calls itself
    identity: str  # the same for one physical device under any name or transport
    transport: str
    model: str | None = None
    soc: str | None = None
    os: str | None = None
    cpus: tuple[Cpu, ...] = ()
    memory_bytes: int | None = None
    available_memory_bytes: int | None = None
    page_size: int | None = None
    is_host: bool = False  # shares its processors with the orchestrator
    simulated: bool = False
    runs_together: bool = True  # can hold two runner processes at once
    extra: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Job:
    """One launch of the runner, in a fresh folder on the device.

    The agent writes `job.json` there: `spec`, plus `id`, `files` (role to device path) and, in a
    batch that runs together, `shared_dir`. Afterwards it pulls the folder's files into `out_dir`.
    """

    id: str
    runner: RunnerBundle
    files: Mapping[str, HostFile]
    spec: Mapping[str, Any]
    timeout_s: float
    out_dir: Path
    program: str = "default"  # which of the bundle's programs
    prefix: tuple[str, ...] = ()  # a profiler's command line, which the runner's then follows
    prefix_is_parent: bool = False  # the profiler starts the runner itself, and ends with its status
    after: str = ""  # a shell script run in the job's folder before the pull
    salvaged: bool = False  # its folder is pulled even when it is cancelled


@dataclass(frozen=True)
class Batch:
    jobs: Sequence[Job]
    together: bool = False  # start all at once, where the default is one after another


@dataclass(frozen=True)
class Outcome:
    """How a launch ended. `ok` needs a result file with the job's id, and a clean exit."""

    status: Literal["ok", "error", "crashed", "out_of_memory", "timeout"]
    error: str | None = None
    remedy: str | None = None
    exit_status: int | None = None
    signal: str | None = None
    phase: str | None = None  # the last one that the runner entered
    system_log: str | None = None  # the relevant logcat or dmesg lines


@dataclass(frozen=True)
class Completed:
    status: int
    stdout: str
    stderr: str


class Shell(Protocol):
    """A POSIX shell on the device, for what the runner cannot do itself."""

    def run(self, script: str, timeout_s: float = 30.0) -> Completed: ...

    def change(self, name: str, apply: str, restore: str) -> Completed:
        """Run `apply` now, and `restore` when the device is released, also after a crash."""


class Monitor:
    """Hears what an agent is doing. This one ignores it."""

    def phase(self, text: str) -> None: ...

    def transfer(self, done_bytes: int, total_bytes: int) -> None: ...

    def check_cancelled(self) -> None:
        """Raises `Cancelled` once the user has interrupted the run."""

    def host_work(self) -> AbstractContextManager[object]:
        """Wraps work that loads the host, so that it stays clear of a measurement on the host."""
        return nullcontext()


class Agent(Protocol):
    """One device. Methods raise `DeviceError`; a launch that fails is an `Outcome`."""

    @property
    def shell(self) -> Shell | None: ...

    def probe(self) -> DeviceInfo: ...

    def acquire(self, owner: str) -> None:
        """Take the device's lease until `close`, or raise `DeviceBusy` at once."""

    def execute(self, batch: Batch) -> list[Outcome]: ...

    def cancel(self) -> None:
        """From any thread: stop the device's processes, and make `execute` raise `Cancelled`."""

    def close(self) -> None:
        """Restore settings, release the lease and disconnect. Never raises."""
