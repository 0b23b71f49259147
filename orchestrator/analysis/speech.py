"""A speech model's time over the length of the sound that it was given."""

from orchestrator.analysis.draft import Draft
from orchestrator.analysis.timing import over_launches
from orchestrator.catalogue.figures import lookup

_OF_A_DECODER = ("ttft_ms", "decode_tokens_per_s")


def analyse(draft: Draft) -> None:
    result = draft.result
    seconds = lookup(result, "export.audio_seconds")
    # Its shape is static, so any inputs that it accepts are as long as the export's.
    if not seconds:
        return
    times_ms = result["latency_ms"].get("per_launch", [])
    if draft.folder.case.language:
        firsts, rates = (lookup(result, f"generation.{name}.per_launch") or () for name in _OF_A_DECODER)
        steps = len(lookup(result, "generation.token_ids") or ()) - 1
        own = 1 - (lookup(result, "generation.encoder.share") or 0)  # the encoder has a result of its own
        times_ms = [first * own + steps * 1000 / rate for first, rate in zip(firsts, rates, strict=False)]
    if times_ms:
        factors = [time / 1000 / seconds for time in times_ms]
        result["speech"] = {
            "audio_seconds": seconds,
            "real_time_factor": over_launches(draft, "speech.real_time_factor", factors),
        }
