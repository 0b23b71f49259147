"""One pair of launches gives one ratio, new / base, for each metric."""

from collections import defaultdict
from collections.abc import Sequence

from device_agents.contract import Json
from orchestrator.catalogue.metrics import judged, metric_named
from orchestrator.catalogue.thresholds import Asked, threshold_of
from orchestrator.statistics.summaries import median

DESIGN_NOTE = "pairing"
# A launch of the new side on the base's inputs, made where its own are different.
SAME_INPUTS_PASS = "same_inputs"
USUAL_TURN = 3  # timed inferences
MEAN_LATENCY = "mean_latency"  # has no verdict of its own, but can overrule that of latency
ONCE_A_LAUNCH = {judging.name: judging.runner_key for _, judging in judged() if judging.runner_key}


class PairedRatios(dict[str, list[float]]):
    """By metric. A pair in which a figure is absent or zero gives no ratio for it."""

    def __init__(self) -> None:
        super().__init__({metric: [] for metric in ("latency", MEAN_LATENCY, *ONCE_A_LAUNCH)})
        self._bases: dict[str, list[float]] = defaultdict(list)  # in each metric's unit

    def add(self, base: Json, new: Json) -> None:
        """Takes the runner's two results."""
        rounds = zip(_fastest_of_each_turn(base), _fastest_of_each_turn(new), strict=True)
        if ratios := [after / before for before, after in rounds if before and after]:
            self["latency"].append(median(ratios))
            self[MEAN_LATENCY].append(sum(new["latency_ns"]) / sum(base["latency_ns"]))
            self._bases["latency"].append(median(base["latency_ns"]) / 1e6)
        for metric, key in ONCE_A_LAUNCH.items():
            if base.get(key) and new.get(key):
                self[metric].append(new[key] / base[key])
                self._bases[metric].append(base[key] / (1e6 if key.endswith("_ns") else 1))

    def thresholds(self, asked: Asked) -> dict[str, float]:
        """As shares, for the stopping rule."""
        shares = {
            name: threshold_of(asked, metric_named(name)).share_of(median(bases))
            for name, bases in self._bases.items()
        }
        return defaultdict(lambda: shares["latency"], shares)


def _fastest_of_each_turn(result: Json) -> list[float]:
    """Interference only ever adds time. A launch that ran alone is cut into turns of the usual length."""
    samples: Sequence[float] = result["latency_ns"]
    size = result.get("turn_inferences", USUAL_TURN)
    return [min(samples[start : start + size]) for start in range(0, len(samples), size)]
