"""Which meters a device may have, the best first."""

from device_agents.contract import Platform, Shell
from device_agents.meters import apple, battery, ina3221, pmic, power_rails, rapl
from device_agents.meters.meter import Meter, Recorder, Unusable

_BY_PLATFORM: dict[Platform, tuple[Meter, ...]] = {
    "android": (power_rails.METER, battery.METER),
    "linux": (ina3221.METER, rapl.METER, pmic.METER),
    "macos": (apple.METER,),
    "ios": (apple.METER,),
}
METERS = {meter.name: meter for meters in _BY_PLATFORM.values() for meter in meters}


def find_meters(shell: Shell | None, platform: Platform) -> tuple[list[str], Recorder]:
    """The first recorder that the device has, and the meters whose readings it may hold."""
    meters = _BY_PLATFORM[platform]
    for meter in meters:
        if recorder := meter.find(shell):
            return [one.name for one in meters if one.find is meter.find], recorder
    raise Unusable(
        "The device has no power meter: no RAPL, INA3221 or Raspberry Pi 5 PMIC",
        "Virtual machines and most containers have none. Measure on the hardware itself.",
    )
