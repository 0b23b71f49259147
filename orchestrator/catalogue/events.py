"""The events that `--counters` can name, and what each is to the kernel."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace

from device_agents.errors import UsageError
from orchestrator.catalogue.text import nearest

HARDWARE, SOFTWARE, CACHE, RAW = 0, 1, 3, 4  # perf_event_attr's types

# A ratio's two events stand side by side, so that they tend to share a launch.
DEFAULT_EVENTS = (
    *("instructions", "cycles", "cache-references", "cache-misses", "branch-instructions", "branch-misses"),
    *("task-clock", "page-faults"),
)
CLOCKS = ("cpu-clock", "task-clock")
_NEVER_ZERO = (*CLOCKS, "cycles", "instructions")

# In the order of their numbers.
_HARDWARE = """cycles instructions cache-references cache-misses branch-instructions branch-misses bus-cycles
    stalled-cycles-frontend stalled-cycles-backend ref-cycles"""
_SOFTWARE = """cpu-clock task-clock page-faults context-switches cpu-migrations minor-faults major-faults
    alignment-faults emulation-faults"""
_CACHES = "L1-dcache L1-icache LLC dTLB iTLB branch node"
_ACCESSES = (("load", "loads"), ("store", "stores"), ("prefetch", "prefetches"))
# Arm's common events, which simpleperf calls raw-NAME: runs of names, by the number of the first.
_ARM = {
    0x01: """l1i-cache-refill l1i-tlb-refill l1d-cache-refill l1d-cache l1d-tlb-refill ld-retired st-retired
        inst-retired exc-taken exc-return cid-write-retired pc-write-retired br-immed-retired
        br-return-retired unaligned-ldst-retired br-mis-pred cpu-cycles br-pred mem-access l1i-cache
        l1d-cache-wb l2d-cache l2d-cache-refill l2d-cache-wb bus-access memory-error inst-spec
        ttbr-write-retired bus-cycles""",
    0x1F: """l1d-cache-allocate l2d-cache-allocate br-retired br-mis-pred-retired stall-frontend stall-backend
        l1d-tlb l1i-tlb l2i-cache l2i-cache-refill l3d-cache-allocate l3d-cache-refill l3d-cache l3d-cache-wb
        l2d-tlb-refill l2i-tlb-refill l2d-tlb l2i-tlb remote-access ll-cache ll-cache-miss dtlb-walk itlb-walk
        ll-cache-rd ll-cache-miss-rd remote-access-rd l1d-cache-lmiss-rd op-retired op-spec stall
        stall-slot-backend stall-slot-frontend stall-slot l1d-cache-rd l1d-cache-wr l1d-cache-refill-rd
        l1d-cache-refill-wr""",
    0x50: "l2d-cache-rd l2d-cache-wr l2d-cache-refill-rd l2d-cache-refill-wr",
    0x66: "mem-access-rd mem-access-wr",
    0x70: "ld-spec st-spec ldst-spec dp-spec ase-spec vfp-spec pc-write-spec crypto-spec",
}
_ALIASES = {
    "cpu-cycles": "cycles",
    "branches": "branch-instructions",
    "idle-cycles-frontend": "stalled-cycles-frontend",
    "idle-cycles-backend": "stalled-cycles-backend",
    "faults": "page-faults",
    "cs": "context-switches",
    "migrations": "cpu-migrations",
    # PyTorch's profiler
    "pagefaults": "page-faults",
    "frontend-stall-cycles": "stalled-cycles-frontend",
    "backend-stall-cycles": "stalled-cycles-backend",
}
# These happen in the kernel, so a count of user space alone would always be 0.
_IN_THE_KERNEL = ("context-switches", "cpu-migrations")
_RAW_NAME = re.compile(r"r([0-9a-f]{1,16})")
_MODES = {"u": "u", "k": "k", "uk": "uk", "ku": "uk"}


@dataclass(frozen=True)
class Event:
    base: str  # its usual name, without modes
    type: int
    config: int
    modes: str = "u"  # "u" for user space, "k" for the kernel, or "uk"

    @property
    def name(self) -> str:
        """One name for all the spellings of this event."""
        return self.base if self.modes == _usual_modes(self.base) else f"{self.base}:{self.modes}"

    @property
    def is_rare(self) -> bool:
        """Faults and switches, of which an inference may well have none."""
        return self.type == SOFTWARE and self.base not in CLOCKS

    def is_unknown_at_zero(self, read_cost: float | None) -> bool:
        """Whether 0, after `read_cost` was subtracted, means too little to tell rather than nothing."""
        return self.base in _NEVER_ZERO or (bool(read_cost) and not self.is_rare)

    def suits(self, arch: str) -> bool:
        """On another processor, the number of an Arm event would count something else."""
        return not self.base.startswith("raw-") or arch.startswith(("arm", "aarch"))

    def preferred_raw(self, arch: str) -> int | None:
        """A raw event that stands in for this one on the cores that have it.

        Older Arm kernels either lack `branch-instructions`, or give it an event that may miss the branches
        which are not taken.
        """
        branches = _NAMED["raw-br-retired"]
        return branches.config if self.base == "branch-instructions" and branches.suits(arch) else None


def _usual_modes(base: str) -> str:
    return "uk" if base in _IN_THE_KERNEL else "u"


def _named_events() -> dict[str, Event]:
    events = [Event(name, HARDWARE, number) for number, name in enumerate(_HARDWARE.split())]
    for number, name in enumerate(_SOFTWARE.split()):
        events.append(Event(name, SOFTWARE, number, _usual_modes(name)))
    for cache_number, cache in enumerate(_CACHES.split()):
        for access_number, (access, accesses) in enumerate(_ACCESSES):
            config = cache_number | access_number << 8
            events.append(Event(f"{cache}-{accesses}", CACHE, config))
            events.append(Event(f"{cache}-{access}-misses", CACHE, config | 1 << 16))
    for first, names in _ARM.items():
        events += [Event(f"raw-{name}", RAW, number) for number, name in enumerate(names.split(), first)]
    named = {event.base: event for event in events}
    return named | {alias: named[base] for alias, base in _ALIASES.items()}


_NAMED = _named_events()
_BY_FOLDED_NAME = {name.casefold(): event for name, event in _NAMED.items()}


def parse_event(text: str) -> Event:
    name, colon, modes = text.casefold().partition(":")
    raw = _RAW_NAME.fullmatch(name)
    event = Event(f"r{int(raw[1], 16):x}", RAW, int(raw[1], 16)) if raw else _BY_FOLDED_NAME.get(name)
    if event is None:
        known = f"Use a name of perf or simpleperf, such as {', '.join(DEFAULT_EVENTS[:4])}, or a raw rNN."
        raise UsageError(f"There is no event {text!r}", nearest(text.partition(":")[0], _NAMED) or known)
    if not colon:
        return event
    if modes not in _MODES:
        raise UsageError(
            f"The event {text!r} has an unknown modifier", "Use :u for user space, :k for the kernel, or :uk."
        )
    if event.base in CLOCKS or (event.base in _IN_THE_KERNEL and modes == "u"):
        raise UsageError(f"The event {text!r} cannot be split by mode", f"Use {event.base} as it is.")
    return replace(event, modes=_MODES[modes])


def check_events(names: Iterable[str]) -> tuple[str, ...]:
    """The names as given, each once: results use the user's own spelling."""
    unique = tuple(dict.fromkeys(names))
    for name in unique:
        parse_event(name)
    return unique
