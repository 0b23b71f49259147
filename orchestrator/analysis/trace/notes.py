"""What a reader must know before trusting an operator table."""

from collections.abc import Iterator

from device_agents.contract import Json
from orchestrator import backends
from orchestrator.catalogue.result.trace import Profile, notable_loss
from orchestrator.catalogue.units import MILLISECONDS

NOTABLE_OVERHEAD = 1.15
NOTABLE_GAP = 1.25
WIDEST_INTERVAL = 0.1


def caveats(
    profile: Profile, overhead: float | None, latency: float | None, traced: Json, by_layer: bool
) -> list[str]:
    notes = list(_lost_time(profile))
    delegates = [row for row in profile["operators"] if row["kind"] == "delegate"]
    for backend in backends.of_program(dict.fromkeys(row["name"] for row in delegates)):
        notes += backend.notes(profile, traced, by_layer)
    if unusable := sorted({row["name"] for row in delegates if row.get("children_unusable")}):
        notes.append(
            f"The times that {', '.join(unusable)} reports for its operators do not fit its calls, "
            "so they are only in the trace."
        )
    interval = profile["overhead_ci95"]
    if overhead and (interval is None or interval[1] - interval[0] > WIDEST_INTERVAL):
        extent = (
            f"it lies between {interval[0]:.2f}x and {interval[1]:.2f}x" if interval else "it has few samples"
        )
        notes.append(f"The trace overhead is rough: {extent}. More --iterations narrow it.")
    elif overhead and overhead > NOTABLE_OVERHEAD:
        notes.append(
            f"Tracing slowed inferences {overhead:.2f}x, so small operators look larger than they are."
        )
    if overhead and latency and profile["inference_ms"]:
        gap = profile.get("elapsed_ms", profile["inference_ms"]) / overhead / latency
        if not 1 / NOTABLE_GAP < gap < NOTABLE_GAP:
            notes.append(
                f"The device ran the model in {gap:.2f}x the headline latency during the trace pass: "
                "trust the shares more than the times."
            )
    if profile["delegated_share"] is None:
        notes.append("An inference is shorter than one tick of the device's clock, so there are no shares.")
    return notes


def _lost_time(profile: Profile) -> Iterator[str]:
    if "elapsed_ms" not in profile:
        return
    took = f"A traced inference took {MILLISECONDS.show(profile['elapsed_ms'])}"
    if lost := notable_loss(profile):
        estimate = " The threads seldom ran together, so the rows are estimates." * profile["estimated"]
        loss = f"{MILLISECONDS.show(lost)} was lost to other processes"
        yield f"{took}, of which {loss} and is in no row.{estimate}"
    elif profile["lost_ms"] is None and profile["elapsed_ms"] > NOTABLE_GAP * profile["inference_ms"]:
        yield (
            f"{took}, more than its rows. This system does not say what other processes took, "
            "so long operators may look larger than they are."
        )
