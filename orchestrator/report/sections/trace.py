"""Where the time goes."""

from orchestrator.catalogue.figures import lookup
from orchestrator.catalogue.result import Result
from orchestrator.catalogue.result.trace import Profile, notable_loss
from orchestrator.catalogue.wording import plural
from orchestrator.report import accelerators, highlights, layers
from orchestrator.report.figures import duration, percent, quantity
from orchestrator.report.findings import operator_types
from orchestrator.report.layout import table
from orchestrator.report.sections import paragraph

_BAR_COLUMNS = 12
_NOTABLE = 0.01  # of the time
_TOP = 5
_TOP_IN_BRIEF = 3


def section(result: Result, detailed: bool) -> list[str]:
    if not (profile := result.get("profile")):
        return []
    if result.get("simulated"):
        return accelerators.simulated_section(profile, detailed)
    count = _TOP if detailed else _TOP_IN_BRIEF
    step = result.get("step")
    # The trace has a launch of its own, and the device may have changed its pace since the timing.
    whose = "of its own" if notable_loss(profile) else "traced"
    of = f", {step['name']}" if step else f" (of {duration(profile['inference_ms'])} {whose})"
    own = top_operators(profile, count, f"Top operators{of}")
    prefill = lookup(result, "prefill.profile")
    tokens = plural(lookup(result, "prefill.tokens") or 0, "token")
    earlier = top_operators(prefill, count, f"Top operators, prefill of {tokens}") if prefill else []
    if not detailed:
        return [*earlier, *own]
    for_names = paragraph(f"For names: {highlights.FOR_NAMES}") if highlights.lacks_names(result) else []
    modules = _top_modules(profile) or for_names
    blocks = (earlier, [*own, *_delegation(result, profile)], [*modules, *_layers(profile)])
    return [line for block in blocks if block for line in ("", *block)]


def top_operators(profile: Profile, count: int, title: str) -> list[str]:
    rows = [(title, "Calls", "Self time", "Share", "")]
    for entry in operator_types(profile)[:count]:
        figures = (quantity(entry["calls"]), duration(entry["self_ms"]), percent(entry["share"]))
        rows.append((entry["name"], *figures, _bar(entry["share"])))
    if lost := notable_loss(profile):
        rows.append(("Besides, lost to other processes", "", duration(lost), "", ""))
    return table(rows, "<>>><", "  ")


def _top_modules(profile: Profile) -> list[str]:
    groups = profile.get("top_modules", [])[:_TOP]
    rows = [(layers.group_name(one), duration(one["ms"]), percent(one["share"])) for one in groups]
    return table([("Top modules", "Time", "Share"), *rows], "<>>", "  ") if rows else []


def _layers(profile: Profile) -> list[str]:
    causes = layers.fallbacks_by_operator(profile)[:_TOP_IN_BRIEF]
    notable = [f"Fell back: {layers.fallback(one)}" for one in causes if (one["share"] or 0) >= _NOTABLE]
    return [line for text in (*notable, *layers.limits(profile)) for line in paragraph(text)]


def _bar(share: float | None) -> str:
    return "#" * round(_BAR_COLUMNS * min(1, share or 0))


def _delegation(result: Result, profile: Profile) -> list[str]:
    facts = [f"Delegated: {percent(profile['delegated_share'])} of the time"]
    if fallbacks := [entry["name"] for entry in profile["fallbacks"]]:
        more = f" and {len(fallbacks) - _TOP} more" if len(fallbacks) > _TOP else ""
        facts.append(f"on CPU kernels: {', '.join(fallbacks[:_TOP])}{more}")
    if result["trace_overhead"] is not None:
        facts.append(f"traced latency {result['trace_overhead']:.2f}x")
    texts = ("; ".join(facts), *accelerators.usage(profile), *profile["notes"])
    return [line for text in texts for line in paragraph(text)]
