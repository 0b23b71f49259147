"""A causal language model from Hugging Face: what to export, and what eager PyTorch generates with it."""

from collections.abc import Callable, Iterator
from typing import Any

import torch
import transformers

from device_agents.contract import Json
from device_agents.errors import UsageError
from orchestrator.export.request import DEFAULT_CONTEXT_LENGTH, ExportRequest
from orchestrator.export.worker import references
from orchestrator.export.worker.cached_decoder import CachedDecoder, named, sliding_window
from orchestrator.export.worker.references import Reference
from orchestrator.export.worker.sources import Example

CHUNK_TOKENS = 128  # ExecuTorch's default; the activations' memory grows with it
LONGEST_TRIAL = 4096  # tokens that go through the changed model before it is exported
OWN_EXPORT = "Export it with ExecuTorch's or optimum-executorch's exporter, and run that .pte."


def check_options(request: ExportRequest) -> None:
    backends = ("xnnpack", "portable") if request.quantize == "none" else ("xnnpack",)
    if request.backend not in backends or request.dtype != "fp32":
        raise UsageError(
            "a language model is exported for xnnpack in fp32, int8 or 8da4w, or for portable in fp32",
            OWN_EXPORT,
        )


def context_length(config: Any, asked: int | None) -> int:
    most, why = min(_limits(config), default=(asked or DEFAULT_CONTEXT_LENGTH, ""))
    if asked is not None and asked > most:
        raise UsageError(why.format(most), f"Give --context-length {most} or less.")
    return asked or min(most, DEFAULT_CONTEXT_LENGTH)


def _limits(config: Any) -> Iterator[tuple[int, str]]:
    for name in ("max_position_embeddings", "attention_chunk_size"):
        if most := getattr(config, name, None):
            yield most, "it attends to at most {} tokens"
    stated = getattr(config, "rope_parameters", None) or {}
    for rope in (stated, *stated.values()):  # they may be by the type of layer
        if isinstance(rope, dict) and rope.get("rope_type") == "longrope":
            why = "past {} tokens its rope changes for all earlier ones too, which a cache cannot follow"
            yield rope["original_max_position_embeddings"], why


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
    sentence = references.sentence(tokenizer, model.config.get_text_config().vocab_size)
    return decoder_example(model, tokenizer, context, facts, sentence, lambda tokens: torch.tensor([tokens]))


def decoder_example(
    model: Any,
    tokenizer: Any,
    context: int,
    facts: Json,
    sentence: list[int],
    fed: Callable[[list[int]], Any],
) -> Example:
    """`fed` gives what the decoder takes for a prompt, which may start with a picture."""
    chunk, before = min(CHUNK_TOKENS, context - 1), fed(sentence).shape[1] - len(sentence)
    room = context - before

    def eager(tokens: list[int]) -> Any:
        return last_logits(model, fed(tokens))

    def reference(prompt: list[int], most: int) -> Reference:
        return Reference.of(eager, prompt, min(most, room - len(prompt)))

    first = reference(sentence[: min(chunk, room // 2)], references.REFERENCE_TOKENS)
    crossings = references.crossings(chunk, *sliding_window(model.config, context, chunk), context)
    longer = [
        reference(references.lengthened(sentence, length - before), references.CROSSING_TOKENS)
        for length in crossings
        if length - before > len(first.prompt)
    ]
    # A change of behaviour that the configuration does not tell of shows at the context's end.
    whole = reference(references.lengthened(sentence, min(room, LONGEST_TRIAL)), 0)
    decoder = CachedDecoder(model, context, chunk).eval()
    _check_decoder(decoder, fed(first.prompt), first.logits, chunk, "causal attention over a KV cache")
    for one in (*longer, whole):
        beyond = f"a KV cache for {before + len(one.prompt)} tokens"
        _check_decoder(
            decoder, fed(one.prompt), one.logits, chunk, beyond, "Give a shorter --context-length. "
        )
    generation = {"context_tokens": context, "chunk_tokens": chunk, **first.facts()}
    generation["longer"] = [one.facts() for one in longer]
    return Example(
        decoder,
        (fed(first.prompt)[:, :chunk].contiguous(), torch.tensor([0])),
        facts=facts | {"generation": generation, "tokenizer": tokenizer is not None},
        outputs=first.logits,
        decoder_logits=torch.cat([one.logits for one in (first, *longer)]),
        dynamic_shapes=({1: torch.export.Dim("tokens", max=chunk)}, None),
        attention="ExecuTorch's LLM kernels",
        getters=getters(model, first.logits.shape[-1], context, chunk),
        tokenizer=tokenizer.to_str() if tokenizer else None,
    )


def last_logits(model: Any, fed: Any) -> Any:
    return model(**named(fed), use_cache=False, logits_to_keep=1).logits[:, -1]


def _check_decoder(
    decoder: CachedDecoder, fed: Any, expected: Any, chunk: int, beyond: str, remedy: str = ""
) -> None:
    """The last token goes in alone, so whatever the cache fails to carry shows."""
    refusal = UsageError(
        f"a {decoder.model.config.model_type} model needs more than {beyond}", remedy + OWN_EXPORT
    )
    position = 0
    try:
        for part in (*fed[:, :-1].split(chunk, dim=1), fed[:, -1:]):
            logits = decoder(part, torch.tensor([position]))
            position += part.shape[1]
    except (NotImplementedError, TypeError) as error:  # the latter if it drops the cache's arguments
        raise refusal from error
    if not references.agree(logits, expected):
        raise refusal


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
