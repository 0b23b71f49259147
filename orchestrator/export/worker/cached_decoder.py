"""A causal model of transformers on ExecuTorch's KV cache and attention kernels."""

from dataclasses import dataclass
from typing import Any

import torch
import transformers
from executorch.extension.llm.custom_ops import custom_ops  # noqa: F401  (defines torch.ops.llama)
from transformers.pytorch_utils import Conv1D

ATTENTION = "executorch_cached"
_BEYOND_THE_KERNEL = ("softcap", "s_aux", "position_bias")  # `s_aux` holds attention sinks


@dataclass(frozen=True)
class _Ring:
    """The cache of a layer that attends to a sliding window."""

    tokens: int
    slots: Any  # where this call's tokens go
    mask: Any

    @classmethod
    def at(cls, positions: Any, window: int, tokens: int) -> "_Ring":
        """A slot's age follows from the position alone, so nothing is left to reset between prompts."""
        # The kernel's remainder of a negative number is negative.
        ages = (positions.mT + (tokens - torch.arange(tokens))) % tokens
        is_seen = (ages < window) & (ages <= positions.mT)
        return cls(tokens, positions % tokens, torch.where(is_seen, 0.0, float("-inf")))


class CachedDecoder(torch.nn.Module):  # type: ignore[misc]
    """Called as ExecuTorch's own exports are: tokens and the first one's position give the last one's logits.

    It takes the tokens' embeddings as well. Call it once before exporting it, which gives each attention
    layer a cache of the shape that it needs.
    """

    def __init__(self, model: Any, context_tokens: int, chunk_tokens: int) -> None:
        super().__init__()
        transformers.AttentionInterface.register(ATTENTION, _attend)
        is_whole = model.config.get_text_config() is model.config
        model.set_attn_implementation(ATTENTION if is_whole else {"text_config": ATTENTION})
        use_linear_layers(model)
        self.model = model
        self.context_tokens = context_tokens
        self.window, self.ring_tokens = sliding_window(model.config, context_tokens, chunk_tokens)

    def forward(self, tokens: Any, input_pos: Any) -> Any:
        start = input_pos[0].item()
        torch._check(start >= 0)
        torch._check(start + tokens.shape[1] <= self.context_tokens)
        positions = (torch.arange(tokens.shape[1]) + input_pos).unsqueeze(0)
        ring = (
            _Ring.at(positions, self.window, self.ring_tokens) if self.window and self.ring_tokens else None
        )
        cache = {"cache_start": start, "cache_tokens": self.context_tokens, "cache_ring": ring}
        outputs = self.model(
            **named(tokens), position_ids=positions, use_cache=False, logits_to_keep=1, **cache
        )
        return outputs.logits[:, -1]


def named(tokens: Any) -> dict[str, Any]:
    return {"inputs_embeds" if tokens.is_floating_point() else "input_ids": tokens}


def sliding_window(config: Any, context: int, chunk: int) -> tuple[int | None, int | None]:
    """One shorter than the context, and its ring: a chunk's first token still needs a whole window."""
    text = config.get_text_config()
    window = getattr(text, "sliding_window", None)
    is_used = "sliding_attention" in (getattr(text, "layer_types", None) or ["sliding_attention"])
    return (
        (window, min(context, window + chunk - 1))
        if window and window < context and is_used
        else (None, None)
    )


def _attend(
    layer: Any, *states: Any, cache_start: int, cache_tokens: int, cache_ring: _Ring | None, **options: Any
) -> tuple[Any, None]:
    if asked := [name for name in _BEYOND_THE_KERNEL if options.get(name) is not None]:
        raise NotImplementedError(f"attention with {asked[0]}")
    ring = cache_ring if options.get("sliding_window") else None
    query, key, value = (state.transpose(1, 2).contiguous() for state in states[:3])
    for name, state in (("k_cache", key), ("v_cache", value)):
        if not hasattr(layer, name):
            layer.register_buffer(
                name, torch.zeros(1, ring.tokens if ring else cache_tokens, *state.shape[2:])
            )
        if ring:
            torch.ops.llama.update_cache_with_indices(state, getattr(layer, name), 0, ring.slots)
        else:
            torch.ops.llama.update_cache(state, getattr(layer, name), cache_start)
    start, seen = (0, {"attn_mask": ring.mask}) if ring else (cache_start, {"is_causal": True})
    attended = torch.ops.llama.custom_sdpa(
        query, layer.k_cache, layer.v_cache, start, scale=options.get("scaling"), **seen
    )
    return attended, None


def use_linear_layers(model: Any) -> None:
    """GPT-2's `Conv1D` is a transposed `Linear`, which no quantizer would recognise."""
    for name, layer in list(model.named_modules()):
        if isinstance(layer, Conv1D):
            linear = torch.nn.Linear(*layer.weight.shape)
            linear.weight, linear.bias = torch.nn.Parameter(layer.weight.T.contiguous()), layer.bias
            model.set_submodule(name, linear)
