"""Figures from the launches in which the runner read the counters itself."""

from collections.abc import Sequence
from statistics import fmean, median

from device_agents.contract import Json
from orchestrator.catalogue.events import Event, parse_event
from orchestrator.readings.counts import Count, Figure, Gap, dead_counter
from orchestrator.runfolder import CaseFolder, Launch

# The launches of `count_launch`. They are not the counters pass, so their failure fails no result.
EXTRA_PASS = "instructions"
CHEAPER_READS = "Reading costs least with --threads 1 and one core in --cpus; or count a larger model."
_WHERE_TO_LOOK = {
    "android": "`simpleperf list` shows those that it has.",
    "linux": "`perf list` shows those that it has; a virtual machine often has no hardware counters.",
}


def runner_figure(launch: Launch, event: Event, platform: str) -> Figure | None:
    """None when the event was left to another launch."""
    result = launch.result
    if refusal := result["refused"].get(event.name):
        return None if refusal["kind"] == "deferred" else _explain(refusal, event, platform)
    counted = result["counts"].get(event.name)
    if counted is None:
        return None
    if result["fault"]:
        return Gap(result["fault"], "Stop other profilers, or pin the runner with --cpus, and measure again.")
    samples = counted["per_inference"]
    if not any(samples) and (gap := dead_counter(event)):
        return gap
    typical, read_cost = _typical(samples, event), _typical(counted["read_cost"], event)
    if typical == 0 and event.is_unknown_at_zero(read_cost):
        return Gap("an inference counts too little to tell it from reading the counter", CHEAPER_READS)
    operators = {
        (row["chain"], row["instruction"]): _typical(row["counts"][event.name], event)
        for row in result["operators"] or ()
    }
    index = launch.outcome["index"]
    raw = result.get("counted_as_raw", {}).get(event.name)
    return Count(
        typical,
        result["source"],
        index,
        len(samples),
        read_cost,
        operators,
        counted_as=f"r{raw:x}" if raw else None,
        inner_operators={
            (row["instruction"], row["name"]): _typical(row["counts"][event.name], event)
            for row in result.get("inner_operators") or ()
        },
    )


def per_launch(folder: CaseFolder, event: str = "instructions") -> list[float]:
    """The count per inference in each launch of `count_launch` that had one."""
    launches = [launch for launch in folder.launches(EXTRA_PASS) if launch.ok]
    figures = [runner_figure(launch, parse_event(event), platform="") for launch in launches]
    return [figure.per_inference for figure in figures if isinstance(figure, Count)]


def _typical(samples: Sequence[int], event: Event) -> float:
    """The median ignores interruptions. Faults and switches are too rare for it, and get the mean."""
    return max(0, round(fmean(samples), 3) if event.is_rare else median(samples))


def _explain(refusal: Json, event: Event, platform: str) -> Gap:
    kind, detail = refusal["kind"], refusal["detail"]
    if kind == "unsupported":
        remedy = _WHERE_TO_LOOK.get(platform, "Count cycles or instructions.")
        return Gap("the device has no such counter", remedy, lacking=True)
    if kind == "some_cores":
        return Gap(f"only CPUs {detail} can count this event", f"Run there alone, with --cpus {detail}.")
    if kind == "forbidden":
        return Gap(f"the device forbids counting this event ({detail})", _permission_remedy(event, platform))
    if kind == "busy":
        return Gap(f"something else holds the counters ({detail})", "Stop other profilers on the device.")
    return Gap(
        f"the counter could not be started ({detail})",
        "Check that the kernel has perf events, and that `ulimit -n` allows events x threads x CPUs.",
    )


def _permission_remedy(event: Event, platform: str) -> str:
    if platform == "android":
        return "Check that `adb shell setprop security.perf_harden 0` works; some vendors allow only root."
    level = 1 if "k" in event.modes else 2
    return f"Run `sudo sysctl kernel.perf_event_paranoid={level}` there; a container also needs CAP_PERFMON."
