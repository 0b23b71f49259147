"""One pair of launches gives one ratio, new / base, for each metric."""

from collections import defaultdict
from collections.abc import Sequence

from device_agents.contract import Json
from orchestrator.catalogue.metrics import Metric, judged
from orchestrator.readings.rounds import pair_ratio, ratio_as_seen, slowdown
from orchestrator.statistics.summaries import median

DESIGN_NOTE = "pairing"
MEAN_LATENCY = "mean_latency"  # has no verdict of its own, but can overrule that of latency
ONCE_A_LAUNCH = {judging.name: judging.runner_key for _, judging in judged() if judging.runner_key}


class PairedRatios(dict[str, list[float]]):
    """By metric. A pair in which a figure is absent or zero gives no ratio for it."""

    def __init__(self) -> None:
        super().__init__({metric: [] for metric in ("latency", MEAN_LATENCY, *ONCE_A_LAUNCH)})
        self.bases: dict[str, list[float]] = defaultdict(list)  # in each metric's unit
        self.judged = self.left_out = 0  # of the base's inferences
        self.unlike_threads = False
        self._guessed: list[tuple[Json, Json]] = []  # the pairs that the allowance for lost time may tilt
        self._slowdowns: list[float] = []  # of the pairs that do not tell what they lost

    def add(self, base: Json, new: Json) -> None:
        """Takes the runner's two results."""
        if paired := pair_ratio(base, new):
            self["latency"].append(paired.ratio)
            self.judged, self.left_out = self.judged + paired.judged, self.left_out + paired.left_out
            self[MEAN_LATENCY].append(sum(new["latency_ns"]) / sum(base["latency_ns"]))
            self.bases["latency"].append(median(base["latency_ns"]) / 1e6)
            self.unlike_threads = base.get("threads") != new.get("threads")
            if base.get("lost_ns") is None or new.get("lost_ns") is None:
                self._slowdowns.append(max(slowdown(base), slowdown(new)))
            elif self.unlike_threads or (paired.far_apart and base.get("threads", 1) > 1):
                self._guessed.append((base, new))
        for metric, key in ONCE_A_LAUNCH.items():
            if base.get(key) and new.get(key):
                self[metric].append(new[key] / base[key])
                self.bases[metric].append(base[key] / (1e6 if key.endswith("_ns") else 1))

    def as_seen(self) -> list[float]:
        """The ratios of time with nothing taken off, if the sides lose their time in unlike ways."""
        if 2 * len(self._guessed) <= len(self["latency"]):
            return []
        return [ratio for pair in self._guessed if (ratio := ratio_as_seen(*pair))]

    def slowdown(self) -> float:
        """How much longer than they can the inferences took, if the system does not tell what was lost."""
        return median(self._slowdowns) if self._slowdowns else 1.0


def of_metric(metric: Metric, ratios: Sequence[float]) -> Sequence[float]:
    """Ratios of times, as those of a metric that may be a rate."""
    return ratios if metric.better == "lower" else [1 / ratio for ratio in ratios]
