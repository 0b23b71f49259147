"""Refuses a bundle that a device could not start, before anything is pushed."""

from device_agents.build.tools import normal_arch
from device_agents.bundle import RunnerBundle
from device_agents.contract import DeviceInfo
from device_agents.errors import BuildError

SYSTEMS_OF_FLAVOUR = {
    "portable": ("Linux", "Android"),
    "android-ndk": ("Android",),
    "ios": ("iOS",),
    "ios-simulator": ("the iOS simulator",),
}
SYSTEM_NAMES = {"linux": "Linux", "android": "Android", "macos": "macOS", "ios": "iOS"}


def check_fit(bundle: RunnerBundle, info: DeviceInfo) -> None:
    system = "the iOS simulator" if info.platform == "ios" and info.simulated else SYSTEM_NAMES[info.platform]
    if system not in _systems(bundle):
        raise BuildError(
            f"The {bundle.flavour} runner {bundle.root} is for {' or '.join(_systems(bundle))}, not {system}",
            "Leave --runner out, or build one for the device with `orchestrate runner build --target`.",
        )
    if bundle.arch != normal_arch(info.arch):
        raise BuildError(
            f"The runner {bundle.root} is for {bundle.arch}, and the device is {info.arch}",
            "Leave --runner out, or build one for the device with `orchestrate runner build --arch`.",
        )
    if bundle.alignment and info.page_size and bundle.alignment < info.page_size:
        raise BuildError(
            f"The runner {bundle.root} is aligned to {bundle.alignment // 1024} KB, and cannot load on this "
            f"device's {info.page_size // 1024} KB pages",
            f"Link every library in it with -Wl,-z,max-page-size={info.page_size} (NDK r28 does by default), "
            "and build the runner again.",
        )


def _systems(bundle: RunnerBundle) -> tuple[str, ...]:
    if bundle.flavour == "host":
        return ("macOS",) if bundle.alignment is None else ("Linux",)  # only ELF files give an alignment
    return SYSTEMS_OF_FLAVOUR.get(bundle.flavour, ("another system",))
