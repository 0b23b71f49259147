"""What a run found, in words, so that every format says the same."""

import shlex
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from device_agents.contract import Json
from orchestrator.report.figures import duration, in_unit, lookup, name_of, sentence, significant, words
from orchestrator.report.metrics import METRICS

_NAMED_PLACES = 3
_NAMED_OPERATORS = 3


class Budget(NamedTuple):
    title: str
    value: str
    limit: str
    state: str
    broken: bool


class Alert(NamedTuple):
    message: str
    remedy: str
    where: str


def operator_types(profile: Json) -> list[Json]:
    """The table by type. A delegate that names its operators keeps only the rest as its own, so say that."""
    itemised = {entry["backend"] for entry in profile["by_type"] if entry["kind"] == "delegate_operator"}
    return [
        {**entry, "name": f"{entry['name']}, unattributed", "kind": "unattributed"}
        if entry["kind"] == "delegate" and entry["name"] in itemised
        else entry
        for entry in profile["by_type"]
    ]


def command_to_repeat(document: Json) -> str:
    """Without a benchmark's `--out`, which now holds this run and would be refused."""
    command = document["command"]
    if command[1:2] == ["merge"]:
        return shlex.join(command)
    return shlex.join(
        word for before, word in pairwise(["", *command]) if "--out" not in (before, word.partition("=")[0])
    )


def caveats(results: Sequence[Json]) -> list[str]:
    """What holds for the figures even when nothing went wrong."""
    simulated = (
        f"{result['device']} is simulated, so its times say nothing about real hardware."
        for result in results
        if lookup(result, "device_info.simulated")
    )
    return list(dict.fromkeys([*simulated, *(caveat for result in results for caveat in result["caveats"])]))


def budgets(result: Json) -> list[Budget]:
    return [_budget(entry) for entry in result.get("budgets", ())]


def _budget(entry: Json) -> Budget:
    path = entry["metric"]
    unit = "bytes" if path.endswith("_bytes") else "ms"
    return Budget(
        title=next((metric.title for metric in METRICS if metric.path == path), path),
        value=in_unit(unit, entry["value"]),
        limit=in_unit(unit, entry["limit"]),
        state={True: "broken", False: "met", None: "not measured"}[entry["broken"]],
        broken=bool(entry["broken"]),
    )


def output_check(result: Json) -> str | None:
    """How the outputs compare with the reference, where there is one."""
    check = result.get("correctness")
    if not check or check["status"] == "unchecked":
        return None
    facts = _error_facts(check["max_abs_error"], check["sqnr_db"], None)
    return str(check["status"]) + (f", {facts}" if facts else "")


def warnings(results: Sequence[Json], comparisons: Sequence[Json]) -> list[Alert]:
    """Each warning once, with the results that have it."""
    sources = [(name_of(result), result["warnings"]) for result in results]
    sources += [(f"{_pair_name(c)} on {c['device']}", c.get("warnings", ())) for c in comparisons]
    places: dict[tuple[str, str], dict[str, None]] = {}
    for place, found in sources:
        for warning in found:
            places.setdefault((warning["message"], warning["remedy"]), {})[place] = None
    return [
        Alert(sentence(message), remedy, _list(list(where))) for (message, remedy), where in places.items()
    ]


def _list(places: Sequence[str]) -> str:
    more = len(places) - _NAMED_PLACES
    return "; ".join(places[:_NAMED_PLACES]) + (f"; and {more} more" if more > 0 else "")


def described(comparison: Json) -> Json:
    """The comparison, with `name`, `title`, `base_text`, `new_text` and `remarks`."""
    name, unit = _pair_name(comparison), comparison["unit"]
    return {
        **comparison,
        "name": name,
        "title": words(comparison["metric"]),
        "base_text": in_unit(unit, lookup(comparison, "base.value")),
        "new_text": in_unit(unit, lookup(comparison, "new.value")),
        "remarks": list(_remarks(comparison)),
    }


def by_pair(comparisons: Sequence[Json]) -> dict[str, list[Json]]:
    """Described comparisons, under the name of the pair and its device."""
    pairs: dict[str, list[Json]] = {}
    for comparison in map(described, comparisons):
        pairs.setdefault(f"{comparison['name']} on {comparison['device']}", []).append(comparison)
    return pairs


def _pair_name(comparison: Json) -> str:
    sides = [comparison[side] for side in ("base", "new") if comparison[side]]
    method = "" if comparison["method"] == "forward" else f".{comparison['method']}"
    return " → ".join(dict.fromkeys(_side_name(side, method) for side in sides))


def _side_name(side: Json, method: str) -> str:
    variant = ", ".join(f"{key}={value}" for key, value in side["variant"].items() if key != "side")
    return f"{side['model']}{method}" + (f" ({variant})" if variant else "")


def _remarks(comparison: Json) -> Iterator[str]:
    if comparison["reason"]:
        yield sentence(f"{words(comparison['metric'])}: {comparison['reason']}")
    if comparison["verdict"] in ("slower", "faster") and (operators := comparison.get("operators")):
        changes = (
            f"{entry['name']} {'+' * (entry['change_ms'] > 0)}{duration(entry['change_ms'])}"
            for entry in operators[:_NAMED_OPERATORS]
        )
        yield f"Operators that changed most: {'; '.join(changes)}."
    if outputs := comparison.get("outputs"):
        yield _outputs_remark(outputs)


def _outputs_remark(outputs: Json) -> str:
    state = {True: "agree", False: "differ", None: "were not compared"}[outputs["agree"]]
    facts = _error_facts(outputs["max_abs_diff"], outputs["sqnr_db"], outputs["reason"])
    return sentence(f"The outputs {state}" + (f": {facts}" if facts else ""))


def _error_facts(largest: float | None, sqnr_db: float | None, reason: str | None) -> str:
    facts = (
        largest is not None and f"largest difference {largest:.3g}",
        sqnr_db is not None and f"SQNR {significant(sqnr_db)} dB",
        reason,
    )
    return ", ".join(fact for fact in facts if fact)
