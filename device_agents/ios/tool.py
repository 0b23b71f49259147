"""What the agent needs from a program that talks to iOS devices."""

from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from device_agents.ios.commands import Commands
from device_agents.ios.failures import REMEDIES


@dataclass(frozen=True)
class IosDevice:
    udid: str
    tool: str
    state: str  # "device" when usable, "shut down" for a simulator, or a key of REMEDIES
    name: str | None = None
    model: str | None = None
    product_type: str | None = None
    os: str | None = None
    simulated: bool = False

    @property
    def url(self) -> str:
        return f"ios://{self.udid}"

    @property
    def usable(self) -> bool:
        return self.state not in REMEDIES

    @property
    def remedy(self) -> str:
        return REMEDIES.get(self.state, "")


class Tool(Protocol):
    """Paths on the device are relative to the app's container. Methods raise `DeviceError`."""

    def __init__(self, device: IosDevice, commands: Commands) -> None: ...

    @staticmethod
    def list_devices(commands: Commands) -> list[IosDevice]: ...

    def prepare(self) -> None:
        """Makes the device ready to launch apps."""

    def release(self) -> None:
        """Undoes what `prepare` changed."""

    def installed_at(self, app: str) -> str | None:
        """Where the app with this bundle identifier is. Every installation gets a new place."""

    def install(self, folder: Path) -> None: ...

    def push(self, app: str, local: Path, remote: str) -> None: ...

    def pull(self, app: str, remote: str, local: Path, size: int = 0) -> bool:
        """False if there is no such file. `size` lengthens the time allowed."""

    def run(self, app: str, argument: str, timeout_s: float) -> None:
        """Ends any running instance, starts the app and waits for its end, or raises `TimeoutError`."""

    def last_memory_report(self, folder: Path) -> Path | None:
        """Copies the newest JetsamEvent report, which iOS writes when it kills for memory, into `folder`."""
