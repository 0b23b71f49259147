"""Warns of what held a device back, heat aside: parked cores, capped clocks, power saving and sleep."""

from collections.abc import Iterator, Sequence

from device_agents.contract import Cpu, Json
from device_agents.state.topology import cpus_of_kind, parse_cpu_list
from orchestrator.analysis.draft import Draft
from orchestrator.catalogue.warnings import Warn
from orchestrator.readings.cores import cores_of, like_launches, parked_cpus
from orchestrator.runfolder import Launch

_CAPPED_BELOW = 0.95  # of the highest clock, which may be a boost step that is never allowed
_SHORTEST_SLEEP_S = 0.1  # the two clocks that show a sleep are not read at one instant


def slept_s(result: Json) -> float | None:
    """For how long the device was suspended during a launch, if its runner tells."""
    if "at_start" not in result or "at_end" not in result:
        return None
    seconds: float = (result["at_end"]["suspended_ns"] - result["at_start"]["suspended_ns"]) / 1e9
    return seconds if seconds >= _SHORTEST_SLEEP_S else 0.0


def check(draft: Draft, launches: Sequence[Launch], readings: Sequence[Json]) -> None:
    """`launches` are those of every pass, and `readings` those around the timed ones."""
    finished = [launch for launch in launches if launch.ok]
    by_pass: dict[str, list[Launch]] = {}
    for launch in finished:
        if is_timed(launch.outcome["pass"]):
            by_pass.setdefault(launch.outcome["pass"], []).append(launch)
    for name, timed in by_pass.items():
        _warn_of_unlike_launches(draft, name, timed)
    if usual := like_launches(next(iter(by_pass.values()), finished)):
        _warn_of_missing_cores(draft, usual[0].result)
        _warn_of_capped_clocks(draft, readings, cores_of(usual[0].result).cpus)
    _warn_of_power_saving(draft, readings)
    _warn_of_sleep(draft, finished)


def is_timed(pass_name: str) -> bool:
    """Whether its launches give times. At a step of generation, a pass has a name such as `decode.timing`."""
    return pass_name.rpartition(".")[2] in ("timing", "generate")


def _warn_of_unlike_launches(draft: Draft, pass_name: str, timed: Sequence[Launch]) -> None:
    usual = cores_of(like_launches(timed)[0].result)
    if unlike := [str(cores) for launch in timed if (cores := cores_of(launch.result)) != usual]:
        draft.warn(
            Warn.UNLIKE_LAUNCHES,
            f"The figures leave out {len(unlike)} of {len(timed)} {pass_name} launches, which had "
            f"{' or '.join(dict.fromkeys(unlike))} and not {usual}",
            "The system took cores away or gave them back. Choose cores that it keeps awake with --cpus, "
            "or use fewer --threads.",
        )


def _warn_of_missing_cores(draft: Draft, result: Json) -> None:
    cores = cores_of(result)
    if cores.at_once < min(cores.threads, len(cores.cpus)):
        draft.warn(
            Warn.PARKED_CORES,
            f"The system kept some CPUs parked ({_listed(parked_cpus(result))}), "
            f"which left {cores.at_once} for {cores.threads} threads",
            f"Let the device cool and turn its battery saver off, or use --threads {cores.at_once}.",
        )
    choice = draft.folder.case.settings.cpus
    if choice and cores.cpus:
        asked = _asked_cpus(choice, draft.folder.note("device") or {})
        if refused := [cpu for cpu in asked if cpu not in cores.cpus]:
            draft.warn(
                Warn.FEWER_CORES,
                f"Of --cpus {choice}, the system granted {_listed(cores.cpus)} and not {_listed(refused)}",
                "Those cores are offline, or outside the cpuset of the device's shell.",
            )


def _asked_cpus(choice: str, device: Json) -> list[int]:
    if choice in ("big", "little"):
        return cpus_of_kind(choice, [Cpu(**cpu) for cpu in device.get("cpus", ())])
    return parse_cpu_list(choice)


def _warn_of_capped_clocks(draft: Draft, readings: Sequence[Json], cpus: Sequence[int]) -> None:
    """A limit that falls later is throttling. Fixed-performance mode sets one on purpose."""
    if not readings or readings[0].get("stable_clocks", {}).get("method") == "fixed-performance":
        return
    if caps := list(_caps(readings[0], cpus)):
        draft.warn(
            Warn.CAPPED_CLOCKS,
            f"The clocks were capped from the start: {', '.join(caps)}",
            "A warm phone, battery saver or a board's power mode does that. Let it cool, and check those.",
        )


def _caps(reading: Json, cpus: Sequence[int]) -> Iterator[str]:
    """A policy is named after its first core, and has those up to the next policy's."""
    highest = reading.get("cpu_max_khz", {})
    firsts = [int(policy.removeprefix("policy")) for policy in highest]
    used = {max((first for first in firsts if first <= cpu), default=None) for cpu in cpus}
    capped: dict[str, list[str]] = {}
    for first, (policy, khz) in sorted(zip(firsts, highest.items(), strict=True)):
        limit = reading.get("cpu_limit_khz", {}).get(policy, khz)
        if (first in used or not cpus) and limit < khz * _CAPPED_BELOW:
            capped.setdefault(f"{limit // 1000} of {khz // 1000} MHz", []).append(policy)
    for cap, policies in capped.items():  # a PC has a policy for each core
        yield f"{policies[0]}{f' and {len(policies) - 1} more' if policies[1:] else ''} at {cap}"


def _warn_of_power_saving(draft: Draft, readings: Sequence[Json]) -> None:
    if any(reading.get("battery_saver") for reading in readings):
        draft.warn(Warn.BATTERY_SAVER, "Battery saver was on, which may lower clocks", "Turn it off.")
    if {True, False} <= {reading.get("screen_on") for reading in readings}:
        draft.warn(
            Warn.SCREEN_CHANGED,
            "The screen was on for some launches and off for others, and phones tune their clocks by it",
            "Leave it off, or turn on Stay awake in the developer options.",
        )


def _warn_of_sleep(draft: Draft, finished: Sequence[Launch]) -> None:
    sleeps = {launch.path.name: seconds for launch in finished if (seconds := slept_s(launch.result))}
    if sleeps:
        names = ", ".join([*list(sleeps)[:3], *["..."] * (len(sleeps) > 3)])
        draft.warn(
            Warn.SLEPT,
            f"The device slept for {sum(sleeps.values()):.1f} s in {len(sleeps)} of {len(finished)} launches "
            f"({names}). That time is not counted, but it woke with cold caches and low clocks",
            "Plug it in, or unlock it, so that it can be kept awake.",
        )


def _listed(cpus: Sequence[int]) -> str:
    return ",".join(map(str, cpus))
