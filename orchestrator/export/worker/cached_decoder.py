"""A causal model of transformers on ExecuTorch's KV cache and attention kernels."""

from typing import Any

import torch
import transformers
from executorch.extension.llm.custom_ops import custom_ops  # noqa: F401  (defines torch.ops.llama)
from transformers.pytorch_utils import Conv1D

ATTENTION = "executorch_cached"
_BEYOND_THE_KERNEL = ("softcap", "s_aux", "position_bias")  # `s_aux` holds attention sinks


class CachedDecoder(torch.nn.Module):  # type: ignore[misc]
    """Called as ExecuTorch's own exports are: tokens and the first one's position give the last one's logits.

    Call it once before exporting it, which gives each attention layer a cache of the shape that it needs.
    """

    def __init__(self, model: Any, context_tokens: int) -> None:
        super().__init__()
        transformers.AttentionInterface.register(ATTENTION, _attend)
        model.set_attn_implementation(ATTENTION)
        _use_linear_layers(model)
        self.model = model
        self.context_tokens = context_tokens

    def forward(self, tokens: Any, input_pos: Any) -> Any:
        start = input_pos[0].item()
        torch._check(start >= 0)
        torch._check(start + tokens.shape[1] <= self.context_tokens)
        positions = (torch.arange(tokens.shape[1]) + input_pos).unsqueeze(0)
        cache = {"cache_start": start, "cache_tokens": self.context_tokens}
        outputs = self.model(tokens, position_ids=positions, use_cache=False, logits_to_keep=1, **cache)
        return outputs.logits[:, -1]


def _attend(
    layer: Any, *states: Any, cache_start: int, cache_tokens: int, **options: Any
) -> tuple[Any, None]:
    if asked := [name for name in _BEYOND_THE_KERNEL if options.get(name) is not None]:
        raise NotImplementedError(f"attention with {asked[0]}")
    query, key, value = (state.transpose(1, 2).contiguous() for state in states[:3])
    if not hasattr(layer, "k_cache"):
        for name, state in (("k_cache", key), ("v_cache", value)):
            layer.register_buffer(name, torch.zeros(1, cache_tokens, *state.shape[2:]))
    torch.ops.llama.update_cache(key, layer.k_cache, cache_start)
    torch.ops.llama.update_cache(value, layer.v_cache, cache_start)
    attended = torch.ops.llama.custom_sdpa(
        query, layer.k_cache, layer.v_cache, cache_start, is_causal=True, scale=options.get("scaling")
    )
    return attended, None


def _use_linear_layers(model: Any) -> None:
    """GPT-2's `Conv1D` is a transposed `Linear`, which no quantizer would recognise."""
    for name, layer in list(model.named_modules()):
        if isinstance(layer, Conv1D):
            linear = torch.nn.Linear(*layer.weight.shape)
            linear.weight, linear.bias = torch.nn.Parameter(layer.weight.T.contiguous()), layer.bias
            model.set_submodule(name, linear)
