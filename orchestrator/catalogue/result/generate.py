"""What a language model adds to a result."""

from typing import Annotated, NotRequired, TypedDict

from orchestrator.catalogue.result.common import Counters, OverLaunches
from orchestrator.catalogue.result.memory import Memory
from orchestrator.catalogue.result.trace import CounterDetails, Profile


class BetweenTokens(TypedDict):
    """Over the decode steps of all launches."""

    p50: float | None
    p99: float | None


class EncoderPart(TypedDict):
    """What the encoder of a picture, a sound or a source text adds to the first token."""

    method: str
    tokens: Annotated[int, "That it adds to the prompt, and to the prefill rate's count."]
    ms: OverLaunches
    share: Annotated[float, "Of the time to the first token."]


class Generation(TypedDict):
    prompt_tokens: int
    depth: Annotated[int, "Tokens in the cache before the prompt."]
    token_ids: Annotated[list[int], "The generated ones, greedy, past any end token."]
    text: Annotated[str | None, "Those tokens, where the prompt was given and there is a tokenizer."]
    convention: Annotated[str, "executorch, optimum or no_cache."]
    context_tokens: int
    prefill_calls: int
    chunk_tokens: NotRequired[Annotated[int, "The tokens of the first of those calls."]]
    encoder: NotRequired[EncoderPart]
    kv_cache_bytes: int | None
    ttft_ms: OverLaunches
    prefill_tokens_per_s: OverLaunches
    decode_tokens_per_s: OverLaunches
    between_tokens_ms: BetweenTokens
    token_ms: Annotated[list[float], "Each decode step's median time, from position depth + prompt_tokens."]
    decode_bytes_per_s: Annotated[float | None, "The weights and the filled cache, read once a token."]
    loop_share: Annotated[float | None, "The part of a decode step that is not the model's."]
    load_ms: OverLaunches
    peak_rss_bytes: OverLaunches


class Step(TypedDict):
    """What one inference was in the trace, counters, memory and stacks passes."""

    name: Annotated[str, "prefill or decode."]
    tokens: int


class Prefill(TypedDict):
    """The figures of one prefill call. The result's own keys of these names are those of a decode step."""

    tokens: int
    trace_overhead: float | None
    profile: Profile | None
    counters: Counters
    counter_details: NotRequired[dict[str, CounterDetails]]
    memory: Memory
