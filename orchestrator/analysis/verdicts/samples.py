"""One pair of launches gives one ratio, new / base, for each metric."""

from collections.abc import Sequence

from device_agents.contract import Json
from orchestrator.analysis.statistics.summaries import median

_ONCE_A_LAUNCH = {"load": "load_ns", "peak_memory": "peak_rss_bytes"}


class PairedRatios(dict[str, list[float]]):
    """By metric. A pair in which a figure is absent or zero gives no ratio for it."""

    def __init__(self) -> None:
        super().__init__({metric: [] for metric in ("latency", *_ONCE_A_LAUNCH)})

    def add(self, base: Json, new: Json) -> None:
        """Takes the runner's two results."""
        rounds = [
            after / before for before, after in zip(_turns(base), _turns(new), strict=True) if before * after
        ]
        if rounds:
            self["latency"].append(median(rounds))
        for metric, key in _ONCE_A_LAUNCH.items():
            if base.get(key) and new.get(key):
                self[metric].append(new[key] / base[key])


def _turns(result: Json) -> list[float]:
    """The median of each turn. A launch that ran alone is one long turn."""
    samples: Sequence[float] = result["latency_ns"]
    size = result.get("turn_inferences") or len(samples)
    return [median(samples[start : start + size]) for start in range(0, len(samples), size)]
