"""Flags timings that were not steady. No sample is ever deleted."""

import math
from bisect import bisect_right
from collections.abc import Sequence

from device_agents.contract import Json
from orchestrator.analysis.draft import Draft
from orchestrator.catalogue.warnings import Warn
from orchestrator.statistics.summaries import median, quantile

_NOTICEABLE = 0.05
_FEWEST_SAMPLES = 12
_FEWEST_LAUNCHES_FOR_TREND = 5
_TREND_DEVIATIONS = 2.3  # five launches pass only if each is slower, or each faster, than the last
_OUTLIER_DEVIATIONS = 10  # in median absolute deviations
_OUTLIER_FACTOR = 1.25
_OUTLIER_SHARE = 0.05


def check(draft: Draft, results: Sequence[Json]) -> None:
    launches = [result["latency_ns"] for result in results if min(result.get("latency_ns") or [0]) > 0]
    if not launches:
        return
    ordered = [sorted(launch) for launch in launches]
    _check_between_launches(draft, [quantile(launch, 0.5) for launch in ordered])
    _check_within_launches(draft, [launch for launch in launches if len(launch) >= _FEWEST_SAMPLES])
    _check_outliers(draft, ordered)


def _check_between_launches(draft: Draft, medians: Sequence[float]) -> None:
    count = len(medians)
    if count < _FEWEST_LAUNCHES_FOR_TREND:
        return
    # Mann and Kendall's test for a trend.
    rises = sum(
        (later > earlier) - (later < earlier)
        for index, earlier in enumerate(medians)
        for later in medians[index + 1 :]
    )
    deviation = math.sqrt(count * (count - 1) * (2 * count + 5) / 18)
    third = count // 3
    change = median(medians[-third:]) / median(medians[:third]) - 1
    if abs(rises) > _TREND_DEVIATIONS * deviation and abs(change) > _NOTICEABLE:
        draft.warn(
            Warn.DRIFT,
            f"Latency drifted by {change:+.0%} from the first launches to the last",
            "Let the device settle, or try --stable-clocks. Drift cancels in `orchestrate ab`.",
        )


def _check_within_launches(draft: Draft, launches: Sequence[Sequence[float]]) -> None:
    """Compares each launch's first quarter with its second half. A burst in one launch is no pattern."""
    ratios = [median(launch[: len(launch) // 4]) / median(launch[len(launch) // 2 :]) for launch in launches]
    needed = max(1, 0.75 * len(ratios))
    if sum(ratio > 1 + _NOTICEABLE for ratio in ratios) >= needed:
        draft.warn(
            Warn.UNSETTLED_WARMUP,
            f"A launch's first timed inferences were {median(ratios) - 1:.0%} slower than its later ones",
            "Raise --warmup.",
        )
    elif sum(1 / ratio > 1 + _NOTICEABLE for ratio in ratios) >= needed:
        draft.warn(
            Warn.DRIFT,
            f"Latency rose by {1 / median(ratios) - 1:.0%} within a launch",
            "The device may be heating, or the model's state growing. Use fewer --iterations.",
        )


def _check_outliers(draft: Draft, launches: Sequence[Sequence[float]]) -> None:
    """Each launch's samples are sorted."""
    outliers = 0
    for launch in launches:
        centre = quantile(launch, 0.5)
        spread = median([abs(sample - centre) for sample in launch])
        fence = max(centre + _OUTLIER_DEVIATIONS * spread, centre * _OUTLIER_FACTOR)
        outliers += len(launch) - bisect_right(launch, fence)
    samples = sum(map(len, launches))
    if outliers > 1 and outliers > _OUTLIER_SHARE * samples:
        draft.warn(
            Warn.OUTLIERS,
            f"{outliers} of {samples} inferences were far slower than the rest; "
            "they are kept, and raise the mean and the percentiles",
            "Stop other work on the device"
            + ("." if draft.folder.case.settings.cpus else ", or pin --cpus."),
        )
