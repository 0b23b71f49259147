"""A causal language model from Hugging Face: what to export, and what eager PyTorch generates with it."""

from collections.abc import Callable
from typing import Any

import torch
import transformers

from device_agents.contract import Json
from device_agents.errors import UsageError
from orchestrator.export.request import DEFAULT_CONTEXT_LENGTH, ExportRequest
from orchestrator.export.worker.cached_decoder import CachedDecoder
from orchestrator.export.worker.sources import Example

CHUNK_TOKENS = 128  # ExecuTorch's default; the activations' memory grows with it
PROMPT = "Once upon a time, in a small village by the sea, there lived an old"
SEEDED_PROMPT_TOKENS = 16  # without a tokenizer
REFERENCE_TOKENS = 24
ROUNDING = 1e-3  # of the logits' spread: what another order of summing may change
OWN_EXPORT = "Export it with ExecuTorch's or optimum-executorch's exporter, and run that .pte."


def check_options(request: ExportRequest) -> None:
    backends = ("xnnpack", "portable") if request.quantize == "none" else ("xnnpack",)
    if request.backend not in backends or request.dtype != "fp32":
        raise UsageError(
            "a language model is exported for xnnpack in fp32, int8 or 8da4w, or for portable in fp32",
            OWN_EXPORT,
        )


def context_length(config: Any, asked: int | None) -> int:
    """The cache attends to all that it holds, so it may not outgrow a sliding window."""
    limits = (getattr(config, name, None) for name in ("max_position_embeddings", "sliding_window"))
    most = min(filter(None, limits), default=asked or DEFAULT_CONTEXT_LENGTH)
    if asked is not None and asked > most:
        raise UsageError(f"it attends to at most {most} tokens", f"Give --context-length {most} or less.")
    return asked or min(most, DEFAULT_CONTEXT_LENGTH)


def load_tokenizer(location: str, **options: Any) -> Any:
    """As the `tokenizers` library has it. None for a checkpoint without one."""
    try:
        tokenizer = transformers.AutoTokenizer.from_pretrained(location, **options).backend_tokenizer
    except (OSError, ValueError, AttributeError) as error:
        print(f"No tokenizer: {error}")
        return None
    # Without its files, transformers makes one up that knows only the special tokens.
    return tokenizer if tokenizer.get_vocab_size() > len(tokenizer.get_added_tokens_decoder()) else None


def causal_example(model: Any, tokenizer: Any, context: int, facts: Json) -> Example:
    model.requires_grad_(False)
    chunk = min(CHUNK_TOKENS, context - 1)
    prompt = tokenizer.encode(PROMPT).ids if tokenizer else []
    if len(prompt) < 2:
        prompt = torch.randint(model.config.vocab_size, (SEEDED_PROMPT_TOKENS,)).tolist()
    prompt = prompt[: min(chunk, context // 2)]

    def eager(tokens: list[int]) -> Any:
        return model(torch.tensor([tokens]), use_cache=False).logits[:, -1]

    logits, generated = eager(prompt), greedy_tokens(eager, prompt, context)
    decoder = CachedDecoder(model, context).eval()
    _check_decoder(decoder, prompt, logits)
    generation = {
        "context_tokens": context,
        "chunk_tokens": chunk,
        "prompt_ids": prompt,
        "token_ids": generated,
    }
    return Example(
        decoder,
        (torch.tensor([prompt]), torch.tensor([0])),
        facts=facts | {"generation": generation, "tokenizer": tokenizer is not None},
        outputs=logits,
        dynamic_shapes=({1: torch.export.Dim("tokens", max=chunk)}, None),
        attention="ExecuTorch's LLM kernels",
        getters=getters(model, logits.shape[-1], context, chunk),
        tokenizer=tokenizer.to_str() if tokenizer else None,
    )


def greedy_tokens(last_logits: Callable[[list[int]], Any], prompt: list[int], context: int) -> list[int]:
    """Stops at a choice so close that a correct runtime could make the other one."""
    generated: list[int] = []
    while len(generated) < min(REFERENCE_TOKENS, context - len(prompt)):
        logits = last_logits(prompt + generated)[0]
        best = logits.topk(2)
        if best.values[0] - best.values[1] < ROUNDING * logits.std():
            break
        generated.append(int(best.indices[0]))
    return generated


def _check_decoder(decoder: CachedDecoder, prompt: list[int], expected: Any) -> None:
    """The last token goes in alone, so whatever the cache fails to carry shows."""
    refusal = UsageError(
        f"a {decoder.model.config.model_type} model needs more than causal attention over a KV cache",
        OWN_EXPORT,
    )
    try:
        decoder(torch.tensor([prompt[:-1]]), torch.tensor([0]))
        logits = decoder(torch.tensor([prompt[-1:]]), torch.tensor([len(prompt) - 1]))
    except (NotImplementedError, TypeError) as error:  # the latter if it drops the cache's arguments
        raise refusal from error
    if not agree(logits, expected):
        raise refusal


def agree(logits: Any, expected: Any) -> bool:
    return bool((logits - expected).abs().max() <= ROUNDING * expected.std())


def getters(model: Any, vocabulary: int, context: int, chunk: int) -> Json:
    """What ExecuTorch's own LLM runner asks a program."""
    ends = model.generation_config.eos_token_id
    getters = {
        "get_max_seq_len": chunk,
        "get_max_context_len": context,
        "get_vocab_size": vocabulary,
        "get_n_layers": model.config.get_text_config().num_hidden_layers,
        "get_bos_id": model.generation_config.bos_token_id,
        "get_eos_ids": [ends] if isinstance(ends, int) else ends,
        "use_kv_cache": True,
        "use_sdpa_with_kv_cache": True,
        "enable_dynamic_shape": True,
    }
    return {name: value for name, value in getters.items() if value is not None}
