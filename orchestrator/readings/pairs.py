"""One pair of launches gives one ratio, new / base, for each metric."""

from collections.abc import Sequence

from device_agents.contract import Json
from orchestrator.statistics.summaries import median

DESIGN_NOTE = "pairing"
# A launch of the new side on the base's inputs, made where its own are different.
SAME_INPUTS_PASS = "same_inputs"
USUAL_TURN = 3  # timed inferences
MEAN_LATENCY = "mean_latency"  # has no verdict of its own, but can overrule that of latency
_ONCE_A_LAUNCH = {"load": "load_ns", "peak_memory": "peak_rss_bytes"}


class PairedRatios(dict[str, list[float]]):
    """By metric. A pair in which a figure is absent or zero gives no ratio for it."""

    def __init__(self) -> None:
        super().__init__({metric: [] for metric in ("latency", MEAN_LATENCY, *_ONCE_A_LAUNCH)})

    def add(self, base: Json, new: Json) -> None:
        """Takes the runner's two results."""
        rounds = zip(_fastest_of_each_turn(base), _fastest_of_each_turn(new), strict=True)
        if ratios := [after / before for before, after in rounds if before and after]:
            self["latency"].append(median(ratios))
            self[MEAN_LATENCY].append(sum(new["latency_ns"]) / sum(base["latency_ns"]))
        for metric, key in _ONCE_A_LAUNCH.items():
            if base.get(key) and new.get(key):
                self[metric].append(new[key] / base[key])


def _fastest_of_each_turn(result: Json) -> list[float]:
    """Interference only ever adds time. A launch that ran alone is cut into turns of the usual length."""
    samples: Sequence[float] = result["latency_ns"]
    size = result.get("turn_inferences", USUAL_TURN)
    return [min(samples[start : start + size]) for start in range(0, len(samples), size)]
