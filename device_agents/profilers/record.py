"""Sampling call stacks, with `simpleperf record` on Android and `perf record` on Linux."""

from dataclasses import dataclass

from device_agents.contract import DeviceInfo

RECORDING_FILE = "perf.data"
SAMPLES_FILE = "samples.txt"
CLOCK_EVENT = "cpu-clock"

_FREQUENCY_HZ = 999  # not a round number, which could keep step with periodic work
_LOWEST_FREQUENCY_HZ = 99
_STACK_BYTES, _DEEP_STACK_BYTES = 8192, 32768


@dataclass(frozen=True)
class Recorder:
    """Samples carry the monotonic clock's time, which is also the runner's."""

    program: str
    cycles_event: str
    options: tuple[str, ...]
    dump_script: str  # writes the samples as text on the device, where the programs' symbols are
    # perf 6 remembers where a shell between it and the runner had its C library. In every second launch it
    # then looks there for the runner's unwinding tables, and loses the callers of memcpy and the like.
    must_be_parent: bool = False

    def prefix(self, event: str) -> tuple[str, ...]:
        return (self.program, "record", "-o", RECORDING_FILE, "-e", f"{event}:u", *self.options)


def recorder_for(info: DeviceInfo, threads: int, deep: bool = False) -> Recorder:
    """`deep` copies more of each stack, half as often. It changes nothing where stacks are not copied so."""
    if info.platform == "android":
        dump = f"simpleperf report-sample --show-callchain -i {RECORDING_FILE} -o {SAMPLES_FILE}"
        options = ("-f", str(_FREQUENCY_HZ), "-g", "--clockid", "monotonic")
        return Recorder("simpleperf", "cpu-cycles", options, dump)

    if info.arch == "aarch64":
        unwinding, frequency = "fp", _FREQUENCY_HZ
    else:
        # Without frame pointers each sample copies the stack, so more threads must sample less often.
        unwinding = f"dwarf,{_DEEP_STACK_BYTES if deep else _STACK_BYTES}"
        frequency = max(_LOWEST_FREQUENCY_HZ, _FREQUENCY_HZ // (threads * 2 if deep else threads))
    fields = "tid,time,event,ip,sym,dso"
    dump = f"perf script -i {RECORDING_FILE} --ns --no-inline -F {fields} >{SAMPLES_FILE}"
    sampling = ("-F", str(frequency), "--call-graph", unwinding, "-k", "monotonic")
    return Recorder("perf", "cycles", (*sampling, "--no-buildid-cache", "--"), dump, must_be_parent=True)
