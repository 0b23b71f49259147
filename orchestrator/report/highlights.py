"""The few findings that the short summary has room for."""

from collections.abc import Sequence

from orchestrator.catalogue.figures import lookup, why_unmeasured
from orchestrator.catalogue.passes import PASSES_BY_NAME
from orchestrator.catalogue.result import Result
from orchestrator.catalogue.text import printable
from orchestrator.catalogue.wording import name_of
from orchestrator.report import layers, overview
from orchestrator.report.figures import percent
from orchestrator.report.layout import shorten, wrap

_NOTABLE = 0.05  # of the time
_NAMED = 3
_LONGEST = 230  # three lines
_LONGEST_NAME = 40


def render(results: Sequence[Result], most_lines: int) -> list[str]:
    """The largest share of the time first. What several results have in common is said once."""
    found: dict[tuple[str, str], tuple[float, str, list[Result]]] = {}
    for result in results:
        # A lone result's own sections say why a pass gave nothing.
        for kind, key, share, text in [*_findings(result), *(_gaps(result) if len(results) > 1 else ())]:
            largest, said, having = found.get((kind, key), (-1.0, "", []))
            found[kind, key] = (*max((largest, said), (share, text)), [*having, result])
    lines: list[str] = []
    for (kind, _), (_, text, having) in sorted(found.items(), key=lambda entry: -entry[1][0]):
        text = f"at most {text}" if len(having) > 1 and kind in ("Fell back", "Advice") else text
        where = f" in {_places(having, results)}" if len(results) > 1 else ""
        more = wrap(shorten(printable(f"{kind}{where}: {text}"), _LONGEST), "", "  ")
        lines += more if len(lines) + len(more) <= most_lines else []
    return lines


def _findings(result: Result) -> list[tuple[str, str, float, str]]:
    """Each has a kind, what makes it the same as another result's, its share and its text."""
    found = [("Advice", one["code"], one["share"], one["message"]) for one in result.get("advice", ())]
    if not (profile := result.get("profile")):
        return found
    if groups := profile.get("top_modules", [])[:_NAMED]:
        named = ", ".join(f"{layers.group_name(one)} {percent(one['share'])}" for one in groups)
        found.append(("Slowest layers", result["id"], 1, named))
    share = sum(entry["share"] or 0 for entry in profile["fallbacks"])
    if result["backends"] and share >= _NOTABLE:
        causes = [one for one in profile.get("fallback_causes", []) if one["torch_op"]]
        kernels = ", ".join(entry["name"] for entry in profile["fallbacks"][:_NAMED])
        most = f"mostly {layers.fallback(causes[0])}" if causes else kernels
        # Facts come ahead of advice, whose shares are under 1.
        found.append(
            (
                "Fell back",
                result["model"],
                1 + share,
                f"{percent(share)} of the time is on CPU kernels: {most}",
            )
        )
    return found


def _gaps(result: Result) -> list[tuple[str, str, float, str]]:
    """Of the passes that run only when the user asks for them."""
    asked = (PASSES_BY_NAME.get(name) for name in result["settings"]["passes"] if result["status"] == "ok")
    wanted = (one for one in asked if one and not one.default and not one.for_language_models)
    reasons = {
        one.name: why_unmeasured(result, one.evidence[0])
        for one in wanted
        if lookup(result, one.evidence[0]) is None
    }
    return [(f"No {name}", reason, 2, reason) for name, reason in reasons.items()]


def _places(having: Sequence[Result], results: Sequence[Result]) -> str:
    if len(having) == len(results):
        return "all"
    model = having[0]["model"]
    if having == [result for result in results if result["model"] == model]:
        return shorten(model, _LONGEST_NAME)
    first = having[0]["label"]
    if len({result["device"] for result in results}) > 1:
        first = name_of(having[0])
    elif len(set(map(overview.model_name, results))) == 1:
        first = first.removeprefix(overview.model_name(having[0])).strip(" ()")
    return shorten(first, _LONGEST_NAME) + (f" and {len(having) - 1} more" if len(having) > 1 else "")
