"""What a language model generated, and how evenly."""

from orchestrator.catalogue.result import Result
from orchestrator.catalogue.text import printable
from orchestrator.catalogue.wording import plural
from orchestrator.report.figures import duration, size
from orchestrator.report.layout import shorten
from orchestrator.report.sections import paragraph

_LONGEST_TEXT = 600


def section(result: Result, detailed: bool) -> list[str]:
    if not (generation := result.get("generation")):
        return []
    depth = f" after {generation['depth']} in the cache" if generation["depth"] else ""
    encoder = generation.get("encoder")
    encoded = f" and {encoder['tokens']} from {encoder['method']}" if encoder and encoder["tokens"] else ""
    prompt = (
        f"{generation['prompt_tokens']} in the prompt{encoded}{depth} "
        f"({plural(generation['prefill_calls'], 'call')})"
    )
    lines = paragraph(f"Tokens: {prompt}, {len(generation['token_ids'])} generated")
    if encoder and (time := encoder["ms"]["median"]) is not None:
        lines += paragraph(
            f"The first token includes {encoder['method']}: {duration(time)}, or {encoder['share']:.0%} of it"
        )
    between, rate = generation["between_tokens_ms"], generation["decode_bytes_per_s"]
    if detailed and between["p50"] is not None:
        gaps = f"p50 {duration(between['p50'])}, p99 {duration(between['p99'])}"
        lines += paragraph(f"Between tokens: {gaps}" + (f"; decode reads {size(rate)}/s" if rate else ""))
    if generation["text"] is not None:
        lines += paragraph(f'Text: "{printable(shorten(generation["text"], _LONGEST_TEXT))}"')
    return lines
