"""Figures from pairs of launches under `simpleperf stat`."""

from collections.abc import Sequence

from device_agents.contract import Json
from device_agents.outcome import LOG
from device_agents.profilers.stat import STAT_FILE
from orchestrator.catalogue.events import CLOCKS, Event
from orchestrator.formats.simpleperf_stat import StatCount, parse_stat
from orchestrator.readings.counts import Count, Figure, Gap, dead_counter
from orchestrator.runfolder import Launch

NOTE = "simpleperf"
FIRST_INDEX = 500  # clear of the launches in which the runner counts


def simpleperf_name(event: Event) -> str:
    base = "cpu-cycles" if event.base == "cycles" else event.base
    return base if base in CLOCKS or event.modes == "uk" else f"{base}:{event.modes}"


def stat_of(launch: Launch) -> dict[str, StatCount]:
    """Empty when simpleperf left nothing."""
    output, log = (launch.path / name for name in (STAT_FILE, LOG))
    return parse_stat(*(path.read_text(errors="replace") if path.exists() else "" for path in (output, log)))


def simpleperf_figure(launches: Sequence[Launch], abilities: Json, event: Event) -> Figure:
    if not abilities["installed"]:
        return Gap(
            "the device has no simpleperf",
            "It comes with Android; elsewhere, use --counter-source perf_event.",
        )
    if complaint := abilities["refused"].get(event.name):
        lacking = "not supported" in complaint or "Unknown event" in complaint
        return Gap(f"simpleperf refused it ({complaint})", "Choose events from `simpleperf list`.", lacking)
    # The last pair stands: an earlier one with the same event was multiplexed, and was split.
    for baseline, full in reversed(list(zip(launches[::2], launches[1::2], strict=False))):
        if figure := _difference(baseline, full, event):
            return figure
    return Gap("simpleperf printed no count for it", "See runner.log in the folders of the counters pass.")


def _difference(baseline: Launch, full: Launch, event: Event) -> Figure | None:
    loading, whole = (stat_of(launch).get(simpleperf_name(event)) for launch in (baseline, full))
    if loading is None or whole is None:
        return None
    if loading.multiplexed or whole.multiplexed:
        return Gap(
            "simpleperf multiplexed it even on its own, so it was counted for only part of the time",
            "Stop other profilers, or keep to one type of core with --cpus big.",
        )
    if whole.count == 0 and (gap := dead_counter(event)):
        return gap
    if baseline.result["adapted"] != full.result["adapted"]:
        return Gap(
            "one of its two launches had to start over", "Include the timing pass, which settles that."
        )
    inferences = full.result["steady"]["inferences"]
    if whole.count < loading.count and not event.is_rare:
        return Gap("the inferences counted less than the noise in loading", "Raise --time-budget.")
    return Count(
        round(max(0, whole.count - loading.count) / inferences, 3),
        "simpleperf",
        full.outcome["index"],
        inferences,
        loading_share=loading.count / whole.count if whole.count else None,
    )
