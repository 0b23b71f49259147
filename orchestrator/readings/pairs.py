"""One pair of launches gives one ratio, new / base, for each metric."""

from collections import defaultdict

from device_agents.contract import Json
from orchestrator.catalogue.metrics import judged, metric_named
from orchestrator.catalogue.thresholds import Asked, threshold_of
from orchestrator.readings.rounds import pair_ratio
from orchestrator.statistics.summaries import median

DESIGN_NOTE = "pairing"
# In that note. A run without it is judged by signs alone, as it was when it was measured.
BY_SIZES = "judged_by_sizes"
MEAN_LATENCY = "mean_latency"  # has no verdict of its own, but can overrule that of latency
ONCE_A_LAUNCH = {judging.name: judging.runner_key for _, judging in judged() if judging.runner_key}


class PairedRatios(dict[str, list[float]]):
    """By metric. A pair in which a figure is absent or zero gives no ratio for it."""

    def __init__(self) -> None:
        super().__init__({metric: [] for metric in ("latency", MEAN_LATENCY, *ONCE_A_LAUNCH)})
        self._bases: dict[str, list[float]] = defaultdict(list)  # in each metric's unit
        self.judged = self.left_out = 0  # of the base's inferences

    def add(self, base: Json, new: Json) -> None:
        """Takes the runner's two results."""
        if paired := pair_ratio(base, new):
            self["latency"].append(paired.ratio)
            self.judged, self.left_out = self.judged + paired.judged, self.left_out + paired.left_out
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
