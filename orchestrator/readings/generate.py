"""What a launch says of a language model's speed."""

from collections.abc import Sequence
from dataclasses import dataclass

from device_agents.contract import Json
from orchestrator.catalogue.metrics import DECODE_RATE, FIRST_TOKEN, PREFILL_RATE
from orchestrator.plan.model import Case
from orchestrator.statistics.summaries import median

PASS = "generate"
# In `ab`: the step at which the sides take turns, and the metrics that its time gives.
SERIES = {"prompt": (FIRST_TOKEN, PREFILL_RATE), "decode": (DECODE_RATE,)}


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
        runs = generation["runs"]
        token_ns = [run["token_ns"] for run in runs if run["token_ns"]]
        return cls(
            median(run["ttft_ns"] for run in runs) / 1e6,
            _rate(generation["prompt_tokens"], median(run["prefill_ns"] for run in runs)),
            _rate(len(token_ns[0]), median(map(sum, token_ns))) if token_ns else None,
            token_ns,
        )

    @classmethod
    def of_turns(cls, result: Json) -> "Sample":
        """By the median token, as the verdict is: a sum would hold every stall that the pairing cancels."""
        times, step = result["latency_ns"], result["step"]
        if step["name"] == "decode":
            return cls(decode_rate=_rate(1, median(times)), token_ns=[times])
        return cls(median(times) / 1e6, _rate(step["tokens"], median(times)))


def paired_steps(case: Case) -> list[str]:
    return [step for step in SERIES if step != "decode" or step in case.steps]


def _rate(tokens: int, nanoseconds: float) -> float | None:
    return tokens * 1e9 / nanoseconds if nanoseconds else None
