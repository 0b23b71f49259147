"""How long the runner's `steady` loop runs under a profiler."""

from device_agents.contract import Json
from orchestrator.catalogue.settings import Settings

# A profiler needs time rather than inferences, so even a small --iterations gets this long.
SHORTEST_SECONDS = 0.25
MOST_INFERENCES = 1_000_000


def steady_spec(settings: Settings, usual_seconds: float) -> Json:
    seconds = settings.time_budget or (SHORTEST_SECONDS if settings.iterations else usual_seconds)
    return {
        "pass": "steady",
        "warmup": settings.warmup,
        "budget_s": seconds,
        "min_iterations": settings.iterations,
        "max_iterations": max(MOST_INFERENCES, settings.iterations or 0),
    }
