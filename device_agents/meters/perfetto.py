"""Records Android's `android.power` source around a launch. The trace holds the rails and the battery."""

from shlex import quote

from device_agents.contract import Shell
from device_agents.meters.meter import Recorder, Unusable
from device_agents.profilers.trial import is_installed

TRACE, BATTERY_STATE, COMPLAINT = "power.pftrace", "battery.txt", "perfetto.txt"
REMEDY = "It takes Android 10 or later. Try `adb shell setprop persist.traced.enable 1`."

# SELinux keeps perfetto out of the job's folder, even as redirected output, but allows it pipes.
_ON_DEVICE = "/data/misc/perfetto-traces/ptebench-power.pftrace"
_PID = "/data/local/tmp/ptebench-perfetto.pid"  # it leaves the launch's process group


def _config(*counters: str) -> str:
    """The duration ends a recording that nobody is left to stop."""
    asked = " ".join(f"battery_counters: BATTERY_COUNTER_{name}" for name in counters)
    source = f'name: "android.power" android_power_config {{ battery_poll_ms: 100 {asked}'
    source += " collect_power_rails: true }"
    return quote(
        f"buffers {{ size_kb: 16384 }} duration_ms: 3600000 data_sources {{ config {{ {source} }} }}"
    )


_STOP = f"""if [ -s {_PID} ] && read -r pid <{_PID} && grep -qs ptebench-power /proc/$pid/cmdline; then
  kill -TERM $pid
  tries=100
  while [ $((tries -= 1)) -gt 0 ] && grep -qs ptebench-power /proc/$pid/cmdline; do sleep 0.1; done
fi"""
_REMOVE = f"rm -f {_PID} {_ON_DEVICE}"
# Perfetto gained the voltage late in 2023 and --background-wait late in 2021, and refuses what it lacks.
_AROUND = f"""start() {{
  said=$(echo "$1" | perfetto -c - --txt -o {_ON_DEVICE} $2 2>&1)
  status=$?
  echo "$said" >{COMPLAINT}
  [ $status = 0 ] && grep -E '^[0-9]+$' {COMPLAINT} >{_PID}
}}
{_STOP}
{_REMOVE}
dumpsys battery | cat >{BATTERY_STATE}
start {_config("CURRENT", "VOLTAGE")} --background-wait || start {_config("CURRENT")} --background-wait ||
  {{ start {_config("CURRENT")} --background && sleep 1; }}
"$@"
{_STOP}
dumpsys battery | cat >>{BATTERY_STATE}
cat {_ON_DEVICE} >{TRACE}
{_REMOVE}
"""


def find(shell: Shell | None) -> Recorder:
    if shell is None or not is_installed(shell, "perfetto"):
        raise Unusable("The phone has no perfetto to read its power with", REMEDY)
    shell.change("perfetto", ":", f"{_STOP}\n{_REMOVE}")
    return Recorder(prefix=("sh", "-c", _AROUND, "perfetto-power"))
