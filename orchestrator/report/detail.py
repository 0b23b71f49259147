"""What the report shows of one result, cut to fit that result's share of the page."""

import base64
import zlib
from collections import Counter
from collections.abc import Callable
from operator import itemgetter
from pathlib import Path
from typing import Any

from device_agents.contract import Json
from orchestrator.catalogue.figures import lookup
from orchestrator.catalogue.metrics import measured
from orchestrator.catalogue.result import Result
from orchestrator.catalogue.result.trace import Operator, Profile
from orchestrator.report import accelerators, layers, samples
from orchestrator.report.findings import export, inputs, operator_types, output_check
from orchestrator.report.page import embed
from orchestrator.runfolder import CaseFolder, read_json
from orchestrator.statistics.summaries import heaviest

_POINTS = 600
_MOST_ROWS = 2000
_FEWEST_ROWS = 15
_HOTTEST = 50


def pack_detail(folder: CaseFolder, result: Result, share_bytes: int) -> Json | str:
    """Plain where it fits. Otherwise deflated, in base64, with ever fewer of the smallest rows."""
    whole = _read(folder, result)
    rows = _MOST_ROWS
    detail = _cut(whole, rows)
    if len(text := embed(detail)) <= share_bytes:
        return detail
    while (
        len(packed := base64.b64encode(zlib.compress(text.encode(), 3))) > share_bytes and rows > _FEWEST_ROWS
    ):
        rows = min(rows // 2, rows * share_bytes // len(packed)) + 1
        text = embed(_cut(whole, rows))
    return packed.decode()


def _read(folder: CaseFolder, result: Result) -> Json:
    launches = samples.timed_launches(folder)
    chart, stacks = (_artifact(folder, result, name) for name in ("memory_chart", "stacks"))
    return {
        **result,
        "device_state": {**(result.get("device_state") or {}), "launches": None},
        # The page's other tables are of times, which a simulator does not give.
        "profile": None if result.get("simulated") else result.get("profile"),
        "processors": accelerators.processors(result),
        "prefill_profile": None if result.get("simulated") else lookup(result, "prefill.profile"),
        "prefill": result.get("prefill") and {**result["prefill"], "profile": None},
        "figures": measured(result),
        "export_text": export(result),
        "inputs_text": inputs(result),
        "output_check": output_check(result),
        "histogram": samples.histogram(launches) if launches else None,
        "over_time": samples.over_time(launches, _POINTS) if launches else None,
        "memory_chart": read_json(chart) if chart else None,
        "flame": _read_stacks(stacks) if stacks else None,
    }


def _artifact(folder: CaseFolder, result: Result, name: str) -> Path | None:
    """A stored document names the file, so it counts only inside this result's own folder."""
    path = folder.run_path / result["artifacts"].get(name, "")
    return path if path.is_file() and path.resolve().is_relative_to(folder.path.resolve()) else None


def _read_stacks(path: Path) -> Counter[str]:
    stacks: Counter[str] = Counter()
    with path.open(encoding="utf-8", errors="replace") as lines:
        for line in lines:
            stack, _, weight = line.rstrip().rpartition(" ")
            if stack and weight.isdecimal():
                stacks[stack] += int(weight)
    return stacks


def _cut(whole: Json, rows: int) -> Json:
    cutters: dict[str, Callable[[Any, int], object]] = {
        "profile": _cut_profile,
        "prefill_profile": _cut_profile,
        "processors": _cut_processors,
        "generation": _cut_generation,
        "memory_chart": _cut_memory,
        "flame": _cut_flame,
    }
    return {**whole, **{key: cut(whole[key], rows) for key, cut in cutters.items() if whole.get(key)}}


def _cut_profile(profile: Profile, rows: int) -> Json:
    operators: list[Operator] = []
    for operator in heaviest(profile["operators"], lambda row: row["total_ms"], rows):
        all_children = operator.get("children") or []
        children = heaviest(
            all_children, lambda row: row["self_ms"], 1 + int(rows * (operator["share"] or 0))
        )
        omitted = operator.get("children_omitted", 0) + len(all_children) - len(children)
        operators.append({**operator, "children": children, "children_omitted": omitted})
    omitted = profile["omitted"] + len(profile["operators"]) - len(operators)
    return {
        **profile,
        "operators": operators,
        "by_type": operator_types(profile)[:rows],
        "omitted": omitted,
        "by_module": profile.get("by_module", [])[:rows],
        "limits_text": list(layers.limits(profile)),
    }


def _cut_processors(processors: Json, rows: int) -> Json:
    """A layer without a share fell back to the CPU beside a simulator, which is what a reader looks for."""
    kept = heaviest(processors["layers"], lambda row: 1 if row["share"] is None else row["share"], rows)
    return {**processors, "layers": kept, "omitted": len(processors["layers"]) - len(kept)}


def _cut_generation(generation: Json, rows: int) -> Json:
    stride = 1 + len(generation["token_ms"]) // (2 * rows)
    thinned = {"token_ms": generation["token_ms"][::stride], "stride": stride}
    return {**generation, **thinned, "token_ids": None, "generated": len(generation["token_ids"])}


def _cut_memory(chart: Json, rows: int) -> Json:
    totals = [sum(column) for column in zip(*chart["series"].values(), strict=True)]
    stride = 1 + len(totals) // (2 * rows)
    # The highest moment of each stride, so that the peak stays.
    kept = [
        max(range(start, min(start + stride, len(totals))), key=totals.__getitem__)
        for start in range(0, len(totals), stride)
    ]
    plan = []
    for arena in chart["plan"]:
        tensors = heaviest(arena["tensors"], itemgetter("bytes"), rows)
        omitted = arena["omitted"] + len(arena["tensors"]) - len(tensors)
        plan.append({**arena, "tensors": tensors, "omitted": omitted})
    return {
        **chart,
        "times_ms": [chart["times_ms"][index] for index in kept],
        "series": {name: [values[index] for index in kept] for name, values in chart["series"].items()},
        "plan": plan,
    }


def _cut_flame(stacks: Counter[str], rows: int) -> Json:
    """The heaviest stacks as indices into one list of names; the rest only counts towards the total."""
    names: dict[str, int] = {}
    kept = [
        [weight, [names.setdefault(frame, len(names)) for frame in stack.split(";")]]
        for stack, weight in stacks.most_common(rows)
    ]
    return {"total": stacks.total(), "names": list(names), "stacks": kept, "hottest": _hottest(stacks, rows)}


def _hottest(stacks: Counter[str], rows: int) -> list[tuple[str, int, int]]:
    """Each function's own samples, and those with its callees, over all the stacks."""
    own: Counter[str] = Counter()
    with_callees: Counter[str] = Counter()
    for stack, weight in stacks.items():
        frames = stack.split(";")
        own[frames[-1]] += weight
        with_callees.update(dict.fromkeys(frames, weight))
    return [(name, weight, with_callees[name]) for name, weight in own.most_common(min(rows, _HOTTEST))]
