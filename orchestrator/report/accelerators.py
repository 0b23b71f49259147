"""Words what ran on a GPU or an NPU."""

from collections.abc import Iterator
from typing import Any

from orchestrator.catalogue.result import Result
from orchestrator.catalogue.result.trace import FallbackCause, Profile
from orchestrator.catalogue.wording import plural
from orchestrator.report import layers
from orchestrator.report.figures import duration, percent, quantity
from orchestrator.report.layout import table, wrap

_TOP = 5
_NAMED = 3


def usage(profile: Profile) -> Iterator[str]:
    """A sentence for each accelerator."""
    for one in profile.get("accelerators", ()):
        calls = f"its {plural(one['calls'], 'call')}"
        if one["busy_ms"] is not None and one["unused_ms"] is not None:
            yield (
                f"The {one['processor']} worked for {duration(one['busy_ms'])} of {calls}, and "
                f"{duration(one['unused_ms'])} went into copying, submitting and waiting."
            )
        elif one["cycles"] is not None:
            named = f", of which {percent(one['named_share'])} have a module" if one["named_share"] else ""
            cycles = quantity(one["cycles"])
            yield f"The simulated {one['processor']} counted {cycles} cycles in {calls}{named}."


def simulated_section(profile: Profile, detailed: bool) -> list[str]:
    """The terminal's account of a profile that has cycles and no times."""
    count = _TOP if detailed else _NAMED
    types = [row for row in profile["by_type"] if row["share"]][:count]
    rows = [(row["name"], quantity(row["calls"]), percent(row["share"])) for row in types]
    operators = table([("Top operators, by cycles", "Calls", "Share"), *rows], "<>>", "  ") if rows else []
    if not detailed:
        return operators
    groups = [(layers.group_name(one), percent(one["share"])) for one in profile["top_modules"][:_TOP]]
    modules = table([("Top modules, by cycles", "Share"), *groups], "<>", "  ") if groups else []
    texts = [*usage(profile), *(f"Fell back: {text}" for text in _fallbacks(profile))]
    lines = [line for text in texts for line in wrap(text, "  ", "    ")]
    return [line for block in (operators, modules, lines) if block for line in ("", *block)]


def highlights(profile: Profile) -> Iterator[tuple[str, str]]:
    """The short summary's findings in a simulated profile."""
    if groups := profile["top_modules"][:_NAMED]:
        yield "Most cycles", ", ".join(f"{layers.group_name(one)} {percent(one['share'])}" for one in groups)
    if causes := _fallbacks(profile):
        yield "Fell back to the CPU", "; ".join(causes)


def _fallbacks(profile: Profile) -> list[str]:
    """Without their shares, which a simulator cannot give."""
    return list(dict.fromkeys(map(_fallback, profile["fallback_causes"])))


def _fallback(cause: FallbackCause) -> str:
    place = " in ".join(filter(None, (cause["torch_op"], cause["module"])))
    why = f" ({'; '.join(cause['refusals'][:_NAMED])})" if cause["refusals"] else ""
    return f"{place}{': ' * bool(place)}{', '.join(cause['kernels'][:_NAMED])}{why}"


def processors(result: Result) -> dict[str, Any] | None:
    """For the page: the layers in their order, with the processor that ran each."""
    if not ((profile := result.get("profile")) and profile.get("accelerators")):
        return None
    processor_of = {one["backend"]: one["processor"] for one in profile["accelerators"]}
    found: dict[tuple[str, str], dict[str, Any]] = {}
    for call in profile["operators"]:
        processor = processor_of.get(call["name"], "CPU")
        rows: list[Any] = call["children"] or [call]
        for row in rows:
            module = row.get("module")
            name = "Without a module" if module is None else layers.module_name(module)
            blank = {"layer": name, "processor": processor, "operators": [], "refusals": []}
            layer = found.setdefault((name, processor), {**blank, "share": None, "ms": None, "cycles": None})
            for key, text in (("operators", row.get("type", row["name"])), ("refusals", row.get("refusal"))):
                layer[key] += [text] if text and text not in layer[key] else []
            for key, part in (("share", row["share"]), ("ms", row["self_ms"]), ("cycles", row.get("cycles"))):
                layer[key] = layer[key] if part is None else (layer[key] or 0) + part
    omitted = profile["omitted"] + sum(call["children_omitted"] for call in profile["operators"])
    notes = [f"The {plural(omitted, 'lightest operator')} are only in operators.json."] * bool(omitted)
    return {"layers": list(found.values()), "notes": [*usage(profile), *notes]}
