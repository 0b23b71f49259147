"""The few findings that the short summary has room for."""

from collections.abc import Iterator, Sequence

from orchestrator import backends
from orchestrator.catalogue.figures import lookup, why_unmeasured
from orchestrator.catalogue.passes import PASSES_BY_NAME
from orchestrator.catalogue.result import Result
from orchestrator.catalogue.result.trace import Profile
from orchestrator.catalogue.text import printable
from orchestrator.catalogue.wording import name_of
from orchestrator.report import accelerators, layers, overview
from orchestrator.report.figures import percent
from orchestrator.report.layout import shorten, wrap

_NOTABLE = 0.05  # of the time
_NAMED = 3
FOR_NAMES = 'generate_etrecord=True, then get_etrecord().save("NAME.etrecord")'
_LONGEST = 230  # three lines
_LONGEST_ADVICE = 400
_LONGEST_NAME = 40
# Its kind, what makes it the same as another result's, its rank and its text.
_Finding = tuple[str, str, float, str]


def render(results: Sequence[Result], most_lines: int) -> list[str]:
    """The largest share of the time first. What several results have in common is said once."""
    found: dict[tuple[str, str], tuple[float, str, list[Result]]] = {}
    alone = len(results) == 1
    for result in results:
        # A lone result's own sections say why a pass gave nothing.
        for kind, key, share, text in [*_findings(result, alone), *(() if alone else _gaps(result))]:
            largest, said, having = found.get((kind, key), (-1.0, "", []))
            found[kind, key] = (*max((largest, said), (share, text)), [*having, result])
    lines: list[str] = []
    for (kind, _), (_, text, having) in sorted(found.items(), key=lambda entry: -entry[1][0]):
        text = f"at most {text}" if len(having) > 1 and kind in ("Fell back", "Advice") else text
        where = f" in {_places(having, results)}" if not alone and text != FOR_NAMES else ""
        longest = _LONGEST_ADVICE if kind == "Advice" else _LONGEST
        more = wrap(shorten(printable(f"{kind}{where}: {text}"), longest), "", "  ")
        lines += more if len(lines) + len(more) <= most_lines else []
    return lines


def _findings(result: Result, alone: bool) -> Iterator[_Finding]:
    """A fix for a fallback comes first, then the facts, and then other advice, whose shares are under 1."""
    for one in result.get("advice", ()):
        rank = one["share"] + 2 * (one["code"] == "fallback")
        yield "Advice", f"{one['code']} {one.get('operator')}", rank, one["message"]
    if (encoder := lookup(result, "generation.encoder")) and not alone:
        part = f"includes {encoder['method']}, which is {percent(encoder['share'])} of its time"
        yield "First token", result["id"], 2, part
    if not (profile := result.get("profile")):
        return
    if result.get("simulated"):
        yield from ((kind, result["id"], 1, text) for kind, text in accelerators.highlights(profile))
        return
    whole = f"a {step['name']} step" if (step := result.get("step")) else "the time"
    if groups := profile.get("top_modules", [])[:_NAMED]:
        named = ", ".join(f"{layers.group_name(one)} {percent(one['share'])}" for one in groups)
        yield "Slowest layers" + f" of {whole}" * bool(step), result["id"], 1, named
    elif lacks_names(result):
        yield "For names", "", 0.09, FOR_NAMES
    steps = [(profile, whole), (lookup(result, "prefill.profile"), "prefill")]
    share, text = max(_fell_back(*one) for one in steps if one[0])
    if result["backends"] and share >= _NOTABLE:
        yield "Fell back", result["model"], 1 + share, text


def lacks_names(result: Result) -> bool:
    """An ETRecord does not help where a backend numbers the nodes anew."""
    if any(backend.renumbers_handles for backend in backends.of_program(result["backends"])):
        return False
    return "has no ETRecord" in result["unmeasured"].get("profile.operators.module", "")


def _fell_back(profile: Profile, whole: str) -> tuple[float, str]:
    share = sum(entry["share"] or 0 for entry in profile["fallbacks"])
    most = ", ".join(entry["name"] for entry in profile["fallbacks"][:_NAMED])
    for cause in layers.fallbacks_by_operator(profile)[:1]:
        most = f"{'mostly' if (cause['share'] or 0) > share / 2 else 'led by'} {layers.fallback(cause)}"
    return share, f"{percent(share)} of {whole} is on CPU kernels: {most}"


def _gaps(result: Result) -> list[_Finding]:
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
