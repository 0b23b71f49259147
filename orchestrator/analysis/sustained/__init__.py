"""Throughput over a long run, beside the device's state."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import accumulate

from device_agents.contract import Json
from device_agents.state import watch
from device_agents.state.samples import read_lines
from orchestrator.analysis.conditions import counter_events, counters_of
from orchestrator.analysis.draft import Draft
from orchestrator.analysis.sustained.fall import cause_of, first_slow_window
from orchestrator.analysis.sustained.windows import Stretch, stretches
from orchestrator.catalogue.result.sustained import Paced, Sustained
from orchestrator.readings.energy import counts_tokens
from orchestrator.readings.sustained import WINDOWS, record_of

_NO_FALL = "the throughput did not fall by a tenth and stay there"
_ONE_WINDOW = "it takes two windows, and one was measured; raise --duration"


def analyse(draft: Draft) -> None:
    case = draft.folder.case
    draft.result["sustained"] = None
    path, complete = record_of(draft.folder)
    logged = read_lines(path / WINDOWS) if complete or (path / WINDOWS).exists() else []
    if not logged:
        draft.unmeasured("sustained", "the sustained pass ended before its first window did")
        return
    probes = watch.readings(path)
    parts = stretches(logged, probes)
    windows = [part.window for part in parts]
    rates = [window["throughput"] for window in windows]
    slow, several = first_slow_window(rates), len(rates) > 1
    cause, evidence = (None, None) if slow is None else cause_of(parts[rates.index(max(rates))], parts[-1])
    slowed_after_s = None if slow is None else windows[slow]["start_s"]
    sustained: Sustained = {
        "per": "token" if counts_tokens(case) else "inference",
        "duration_s": windows[-1]["end_s"],
        "complete": complete,
        "best_per_s": max(rates),
        "settled_per_s": rates[-1],
        "stability": rates[-1] / max(rates) if several else None,
        "slowed_after_s": slowed_after_s,
        "full_speed_s": slowed_after_s or (windows[-1]["end_s"] if several else None),
        "cause": cause,
        "evidence": evidence,
        "paced": _paced(logged, case.settings.rate) if case.settings.rate else None,
        "sampler_cores": _sampler_cores(probes, logged),
        "windows": windows,
    }
    draft.result["sustained"] = sustained
    reasons = {"paced": "no --rate was given", "sampler_cores": "the sensors were not sampled"}
    for key in (key for key, value in sustained.items() if value is None):
        draft.unmeasured(f"sustained.{key}", reasons.get(key, _NO_FALL if several else _ONE_WINDOW))
    for key in (key for key in windows[0] if all(dict(window)[key] is None for window in windows)):
        reason = reasons["paced"] if key == "missed_share" else "the device does not report it"
        draft.unmeasured(f"sustained.windows.{key}", reason)
    draft.tracks["Sustained pass"] = list(_track(parts, probes, logged[0]["start_ns"], sustained["per"]))


def _paced(logged: Sequence[Json], rate: float) -> Paced:
    counts: Counter[int] = Counter()
    for window in logged:
        counts.update(dict(window["latencies"]))
    latencies = sorted(counts)
    ranks = list(accumulate(counts[latency] for latency in latencies))
    frames = sum(window["frames"] for window in logged)
    return {
        "frames_per_s": rate,
        "frames": frames,
        "missed_share": sum(window["missed"] for window in logged) / frames,
        "latency_ms": latencies[bisect_left(ranks, 0.5 * ranks[-1])] / 1e6,
        "latency_p99_ms": latencies[bisect_left(ranks, 0.99 * ranks[-1])] / 1e6,
    }


def _sampler_cores(probes: Sequence[Sequence[Json]], logged: Sequence[Json]) -> float | None:
    costs = [readings[-1]["cost_ns"] for readings in probes if readings]
    return sum(costs) / (logged[-1]["end_ns"] - logged[0]["start_ns"]) if costs else None


def _track(
    parts: Sequence[Stretch], probes: Sequence[Sequence[Json]], origin_ns: int, per: str
) -> Iterator[Json]:
    for index, window in enumerate(part.window for part in parts):
        start, end = round(window["start_s"] * 1e6), round(window["end_s"] * 1e6)
        yield {
            "ph": "X",
            "cat": "window",
            "name": f"window {index}",
            "tid": 0,
            "ts": start,
            "dur": end - start,
        }
        counters: dict[str, Json] = {
            "Throughput": {f"{per}s/s": window["throughput"]},
            "Latency": {"ms": window["latency_ms"]},
            "Missed frames": {"share": window["missed_share"]},
            "Other load": {"cores": window["other_load_cores"]},
        }
        yield from counter_events(
            {name: one for name, one in counters.items() if None not in one.values()}, start
        )
    for reading in (reading for readings in probes for reading in readings):
        yield from counter_events(counters_of(reading), max(0, reading["ns"] - origin_ns) / 1e3)
