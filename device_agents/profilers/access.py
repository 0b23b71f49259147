"""Android's switch for perf events."""

from device_agents.contract import DeviceInfo, Shell

_PROPERTY = "security.perf_harden"
# Android's init lowers the kernel's level a moment after the property has changed.
_ALLOW = f"""setprop {_PROPERTY} 0 || exit
for attempt in 1 2 3 4 5 6 7 8 9 10; do
  read -r level </proc/sys/kernel/perf_event_paranoid && [ "$level" -le 1 ] && break
  sleep 0.1
done"""


def allow_perf_events(shell: Shell | None, info: DeviceInfo) -> None:
    """Lasts until the device is released. simpleperf would flip the switch itself, and leave it so."""
    if shell is None or info.platform != "android":
        return
    if shell.run(f"getprop {_PROPERTY}").stdout.strip() == "1":
        shell.change("perf_harden", _ALLOW, f"setprop {_PROPERTY} 1")
