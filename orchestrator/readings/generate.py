"""What a launch says of a language model's speed."""

from collections.abc import Sequence
from dataclasses import dataclass

from device_agents.contract import Json
from orchestrator.catalogue.metrics import DECODE_RATE, FIRST_TOKEN, PREFILL_RATE
from orchestrator.plan.model import Case
from orchestrator.statistics.summaries import median

PASS = "generate"
CHUNKS = "chunks"  # the launch that holds a prefill in chunks against single tokens
# In `ab`: the step at which the sides take turns, and the metrics that its time gives.
SERIES = {
    "prompt": (FIRST_TOKEN, PREFILL_RATE),
    "first_token": (FIRST_TOKEN,),
    "after_encoder": (PREFILL_RATE,),
    "decode": (DECODE_RATE,),
}


@dataclass(frozen=True)
class Sample:
    """One launch's figures, each the median over its generations. None where it has no such figure."""

    ttft_ms: float | None = None
    prefill_rate: float | None = None
    decode_rate: float | None = None
    token_ns: Sequence[Sequence[float]] = ()  # of each generation

    @classmethod
    def of_generation(cls, result: Json) -> "Sample":
        generation = result["generation"]
        runs, tokens = generation["runs"], generation["prompt_tokens"] + generation.get("encoder_tokens", 0)
        token_ns = [run["token_ns"] for run in runs if run["token_ns"]]
        return cls(
            median(run["ttft_ns"] for run in runs) / 1e6,
            _rate(tokens, median(run["prefill_ns"] for run in runs)),
            _rate(len(token_ns[0]), median(map(sum, token_ns))) if token_ns else None,
            token_ns,
        )

    @classmethod
    def of_turns(cls, result: Json) -> "Sample":
        """By the median token, as the verdict is: a sum would hold every stall that the pairing cancels."""
        times, step = result["latency_ns"], result["step"]
        if step["name"] == "decode":
            return cls(decode_rate=_rate(1, median(times)), token_ns=[times])
        given = SERIES[step["name"]]
        return cls(
            median(times) / 1e6 if FIRST_TOKEN in given else None,
            _rate(step["tokens"], median(times)) if PREFILL_RATE in given else None,
        )


def paired_steps(case: Case) -> list[str]:
    """An encoder's time is a part of the first token, and no part of the prefill rate."""
    encodes = case.language and "encoder" in case.language
    return [*(("first_token", "after_encoder") if encodes else ("prompt",)), *case.steps[1:]]


def _rate(tokens: int, nanoseconds: float) -> float | None:
    return tokens * 1e9 / nanoseconds if nanoseconds else None
