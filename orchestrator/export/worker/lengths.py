"""A text encoder for several lengths, of which XNNPACK takes as much as it does of one for a fixed length."""

from dataclasses import replace
from typing import Any

import torch
import transformers

from device_agents.errors import UsageError
from orchestrator.export.worker.sources import Example

_ATTENTION = "executorch_any_length"


def for_lengths(longest: Example, lengths: tuple[int, ...]) -> Example:
    """Each length's reference comes from the model before its attention is changed."""
    module, further = longest.module, []
    most = module.model.config.max_position_embeddings
    if max(lengths) > most:
        raise UsageError(f"it takes at most {most} tokens", f"Give a --shape of 1x{most} or less.")
    with torch.no_grad():
        for length in lengths:
            args = tuple(tensor[:, :length].contiguous() for tensor in longest.args)
            further.append(("forward", replace(longest, args=args, outputs=module(*args))))
    transformers.AttentionInterface.register(_ATTENTION, _attend)
    transformers.AttentionMaskInterface.register(_ATTENTION, _padding)
    module.model.set_attn_implementation(_ATTENTION)
    tokens = {1: torch.export.Dim("tokens", max=max(lengths))}
    return replace(
        further[-1][1], further=further, dynamic_shapes=((tokens, tokens),), attention="matrix products"
    )


def _padding(attention_mask: Any, **_: Any) -> Any:
    """One row for all the queries. fp16 holds this number too."""
    return torch.where(attention_mask, 0.0, torch.finfo(torch.float16).min).unsqueeze(0)


def _attend(layer: Any, *states: Any, **options: Any) -> tuple[Any, None]:
    """Without the batch's axis, since XNNPACK cannot reshape the scores, which have two dynamic sizes."""
    query, key, value = (state.flatten(0, 1) for state in states[:3])
    scaling = options.get("scaling") or query.shape[-1] ** -0.5
    weights = (torch.bmm(query * scaling, key.mT) + states[3].to(query.dtype)).softmax(-1)
    return torch.bmm(weights, value).transpose(0, 1).contiguous().view(1, -1, *query.shape[::2]), None
